"""Finds what was tried the earlier times that an error occurred, and whether it held."""

import re
from collections.abc import Callable
from typing import NamedTuple

from mempalace.conversation import tool_input
from mempalace.core import clock
from mempalace.core.wording import counted
from mempalace.store.connection import Ledger
from mempalace.store.texts import drawer_id_of, has_written, text_ends
from mempalace.work.command_queries import Lookback, StoredCall
from mempalace.work.fix import error_lines
from mempalace.work.fix.attempts import Attempt, Ending, Follower
from mempalace.work.fix.error_lines import Line
from mempalace.work.fix.failures import Failure, Search
from mempalace.work.shell.outcomes import FAILED, UNKNOWN
from mempalace.work.shell.printed import plain_output

HELD = "held"

_DOUBT = {HELD: 0, UNKNOWN: 1, FAILED: 2}  # of two verdicts on one attempt, the worse stands
_MENTIONS = 30
_SHORT = 3  # lines
_LISTED = 4  # files, and commands
_LONGEST_QUOTE = 160
_LONGEST_REMARK = 320
_FAILURES = {
    Ending.RECURRED: "the error came back {}",
    Ending.DENIED: "you said {} that it still failed",
    Ending.UNMOVED: "the command failed again {}",
}
_TIME_UNITS = ((clock.DAY, "day"), (3_600_000, "hour"), (60_000, "minute"), (1_000, "second"))


class DescribedAttempt(NamedTuple):
    """An attempt at an error, described in words, with its outcome and the evidence for that.

    `drawer` opens the attempt's first step, and `error_drawer` the failure. `wing` is a row.
    `own_text` is `text` without what it quotes from the repository.
    """

    text: str
    own_text: str
    outcome: str
    evidence: str
    time: int
    drawer: str
    error: str
    error_drawer: str
    remark: str
    files: list[str]
    commands: list[str]
    session: str
    wing: int


def wanted_lines(error: str) -> list[Line]:
    """Pick the lines to search for from the error text that a user gave.

    A short text with no recognisable error line is used whole, as it may be any part of an error.
    """
    text = plain_output(error)
    texts = [line for line in text.split("\n") if line.strip()]
    whole = texts if len(texts) <= _SHORT else []
    return error_lines.signature(text) or error_lines.telling_lines(whole)


def fixes(ledger: Ledger, lookback: Lookback, error: str) -> list[DescribedAttempt]:
    """List the past attempts to fix an error, best first, or else the error's latest occurrence."""
    search = Search(ledger, lookback, wanted_lines(error), is_exact=False)
    failures = search.failures(_MENTIONS)
    return tried_at(ledger, search, lookback, failures, failures)


def tried_at(
    ledger: Ledger, search: Search, lookback: Lookback, chosen: list[Failure], every: list[Failure]
) -> list[DescribedAttempt]:
    """Describe and rank the attempts that followed the `chosen` failures.

    `every` has all the failures found, which show whether the error came back.
    """
    ranked: dict[object, tuple[tuple[int, ...], DescribedAttempt]] = {}
    most = max((len(failure.lines) for failure in chosen), default=0)
    for failure in chosen:
        is_partial = 2 * len(failure.lines) < min(most, len(search.wanted))
        wing = failure.mention.wing
        again = [each for each in every if each.mention.wing == wing and each.shares(failure.lines)]
        follower = Follower(ledger, search, failure, {each.mention.message for each in again})
        for attempt in follower.attempts(lookback):
            outcome, evidence = _verdict(attempt, again)
            if outcome == HELD and _is_met_again(search, attempt, every):
                outcome, evidence = UNKNOWN, f"{evidence}, but a similar error came later"
            tried = _described(ledger, attempt, outcome, evidence)
            has_passed = attempt.ending in (Ending.PASSED, Ending.WORKED_AROUND)
            rank = is_partial, outcome != HELD, not has_passed, outcome == FAILED, -tried.time
            if not attempt.has_steps:
                ranked[tried.text if tried.commands else None] = rank, tried
            elif (
                attempt.first not in ranked
                or _DOUBT[outcome] > _DOUBT[ranked[attempt.first][1].outcome]
            ):
                ranked[attempt.first] = rank, tried
    if len(ranked) > 1:
        ranked.pop(None, None)
    return [tried for _, tried in sorted(ranked.values(), key=lambda pair: pair[0])]


def _verdict(attempt: Attempt, again: list[Failure]) -> tuple[str, str]:
    """Decide whether an attempt held, failed or is unknown. Returns that and the evidence."""
    ending, began, ended = attempt.ending, attempt.first[1], attempt.last[1]
    passed = f"{_quoted(attempt.passed)} then passed" if attempt.passed else ""
    if ending == Ending.WORKED_AROUND:
        return UNKNOWN, "that passed, but it is not what had failed"
    if not attempt.has_steps:
        return UNKNOWN, passed if ending == Ending.PASSED else "no result was seen"
    if ending in _FAILURES:
        return FAILED, _FAILURES[ending].format(_later(ended - began))
    later = [each for each in again if each.mention.time > max(began, ended)]
    if not later and ending == Ending.PASSED:
        return HELD, passed
    if not later:
        other = f"{passed}, but it is not the command that failed"
        return UNKNOWN, other if passed else "what had failed was not seen to pass"
    in_place = [*filter(attempt.failure.is_in_place_of, later)]
    back = (in_place or later)[0]
    where = " in another file" if not in_place and back.files and attempt.failure.files else ""
    told = f"the error came back {_later(back.mention.time - began)}{where}"
    return FAILED if in_place else UNKNOWN, f"{passed}, but {told}" if passed else told


def _is_met_again(search: Search, attempt: Attempt, every: list[Failure]) -> bool:
    """True if a later failure in the wing matches the same searched line as the attempt's failure.

    A part of a line may be found in several errors, and the one who asks may mean them all.
    """
    ours = attempt.failure
    later = [each for each in every if each.mention.time > attempt.last[1]]
    later = [each for each in later if each.mention.wing == ours.mention.wing]
    return any(search.asked_for(ours) & search.asked_for(each) for each in later)


def _described(ledger: Ledger, attempt: Attempt, outcome: str, evidence: str) -> DescribedAttempt:
    """Put an attempt's edits, commands and commit into words."""
    failure, root = attempt.failure, f"{attempt.folder}/" if attempt.folder[1:] else "\0"
    edits = {path.removeprefix(root): calls for path, calls in attempt.edits.items()}
    commands = [*dict.fromkeys(command.replace(root, "") for command in attempt.commands)]
    last_parts = [f"ran {_listed([*map(_quoted, commands)])}"] if commands else []
    last_parts += (
        f'committed "{subject}"' if has_written(ledger, call, subject) else "made a commit"
        for call, subject in attempt.commits[:1]
    )
    if attempt.ending == Ending.WORKED_AROUND:
        commands.append(attempt.passed.replace(root, ""))
        how = "instead" if failure.runs else "with other input"
        last_parts.append(f"ran {_quoted(commands[-1])} {how}")

    def told(change: Callable[[str, str], str]) -> str:
        files = [path + change(*_changed_line(calls)) for path, calls in edits.items()]
        parts = [f"edited {_listed(files)}", *last_parts] if files else last_parts
        text = "; ".join(parts) or "no edit or command followed"
        return f"{text[0].upper()}{text[1:]}"

    return DescribedAttempt(
        told(_both_lines),
        told(_new_words),
        outcome,
        evidence.replace(root, ""),
        attempt.first[1],
        drawer_id_of(ledger, attempt.first[0]),
        max(failure.lines, key=lambda line: error_lines.complains(line.text)).text[:500],
        drawer_id_of(ledger, failure.mention.message),
        _opening(text_ends(ledger, attempt.remark)),
        [*edits],
        commands,
        attempt.session,
        failure.mention.wing,
    )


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


def _opening(reply: str) -> str:
    """Return a reply's first whole sentences, up to any code, list or heading."""
    prose = re.split(r"\n[^\S\n]*(?:```|[-*|>#]+ |\d+\. )", f"\n{reply}")[0]
    start = " ".join(prose.split())
    if len(start) > _LONGEST_REMARK:
        start = "".join(re.findall(r"^.*[.!?](?= )", start[:_LONGEST_REMARK]))
    return f"{start[:-1]}." if start.endswith(":") else start


def _listed(names: list[str]) -> str:
    """Join the first few names with commas, and say how many more there are."""
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return ", ".join(names[:_LISTED]) + more


def _quoted(command: str) -> str:
    """Put the start of a command's first line in backticks."""
    line = command.partition("\n")[0][:_LONGEST_QUOTE]
    return f"`{line}`" if line == command else f"`{line}…`"


def _later(duration: int) -> str:
    """Put a duration in milliseconds into words, such as "3 hours later"."""
    size, unit = next((each for each in _TIME_UNITS if duration >= 2 * each[0]), _TIME_UNITS[-1])
    return f"{counted(max(1, round(duration / size)), unit)} later"
