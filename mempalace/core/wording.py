"""Formats and cleans text that a person reads."""

import re

# Control characters but tab and newline, overrides of the writing direction, lone surrogates.
UNPRINTABLE = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
# Escape sequences, such as those that set a colour or the window's title.
TERMINAL_CODE = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"


def counted(number: int, noun: str) -> str:
    """Format a number with its noun, as in "1 drawer" or "1,200 drawers"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def megabytes(size: float) -> str:
    """Format a number of bytes in MB, or in GB if it is that large."""
    return f"{size / 1e6:,.1f} MB" if size < 1e9 else f"{size / 1e9:,.1f} GB"


def encodable(text: str) -> str:
    """Replace lone surrogates, which UTF-8, SQLite and tokenizers all refuse."""
    return text.encode("utf-8", "replace").decode()


def printable(text: str) -> str:
    """Make text safe to print, by taking out whatever could control a terminal."""
    text = re.sub(TERMINAL_CODE, "", text).replace("\r\n", "\n").replace("\r", "\n")
    return re.sub(UNPRINTABLE, "\ufffd", text)


def shortened(text: str, room: int) -> str:
    """Put a text on one line, and cut it at a word if it is longer than `room`."""
    line = " ".join(text.split())
    if len(line) <= room:
        return line
    space = line.rfind(" ", room // 2, room)  # Chinese may have none for long
    return f"{line[: space if space > 0 else room - 1]}…"


def short_id(session: str) -> str:
    """Shorten a session's UUID for display, keeping more of a UUIDv7, which starts with a time."""
    if not re.match("[0-9a-f]{8}-", session):
        return session
    return session[: 13 if session[14:15] == "7" else 8]
