"""Facts that a model proposed, and that wait for the user to accept or reject them."""

from __future__ import annotations

from dataclasses import astuple

from mempalace.facts import fact_queries
from mempalace.facts.results import Proposal
from mempalace.store.connection import Ledger


def propose(ledger: Ledger, session: int, proposals: list[Proposal]) -> int:
    """Give how many were neither facts nor proposals already."""
    query = """INSERT OR IGNORE INTO proposals SELECT ?, ?, ?, ?, ?, ?, ?, 0 WHERE NOT EXISTS (
                   SELECT 1 FROM facts WHERE (subject_key, predicate, object_key) = (?, ?, ?))"""
    rows = [
        (each.id, session, *astuple(each)[1:], *fact_queries.Triple(*astuple(each)[1:4]).keys)
        for each in proposals
    ]
    return ledger.executemany(query, rows).rowcount if rows else 0


def proposals(ledger: Ledger) -> list[Proposal]:
    query = """SELECT id, subject, predicate, object, drawer, model FROM proposals
               WHERE NOT is_settled ORDER BY session, id"""
    return [Proposal(*row) for row in ledger.execute(query)]


def settle(ledger: Ledger, proposal: str) -> None:
    ledger.execute("UPDATE proposals SET is_settled = 1 WHERE id = ?", (proposal,))
