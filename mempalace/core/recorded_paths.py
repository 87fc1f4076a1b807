"""Paths as transcripts have them, which may come from another system than this one."""

import posixpath
import re


def normalised(path: str) -> str:
    """Normalise a path and give it forward slashes. An empty path stays empty."""
    return path and posixpath.normpath(path.replace("\\", "/"))


def is_absolute(path: str) -> bool:
    """True if a path with forward slashes is absolute, on POSIX or on Windows."""
    return path.startswith("/") or path[1:3] == ":/"


def joined(folder: str, path: str) -> str:
    """Resolve a path against a folder, and normalise it. One that starts at `~` stays so."""
    path = normalised(path)
    if folder[1:2] == ":" and re.match(r"/[a-zA-Z](?:/|$)", path):  # as Git Bash writes `C:/`
        drive = folder[0] if folder[0].lower() == path[1].lower() else path[1].upper()
        return f"{drive}:/{path[3:]}"
    if is_absolute(path) or path.startswith("~"):
        return path
    return normalised(posixpath.join(normalised(folder), path))
