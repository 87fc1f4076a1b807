"""Answers `how`: picks the commands that fit a query, and counts the runs of each."""

from itertools import takewhile
from typing import NamedTuple

from mempalace.store.connection import Ledger
from mempalace.work.command_queries import Lookback
from mempalace.work.how import queries
from mempalace.work.how.matching import Match, Query
from mempalace.work.how.uses import STARTED, CallReader, Use, group_by_form
from mempalace.work.shell.outcomes import FAILED, PASSED
from mempalace.work.shell.purposes import CHECKS

_CALLS = 500  # how many of the latest matching calls the commands are picked from
_PHRASE_WORDS = 8  # how many of a command's first words its other runs are looked up by


class CountedCommand(NamedTuple):
    """The last time that a command passed or was started, and the counts of that exact form."""

    last: Use
    match: Match
    passes: int
    failures: int
    starts: int


class _Family(NamedTuple):
    """What the runs of one command have in common, whatever their arguments."""

    wing: int
    name: str
    folder: str


def how(ledger: Ledger, lookback: Lookback, query: Query) -> list[CountedCommand]:
    """Find the commands that fit a query and have passed or been started, the best first.

    They are picked from the latest calls, and counted in all. Matches in a command's name rank
    above those in its arguments or description, and then the command leads that worked most often.
    """
    reader = CallReader(ledger)
    shown = _pick(ledger, lookback, query, reader)
    if not shown:
        return []
    runs = {(same[0].call.wing, same[0].form): set(same) for _, same in shown}
    names = {same[0].run.name for _, same in shown}
    phrases = {_phrase(same[0]) for _, same in shown}
    for located in queries.commands_with(ledger, [sorted(phrases)], lookback):
        for use in reader.read(located).uses:
            if use.run.name in names and (key := (use.call.wing, use.form)) in runs:
                runs[key].add(use)
    counted = (_count(runs[same[0].call.wing, same[0].form], match) for match, same in shown)
    return sorted(
        counted,
        key=lambda each: (each.last.form.is_outside, -each.match, -each.passes - each.starts),
    )


def _pick(
    ledger: Ledger, lookback: Lookback, query: Query, reader: CallReader
) -> list[tuple[Match, list[Use]]]:
    """Pick the usual form of each command that fits a query, as its recent runs that worked."""
    worked: dict[_Family, list[Use]] = {}
    best: dict[_Family, Match] = {}
    keywords = [*query.keywords(), ["command", "cmd"]]
    for located in queries.commands_with(ledger, keywords, lookback, _CALLS):
        for use, match in query.matches(reader.read(located)).items():
            if use.form.text and use.outcome in (PASSED, STARTED):
                family = _Family(located.wing, use.run.name, use.form.folder)
                worked.setdefault(family, []).append(use)
                best[family] = max(match, best.get(family, match))
    # Once a command is named by the words, a check that only happens to have them is no answer.
    if Match.NAME in best.values():
        worked = {
            family: uses
            for family, uses in worked.items()
            if best[family] == Match.NAME or not (query.is_purpose or uses[0].run.purpose in CHECKS)
        }
    return [(best[family], group_by_form(uses)[0]) for family, uses in worked.items()]


def _phrase(use: Use) -> str:
    """Return the first words of a command, which every run of the same form has."""
    words = use.run.step.words[:_PHRASE_WORDS]
    return " ".join(takewhile(lambda word: word in use.form.text, words))


def _count(uses: set[Use], match: Match) -> CountedCommand:
    """Count how the runs of one form came out."""
    outcomes = [use.outcome for use in uses]
    worked = [use for use in uses if use.outcome in (PASSED, STARTED)]
    last = max(worked, key=lambda use: (use.call.stored.time, use.call.stored.id))
    return CountedCommand(last, match, *map(outcomes.count, (PASSED, FAILED, STARTED)))
