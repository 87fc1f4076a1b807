"""Lets work go on past an item that our own code fails on, and keeps a log of such items.

The log names an item by its id and the fault by its place in the code. It never has the error's
message, which may quote text that is later forgotten.
"""

import os
from contextlib import suppress
from types import TracebackType

from mempalace.core import clock, platform
from mempalace.core.config import home_folder
from mempalace.core.errors import GarbledError, PalaceError
from mempalace.core.files import write_atomically

_KEPT_LINES = 100
_SQLITE_CONSTRAINT = 19


class SkippedOnError:
    """A `with` block for one item. An unexpected error in it is logged, and ends only the block."""

    def __init__(self, item: str) -> None:
        self._item = item

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, kind: object, error: BaseException | None, trace: TracebackType | None
    ) -> bool:
        if error is None or trace is None or not is_fault_of_item(error):
            return False
        while trace.tb_next:
            trace = trace.tb_next
        place = f"{os.path.basename(trace.tb_frame.f_code.co_filename)}:{trace.tb_lineno}"
        _log(f"{self._item} ({type(error).__name__} in {place})")
        return True


def is_fault_of_item(error: BaseException) -> bool:
    """True if an error concerns one item, and not the disk, the ledger or the settings."""
    if not isinstance(error, Exception) or isinstance(error, PalaceError | OSError | GarbledError):
        return False
    # Of SQLite's errors, only a broken constraint is the item's fault.
    return getattr(error, "sqlite_errorcode", _SQLITE_CONSTRAINT) & 0xFF == _SQLITE_CONSTRAINT


def log_path() -> str:
    """Return the path of the log of items that were skipped after an error."""
    return platform.join(home_folder(), "skipped.log")


def skipped_since(time: int) -> list[str]:
    """List the items that were skipped since a time, each with its fault, the latest last."""
    entries = (line.partition(" ") for line in _read_log())
    return [item for stamp, _, item in entries if (clock.parse(stamp) or 0) >= time]


def _log(entry: str) -> None:
    """Add an entry to the log of skipped items, dropping any repeat and the oldest lines."""
    entry = entry.encode("unicode_escape").decode()
    others = [line for line in _read_log() if line.partition(" ")[2] != entry]
    lines = [*others, f"{clock.to_iso(clock.now())} {entry}"][-_KEPT_LINES:]
    with suppress(OSError):
        write_atomically(log_path(), "\n".join([*lines, ""]).encode(), is_precious=False)


def _read_log() -> list[str]:
    """Read the lines of the log of skipped items, or none if it cannot be read."""
    with suppress(OSError), open(log_path(), encoding="utf-8", errors="replace") as file:
        return file.read().splitlines()
    return []
