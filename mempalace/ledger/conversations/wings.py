"""Gives each project one wing, with a name of its own."""

from __future__ import annotations

from mempalace.core.files import is_within
from mempalace.ledger.file.connection import Ledger, raw

_NAMELESS = "general"


def wing_named(ledger: Ledger, name: str) -> int:
    return find_wing(ledger, name) or ledger.insert(
        "INSERT INTO wings (name) VALUES (CAST(? AS TEXT))", raw(name)
    )


def find_wing(ledger: Ledger, name: str) -> int:
    return ledger.number("SELECT id FROM wings WHERE name = CAST(? AS TEXT)", raw(name))


def wing_at(ledger: Ledger, root: str, is_repository: bool) -> int:
    """The wing of the project at `root`, made if it is new."""
    if wing := _rooted_at(ledger, root, is_repository):
        return wing
    wing = _unclaimed(ledger, root) or wing_named(ledger, _free_name(ledger, root))
    add_root(ledger, wing, root, is_repository)
    return wing


def unclaimed_wing(ledger: Ledger, name: str) -> int:
    """If it is new, the first project of that name will take it for its own."""
    return find_wing(ledger, name) or ledger.insert(
        "INSERT INTO wings VALUES (NULL, CAST(? AS TEXT), 1)", raw(name)
    )


def find_wing_at(ledger: Ledger, root: str, is_repository: bool) -> int:
    return _rooted_at(ledger, root, is_repository) or _unclaimed(ledger, root)


def _unclaimed(ledger: Ledger, root: str) -> int:
    """MemPalace 3.x wrote `My-App` as `my_app`."""
    name = root.rpartition("/")[2]
    query = "SELECT id FROM wings WHERE is_unclaimed AND name IN (CAST(? AS TEXT), CAST(? AS TEXT))"
    return ledger.number(query, raw(name), raw(name.lower().replace("-", "_").replace(" ", "_")))


def _rooted_at(ledger: Ledger, root: str, is_repository: bool) -> int:
    wing = ledger.number("SELECT wing FROM wing_roots WHERE path = CAST(? AS TEXT)", raw(root))
    if wing or is_repository:
        return wing
    # The folder may have been part of a repository that has since been deleted.
    known = ledger.execute(
        "SELECT path, wing FROM wing_roots WHERE is_repository ORDER BY path DESC"
    )
    return next((int(wing) for path, wing in known if is_within(root, path)), 0)


def find_wing_of_folder(ledger: Ledger, folder: str) -> int:
    """The wing of the latest session that started here, which `mine --wing` may have chosen."""
    query = "SELECT wing FROM sessions WHERE folder = CAST(? AS TEXT) ORDER BY ended DESC LIMIT 1"
    return ledger.number(query, raw(folder))


def folders(ledger: Ledger) -> list[str]:
    """Every folder in which a session is known to have started, and every project's root."""
    query = "SELECT path FROM wing_roots UNION SELECT folder FROM sessions WHERE folder NOT NULL"
    return [folder for (folder,) in ledger.execute(query)]


def names(ledger: Ledger) -> list[str]:
    return [name for (name,) in ledger.execute("SELECT name FROM wings")]


def roots(ledger: Ledger) -> list[tuple[int, str]]:
    """Each repository, and its wing."""
    return ledger.execute("SELECT wing, path FROM wing_roots WHERE is_repository").fetchall()


def wing_name(ledger: Ledger, wing: int) -> str:
    return str(ledger.execute("SELECT name FROM wings WHERE id = ?", (wing,)).fetchone()[0])


def _free_name(ledger: Ledger, root: str) -> str:
    """`app`, or `personal/app` if another project has that."""
    parts = [part for part in root.split("/") if part] or [_NAMELESS]
    for length in range(1, len(parts) + 1):
        if not find_wing(ledger, name := "/".join(parts[-length:])):
            return name
    number = 2
    while find_wing(ledger, f"{name}-{number}"):
        number += 1
    return f"{name}-{number}"


def add_root(ledger: Ledger, wing: int, path: str, is_repository: bool) -> None:
    query = "INSERT OR IGNORE INTO wing_roots VALUES (CAST(? AS TEXT), ?, ?)"
    if ledger.execute(query, (raw(path), wing, is_repository)).rowcount:
        ledger.execute("UPDATE wings SET is_unclaimed = 0 WHERE id = ?", (wing,))
