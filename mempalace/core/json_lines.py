"""Reads untrusted lines of JSON within limits, and takes fields of the right type from them."""

import json
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import IO, Any

from mempalace.core import limits
from mempalace.core.wording import encodable

Record = dict[str, Any]  # a JSON object
TOO_LONG_RECORD = {"type": limits.TOO_LONG}
_LONGEST_LABEL = 4096
_READ_SIZE = 1 << 20
_native: ModuleType | None = None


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


def use_native_library() -> None:
    """Parse and write JSON with msgspec from now on. It is twice as fast, but slow to import."""
    global _native
    _native = import_module("msgspec.json")


def loads(line: bytes, errors: str = "strict") -> object:
    """Parse a line of JSON in UTF-8, which may start with a byte order mark."""
    if _native:
        with suppress(ValueError, RecursionError):  # it is stricter, as about a lone surrogate
            return _native.decode(line)
    return json.loads(line.decode("utf-8", errors).removeprefix("\ufeff"))


def decode(line: bytes) -> object:
    """Parse a line of JSON, even with bytes that are not UTF-8, or return None if it is invalid."""
    try:
        return loads(line, "surrogateescape")
    except (ValueError, RecursionError):
        return None


def as_line(record: Record) -> bytes:
    """Encode a record as compact JSON, as clients do. A lone surrogate becomes its escape."""
    if _native:
        with suppress(ValueError, TypeError):
            return bytes(_native.encode(record)) + b"\n"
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
