"""Hides replaced drawers from search. They can still be shown by their ids."""

from mempalace.conversation.messages import EMBEDDED_KINDS
from mempalace.store.connection import Ledger, raw
from mempalace.store.texts import first_drawer


def exist(ledger: Ledger) -> bool:
    """True if any drawer is hidden from search because a newer copy replaced it."""
    return bool(ledger.number("SELECT 1 FROM drawers WHERE superseded LIMIT 1"))


def supersede_drawer(ledger: Ledger, name: str) -> None:
    """Hide the drawer with this id from search."""
    _mark(ledger, True, "name = ?", name)


def supersede_message(ledger: Ledger, message: int) -> None:
    """Hide from search the drawers of a note, or of the exchange that a message opens."""
    _mark(ledger, True, "exchange = ?", message)


def current_since(ledger: Ledger, uuid: str) -> int:
    """Read the time of the version of a file that search shows, or 0 if there is none."""
    query = """SELECT max(m.timestamp) FROM messages m JOIN drawers d ON d.exchange = m.id
               WHERE m.uuid = ? AND NOT d.superseded"""
    return ledger.number(query, uuid)


def keep_current(ledger: Ledger, path: str, message: int) -> None:
    """Make a message the one version of a project's file that search shows."""
    versions = f"""thread IN (
        SELECT d.thread FROM notes n CROSS JOIN drawers d ON d.id = {first_drawer("n.message")}
        WHERE n.source_file = CAST(? AS TEXT) AND d.kind = 'file' AND n.message {{}} ?)"""
    _mark(ledger, True, versions.format("!="), raw(path), message)
    _mark(ledger, False, versions.format("="), raw(path), message)


def _mark(ledger: Ledger, superseded: bool, condition: str, *parameters: object) -> None:
    """Hide from search, or show again, the drawers that meet an SQL condition.

    A hidden drawer is taken off the queue for embedding.
    """
    query = f"SELECT id, kind FROM drawers WHERE superseded != ? AND {condition}"
    changed = ledger.execute(query, (superseded, *parameters)).fetchall()
    query = "UPDATE drawers SET superseded = ? WHERE id = ?"
    ledger.executemany(query, [(superseded, drawer) for drawer, _ in changed])
    for space, every_kind in ledger.execute("SELECT id, every_kind FROM spaces").fetchall():
        ledger.executemany(
            "DELETE FROM pending WHERE space = :space AND drawer = :drawer"
            if superseded
            else """INSERT OR IGNORE INTO pending SELECT :space, :drawer
                    WHERE NOT EXISTS (SELECT 1 FROM embedded
                                      WHERE space = :space AND drawer = :drawer)""",
            [
                {"space": space, "drawer": drawer}
                for drawer, kind in changed
                if every_kind or kind in EMBEDDED_KINDS
            ],
        )
