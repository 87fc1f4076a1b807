"""Logs failures of hooks and background work, and tells the user once, not on every turn.

A notice records that the user was told. It is an empty file named after the step and the cause, so
it can be made on a full disk.
"""

import os
import time
import zlib
from contextlib import suppress

from mempalace.core import clock, platform
from mempalace.core.config import home_folder, palace_for_advice, temporary_folder
from mempalace.core.files import open_private, write_atomically
from mempalace.core.wording import encodable

_LOG_LIMIT = 256 * 1024
_REMIND_AFTER = 24 * 3600  # seconds: a fault that lasts must not go unnoticed for weeks
_UNTOLD = ".untold"  # ends the name of a file whose text is still to be shown


def log_path() -> str:
    return platform.join(home_folder(), "hooks.log")


def log(step: str, text: str) -> None:
    """Append a masked line to the log, rotating the log if it is large."""
    line = f"{clock.to_iso(clock.now())} {step}: {_mask_secrets(text)}\n"
    with suppress(OSError):
        if os.path.exists(log_path()) and os.path.getsize(log_path()) > _LOG_LIMIT:
            platform.replace(log_path(), f"{log_path()}.1")
        with open(log_path(), "a", encoding="utf-8", opener=open_private) as file:
            file.write(line)


def last() -> tuple[int, str] | None:
    """Return the time and text of the log's last entry, or None."""
    with suppress(OSError), open(log_path(), encoding="utf-8", errors="replace") as file:
        for line in reversed(file.readlines()):
            stamp, _, text = line.partition(" ")
            if (logged := clock.parse(stamp)) is not None:
                return logged, text.strip()
    return None


def with_palace_named(text: str, palace: str | None) -> str:
    """Add `--palace` to the commands that a failure message suggests, if they need it.

    The message may be shown by a hook of another palace.
    """
    from mempalace.core import commands  # kept off the start of hooks that do not fail

    return commands.adapt_advice(text, palace_for_advice(palace))


def tell_now(step: str, text: str) -> str | None:
    """Log a failure, and return the line to show unless the user has seen it already."""
    log(step, text)
    return _mask_secrets(text) if _mark_as_told(step, text) else None


def tell_later(step: str, text: str) -> None:
    """Log a failure where nothing can be shown, and leave it for the next hook to show."""
    log(step, text)
    leave_notice(step, text)


def leave_notice(step: str, text: str) -> None:
    """Leave a line for the next hook to show, in place of any that this step left before."""
    folder, _ = _notice_folders()
    with suppress(OSError):
        write_atomically(platform.join(folder, step + _UNTOLD), _mask_secrets(text).encode())


def take_pending_failure() -> str | None:
    """Remove and return one stored failure message that the user has not seen, or None."""
    for path in _notices(""):
        if path.endswith(_UNTOLD):
            with suppress(OSError):
                with open(path, encoding="utf-8", errors="replace") as file:
                    text = file.read()
                os.unlink(path)
                if _mark_as_told(os.path.basename(path).removesuffix(_UNTOLD), text):
                    return text
    return None


def clear_notices(step: str) -> None:
    """Forget which failures of a step the user was told of, so that its next one is shown."""
    for path in _notices(f"{step}."):
        with suppress(OSError):
            os.unlink(path)


def _mark_as_told(step: str, text: str) -> bool:
    """Note in a file that the user is told of a failure. False if told within the last day."""
    name = f"{step}.{zlib.crc32(_mask_secrets(text).encode()):08x}"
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
    """List the failure marker files (shown or still to show) whose names start with a prefix."""
    found = []
    for folder in _notice_folders():
        with suppress(OSError):
            if platform.is_ours(folder):
                names = sorted(name for name in os.listdir(folder) if name.startswith(prefix))
                found += [platform.join(folder, name) for name in names]
    return found


def _notice_folders() -> tuple[str, str]:
    """Return the folder for failure marker files, and a spare in case that one is unwritable."""
    spare = f"mempalace-notices-{zlib.crc32(os.fsencode(home_folder())):08x}"
    return platform.join(home_folder(), "notices"), platform.join(temporary_folder(), spare)


def _mask_secrets(text: str) -> str:
    from mempalace.masking.masker import Masker  # slow to load, and few hooks fail

    return encodable(Masker().mask(text, typed=True))
