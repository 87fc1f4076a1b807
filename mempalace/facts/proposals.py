"""Facts that a model proposed, and that wait for the user to accept or reject them."""

from mempalace.facts import fact_queries
from mempalace.facts.results import Proposal
from mempalace.store.connection import Ledger


def propose(ledger: Ledger, session: int, proposals: list[Proposal]) -> int:
    """Store proposed facts, and return how many were neither facts nor proposals already."""
    query = """INSERT OR IGNORE INTO proposals SELECT ?, ?, ?, ?, ?, ?, ?, 0 WHERE NOT EXISTS (
                   SELECT 1 FROM facts WHERE (subject_key, predicate, object_key) = (?, ?, ?))"""
    rows = []
    for each in proposals:
        triple = fact_queries.Triple(each.subject, each.predicate, each.object)
        rows.append((each.id, session, *triple, each.drawer_id, each.model, *triple.keys))
    return ledger.executemany(query, rows).rowcount if rows else 0


def waiting(ledger: Ledger) -> list[Proposal]:
    """List the proposals that are neither accepted nor rejected."""
    query = """SELECT id, subject, predicate, object, drawer, model FROM proposals
               WHERE NOT is_settled ORDER BY session, id"""
    return [Proposal(*row) for row in ledger.execute(query)]


def settle(ledger: Ledger, proposal: str) -> None:
    """Mark a proposal as accepted or rejected, so that it is no longer listed."""
    ledger.execute("UPDATE proposals SET is_settled = 1 WHERE id = ?", (proposal,))
