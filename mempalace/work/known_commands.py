"""Caches each wing's working commands and repeated mistakes, so that a session starts quickly."""

import json
from itertools import islice
from typing import NamedTuple

from mempalace.core.skipping import SkippedOnError
from mempalace.store import markers
from mempalace.store.connection import Ledger
from mempalace.store.scope import OWN
from mempalace.store.texts import drawer_id_of

# A value that changes whenever a session of the wing `w` goes on. The latest end would not do:
# one session with a wrong clock would hold that still.
_SUM_OF_ENDS = "(SELECT coalesce(sum(ended), 0) FROM sessions WHERE wing = w.id)"
_MOST_MISTAKES = 4


class KnownCommand(NamedTuple):
    """A line about a command that works or keeps failing, with the time and drawer of a pass."""

    text: str
    time: int
    drawer: str
    is_mistake: bool = False


def known_commands(ledger: Ledger, wing: int) -> list[KnownCommand]:
    """Return a wing's usual checks and repeated mistakes, from the cache if they are in it."""
    row = ledger.execute("SELECT commands FROM wing_commands WHERE wing = ?", (wing,)).fetchone()
    if row is None:
        return _find_commands(ledger, wing)
    cached = [KnownCommand(*each) for each in json.loads(row[0])]
    # After two wings are merged, the row of one may have gone to another wing.
    is_in_wing = "SELECT 1 FROM drawers WHERE name = ? AND wing = ?"
    return [each for each in cached if ledger.number(is_in_wing, each.drawer, wing)]


def refresh(ledger: Ledger) -> None:
    """Update the cached commands of each wing whose sessions have changed."""
    stale = f"""SELECT id FROM wings w
                WHERE {_SUM_OF_ENDS} IS NOT (SELECT ended FROM wing_commands WHERE wing = w.id)"""
    for (wing,) in ledger.execute(stale).fetchall():
        with ledger.snapshot():  # it takes seconds in a large wing, so writers must not wait
            deletions = markers.deletion_count(ledger)
            ended = ledger.number(f"SELECT {_SUM_OF_ENDS} FROM wings w WHERE id = ?", wing)
            found = json.dumps(_find_commands(ledger, wing))
        with ledger.writing():
            if deletions == markers.deletion_count(ledger):  # or it may quote what is gone
                ledger.execute("REPLACE INTO wing_commands VALUES (?, ?, ?)", (wing, ended, found))


def _find_commands(ledger: Ledger, wing: int) -> list[KnownCommand]:
    """Find a wing's usual checks and repeated mistakes, uncached."""
    # Imported late, so that a session's start that finds the cache loads none of the judging code.
    from mempalace.work.command_queries import Lookback
    from mempalace.work.fix.occurrences import Search
    from mempalace.work.fix.recurring import mistakes
    from mempalace.work.how.usual import usual_checks

    found = []
    lookback = Lookback(OWN, wing)
    with SkippedOnError(f"the working commands of the wing in row {wing}"):
        for use in usual_checks(ledger, lookback):
            text, call = f"{use.run.purpose.value}: `{use.form.text}`", use.call.stored
            found.append(KnownCommand(text, call.time, drawer_id_of(ledger, call.id)))
    with SkippedOnError(f"the repeated mistakes of the wing in row {wing}"):
        for text, tried in islice(mistakes(Search(ledger, lookback)), _MOST_MISTAKES):
            found.append(KnownCommand(text, tried.attempt.first[1], tried.drawer, is_mistake=True))
    return found
