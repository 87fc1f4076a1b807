"""Reads where work was done: projects' folders, and the folders that sessions and calls were in."""

from typing import NamedTuple

from mempalace.store.connection import Ledger, raw

_RECENT_SESSIONS = 200  # sessions in whose folders a project is looked for
_OF_SESSION = """CROSS JOIN threads t ON t.id = e.thread
                 CROSS JOIN sessions s ON s.id = t.session AND s.wing != :wing"""
_SPELLINGS = "(CAST(:folder AS TEXT), replace(CAST(:folder AS TEXT), '/', '\\'))"


class ProjectRoot(NamedTuple):
    """A project's top folder, with its repository's remotes in the form `host/owner/name`."""

    path: str
    wing: int
    is_repository: bool
    remotes: list[str]


class Visit(NamedTuple):
    """A session's work at some place: the path of a file or folder, or a pull request's address."""

    session: int
    wing: int
    place: str


def roots(ledger: Ledger) -> list[ProjectRoot]:
    """List the top folders of all projects."""
    query = "SELECT path, wing, is_repository, remote || ' ' || other_remotes FROM wing_roots"
    return [
        ProjectRoot(path, wing, bool(is_repository), remotes.split())
        for path, wing, is_repository, remotes in ledger.execute(query)
    ]


def latest_folders(ledger: Ledger, wing: int) -> list[str]:
    """List the folders in which a wing's latest sessions started."""
    query = """SELECT DISTINCT folder FROM (
                   SELECT folder FROM sessions WHERE wing = ? ORDER BY ended DESC LIMIT ?)
               WHERE folder != ''"""
    return [folder for (folder,) in ledger.execute(query, (wing, _RECENT_SESSIONS))]


def worktrees(ledger: Ledger) -> list[tuple[str, str]]:
    """List each worktree that a call added or removed, with the folder that git ran in."""
    query = """SELECT path, origin FROM worktrees CROSS JOIN messages m ON m.id = call
               ORDER BY m.timestamp, call"""
    return ledger.execute(query).fetchall()


def was_worked_in(ledger: Ledger, folder: str) -> bool:
    """True if a session or a call began in this very folder, or a commit was made in it."""
    tables = ("sessions", "calls", "commits")
    query = " UNION ALL ".join(f"SELECT 1 FROM {t} WHERE folder IN {_SPELLINGS}" for t in tables)
    return bool(ledger.execute(query, {"folder": raw(folder)}).fetchone())


def was_worked_below(ledger: Ledger, folder: str) -> bool:
    """True if a session or a call began somewhere below a folder."""
    tables = ("sessions", "calls")
    query = " UNION ALL ".join(f"SELECT 1 FROM {t} WHERE {_below('folder')}" for t in tables)
    return bool(ledger.execute(query, {"folder": raw(folder)}).fetchone())


def has_files_below(ledger: Ledger, folder: str) -> bool:
    """True if any call read or edited a file below a folder."""
    query = f"SELECT 1 FROM call_files WHERE {_below('path')}"
    return bool(ledger.execute(query, {"folder": raw(folder)}).fetchone())


def edits_by_others(ledger: Ledger, wing: int, folder: str) -> list[Visit]:
    """List the files below a folder that sessions of other wings edited."""
    query = f"""SELECT DISTINCT s.id, s.wing, f.path FROM applied_edits f
                CROSS JOIN entries e ON e.message = f.call {_OF_SESSION} WHERE {_below("f.path")}"""
    return [Visit(*row) for row in ledger.execute(query, {"wing": wing, "folder": raw(folder)})]


def commits_by_others(ledger: Ledger, wing: int) -> list[Visit]:
    """List the folders, other than their own, in which sessions of other wings committed."""
    query = f"""SELECT DISTINCT s.id, s.wing, k.folder FROM commits k
                CROSS JOIN entries e ON e.message = k.call {_OF_SESSION} WHERE k.folder NOT NULL"""
    return [Visit(*row) for row in ledger.execute(query, {"wing": wing})]


def pull_requests_by_others(ledger: Ledger, wing: int) -> list[Visit]:
    """List the pull requests that sessions of other wings opened."""
    query = f"""SELECT DISTINCT s.id, s.wing, p.url FROM pull_requests p
                CROSS JOIN entries e ON e.message = p.message {_OF_SESSION}"""
    return [Visit(*row) for row in ledger.execute(query, {"wing": wing})]


def _below(column: str) -> str:
    """Build SQL that is true of a path below `:folder`, with either slash. An index serves it."""
    forward = "CAST(:folder AS TEXT)"
    backward = f"replace({forward}, '/', '\\')"
    return f"""({column} > {forward} || '/' AND {column} < {forward} || '0'
                OR {column} > {backward} || '\\' AND {column} < {backward} || ']')"""
