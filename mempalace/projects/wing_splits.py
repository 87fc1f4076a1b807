"""Moves what was saved in some folders from one wing to another."""

import json
from collections.abc import Collection

from mempalace.projects import wing_roots
from mempalace.store.connection import Ledger, id_list


def split(
    ledger: Ledger,
    source: int,
    target: int,
    roots: Collection[wing_roots.Root],
    folders: Collection[str],
    sessions: Collection[int] = (),
) -> None:
    """Move project folders and sessions, and all that was saved in `folders`, to another wing."""
    for root in roots:
        wing_roots.store_root(ledger, root._replace(wing=target))
    given = {
        "source": source,
        "target": target,
        "folders": json.dumps(list(folders)),
        "sessions": id_list(sessions),
    }
    in_folders = "folder IN (SELECT value FROM json_each(:folders))"
    for table, condition in (
        ("sessions", f"{in_folders} OR id IN (SELECT value FROM json_each(:sessions))"),
        ("drawers", "session IN (SELECT id FROM sessions WHERE wing = :target)"),
        ("drawers", f"exchange IN (SELECT message FROM notes WHERE {in_folders})"),
        ("facts", f"{in_folders} AND source_drawer IS NULL"),
        ("facts", "source_drawer IN (SELECT name FROM drawers WHERE wing = :target)"),
    ):
        query = f"UPDATE {table} SET wing = :target WHERE wing = :source AND ({condition})"
        ledger.execute(query, given)


def folders_in(ledger: Ledger, wing: int) -> list[str]:
    """List the folders of a wing's sessions, earliest first, and then of its notes and facts."""
    queries = (
        "SELECT folder FROM sessions WHERE wing = ? AND folder != '' ORDER BY started",
        """SELECT n.folder FROM notes n CROSS JOIN drawers d ON d.exchange = n.message
           WHERE n.folder NOT NULL AND +d.wing = ?""",
        "SELECT folder FROM facts WHERE wing = ? AND folder NOT NULL",
    )
    folders = (folder for query in queries for (folder,) in ledger.execute(query, (wing,)))
    return list(dict.fromkeys(folders))


def last_note_and_fact(ledger: Ledger) -> tuple[int, int]:
    """Read the latest note's and fact's rows, so that later additions can be told apart."""
    return (
        ledger.number("SELECT max(message) FROM notes"),
        ledger.number("SELECT max(id) FROM facts"),
    )


def set_folder_since(ledger: Ledger, last: tuple[int, int], wing: int, folder: str) -> None:
    """Record the folder in which a wing's notes and facts after the rows `last` were added."""
    note, fact = last
    ledger.execute(
        """UPDATE notes SET folder = ? WHERE message > ?
           AND EXISTS (SELECT 1 FROM drawers WHERE exchange = message AND +wing = ?)""",
        (folder, note, wing),
    )
    ledger.execute("UPDATE facts SET folder = ? WHERE id > ? AND wing = ?", (folder, fact, wing))
