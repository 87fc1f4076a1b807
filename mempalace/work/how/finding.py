"""Answers `how`: picks the commands that fit a query, and counts the runs of each."""

from itertools import takewhile
from typing import NamedTuple

from mempalace.store.connection import Ledger
from mempalace.work.command_queries import Lookback
from mempalace.work.how import queries
from mempalace.work.how.matching import Match, Query
from mempalace.work.how.uses import STARTED, Call, CallReader, Use, group_by_form
from mempalace.work.shell.outcomes import FAILED, PASSED, UNKNOWN
from mempalace.work.shell.purposes import CHECKS

_CALLS = 500  # how many of the latest matching calls the commands are picked from
_COUNTED_CALLS = 2_000  # how many of a wing's calls are read to count the runs of those commands
_PHRASE_WORDS = 8  # how many of a command's first words its other runs are looked up by


class CountedCommand(NamedTuple):
    """A run of a command, and the counts of that exact form.

    `last` is its latest run that passed or was started, or its latest of all if none did.
    `since` is the time from which they are counted, or None if they are of all its runs.
    """

    last: Use
    passes: int
    failures: int
    starts: int
    unknown: int
    since: int | None


class _Family(NamedTuple):
    """What the runs of one command have in common, whatever their arguments."""

    wing: int
    name: str
    folder: str


def how(ledger: Ledger, lookback: Lookback, query: Query) -> list[CountedCommand]:
    """Find the commands that fit a query and have passed or been started, the best first.

    Matches in a command's name rank above those in its arguments or description, and then the
    command leads that worked most often.
    """
    reader = CallReader(ledger)
    keywords = [*query.keywords(), ["command", "cmd"]]
    latest = queries.commands_with(ledger, keywords, lookback, _CALLS)
    picked = _pick(query, [reader.read(located) for located in latest])
    ranked = []
    for wing in dict.fromkeys(use.call.wing for use in picked):
        in_wing = [use for use in picked if use.call.wing == wing]
        counted = _count(ledger, lookback._replace(wing=wing), in_wing, reader)
        ranked += [(picked[use], each) for use, each in zip(in_wing, counted, strict=True)]
    ranked.sort(key=lambda pair: _rank(*pair))
    return [each for _, each in ranked]


def _rank(match: Match, command: CountedCommand) -> tuple[bool, int, int, int]:
    """Return a key that sorts the best command first."""
    worked = command.passes + command.starts
    return command.last.form.is_outside, -match, -worked, -command.unknown


def _pick(query: Query, calls: list[Call]) -> dict[Use, Match]:
    """Pick, for each command that fits a query, a run of its usual form."""
    matches = {use: match for call in calls for use, match in query.matches(call).items()}
    families: dict[_Family, list[Use]] = {}
    for use in matches:
        if use.form.text:
            family = _Family(use.call.wing, use.run.name, use.form.folder)
            families.setdefault(family, []).append(use)
    usual = filter(None, map(_usual_form, families.values()))
    picked = {worked[0]: max(matches[use] for use in worked) for worked in usual}
    if Match.NAME not in picked.values():
        return picked
    # Once a command is named by the words, a check that only happens to have them is no answer.
    return {
        use: match
        for use, match in picked.items()
        if match == Match.NAME or not (query.is_purpose or use.run.purpose in CHECKS)
    }


def _usual_form(uses: list[Use]) -> list[Use]:
    """Return the runs that worked of a command's broadest form, and of those the most proven.

    Judging a run is slow, so forms that can no longer win are not read. If none worked, and the
    command only looks, as `gh api` does, its piped runs are returned. Their outcome is unknown.
    """
    best: list[Use] = []
    forms = group_by_form(uses)
    for same in forms:
        if best and (len(same) <= len(best) or same[0].breadth < best[0].breadth):
            break
        best = max(best, [use for use in same if use.has_worked], key=len)
    queried = ([use for use in same if use.is_unjudged_query] for same in forms)
    return best or next(filter(None, queried), [])


def _count(
    ledger: Ledger, lookback: Lookback, shown: list[Use], reader: CallReader
) -> list[CountedCommand]:
    """Count how the runs came out that have the same form as each of the given ones, in a wing."""
    runs = {use.form: {use} for use in shown}
    names = {use.run.name for use in shown}
    calls = queries.commands_with(ledger, [sorted(set(map(_phrase, shown)))], lookback)
    for located in calls[:_COUNTED_CALLS]:
        for use in reader.read(located).uses:
            if use.run.name in names and use.form in runs:
                runs[use.form].add(use)
    since = calls[_COUNTED_CALLS - 1].call.time if len(calls) > _COUNTED_CALLS else None
    counted = []
    for same in (runs[use.form] for use in shown):
        last = max(same, key=lambda use: (use.has_worked, use.call.stored.time, use.call.stored.id))
        outcomes = [use.outcome for use in same]
        passes, failures, starts, unknown = map(outcomes.count, (PASSED, FAILED, STARTED, UNKNOWN))
        counted.append(CountedCommand(last, passes, failures, starts, unknown, since))
    return counted


def _phrase(use: Use) -> str:
    """Return the first words of a command, which every run of the same form has."""
    words = use.run.step.words[:_PHRASE_WORDS]
    return " ".join(takewhile(lambda word: word in use.form.text, words))
