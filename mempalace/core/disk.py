"""Stops writes, cleanly, before the disk is full."""

from __future__ import annotations

import os
from contextlib import suppress

from mempalace.core import platform
from mempalace.core.config import Config
from mempalace.core.errors import DiskLowError
from mempalace.core.wording import megabytes

_FLOOR = 200_000_000
_FLOOR_SHARE = 50  # on a small disk, a fiftieth of it


def free_and_floor(config: Config, path: str | None = None) -> tuple[int, int]:
    """Bytes free where `path` is or would be, by default the palace, and how many must stay so."""
    path = path or config.palace
    while not os.path.exists(path) and path != os.path.dirname(path):
        path = os.path.dirname(path)
    free, total = platform.free_and_total(path)
    floor = min(_FLOOR, total // _FLOOR_SHARE)
    chosen = config.min_free_mb
    return free, floor if chosen < 0 else chosen * 1_000_000


def require_room(config: Config, needed: int = 0, path: str | None = None) -> None:
    free, floor = free_and_floor(config, path)
    if free < floor + needed:
        # The wording has no figure that changes, since hooks tell each cause once.
        raise DiskLowError(
            f"The disk of {path or config.palace} has under {megabytes(floor + needed)} of free "
            "space, so writing has stopped; free some and try again."
        )


def drive_warnings(config: Config) -> list[str]:
    """SQLite's WAL needs memory that all who open the ledger share."""
    kind = platform.network_drive(config.palace)
    warning = (
        f"{config.palace} is on a network drive ({kind}), where two machines, or failing locks, "
        f'can corrupt it; set "palace_path" in {config.file} to a local folder.'
    )
    return [warning] if kind else []


def size_of(path: str) -> int:
    """The bytes in a file, or in all files below a folder; 0 if there is neither."""
    files = [
        platform.join(parent, name) for parent, _, names in platform.walk(path) for name in names
    ]
    total = 0
    for file in files if os.path.isdir(path) else [path]:
        with suppress(OSError):
            total += os.lstat(file).st_size
    return total
