"""Judges and describes what was tried the earlier times that an error occurred."""

import re
from typing import NamedTuple

from mempalace.conversation import tool_input
from mempalace.core import clock
from mempalace.core.wording import counted, shortened
from mempalace.store.connection import Ledger
from mempalace.store.texts import drawer_id_of, has_written, own_text
from mempalace.text import prose
from mempalace.work.command_queries import StoredCall
from mempalace.work.fix.attempts import Attempt, Ending, Follower
from mempalace.work.fix.occurrences import ALIKE, Occurrence, Search
from mempalace.work.fix.remarks import CLEAR
from mempalace.work.fix.similarity import CLOSE, words_in
from mempalace.work.shell.outcomes import FAILED, UNKNOWN

HELD = "held"

_LISTED = 4  # files, and commands
_LONGEST_QUOTE = 160
_TIME_UNITS = ((clock.DAY, "day"), (3_600_000, "hour"), (60_000, "minute"), (1_000, "second"))


class Tried(NamedTuple):
    """An attempt with its outcome, the evidence for that, and the drawer of its first step."""

    attempt: Attempt
    outcome: str
    evidence: str
    drawer: str

    @property
    def went_well(self) -> bool:
        """True if the command ran without the error after this, and it did not fail later."""
        return self.attempt.went_well and self.outcome != FAILED

    @property
    def rank(self) -> tuple[float, ...]:
        """A sort key: what went well, the very error, what held, what was explained, the latest."""
        _, likeness, line = self.attempt.occurrence
        signs = self.outcome != HELD, self.outcome == FAILED, self.attempt.remark.fit < CLEAR
        return (
            not self.went_well,
            likeness.exact < CLOSE and not line,
            *signs,
            -self.attempt.first[1],
        )


def attempts_at(search: Search, found: list[Occurrence], most: int) -> list[Tried]:
    """List and judge the attempts that followed some occurrences of an error, the best first.

    Those are the latest ones, and the very first, at which the agent tends to explain the most.
    """
    followed: list[tuple[Attempt, list[Occurrence]]] = []
    for occurrence in found[:-1][:most] + found[-1:]:
        later = search.returns_of(occurrence.failure, found)
        again = {each.failure.message for each in later if each.likeness.is_same}
        followed += [(each, later) for each in Follower(search, occurrence, again).attempts()]
    # If the command itself was at fault, then the edits that went on meanwhile were other work.
    is_misuse = any(attempt.is_detour for attempt, _ in followed)
    tried: dict[int, Tried] = {}
    for attempt, later in followed:
        failure = attempt.occurrence.failure
        if is_misuse and attempt.edits and not attempt.went_well:
            attempt.edits, attempt.commands, attempt.commits = {}, [], []
        if failure.is_certain or not failure.names or attempt.went_well:
            drawer = drawer_id_of(search.ledger, attempt.first[0])
            # Of the failures before one step, the last is the one that it answers.
            judged = Tried(attempt, *_verdict(search.ledger, attempt, later), drawer)
            tried.setdefault(attempt.first[0], judged)
    return sorted(tried.values(), key=lambda each: each.rank)


def _verdict(ledger: Ledger, attempt: Attempt, later: list[Occurrence]) -> tuple[str, str]:
    """Decide whether an attempt held, failed or is unknown. Returns that and the evidence."""
    began, ended = attempt.first[1], max(attempt.first[1], attempt.last[1])
    later = [each for each in later if each.failure.time > ended]
    back = min((each.failure.time for each in later if each.likeness.is_same), default=0)
    if attempt.ending == Ending.RECURRED or (
        attempt.ending == Ending.OPEN and back and attempt.edits
    ):
        when = back if attempt.ending == Ending.OPEN else ended
        return FAILED if attempt.has_steps else UNKNOWN, _came_back(when - began)
    if attempt.ending == Ending.OPEN:
        said = prose.typed_words(own_text(ledger, attempt.answer), _LONGEST_QUOTE)
        evidence = "no later result could be tied to this error"
        return UNKNOWN, f'{evidence}; the user said next: "{said}"' if said else evidence
    if attempt.is_detour:
        return UNKNOWN, f"that {attempt.ending}"
    evidence = f"{quoted(' '.join(attempt.next_form))} then {attempt.ending}"
    if not attempt.went_well:
        return UNKNOWN, evidence
    if back:
        # A command, such as one that removes a lock, may be needed again and be no less right.
        return FAILED if attempt.edits else UNKNOWN, f"{evidence}, but {_came_back(back - began)}"
    if any(each.likeness.exact >= ALIKE for each in later):
        return UNKNOWN, f"{evidence}, and a similar error came later"
    if not attempt.is_first:
        return UNKNOWN, f"{evidence}, but other changes had come first"
    return HELD if attempt.ending == Ending.PASSED else UNKNOWN, evidence


def is_about_another(attempt: Attempt, error: frozenset[str]) -> bool:
    """True if an attempt is about what sets its error apart from this one, such as another key.

    An edit mends only the very error, so one that is merely alike is always another.
    """
    failure, likeness, line = attempt.occurrence
    # A word may have been cut short, or abbreviated.
    own = {word for word in failure.wording.words - failure.wording.echoed if word not in error}
    own = {word for word in own if not word.startswith(tuple(error - failure.wording.words))}
    if line or not (own and error - failure.wording.words):
        return False
    said = " ".join([attempt.remark.text, *attempt.commands, *attempt.difference()[1]]).lower()
    parts = (part for word in own for part in word.split("_") if len(part.encode()) > 2)
    is_named = not set(words_in(said.replace("_", " "))).isdisjoint(parts)
    return is_named or (bool(attempt.edits) and likeness.exact < CLOSE)


def steps_of(attempt: Attempt) -> tuple[list[str], list[str]]:
    """List the files that an attempt edited and the commands that it ran, with short paths."""
    root = f"{attempt.folder}/" if attempt.folder[1:] else "\0"
    commands = [*dict.fromkeys(command.replace(root, "") for command in attempt.commands)]
    commands += [" ".join(attempt.next_form)] if attempt.is_detour else []
    return [path.removeprefix(root) for path in attempt.edits], commands


def described(ledger: Ledger, attempt: Attempt, is_unasked: bool = False) -> str:
    """Put an attempt's steps into words. Unasked, it quotes nothing that was in the repository."""
    paths, commands = steps_of(attempt)
    change = _new_words if is_unasked else _both_lines
    files = [
        path + change(*_changed_line(c))
        for path, c in zip(paths, attempt.edits.values(), strict=True)
    ]
    detour = commands.pop() if attempt.is_detour else ""
    parts = [f"edited {_listed(files)}"] if files else []
    parts += [f"ran {_listed([*map(quoted, commands)])}"] if commands else []
    for call, subject in attempt.commits[:1]:
        parts.append(
            f'committed "{subject}"' if has_written(ledger, call, subject) else "made a commit"
        )
    if detour:
        removed, added = map(" ".join, attempt.difference())
        changes = [f"without {quoted(removed, 60)}"] if removed else []
        changes += [f"with {quoted(added, 60)}"] if added else []
        parts.append(
            f"ran {quoted(detour, 120)} instead ({', '.join(changes) or 'with other input'})"
        )
    text = "; ".join(parts) or "no fix was recognised in what followed"
    return f"{text[0].upper()}{text[1:]}"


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


def _came_back(duration: int) -> str:
    """Say that an error came back after some milliseconds, as in "3 hours later"."""
    size, unit = next((each for each in _TIME_UNITS if duration >= 2 * each[0]), _TIME_UNITS[-1])
    return f"the error came back {counted(max(1, round(duration / size)), unit)} later"
