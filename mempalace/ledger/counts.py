"""Totals, as SQL aggregates: exact at any size."""

from __future__ import annotations

from mempalace.ledger.connection import Ledger


def drawers(ledger: Ledger) -> int:
    return ledger.number("SELECT count(*) FROM drawers")


def sessions(ledger: Ledger) -> int:
    return ledger.number("SELECT count(wing) FROM sessions")


def messages(ledger: Ledger) -> int:
    return ledger.number("SELECT count(*) FROM messages")


def last_message_time(ledger: Ledger) -> int:
    return ledger.number("SELECT max(ended) FROM sessions")


def drawers_by_wing(ledger: Ledger) -> dict[str, int]:
    query = """SELECT name, (SELECT count(*) FROM drawers WHERE wing = w.id) AS drawers
               FROM wings w ORDER BY drawers DESC, name"""
    return dict(ledger.execute(query))


def unknown_records(ledger: Ledger) -> dict[str, int]:
    query = """SELECT u.type, sum(u.count) FROM unknown_records u JOIN sources s ON s.id = u.source
               WHERE NOT s.replaced GROUP BY u.type"""
    return dict(ledger.execute(query))
