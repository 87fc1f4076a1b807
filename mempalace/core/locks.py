"""Takes every lock but SQLite's own. The system drops a dead holder's, so none goes stale.

A process that waits for a lock may hold a second file, its `request`. Long work checks for that
between batches, and gives way.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress

from mempalace.core import platform
from mempalace.core.config import home_folder
from mempalace.core.errors import LedgerBusyError, PalaceError
from mempalace.core.files import AnyPath, make_private_folder

PATIENCE = 60.0  # seconds that a command waits for a lock
GAVE_WAY = "Gave way to a `repair` or `nuke`; run this again afterwards."
_REPAIR_REQUEST = "repair.lock"
_POLL = 0.005
_START = 0.2  # seconds of head start for a process that made the same request earlier


class MineAlreadyRunningError(PalaceError):
    """Another process holds the palace lock."""


@contextmanager
def mine_palace_lock(palace: AnyPath, timeout: float = 0) -> Iterator[None]:
    """Hold the palace lock, which covers embedding and indexing. Saving text does not need it."""
    from hashlib import sha256  # no hook takes this lock, and both are slow to import

    from filelock import FileLock, Timeout

    key = sha256(os.fsencode(platform.realpath(platform.expanduser(palace)))).hexdigest()
    folder = platform.join(home_folder(), "locks")
    make_private_folder(folder)
    lock = FileLock(platform.join(folder, f"mine_palace_{key}.lock"), mode=0o600)
    try:
        held = lock.acquire(timeout=timeout)
    except Timeout:
        raise MineAlreadyRunningError(
            f"another `mine` is already running against {os.fspath(palace)} — exiting cleanly."
        ) from None
    with held:
        yield


@contextmanager
def palace_folder_lock(palace: str, patience: float, shared: bool = True) -> Iterator[None]:
    """Hold a shared lock on the palace's folder, which keeps `repair` and `nuke` waiting.

    With `shared` off the lock is exclusive, as those two take it.
    """
    folder = _retry(lambda: platform.try_lock_folder(palace, shared), patience)
    if folder is None:
        doing = "being repaired" if shared else "in use"
        raise LedgerBusyError(f"{palace} is {doing} by another process; try again later.")
    try:
        yield
    finally:
        os.close(folder)


@contextmanager
def palace_exclusive(palace: str) -> Iterator[None]:
    """Keep everyone else out of a palace, so that `repair` or `nuke` can replace its ledger."""
    request = platform.join(palace, _REPAIR_REQUEST)
    with requesting(request), palace_folder_lock(palace, PATIENCE, shared=False):
        yield


def is_exclusive_requested(palace: str) -> bool:
    """True if `repair` or `nuke` has the palace to itself, or is waiting to."""
    return is_locked(platform.join(palace, _REPAIR_REQUEST))


def give_way(palace: str) -> None:
    """Raise an error if `repair` or `nuke` is waiting. Long work calls this between batches."""
    if is_exclusive_requested(palace):
        raise LedgerBusyError(GAVE_WAY)


def claim(path: str, patience: float = 0) -> int | None:
    """Lock a file and return its descriptor, which a child may inherit, or None if it is taken."""
    make_private_folder(os.path.dirname(path))
    return _retry(lambda: platform.try_lock(path), patience)


@contextmanager
def holding(path: str, patience: float, busy: Exception, request: str = "") -> Iterator[int]:
    """Hold a lock file for a block, or raise `busy` if another process keeps it too long.

    The file `request` is locked during the wait, to ask the holder to give way.
    """
    with requesting(request) if request else nullcontext():
        descriptor = claim(path, patience)
    if descriptor is None:
        raise busy
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def is_locked(path: str) -> bool:
    """True if a process holds this lock file."""
    try:
        # Shared, so that two processes that check at once do not take each other for a holder.
        descriptor = platform.try_lock(path, shared=True, create=False)
    except FileNotFoundError:
        return False
    if descriptor is not None:
        os.close(descriptor)
    return descriptor is None


@contextmanager
def requesting(request: str) -> Iterator[None]:
    """Lock a marker file for a block, if possible, to show that this process awaits a lock."""
    descriptor = None
    with suppress(OSError):  # a full disk must not stop the work that would free it
        descriptor = claim(request, _START)
    try:
        yield
    finally:
        if descriptor is not None:
            os.close(descriptor)


def _retry(attempt: Callable[[], int | None], patience: float) -> int | None:
    """Repeat an attempt to lock until it gives a descriptor, or `patience` seconds pass."""
    deadline = time.monotonic() + patience
    while (descriptor := attempt()) is None and time.monotonic() < deadline:
        time.sleep(_POLL)
    return descriptor
