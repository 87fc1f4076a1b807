"""Every lock but SQLite's own. The system drops them when their holder dies, so none goes stale.

Whoever waits for a lock may hold a second file, its `request`. Long work looks at that between
batches, and gives way.
"""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from mempalace.core.config import home_folder
from mempalace.core.errors import LedgerBusyError, PalaceError
from mempalace.core.files import AnyPath, make_private_folder, open_private

PATIENCE = 60.0  # seconds that a command waits for a lock
GAVE_WAY = "Gave way to a `repair` or `nuke`; run this again afterwards."
_REPAIR_REQUEST = "repair.lock"
_POLL = 0.005


class MineAlreadyRunningError(PalaceError):
    """Another process holds the palace lock."""


@contextmanager
def mine_palace_lock(palace: AnyPath, timeout: float = 0) -> Iterator[None]:
    """The palace lock, which covers embedding and indexing. Saving text does not need it."""
    from hashlib import sha256

    from filelock import FileLock, Timeout  # no hook takes this lock, and both are slow to import

    key = sha256(os.fsencode(os.path.realpath(os.path.expanduser(palace)))).hexdigest()
    make_private_folder(folder := os.path.join(home_folder(), "locks"))
    lock = FileLock(os.path.join(folder, f"mine_palace_{key}.lock"), mode=0o600)
    try:
        held = lock.acquire(timeout=timeout)
    except Timeout:
        raise MineAlreadyRunningError(
            f"another `mine` is already running against {os.fspath(palace)} — exiting cleanly."
        ) from None
    with held:
        yield


mine_global_lock = mine_palace_lock


@contextmanager
def palace_shared(palace: str, patience: float, shared: bool = True) -> Iterator[None]:
    """Whoever has the ledger open shares a lock on its folder."""
    folder = os.open(palace, os.O_RDONLY)
    try:
        if not _take(folder, patience, shared):
            doing = "being repaired" if shared else "in use"
            raise LedgerBusyError(f"{palace} is {doing} by another process; try again later.")
        yield
    finally:
        os.close(folder)


@contextmanager
def palace_alone(palace: str) -> Iterator[None]:
    """Keep everyone else out of a palace, so that `repair` or `nuke` can replace its ledger."""
    request = os.path.join(palace, _REPAIR_REQUEST)
    with _requesting(request), palace_shared(palace, PATIENCE, shared=False):
        yield


def is_wanted_alone(palace: str) -> bool:
    return is_locked(os.path.join(palace, _REPAIR_REQUEST))


def give_way(palace: str) -> None:
    """Long work calls this between its batches, and so ends if `repair` or `nuke` is waiting."""
    if is_wanted_alone(palace):
        raise LedgerBusyError(GAVE_WAY)


def claim(path: str, patience: float = 0) -> int | None:
    """A locked descriptor of a lock file, which a child may inherit; None if it is taken."""
    descriptor = open_private(path, os.O_RDWR)
    if _take(descriptor, patience):
        return descriptor
    os.close(descriptor)
    return None


@contextmanager
def holding(path: str, patience: float, busy: Exception, request: str = "") -> Iterator[int]:
    """Hold a lock file, or raise `busy` if it stays taken. `request` is held during the wait."""
    with _requesting(request) if request else nullcontext():
        descriptor = claim(path, patience)
    if descriptor is None:
        raise busy
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def is_locked(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return not _take(file.fileno(), shared=True)  # so two who look do not see each other
    except FileNotFoundError:
        return False


@contextmanager
def _requesting(request: str) -> Iterator[None]:
    with open(request, "rb", opener=open_private) as file:
        _take(file.fileno(), 0.1)  # if another holds it already, that will do
        yield


def _take(descriptor: int, patience: float = 0, shared: bool = False) -> bool:
    """Lock an open file or folder. Closing it lets go."""
    deadline = time.monotonic() + patience
    while True:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                return False
            time.sleep(_POLL)
        else:
            return True
