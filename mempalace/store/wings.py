"""Stores the wings, their former names, and the folders in which their projects lie."""

from mempalace.store.connection import Ledger, raw


def find_wing(ledger: Ledger, name: str) -> int:
    """Find the wing that has this name now or had it before, or 0."""
    return find_current(ledger, name) or _find(ledger, "SELECT wing, name FROM former_wings", name)


def find_current(ledger: Ledger, name: str) -> int:
    """Find the wing that has this name now, or 0."""
    return _find(ledger, "SELECT id, name FROM wings", name)


def _find(ledger: Ledger, listing: str, name: str) -> int:
    """Find the wing with this name among a query's rows, in any Unicode form, or return 0.

    macOS completes a folder's name decomposed.
    """
    wing = ledger.number(f"{listing} WHERE name = CAST(? AS TEXT)", raw(name))
    if wing or name.isascii():
        return wing
    from unicodedata import normalize

    wanted, named = normalize("NFC", name), ledger.execute(listing).fetchall()
    return next((wing for wing, other in named if normalize("NFC", other) == wanted), 0)


def wing_named(ledger: Ledger, name: str) -> int:
    """Find the wing with this name, or create it."""
    return find_wing(ledger, name) or add(ledger, name)


def unclaimed_wing(ledger: Ledger, name: str) -> int:
    """Find the wing with this name, or create one reserved for the first project of that name."""
    return find_wing(ledger, name) or add(ledger, name, is_unclaimed=True)


def add(ledger: Ledger, name: str, is_unclaimed: bool = False) -> int:
    """Create a wing and return its row."""
    query = "INSERT INTO wings (name, is_unclaimed) VALUES (CAST(? AS TEXT), ?)"
    return ledger.insert(query, raw(name), is_unclaimed)


def find_unclaimed(ledger: Ledger, name: str) -> int:
    """Find the wing with this name to which no project's folder belongs yet, or 0."""
    query = "SELECT id FROM wings WHERE is_unclaimed AND name = CAST(? AS TEXT)"
    return ledger.number(query, raw(name))


def find_wing_of_folder(ledger: Ledger, folder: str) -> int:
    """Find the wing of the latest session that started in a folder, or 0.

    `mine --wing` may have chosen it.
    """
    query = "SELECT wing FROM sessions WHERE folder = CAST(? AS TEXT) ORDER BY ended DESC LIMIT 1"
    return ledger.number(query, raw(folder))


def folders(ledger: Ledger) -> list[str]:
    """List every folder in which a session started, and every project's root."""
    query = "SELECT path FROM wing_roots UNION SELECT folder FROM sessions WHERE folder NOT NULL"
    return [folder for (folder,) in ledger.execute(query)]


def names(ledger: Ledger) -> list[str]:
    """List the names of all wings."""
    return [name for (name,) in ledger.execute("SELECT name FROM wings")]


def wing_name(ledger: Ledger, wing: int) -> str:
    """Read the name of the wing in this row."""
    return str(ledger.execute("SELECT name FROM wings WHERE id = ?", (wing,)).fetchone()[0])


def given_names(ledger: Ledger, wing: int) -> list[str]:
    """List a wing's name, and its former ones if the user has renamed or merged it."""
    query = """SELECT name FROM wings WHERE id = ?1 UNION SELECT f.name FROM former_wings f
               JOIN wings w ON w.id = f.wing WHERE w.id = ?1 AND w.is_chosen"""
    return [name for (name,) in ledger.execute(query, (wing,))]


def claim(ledger: Ledger, wing: int) -> None:
    """Record that a wing now has a project, so that no other project of its name takes it."""
    ledger.execute("UPDATE wings SET is_unclaimed = 0 WHERE id = ? AND is_unclaimed", (wing,))
