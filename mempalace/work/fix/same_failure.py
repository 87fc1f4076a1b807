"""Tells a hook whether this very failure has occurred before. Most have not."""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING

from mempalace.store.connection import Ledger
from mempalace.work.command_queries import Lookback
from mempalace.work.fix import error_lines
from mempalace.work.fix.error_lines import Line
from mempalace.work.fix.failures import Failure, Search
from mempalace.work.shell.printed import plain_output

if TYPE_CHECKING:
    from mempalace.work.fix.fixes import DescribedAttempt

_MENTIONS = 10
_FOLLOWED = 5  # failures
_DISTINCT = 3  # rare words, with which a line is one failure wherever it occurs


def same_failure(ledger: Ledger, lookback: Lookback, error: str) -> list[DescribedAttempt]:
    """List the earlier attempts to fix exactly this failure, best first; usually none."""
    text = plain_output(error)
    search = Search(ledger, lookback, error_lines.signature(text), is_exact=True)
    failures = search.failures(_MENTIONS)
    latest = (failure for failure in reversed(failures) if _is_the_same(failure, search, text))
    same = [*islice(latest, _FOLLOWED)][::-1]
    if not same:
        return []
    # Imported late: most failures are new, and the hook then needs none of the code for attempts.
    from mempalace.work.fix.fixes import tried_at

    tried = tried_at(ledger, search, lookback, same, failures)
    return [each for each in tried if each.files or each.commands]


def _is_the_same(failure: Failure, search: Search, text: str) -> bool:
    """True if an earlier failure is the same as the new failure whose output is given.

    Most error lines of the shorter must be in the other, and a shared line must be specific.
    """
    ours = [line for line in search.wanted if line.words not in search.harmless]
    shared = [line for line in ours if any(map(line.is_same, failure.lines))]
    is_distinct = any(_is_distinct(line, line.files_in(text), failure.files) for line in shared)
    if not is_distinct or 2 * len(shared) > len(ours):
        return is_distinct
    theirs = [n for n in error_lines.signature(failure.text) if n.words not in search.harmless]
    return 2 * len(shared) > len(theirs)


def _is_distinct(line: Line, files: set[str], earlier_files: set[str]) -> bool:
    """True if an error line is specific enough to identify a failure.

    A common line such as `No such file or directory` is so only if both failures name one file.
    """
    if len(line.rare_words) >= _DISTINCT:
        return True
    return not files.isdisjoint(earlier_files) if files else bool(line.rare_words)
