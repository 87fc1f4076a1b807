"""Pairs a wing here with one on the server: by its git remote, else by its name."""

from __future__ import annotations

import os

from mempalace.core.errors import NotFoundError, PalaceError
from mempalace.core.repositories import normal_form
from mempalace.core.wording import encodable
from mempalace.projects import wing_roots
from mempalace.projects.same_repository import current
from mempalace.store import lookup, wings
from mempalace.store.connection import Ledger
from mempalace.transfer.sync.server import Server, ServerWing


def pair(ledger: Ledger, server: Server, name: str) -> tuple[int, int]:
    """The wing here and the one there. `name` is either's, or a remote. One may be made."""
    here, remotes = wings.find_wing(ledger, name), _remotes(ledger)
    if remote := remotes.get(here):
        return here, _wing_with(server, encodable(name), remote)
    if not (there := find(server, name)):
        if not here:
            raise _unknown(ledger, server, name)
        server.add_wing(encodable(name), None)
        return pair(ledger, server, name)
    here = here or next((wing for wing, each in remotes.items() if each == there.remote), 0)
    if not here:
        free = name if wings.find_wing(ledger, there.name) else there.name
        with ledger.writing():
            here = wings.unclaimed_wing(ledger, free)
    return here, there.id


def find(server: Server, name: str) -> ServerWing | None:
    """The server's one wing with this name or remote."""
    every = server.wings()
    found = [wing for wing in every if wing.remote == normal_form(name)]
    found = found or [wing for wing in every if wing.name == encodable(name)]
    if len(found) > 1:
        remotes = ", ".join(wing.remote or "one with no remote" for wing in found)
        raise PalaceError(
            f"Several wings at {server.place} are called {name!r} ({remotes}); "
            "name one by its remote."
        )
    return found[0] if found else None


def _wing_with(server: Server, name: str, remote: str) -> int:
    def found(*wanted: object) -> int:
        return next((w.id for w in server.wings() if wanted in ((w.remote,), w[1:])), 0)

    if wing := found(remote):
        return wing
    if wing := found(name, None):
        server.give_remote(wing, remote)
        return wing
    server.add_wing(name, remote)
    return found(remote)


def _remotes(ledger: Ledger) -> dict[int, str]:
    """That of a clone on disk counts over one that is only remembered."""
    roots = wing_roots.roots(ledger)
    found = [(root.wing, root.identity.remote) for root in roots]
    found += [(r.wing, current(r).identity.remote) for r in roots if os.path.isdir(r.path)]
    return {wing: normal_form(remote) for wing, remote in found if remote}


def _unknown(ledger: Ledger, server: Server, name: str) -> PalaceError:
    if offered := sorted({wing.name for wing in server.wings()}):
        return NotFoundError(
            f"There is no wing {name!r}, here or at {server.place}; choose one from "
            f"`mempalace rooms`, or the server's {', '.join(offered[:20])}."
        )
    return lookup.unknown_wing(ledger, name)
