"""Stores the top folder of each project, and the wing that it belongs to."""

from __future__ import annotations

import os

from mempalace.projects.identity import Identity
from mempalace.store import markers
from mempalace.store.connection import Ledger, raw
from mempalace.store.wings import (
    claim,
)


class Root:
    """A project's top folder. One that `is_pinned` was put into its wing by hand."""

    def __init__(
        self,
        path: str,
        wing: int,
        is_repository: bool,
        identity: Identity | None = None,
        is_pinned: bool = False,
    ) -> None:
        self.path = path
        self.wing = wing
        self.is_repository = is_repository
        self.identity = identity or Identity()
        self.is_pinned = is_pinned


def roots(ledger: Ledger, wing: int | None = None) -> list[Root]:
    """Those of one wing, or all with the oldest wing's first."""
    query = "SELECT * FROM wing_roots WHERE wing = coalesce(?, wing) ORDER BY wing, path"
    return [
        Root(row[0], row[1], bool(row[2]), Identity(*row[3:8]), bool(row[8]))
        for row in ledger.execute(query, (wing,))
    ]


def store_root(ledger: Ledger, root: Root, replacing: Root | None = None) -> None:
    """The folders from which the clone was moved are given its new identity too."""
    updated = [root]
    if replacing:
        if _as_row(replacing) == _as_row(root):
            return
        _remove_root(ledger, replacing)
        for other in roots(ledger, replacing.wing):
            is_same = other.identity.may_be_same_clone(replacing.identity)
            if is_same and not os.path.isdir(other.path):
                _remove_root(ledger, other)
                other.identity = root.identity
                updated.append(other)
    texts = ", ".join(["CAST(? AS TEXT)"] * 5)
    query = f"REPLACE INTO wing_roots VALUES (CAST(? AS TEXT), ?, ?, {texts}, ?)"
    ledger.executemany(query, map(_as_row, updated))
    markers.set_regroup(ledger, True)


def add_root(ledger: Ledger, root: Root) -> None:
    """Unless its folder has a wing already."""
    if not ledger.number("SELECT 1 FROM wing_roots WHERE path = CAST(? AS TEXT)", raw(root.path)):
        store_root(ledger, root)
        claim(ledger, root.wing)


def _remove_root(ledger: Ledger, root: Root) -> None:
    texts = ", ".join(["CAST(? AS TEXT)"] * 4)
    query = f"DELETE FROM wing_roots WHERE (path, remote, birthmark, history) = ({texts})"
    known = root.identity
    ledger.execute(query, [*map(raw, (root.path, known.remote, known.birthmark, known.history))])


def _as_row(root: Root) -> list[object]:
    identity = map(raw, root.identity)
    return [raw(root.path), root.wing, root.is_repository, *identity, root.is_pinned]
