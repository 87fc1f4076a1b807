"""Logs what went wrong out of sight, and tells the user once and not on every turn.

A notice is an empty file named after the step and the cause, which can be made on a full disk.
"""

from __future__ import annotations

import os
import time
import zlib
from contextlib import suppress

from mempalace.core import clock, platform
from mempalace.core.config import home_folder, palace_to_name, temporary_folder
from mempalace.core.files import open_private, write_atomically
from mempalace.core.wording import encodable

_LOG_LIMIT = 256 * 1024
_REMIND_AFTER = 24 * 3600  # seconds: a fault that lasts must not go unnoticed for weeks
_UNTOLD = ".untold"


def log_path() -> str:
    return platform.join(home_folder(), "hooks.log")


def log(step: str, text: str) -> None:
    line = f"{clock.to_iso(clock.now())} {step}: {_masked(text)}\n"
    with suppress(OSError):
        if os.path.exists(log_path()) and os.path.getsize(log_path()) > _LOG_LIMIT:
            platform.replace(log_path(), f"{log_path()}.1")
        with open(log_path(), "a", encoding="utf-8", opener=open_private) as file:
            file.write(line)


def last() -> tuple[int, str] | None:
    """The time and text of the log's last entry."""
    with suppress(OSError), open(log_path(), encoding="utf-8", errors="replace") as file:
        for stamp, _, text in (line.partition(" ") for line in reversed(file.readlines())):
            if (logged := clock.parse(stamp)) is not None:
                return logged, text.strip()
    return None


def with_palace_named(text: str, palace: str | None) -> str:
    """Add `--palace` to a notice's advice if needed, since any palace's hook may show it."""
    from mempalace.core import commands

    return commands.for_palace(text, palace_to_name(palace))


def tell_now(step: str, text: str) -> str | None:
    """Log a failure, and give the line to show unless the user has had it already."""
    log(step, text)
    return _masked(text) if _is_news(step, text) else None


def tell_later(step: str, text: str) -> None:
    """Log a failure in a place that cannot speak. The next hook that can will show it."""
    log(step, text)
    with suppress(OSError):
        write_atomically(
            platform.join(_notice_folders()[0], step + _UNTOLD), _masked(text).encode()
        )


def untold() -> str | None:
    for path in _notices(""):
        if path.endswith(_UNTOLD):
            with suppress(OSError):
                with open(path, encoding="utf-8", errors="replace") as file:
                    text = file.read()
                os.unlink(path)
                if _is_news(os.path.basename(path).removesuffix(_UNTOLD), text):
                    return text
    return None


def resolved(step: str) -> None:
    """A step has worked, so its next failure is news again."""
    for path in _notices(f"{step}."):
        with suppress(OSError):
            os.unlink(path)


def _is_news(step: str, text: str) -> bool:
    name = f"{step}.{zlib.crc32(_masked(text).encode()):08x}"
    for path in _notices(name):
        with suppress(OSError):
            if time.time() - os.path.getmtime(path) < _REMIND_AFTER:
                return False
            os.unlink(path)
    for folder in _notice_folders():
        with suppress(OSError):
            os.close(open_private(platform.join(folder, name), os.O_WRONLY | os.O_EXCL))
            break
    return True


def _notices(prefix: str) -> list[str]:
    found = []
    for folder in _notice_folders():
        with suppress(OSError):
            if platform.is_ours(folder):
                names = sorted(name for name in os.listdir(folder) if name.startswith(prefix))
                found += [platform.join(folder, name) for name in names]
    return found


def _notice_folders() -> tuple[str, str]:
    """The second serves when the failure is that our home cannot be written."""
    spare = f"mempalace-notices-{zlib.crc32(os.fsencode(home_folder())):08x}"
    return platform.join(home_folder(), "notices"), platform.join(temporary_folder(), spare)


def _masked(text: str) -> str:
    from mempalace.masking.masker import Masker

    return encodable(Masker().mask(text, typed=True))
