"""Finds the times that an error occurred: in failed calls, in piped output, and in prompts."""

from __future__ import annotations

import re

from mempalace.conversation.messages import Action
from mempalace.core.skipping import SkippedOnError
from mempalace.store.connection import Ledger
from mempalace.store.texts import text_ends
from mempalace.work import command_queries
from mempalace.work.command_queries import Lookback, Mention
from mempalace.work.fix import error_lines
from mempalace.work.fix.error_lines import Line
from mempalace.work.shell.outcomes import FAILED, PASSED, UNKNOWN, Run, judge_command
from mempalace.work.shell.printed import plain_output
from mempalace.work.shell.purposes import CHECKS, Purpose, is_inline_script

_LINES = 4  # of an error, that are looked up
_PHRASE = 6  # words
_SHELL_PROMPT = r"(?m)^(?:\S*[$❯%]|➜ +\S+(?: git:\S+)?(?: ✗)?) +((?:.*\\\n)*.+)"


class Failure:
    """One occurrence of an error.

    `lines` are the lines of its `text` that match the search, and `runs` are the steps that printed
    them.
    """

    is_pasted = False

    def __init__(self, mention: Mention, text: str, lines: list[Line], runs: list[Run]) -> None:
        self.mention = mention
        self.text = text
        self.lines = lines
        self.runs = runs

    @property
    def files(self) -> set[str]:
        """The names of the files that the error is about."""
        around = "" if self.is_pasted else self.text
        return {file for line in self.lines for file in line.files_in(around)}

    def is_in_place_of(self, other: Failure) -> bool:
        """True if two failures are about the same file, or neither names one.

        If only one names a file, they match unless a pipe may have cut the name off the other.
        """
        ours, theirs = self.files, other.files
        if bool(ours) == bool(theirs):
            return not ours or not ours.isdisjoint(theirs)
        nameless = other if ours else self
        return nameless.is_pasted or not any(run.step.filters for run in nameless.runs)

    @property
    def is_minor(self) -> bool:
        """True if the failure is minor: that of a non-shell tool or of a read-only command.

        Such a failure is put right at once or never.
        """
        return (
            bool(self.mention.call) and not self.is_pasted and not any(r.is_work for r in self.runs)
        )

    def shares(self, lines: list[Line]) -> bool:
        """True if any of the given error lines resembles an error line of this failure."""
        return any(ours.is_alike(theirs) for ours in self.lines for theirs in lines)


class Search:
    """A search of past outputs and prompts for an error's lines.

    `is_exact` asks for whole lines. Otherwise a part of one, or one that is alike, will do.
    """

    def __init__(
        self, ledger: Ledger, lookback: Lookback, wanted: list[Line], is_exact: bool
    ) -> None:
        self.wanted = wanted
        self.harmless: set[tuple[str, ...]] = set()  # lines that passing checks print too
        self._ledger = ledger
        self._lookback = lookback
        self._is_exact = is_exact
        self._seen: set[int] = set()

    def failures(self, limit: int) -> list[Failure]:
        """Find the error's occurrences, the oldest first.

        `limit` is how many of the latest mentions of each line are read.
        """
        found: list[Failure] = []
        asked: list[Line] = []
        for line in _in_order_to_try(self.wanted):
            if len(asked) < _LINES and line.words not in self.harmless:
                found += self._failures_with_line(line, limit)
                asked = [each for each in (*asked, line) if each.words not in self.harmless]
        for failure in found:
            failure.lines = [line for line in failure.lines if line.words not in self.harmless]
        found = [failure for failure in found if self.asked_for(failure).intersection(asked)]
        return sorted(found, key=lambda failure: failure.mention.time)

    def asked_for(self, failure: Failure) -> set[Line]:
        """Return the searched-for error lines that occur in a failure."""
        return {each for each in self.wanted if any(self._fits(each, n) for n in failure.lines)}

    def matching(self, text: str) -> list[Line]:
        """Pick the lines of a text that match any of the error lines being searched for."""
        clues = {max(line.words[1:-1] or line.words, key=len) for line in self.wanted}
        clued = re.compile("|".join(map(re.escape, clues)))
        texts = {each.strip(): 0 for each in text.split("\n") if clued.search(each.lower())}
        lines = [Line(each) for each in texts if not error_lines.is_beside_the_point(each)]
        return [line for line in lines if any(self._fits(each, line) for each in self.wanted)]

    def _fits(self, wanted: Line, line: Line) -> bool:
        """True if a line matches a searched-for error line, exactly or loosely as configured."""
        if self._is_exact:
            return wanted.is_same(line)
        return wanted.is_part_of(line) or wanted.is_alike(line)

    def _failures_with_line(self, line: Line, limit: int) -> list[Failure]:
        """Find the past failures that show an error line, skipping messages already examined."""
        ledger, lookback = self._ledger, self._lookback
        found: list[Failure] = []
        mentions = command_queries.mentions(ledger, _phrases(line.runs), lookback, limit)
        if not mentions and not self._is_exact and len(line.words) > 3:  # a word may have been cut
            inner = [[*run] for run in line.runs]
            del inner[0][0], inner[-1][-1]
            mentions = command_queries.mentions(ledger, _phrases(inner), lookback, limit)
        for mention in mentions:
            if mention.message not in self._seen and line.words not in self.harmless:
                self._seen.add(mention.message)
                with SkippedOnError(f"the failure in row {mention.message}"):
                    found += filter(None, [self._failure(mention)])
        return found

    def _failure(self, mention: Mention) -> Failure | None:
        """Make a Failure of a message with the error, or None if it was quoted or deliberate.

        Lines that a passing check printed are noted as harmless.
        """
        call = mention.call
        whole = text_ends(self._ledger, mention.message, mention.drawers)
        text = plain_output(whole, len(whole))
        if not (lines := self.matching(text)):
            return None
        if not call or "--log-failed" in call.command:
            return _pasted(mention, text, lines)
        if call.action != Action.RUN:
            return Failure(mention, text, lines, [])
        runs = judge_command(call.command, call.outcome, text)
        if _was_provoked(runs):
            return None
        shown = [run for run in runs if any(line.text in run.output for line in lines)] or runs
        work = [run for run in shown if run.is_work]
        if failed := [run for run in work if run.outcome == FAILED]:
            return Failure(mention, text, lines, failed)
        is_quoted = any(run.purpose == Purpose.LOOK and run.name != "echo" for run in shown)
        if {(run.outcome, run.purpose in CHECKS) for run in work} == {(PASSED, True)}:
            self.harmless.update(line.words for line in lines if not is_quoted)
            return None
        # A script may print its error and exit with 0.
        unsure = [run for run in work if run.outcome == UNKNOWN or run.purpose == Purpose.OTHER]
        unsure = [run for run in unsure if call.outcome == FAILED or not is_inline_script(run.name)]
        is_shown = unsure and not is_quoted and any(error_lines.says_error(n.text) for n in lines)
        if is_shown or (call.outcome == FAILED and any(map(_is_complaint, lines))):
            return Failure(mention, text, lines, unsure or [r for r in shown if r.name != "echo"])
        return None


def _pasted(mention: Mention, text: str, lines: list[Line]) -> Failure | None:
    """Make a Failure of an error that was pasted, with the command that was pasted above it.

    Prose may have an error's words too, so the result is None unless they look like output.
    """
    lines = [line for line in lines if error_lines.says_error(line.text) or _is_quotation(line)]
    if not lines:
        return None
    commands = re.findall(_SHELL_PROMPT, text.partition(lines[0].text)[0])
    runs = judge_command(commands[0], UNKNOWN, "") if commands else []
    failure = Failure(mention, text, lines, [run for run in runs if run.is_work])
    failure.is_pasted = True
    return failure


def _is_complaint(line: Line) -> bool:
    """True if a line reports an error, or at least has the words of one."""
    return error_lines.says_error(line.text) or error_lines.complains(line.text)


def _is_quotation(line: Line) -> bool:
    """True if a line of a prompt is short and worded like an error, so that it may quote one."""
    return len(line.words) < 25 and error_lines.complains(line.text)


def _was_provoked(runs: list[Run]) -> bool:
    """True if a check ran with the changes stashed, to see it fail without them."""
    stashes = [number for number, run in enumerate(runs) if run.name == "git stash"]
    between = runs[stashes[0] : stashes[-1]] if stashes else []
    return any(run.purpose in CHECKS for run in between)


def _in_order_to_try(lines: list[Line]) -> list[Line]:
    """Order an error's lines for searching: last, first, second last, second, and so on.

    A compiler's first error matters most, and a program's last.
    """
    pairs = zip(reversed(lines), lines, strict=True)
    return [*dict.fromkeys(line for pair in pairs for line in pair)]


def _phrases(runs: list[list[str]]) -> list[str]:
    """Make search phrases of an error line's last few words, which tend to name the cause."""
    phrases, room = [], _PHRASE
    for run in reversed(runs):
        if room > 0 and (words := run[-room:]):
            phrases.append(" ".join(words))
            room -= len(words)
    return phrases
