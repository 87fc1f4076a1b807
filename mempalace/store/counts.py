"""Counts what the palace holds, exactly and at any size."""

from mempalace.store.connection import Ledger


def drawers(ledger: Ledger) -> int:
    """Count all drawers."""
    return ledger.number("SELECT count(*) FROM drawers")


def in_full_index(ledger: Ledger) -> int:
    """Count the drawers in the keyword index that has positions, which leaves out tool traffic."""
    return ledger.number("SELECT count(*) FROM keywords_docsize")


def sessions(ledger: Ledger) -> int:
    """Count the sessions that have a message."""
    return ledger.number("SELECT count(wing) FROM sessions")


def messages(ledger: Ledger) -> int:
    """Count the messages that are not forgotten."""
    return ledger.number("SELECT count(*) FROM messages WHERE role != 'forgotten'")


def last_message_time(ledger: Ledger) -> int:
    """Read the time of the latest message in any session."""
    return ledger.number("SELECT max(ended) FROM sessions")


def drawers_by_wing(ledger: Ledger) -> dict[str, int]:
    """Count the drawers of each wing that has any, the largest first."""
    query = """SELECT name, (SELECT count(*) FROM drawers WHERE wing = w.id) AS drawers
               FROM wings w ORDER BY drawers DESC, name"""
    return {wing: drawers for wing, drawers in ledger.execute(query) if drawers}


def drawers_by_room(ledger: Ledger) -> dict[str, dict[str, int]]:
    """Count the drawers in each room of each wing."""
    taxonomy: dict[str, dict[str, int]] = {}
    for wing, room, drawers in ledger.execute(
        """SELECT w.name, room, drawers FROM wings w
           JOIN (SELECT wing, room, count(*) AS drawers FROM drawers GROUP BY wing, room)
           ON wing = id ORDER BY w.name, drawers DESC, room"""
    ):
        taxonomy.setdefault(wing, {})[room] = drawers
    return taxonomy


def unknown_records(ledger: Ledger) -> dict[str, int]:
    """Count, by type, the transcript records that no reader understood."""
    query = """SELECT u.type, sum(u.count) FROM unknown_records u JOIN sources s ON s.id = u.source
               WHERE NOT s.replaced GROUP BY u.type"""
    return dict(ledger.execute(query))
