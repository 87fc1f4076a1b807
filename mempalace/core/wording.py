"""Small helpers for text that a person reads."""

from __future__ import annotations

import re

# Control characters but tab and newline, overrides of the writing direction, lone surrogates.
UNPRINTABLE = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


TERMINAL_CODE = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.1f} MB" if size < 1e9 else f"{size / 1e9:,.1f} GB"


def encodable(text: str) -> str:
    """Text without lone surrogates, which UTF-8, SQLite and tokenizers all refuse."""
    return text.encode("utf-8", "replace").decode()


def printable(text: str) -> str:
    """Stored text that can do nothing to a terminal but appear in it."""
    text = re.sub(TERMINAL_CODE, "", text).replace("\r\n", "\n").replace("\r", "\n")
    return re.sub(UNPRINTABLE, "\ufffd", text)


def short_id(session: str) -> str:
    """Enough to tell it by. A UUID of version 7 begins with the time, so it takes more of that."""
    if not re.match("[0-9a-f]{8}-", session):
        return session
    return session[: 13 if session[14:15] == "7" else 8]
