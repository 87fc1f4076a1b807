"""Describes what was tried the earlier times that an error occurred, and whether it held."""

import re
from collections.abc import Callable
from typing import NamedTuple

from mempalace.conversation import tool_input
from mempalace.core import clock
from mempalace.core.wording import counted, shortened
from mempalace.store.connection import Ledger
from mempalace.store.texts import drawer_id_of, has_written, own_text, text_ends
from mempalace.text import prose
from mempalace.work import command_queries
from mempalace.work.command_queries import Lookback, StoredCall
from mempalace.work.fix.attempts import Attempt, Ending, Follower
from mempalace.work.fix.failure_index import Failure
from mempalace.work.fix.occurrences import ALIKE, Occurrence, Search
from mempalace.work.fix.remarks import Remark, remark_on
from mempalace.work.fix.similarity import CLOSE, error_words, telling_lines, words_in
from mempalace.work.shell.outcomes import FAILED, UNKNOWN

HELD = "held"

_FOLLOWED = 30  # occurrences
_LISTED = 4  # files, and commands
_LONGEST_QUOTE = 160
_POOR_RESULTS = {
    Ending.CHANGED: "gave another output, without this error",
    Ending.UNMOVED: "failed again, without saying why",
}
_TIME_UNITS = ((clock.DAY, "day"), (3_600_000, "hour"), (60_000, "minute"), (1_000, "second"))


class DescribedAttempt(NamedTuple):
    """An attempt at an error, described in words, with its outcome and the evidence for that.

    `drawer` opens the attempt's first step. `own_text` is `text` without what it quotes from the
    repository.
    """

    attempt: Attempt
    occurrence: Occurrence
    text: str
    own_text: str
    outcome: str
    evidence: str
    drawer: str
    remark: Remark
    files: list[str]
    commands: list[str]
    session: str

    @property
    def went_well(self) -> bool:
        """True if the command ran without the error after this, and it did not fail later."""
        return self.attempt.went_well and self.outcome != FAILED

    @property
    def rank(self) -> tuple[float, ...]:
        """A sort key: what went well, the very error, what held, what was explained, the latest."""
        is_other = self.occurrence.likeness.exact < CLOSE and not self.occurrence.line
        signs = is_other, self.outcome != HELD, self.outcome == FAILED, not self.remark.is_clear
        return not self.went_well, *signs, -self.attempt.first[1]


def fixes(ledger: Ledger, lookback: Lookback, error: str) -> list[tuple[DescribedAttempt, str]]:
    """List the attempts at an error that a user gave, best first, each with the error's line.

    If nothing was seen to be tried, the one item is the error's latest occurrence.
    """
    search = Search(ledger, lookback)
    tried = attempts_at(search, search.like_text(error))
    telling = [each for each in tried if each.files or each.commands or each.remark.is_clear]
    latest = [each for each in tried if each.attempt.failure.is_certain][:1]
    words = error_words(error)
    return [(each, error_line(search, each.occurrence, words)) for each in telling or latest]


def attempts_at(
    search: Search, found: list[Occurrence], most: int = _FOLLOWED
) -> list[DescribedAttempt]:
    """Describe the attempts that followed some occurrences of an error, the best first.

    Those are the latest ones, and the very first, at which the agent tends to explain the most.
    """
    followed = []
    for occurrence in found[:-1][:most] + found[-1:]:
        again, similar = _later_failures(search, occurrence.failure, found)
        recurrences = {each.message for each in again}
        follower = Follower(search.ledger, search.lookback, occurrence.failure, recurrences)
        followed += [(occurrence, follower, each, again, similar) for each in follower.attempts]
    # If the command itself was at fault, then the edits that went on meanwhile were other work.
    is_misuse = any(attempt.ending == Ending.WORKED_AROUND for _, _, attempt, _, _ in followed)
    described: dict[int, DescribedAttempt] = {}
    for occurrence, follower, attempt, again, similar in followed:
        failure = attempt.failure
        if is_misuse and attempt.edits and not attempt.went_well:
            attempt = Attempt(failure, attempt.is_first)
        if failure.is_certain or not failure.names or attempt.went_well:
            verdict = _verdict(search.ledger, attempt, again, similar)
            tried = _described(search.ledger, follower, attempt, occurrence, verdict)
            # Of the failures before one step, the last is the one that it answers.
            described.setdefault(attempt.first[0], tried)
    return sorted(described.values(), key=lambda each: each.rank)


def _later_failures(
    search: Search, failure: Failure, found: list[Occurrence]
) -> tuple[list[Failure], list[Failure]]:
    """List a project's later failures with the very same error, and those with a similar one.

    Mere talk of the error is no sign that it came back.
    """
    again, similar = [], []
    for later, _, _ in reversed(found):
        is_real = later.is_certain or later.names & failure.names
        if is_real and later.wing == failure.wing and later.time > failure.time:
            likeness = search.rarity.likeness(later.wording, failure.wording)
            if likeness.is_same:
                again.append(later)
            elif likeness.exact >= ALIKE:
                similar.append(later)
    return again, similar


def error_line(search: Search, occurrence: Occurrence, wanted: frozenset[str]) -> str:
    """Pick the line of an earlier failure that has the most of some words."""
    if occurrence.line:
        return occurrence.line[:500]
    ledger, message = search.ledger, occurrence.failure.message
    call = command_queries.stored_call(ledger, message)
    lines = telling_lines(call.output() if call else prose.pasted_text(text_ends(ledger, message)))
    return max(lines, key=lambda n: search.rarity.weight(wanted & {*words_in(n)}), default="")[:500]


def _verdict(
    ledger: Ledger, attempt: Attempt, again: list[Failure], similar: list[Failure]
) -> tuple[str, str]:
    """Decide whether an attempt held, failed or is unknown. Returns that and the evidence.

    `again` are later failures with the very same error, and `similar` those that resemble it.
    """
    began, ended = attempt.first[1], max(attempt.first[1], attempt.last[1])
    result = "passed" if attempt.has_passed else "ran without this error"
    result = _POOR_RESULTS.get(attempt.ending, result)
    if attempt.ending == Ending.WORKED_AROUND:
        return UNKNOWN, f"that {result}"
    if attempt.ending == Ending.RECURRED:
        evidence = f"the error came back {_later(ended - began)}"
        return FAILED if attempt.has_steps else UNKNOWN, evidence
    back = next((each for each in again if each.time > ended), None)
    if attempt.ending == Ending.OPEN and back and attempt.edits:
        return FAILED, f"the error came back {_later(back.time - began)}"
    if attempt.ending == Ending.OPEN:
        said = attempt.answer and prose.typed_words(
            own_text(ledger, attempt.answer), _LONGEST_QUOTE
        )
        evidence = "no later result could be tied to this error"
        return UNKNOWN, f'{evidence}; the user said next: "{said}"' if said else evidence
    evidence = f"{quoted(' '.join(attempt.next_form))} then {result}"
    if not attempt.has_steps or attempt.ending in _POOR_RESULTS:
        return UNKNOWN, evidence
    if back:
        # A command, such as one that removes a lock, may be needed again and be no less right.
        outcome = FAILED if attempt.edits else UNKNOWN
        return outcome, f"{evidence}, but the error came back {_later(back.time - began)}"
    if any(each.time > ended for each in similar):
        return UNKNOWN, f"{evidence}, and a similar error came later"
    if not attempt.is_first:
        return UNKNOWN, f"{evidence}, but other changes had come first"
    return HELD if attempt.ending == Ending.PASSED else UNKNOWN, evidence


def _described(
    ledger: Ledger,
    follower: Follower,
    attempt: Attempt,
    occurrence: Occurrence,
    verdict: tuple[str, str],
) -> DescribedAttempt:
    """Put an attempt's edits, commands and commit into words."""
    folder = follower.sequel.folder
    root = f"{folder}/" if folder[1:] else "\0"
    edits = {path.removeprefix(root): calls for path, calls in attempt.edits.items()}
    commands = [*dict.fromkeys(command.replace(root, "") for command in attempt.commands)]
    last_parts = [f"ran {_listed([*map(quoted, commands)])}"] if commands else []
    last_parts += (
        f'committed "{subject}"' if has_written(ledger, call, subject) else "made a commit"
        for call, subject in attempt.commits[:1]
    )
    if attempt.ending == Ending.WORKED_AROUND:
        commands.append(" ".join(attempt.next_form))
        last_parts.append(f"ran {quoted(commands[-1], 120)} {_difference(attempt)}")

    def told(change: Callable[[str, str], str]) -> str:
        files = [path + change(*_changed_line(calls)) for path, calls in edits.items()]
        parts = [f"edited {_listed(files)}", *last_parts] if files else last_parts
        text = "; ".join(parts) or "no fix was recognised in what followed"
        return f"{text[0].upper()}{text[1:]}"

    outcome, evidence = verdict
    return DescribedAttempt(
        attempt,
        occurrence,
        told(_both_lines),
        told(_new_words),
        outcome,
        evidence.replace(root, ""),
        drawer_id_of(ledger, attempt.first[0]),
        remark_on(ledger, follower, attempt),
        [*edits],
        commands,
        follower.sequel.session,
    )


def _difference(attempt: Attempt) -> str:
    """Say how the command that worked around a failure differs from the one that failed."""
    removed, added = " ".join(attempt.removed_words), " ".join(attempt.added_words)
    changes = [f"without {quoted(removed, 60)}"] if removed else []
    changes += [f"with {quoted(added, 60)}"] if added else []
    return f"instead ({', '.join(changes)})" if changes else "with other input"


def _changed_line(calls: list[StoredCall]) -> tuple[str, str]:
    """Return the old and new line of an edit to one short line, or else two empty strings."""
    old, new = (
        [line.strip() for line in tool_input.argument(calls[0].arguments, key).split("\n")]
        for key in ("old_string", "new_string")
    )
    removed, added = ([n for n in a if n and n not in b] for a, b in ((old, new), (new, old)))
    is_one_line = max(len(calls), len(removed), len(added)) == 1
    if not is_one_line or len("".join(removed + added)) >= _LONGEST_QUOTE:
        return "", ""
    return "".join(removed), "".join(added)


def _both_lines(removed: str, added: str) -> str:
    """Describe a one-line edit in brackets, quoting the removed line and the added one."""
    if removed and added:
        return f" (`{removed}` → `{added}`)"
    if removed:
        return f" (removed `{removed}`)"
    return f" (added `{added}`)" if added else ""


def _new_words(removed: str, added: str) -> str:
    """Describe a one-line edit in brackets, quoting little more than the words that it added.

    Words that the edit only carried over are the repository's text, so few of them are quoted.
    """
    if not (removed and added):
        return _both_lines("", added)
    words = added.split()
    new = [place for place, word in enumerate(words) if word not in removed.split()]
    if not new:
        return ""
    shown = {new[0] - 2, new[0] - 1, *new}  # such as the name and the sign before a new value
    marked = " ".join(word if place in shown else "…" for place, word in enumerate(words))
    return f" (now `{re.sub('…( …)+', '…', marked)}`)"


def _listed(names: list[str]) -> str:
    """Join the first few names with commas, and say how many more there are."""
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return ", ".join(names[:_LISTED]) + more


def quoted(command: str, room: int = _LONGEST_QUOTE) -> str:
    """Put the start of a command in backticks."""
    return f"`{shortened(command, room)}`"


def _later(duration: int) -> str:
    """Put a duration in milliseconds into words, such as "3 hours later"."""
    size, unit = next((each for each in _TIME_UNITS if duration >= 2 * each[0]), _TIME_UNITS[-1])
    return f"{counted(max(1, round(duration / size)), unit)} later"
