"""Lines of JSON from outside: reading them within limits, and taking fields of the right type."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import IO, Any

from mempalace.core import limits
from mempalace.core.wording import encodable

Record = dict[str, "Any"]  # a JSON object
TOO_LONG_RECORD = {"type": limits.TOO_LONG}
_LONGEST_LABEL = 4096
_PIECE = 1 << 20


def read_line(file: IO[bytes], consume: Callable[[bytes], object] = len, longest: int = 0) -> bytes:
    """The next line, or a stand-in if that is too long. `consume` gets its bytes either way."""
    pieces, size = [], 0
    while piece := file.readline(_PIECE):
        consume(piece)
        size += len(piece)
        pieces.append(piece)
        if size > (longest or limits.LONGEST_RECORD):
            pieces = [json.dumps(TOO_LONG_RECORD).encode() + b"\n"]
        if piece.endswith(b"\n"):
            break
    return b"".join(pieces)


def decode(line: bytes) -> tuple[str, object]:
    """A line as text that encodes back to the same bytes, and its JSON value or None."""
    text = line.decode("utf-8", "surrogateescape")
    try:
        return text, json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return text, None


def as_line(record: Record) -> bytes:
    """As the client would write it. A lone surrogate becomes its JSON escape."""
    text = json.dumps(record, ensure_ascii=False, separators=(",", ":"))
    return text.encode("utf-8", "backslashreplace") + b"\n"


def split_lines(data: bytes) -> list[bytes]:
    """At newlines only, which stay: `splitlines` also cuts at a carriage return."""
    *lines, last = data.split(b"\n")
    return [line + b"\n" for line in lines] + ([last] if last else [])


def label(value: object) -> str:
    """An id, path or name from a record as text that is safe to store, or "" if it is not text."""
    if not isinstance(value, str):
        return ""
    if value.isascii() and len(value) <= _LONGEST_LABEL and "\0" not in value:
        return value
    return encodable(value[:_LONGEST_LABEL]).replace("\0", "")


def member(record: Record, key: str) -> Record:
    value = record.get(key)
    return value if isinstance(value, dict) else {}


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def objects(value: object) -> list[Record]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def without(record: Record, *keys: str) -> Record:
    return {key: value for key, value in record.items() if key not in keys}
