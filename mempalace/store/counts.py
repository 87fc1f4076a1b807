"""Totals, as SQL aggregates: exact at any size."""

from __future__ import annotations

from mempalace.store.connection import Ledger


def drawers(ledger: Ledger) -> int:
    return ledger.number("SELECT count(*) FROM drawers")


def sessions(ledger: Ledger) -> int:
    return ledger.number("SELECT count(wing) FROM sessions")


def messages(ledger: Ledger) -> int:
    return ledger.number("SELECT count(*) FROM messages WHERE role != 'forgotten'")


def last_message_time(ledger: Ledger) -> int:
    return ledger.number("SELECT max(ended) FROM sessions")


def drawers_by_wing(ledger: Ledger) -> dict[str, int]:
    query = """SELECT name, (SELECT count(*) FROM drawers WHERE wing = w.id) AS drawers
               FROM wings w ORDER BY drawers DESC, name"""
    return {wing: drawers for wing, drawers in ledger.execute(query) if drawers}


def drawers_by_room(ledger: Ledger) -> dict[str, dict[str, int]]:
    """For each wing, its rooms and their numbers of drawers."""
    taxonomy: dict[str, dict[str, int]] = {}
    for wing, room, drawers in ledger.execute(
        """SELECT w.name, room, drawers FROM wings w
           JOIN (SELECT wing, room, count(*) AS drawers FROM drawers GROUP BY wing, room)
           ON wing = id ORDER BY w.name, drawers DESC, room"""
    ):
        taxonomy.setdefault(wing, {})[room] = drawers
    return taxonomy


def unknown_records(ledger: Ledger) -> dict[str, int]:
    query = """SELECT u.type, sum(u.count) FROM unknown_records u JOIN sources s ON s.id = u.source
               WHERE NOT s.replaced GROUP BY u.type"""
    return dict(ledger.execute(query))
