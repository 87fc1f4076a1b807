"""Caches each wing's working commands. A mine finds them, so that a session's start need not."""

import json
from typing import NamedTuple

from mempalace.core.skipping import SkippedOnError
from mempalace.store.connection import Ledger
from mempalace.store.scope import OWN
from mempalace.store.texts import drawer_id_of

# A value that changes whenever a session of the wing `w` goes on. The latest end would not do:
# one session with a wrong clock would hold that still.
_SUM_OF_ENDS = "(SELECT coalesce(sum(ended), 0) FROM sessions WHERE wing = w.id)"


class KnownCommand(NamedTuple):
    """A command that works in a project, with the time and drawer of its last pass."""

    command: str
    purpose: str
    time: int
    drawer: str


def known_commands(ledger: Ledger, wing: int) -> list[KnownCommand]:
    """Return a wing's usual test, lint and build commands, from the cache if they are in it."""
    row = ledger.execute("SELECT commands FROM wing_commands WHERE wing = ?", (wing,)).fetchone()
    if row is None:
        return _find_commands(ledger, wing)
    cached = [KnownCommand(*each) for each in json.loads(row[0])]
    # After two wings are merged, the row of one may have gone to another wing.
    is_in_wing = "SELECT 1 FROM drawers WHERE name = ? AND wing = ?"
    return [each for each in cached if ledger.number(is_in_wing, each.drawer, wing)]


def refresh(ledger: Ledger) -> None:
    """Update the cached test, lint and build commands of each wing whose sessions have changed."""
    stale = f"""SELECT id FROM wings w
                WHERE {_SUM_OF_ENDS} IS NOT (SELECT ended FROM wing_commands WHERE wing = w.id)"""
    store = f"REPLACE INTO wing_commands SELECT id, {_SUM_OF_ENDS}, ? FROM wings w WHERE id = ?"
    for (wing,) in ledger.execute(stale).fetchall():
        with ledger.writing():
            ledger.execute(store, (json.dumps(_find_commands(ledger, wing)), wing))


def _find_commands(ledger: Ledger, wing: int) -> list[KnownCommand]:
    """Find a wing's usual test, lint and build commands in its latest sessions, uncached."""
    # Imported late, so that a session's start that finds the cache loads none of the judging code.
    from mempalace.work.command_queries import Lookback
    from mempalace.work.how.usual import usual_checks

    with SkippedOnError(f"the working commands of the wing in row {wing}"):
        return [
            KnownCommand(
                use.form.text,
                use.run.purpose.value,
                use.call.stored.time,
                drawer_id_of(ledger, use.call.stored.id),
            )
            for use in usual_checks(ledger, Lookback(OWN, wing))
        ]
    return []
