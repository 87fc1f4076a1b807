"""Pairs a wing here with one on the server: by its git remote, else by its name."""

import os

from mempalace.core.errors import NotFoundError, PalaceError
from mempalace.core.repositories import normalize_remote
from mempalace.core.wording import encodable
from mempalace.projects import wing_roots
from mempalace.projects.same_repository import refreshed
from mempalace.store import lookup, wings
from mempalace.store.connection import Ledger
from mempalace.transfer.sync.server import Server, ServerWing


def pair(ledger: Ledger, server: Server, name: str) -> tuple[int, int]:
    """Return a wing's ids here and on the server, by name or git remote, adding any missing."""
    here, remotes = wings.find_wing(ledger, name), _remotes(ledger)
    if remote := remotes.get(here):
        return here, _find_or_add_by_remote(server, encodable(name), remote)
    if not (there := find_server_wing(server, name)):
        if not here:
            raise _unknown_wing_error(ledger, server, name)
        server.add_wing(encodable(name), None)
        return pair(ledger, server, name)
    here = here or next((wing for wing, each in remotes.items() if each == there.remote), 0)
    if not here:
        free = name if wings.find_wing(ledger, there.name) else there.name
        with ledger.writing():
            here = wings.unclaimed_wing(ledger, free)
    return here, there.id


def find_server_wing(server: Server, name: str) -> ServerWing | None:
    """Find the server's wing with this remote, or else this name. Raise if there are several."""
    every = server.wings()
    found = [wing for wing in every if wing.remote == normalize_remote(name)]
    found = found or [wing for wing in every if wing.name == encodable(name)]
    if len(found) > 1:
        remotes = ", ".join(wing.remote or "one with no remote" for wing in found)
        raise PalaceError(
            f"Several wings at {server.place} are called {name!r} ({remotes}); "
            "name one by its remote."
        )
    return found[0] if found else None


def _find_or_add_by_remote(server: Server, name: str, remote: str) -> int:
    """Return the id of the server's wing for a git remote, adding a wing if none matches.

    A wing of the same name that has no remote matches too, and is given this one.
    """
    if wing := _wing_by_remote(server, remote):
        return wing
    for other in server.wings():
        if other.name == name and other.remote is None:
            server.set_remote(other.id, remote)
            return other.id
    server.add_wing(name, remote)
    return _wing_by_remote(server, remote)


def _wing_by_remote(server: Server, remote: str) -> int:
    """Return the id of the server's wing with this git remote, or 0."""
    return next((wing.id for wing in server.wings() if wing.remote == remote), 0)


def _remotes(ledger: Ledger) -> dict[int, str]:
    """Map local wings to their git remotes, preferring what a clone says now to what is stored."""
    roots = wing_roots.roots(ledger)
    found = [(root.wing, root.identity.remote) for root in roots]
    found += [(r.wing, refreshed(r).identity.remote) for r in roots if os.path.isdir(r.path)]
    return {wing: normalize_remote(remote) for wing, remote in found if remote}


def _unknown_wing_error(ledger: Ledger, server: Server, name: str) -> PalaceError:
    """Build the error for a wing that is neither here nor on the server, with names to try."""
    if offered := sorted({wing.name for wing in server.wings()}):
        return NotFoundError(
            f"There is no wing {name!r}, here or at {server.place}; choose one from "
            f"`mempalace rooms`, or the server's {', '.join(offered[:20])}."
        )
    return lookup.unknown_wing(ledger, name)
