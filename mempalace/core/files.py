"""Makes private folders, writes files atomically, reads JSON files and compares paths."""

import json
import os
from collections.abc import Iterable
from typing import Any

from mempalace.core import platform
from mempalace.core.errors import ConfigError

AnyPath = str | os.PathLike[str]


def make_private_folder(path: str) -> None:
    """Create a folder and any missing parents, each readable by its owner alone."""
    if not os.path.isdir(path):
        parent = os.path.dirname(path)
        if parent != path and not os.path.lexists(parent):
            make_private_folder(parent)
        os.makedirs(path, mode=0o700, exist_ok=True)


def open_private(path: str, flags: int) -> int:
    """Open a file, creating it with mode 0600 in a private folder if need be."""
    make_private_folder(os.path.dirname(path))
    return os.open(path, flags | os.O_CREAT, 0o600)


def write_atomically(path: str, data: bytes | Iterable[bytes], is_precious: bool = True) -> None:
    """Replace a file whole or not at all, through any symlink and keeping its mode.

    Unless `is_precious`, this does not wait for the disk, so a power cut may leave the file empty.
    """
    path = platform.realpath(path)
    folder, name = os.path.split(path)
    temporary = platform.join(folder, f".{name}.{os.getpid()}.tmp")
    try:
        with open(temporary, "wb", opener=open_private) as file:
            if os.path.exists(path):
                os.chmod(temporary, os.stat(path).st_mode & 0o777)
            file.writelines([data] if isinstance(data, bytes) else data)
            if is_precious:
                file.flush()
                os.fsync(file.fileno())
        platform.replace(temporary, path)
    finally:
        if os.path.exists(temporary):
            os.unlink(temporary)


def read_json_object(path: str) -> dict[str, Any]:
    """Read the object in a JSON file of any Unicode encoding. A missing or blank file is empty."""
    try:
        with open(path, "rb") as file:
            data = file.read()
    except (FileNotFoundError, NotADirectoryError):
        return {}
    try:
        text = data.decode(json.detect_encoding(data))
        value = json.loads(text) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid JSON ({error}); fix it and try again.") from None
    if not isinstance(value, dict):
        raise ConfigError(f"{path} must hold a JSON object; fix it and try again.")
    return value


def encode_json(value: object) -> bytes:
    """Encode a value as indented JSON in UTF-8, for a file that people may edit."""
    text = json.dumps(value, indent=2, ensure_ascii=False) + "\n"
    return text.encode("utf-8", "backslashreplace")  # a lone surrogate becomes its JSON escape


def resolved(path: str) -> str:
    """Expand `~` and symlinks in a path from outside, or return "" if it is no valid path."""
    try:
        return platform.realpath(platform.expanduser(path)) if path else ""
    except ValueError:  # characters that no path can have
        return ""


def is_absolute(path: str) -> bool:
    """True if a path with forward slashes is absolute on either Unix or Windows."""
    return path.startswith("/") or path[1:3] == ":/"


def is_within(path: str, folder: str) -> bool:
    """True if a path is a folder or lies below it, judging by their text alone."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def change_signature(status: os.stat_result) -> str:
    """Join a file's size, time and inode. The file is not read again while they stay the same."""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ino}"
