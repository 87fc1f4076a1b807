"""Measures disk space, so that writing can stop cleanly before the disk is full."""

import os
from contextlib import suppress

from mempalace.core import platform
from mempalace.core.config import Config
from mempalace.core.errors import DiskLowError
from mempalace.core.wording import megabytes

_FLOOR = 200_000_000  # bytes that are kept free
_FLOOR_SHARE = 50  # on a small disk, a fiftieth of it


def free_and_floor(config: Config, path: str | None = None) -> tuple[int, int]:
    """Return the bytes free on the disk of `path` or the palace, and how many must stay free."""
    path = path or config.palace
    while not os.path.exists(path) and path != os.path.dirname(path):
        path = os.path.dirname(path)
    free, total = platform.free_and_total(path)
    floor = min(_FLOOR, total // _FLOOR_SHARE)
    return free, floor if config.min_free_mb < 0 else config.min_free_mb * 1_000_000


def require_free_space(config: Config, needed: int = 0, path: str | None = None) -> None:
    """Raise `DiskLowError` if writing `needed` bytes would leave too little free space."""
    free, floor = free_and_floor(config, path)
    if free < floor + needed:
        # Hooks show each distinct message once, so this one has no figure that changes.
        raise DiskLowError(
            f"The disk of {path or config.palace} has under {megabytes(floor + needed)} of free "
            "space, so writing has stopped; free some and try again."
        )


def drive_warnings(config: Config) -> list[str]:
    """Warn if the palace is on a network drive, since SQLite's WAL needs shared memory."""
    kind = platform.network_drive(config.palace)
    warning = (
        f"{config.palace} is on a network drive ({kind}), where two machines, or failing locks, "
        f'can corrupt it; set "palace_path" in {config.file} to a local folder.'
    )
    return [warning] if kind else []


def size_of(path: str) -> int:
    """Count the bytes in a file, or in all files below a folder; 0 if there is neither."""
    files = [path]
    if os.path.isdir(path):
        tree = platform.walk(path)
        files = [platform.join(parent, name) for parent, _, names in tree for name in names]
    total = 0
    for file in files:
        with suppress(OSError):
            total += os.lstat(file).st_size
    return total
