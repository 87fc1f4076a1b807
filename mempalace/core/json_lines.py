"""Reads untrusted lines of JSON within limits, and takes fields of the right type from them."""

import json
from collections.abc import Callable
from typing import IO, Any

from mempalace.core import limits
from mempalace.core.wording import encodable

Record = dict[str, Any]  # a JSON object
TOO_LONG_RECORD = {"type": limits.TOO_LONG}
_LONGEST_LABEL = 4096
_READ_SIZE = 1 << 20


def read_line(file: IO[bytes], consume: Callable[[bytes], object] = len, longest: int = 0) -> bytes:
    """Read a file's next line, or a placeholder record if the line is too long.

    `consume` is called with the line's real bytes either way.
    """
    pieces = []
    size = 0
    while piece := file.readline(_READ_SIZE):
        consume(piece)
        size += len(piece)
        pieces.append(piece)
        if size > (longest or limits.LONGEST_RECORD):
            pieces = [json.dumps(TOO_LONG_RECORD).encode() + b"\n"]
        if piece.endswith(b"\n"):
            break
    return b"".join(pieces)


def decode(line: bytes) -> tuple[str, object]:
    """Decode a line into text that encodes back to the same bytes, and its JSON value or None."""
    text = line.decode("utf-8", "surrogateescape")
    try:
        return text, json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return text, None


def as_line(record: Record) -> bytes:
    """Encode a record as compact JSON, as clients do. A lone surrogate becomes its escape."""
    text = json.dumps(record, ensure_ascii=False, separators=(",", ":"))
    return text.encode("utf-8", "backslashreplace") + b"\n"


def split_lines(data: bytes) -> list[bytes]:
    """Split bytes after each newline. `splitlines` would also cut at a carriage return."""
    *lines, last = data.split(b"\n")
    return [line + b"\n" for line in lines] + ([last] if last else [])


def label(value: object) -> str:
    """Make a record's id, path or name safe to store, or return "" if it is not a string."""
    if not isinstance(value, str):
        return ""
    if value.isascii() and len(value) <= _LONGEST_LABEL and "\0" not in value:
        return value
    return encodable(value[:_LONGEST_LABEL]).replace("\0", "")


def member(record: Record, key: str) -> Record:
    """Return the object under a key, or an empty one if the value is anything else."""
    value = record.get(key)
    return value if isinstance(value, dict) else {}


def text(value: object) -> str:
    """Return a value if it is a string, or else ""."""
    return value if isinstance(value, str) else ""


def objects(value: object) -> list[Record]:
    """Pick the JSON objects out of a list. Any other value has none."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def without(record: Record, *keys: str) -> Record:
    """Copy a record, leaving out some keys."""
    return {key: value for key, value in record.items() if key not in keys}
