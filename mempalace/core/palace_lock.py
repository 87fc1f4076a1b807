"""The palace lock, which covers embedding, indexing and syncing. Saving text needs none."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256

from filelock import FileLock, Timeout

from mempalace.core.config import home_folder
from mempalace.core.errors import PalaceError
from mempalace.core.files import make_private_folder


class MineAlreadyRunningError(PalaceError):
    """Another process holds the palace lock."""


@contextmanager
def mine_palace_lock(palace: str | os.PathLike[str], timeout: float = 0) -> Iterator[None]:
    """Hold a palace's lock. The system drops it when its holder dies, so it is never stale."""
    key = sha256(os.fsencode(os.path.realpath(os.path.expanduser(palace)))).hexdigest()
    folder = os.path.join(home_folder(), "locks")
    make_private_folder(folder)
    lock = FileLock(os.path.join(folder, f"mine_palace_{key}.lock"), mode=0o600)
    try:
        lock.acquire(timeout=timeout)
    except Timeout:
        raise MineAlreadyRunningError(
            f"another `mine` is already running against {os.fspath(palace)} — exiting cleanly."
        ) from None
    try:
        yield
    finally:
        lock.release()


mine_global_lock = mine_palace_lock
