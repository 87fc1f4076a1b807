"""Finds shell calls by their words, or by being recent."""

from collections.abc import Iterable
from typing import NamedTuple

from mempalace.conversation.messages import Action
from mempalace.store.connection import Ledger
from mempalace.work.command_queries import (
    Lookback,
    StoredCall,
    calls_among,
    matching,
    matching_parameters,
)

_SCANNED_PER_CALL = 10  # matches in the keyword index for each call that is asked for
_HAS_RUN = "c.action = 'run' AND c.outcome != 'refused'"


class LocatedCall(NamedTuple):
    """A call, with its wing and the folder in which its session started."""

    call: StoredCall
    folder: str
    wing: int


def recent_commands(
    ledger: Ledger, lookback: Lookback, sessions: int, calls_in_each: int
) -> list[LocatedCall]:
    """List the last shell calls of each of a wing's latest sessions."""
    threads = f"""SELECT t.id, s.folder, s.wing FROM sessions s
                  CROSS JOIN threads t ON t.session = s.id AND t.agent = ''
                  WHERE s.wing = ? AND s.started < ? AND {lookback.scope.session()}
                  ORDER BY s.ended DESC LIMIT {sessions}"""
    calls = f"""SELECT m.id FROM entries e CROSS JOIN calls c ON c.message = e.message
                JOIN messages m ON m.id = c.message
                WHERE e.thread = ? AND {_HAS_RUN} AND m.timestamp < ? AND {lookback.scope.message()}
                ORDER BY e.id DESC LIMIT {calls_in_each}"""
    places = {}
    latest = ledger.execute(threads, (lookback.wing, lookback.before)).fetchall()
    for thread, folder, wing in latest:
        for (message,) in ledger.execute(calls, (thread, lookback.before)).fetchall():
            places[message] = (folder, wing)
    return _located(ledger, places)


def commands_with(
    ledger: Ledger, groups: Iterable[Iterable[str]], lookback: Lookback, limit: int | None = None
) -> list[LocatedCall]:
    """List the shell calls that have a phrase from every group of phrases.

    Each wing's latest come first, and a limit is shared between the wings.
    """
    query = f"""SELECT m.id, (SELECT folder FROM sessions WHERE id = d.session), d.wing
                FROM {matching(lookback)}
                CROSS JOIN calls c ON c.message = m.id WHERE {_HAS_RUN} GROUP BY m.id
                ORDER BY row_number() OVER (PARTITION BY d.wing ORDER BY m.timestamp DESC)
                LIMIT :limit"""
    scanned = limit * _SCANNED_PER_CALL if limit else -1
    given = matching_parameters(groups, lookback, scanned) | {"limit": limit or -1}
    rows = ledger.execute(query, given).fetchall()
    return _located(ledger, {message: (folder, wing) for message, folder, wing in rows})


def _located(ledger: Ledger, places: dict[int, tuple[str | None, int]]) -> list[LocatedCall]:
    """Read the calls in some messages, in the order given, each with its folder and wing."""
    calls = {call.id: call for call in calls_among(ledger, places, [Action.RUN])}
    return [LocatedCall(calls[row], folder or "", wing) for row, (folder, wing) in places.items()]
