"""Stores the top folder of each project, and the wing that it belongs to."""

import os
from typing import NamedTuple

from mempalace.projects.identity import Identity
from mempalace.store import markers
from mempalace.store.connection import Ledger, raw
from mempalace.store.wings import claim


class Root(NamedTuple):
    """A project's top folder, with its wing and the identity of its repository."""

    path: str
    wing: int
    is_repository: bool
    identity: Identity = Identity()
    is_pinned: bool = False  # whether the user put it into its wing


def roots(ledger: Ledger, wing: int | None = None) -> list[Root]:
    """List the top folders of one wing's projects, or of all wings with the oldest first."""
    query = "SELECT * FROM wing_roots WHERE wing = coalesce(?, wing) ORDER BY wing, path"
    return [
        Root(path, own_wing, bool(is_repository), Identity(*identity), bool(is_pinned))
        for path, own_wing, is_repository, *identity, is_pinned in ledger.execute(query, (wing,))
    ]


def store_root(ledger: Ledger, root: Root, replacing: Root | None = None) -> None:
    """Store a project's top folder, with its wing and the details of its repository.

    When it replaces a stored one, the same clone's deleted folders get the new details too.
    """
    updated = [root]
    if replacing:
        if _as_row(replacing) == _as_row(root):
            return
        _remove_root(ledger, replacing)
        for other in roots(ledger, replacing.wing):
            is_same = other.identity.may_be_same_clone(replacing.identity)
            if is_same and not os.path.isdir(other.path):
                _remove_root(ledger, other)
                updated.append(other._replace(identity=root.identity))
    texts = ", ".join(["CAST(? AS TEXT)"] * 5)
    query = f"REPLACE INTO wing_roots VALUES (CAST(? AS TEXT), ?, ?, {texts}, ?)"
    ledger.executemany(query, map(_as_row, updated))
    markers.set_regroup(ledger, True)


def add_root(ledger: Ledger, root: Root) -> None:
    """Add a project's top folder to a wing, unless that folder has a wing already."""
    if not ledger.number("SELECT 1 FROM wing_roots WHERE path = CAST(? AS TEXT)", raw(root.path)):
        store_root(ledger, root)
        claim(ledger, root.wing)


def _remove_root(ledger: Ledger, root: Root) -> None:
    """Delete a project's top folder from the ledger."""
    texts = ", ".join(["CAST(? AS TEXT)"] * 4)
    query = f"DELETE FROM wing_roots WHERE (path, remote, birthmark, history) = ({texts})"
    key = (root.path, root.identity.remote, root.identity.fingerprint, root.identity.history)
    ledger.execute(query, list(map(raw, key)))


def _as_row(root: Root) -> list[object]:
    """Convert a project's top folder into the values of its row in `wing_roots`."""
    identity = map(raw, root.identity)
    return [raw(root.path), root.wing, root.is_repository, *identity, root.is_pinned]
