"""The one format in which palaces exchange records, in an export or through a server.

docs/export.md lists the types. Whatever arrives is read through `Fields`, which trusts nothing.
"""

from __future__ import annotations

import base64
import json
import re
from typing import TypeVar

from mempalace.core import clock
from mempalace.core.hashing import digest
from mempalace.core.json_lines import Record, label
from mempalace.core.wording import UNPRINTABLE

T = TypeVar("T")

_INTEGER_LIMIT = 2**62
HEADER, END = "mempalace-export", "end"  # the types of an export's first and last records
FORMAT = 3
# What could act on a terminal, cannot be encoded, or ends a line for some readers.
_TO_ESCAPE = re.compile(f"{UNPRINTABLE}|[\u2028\u2029]")


class MalformedError(ValueError):
    """A record that cannot be stored. The message is the reason for skipping it."""


class Fields:
    """An untrusted record, whose getters raise `MalformedError` for a wrong value."""

    def __init__(self, record: object, kind: str = "") -> None:
        self._record: Record = record if isinstance(record, dict) else {}
        self.kind = kind or label(self._record.get("type"))[:40]

    def __contains__(self, key: str) -> bool:
        return self._record.get(key) is not None

    def get(self, key: str, default: T) -> T:
        """Read an optional field of the record, and raise unless it has the default's type."""
        value: T = self._record[key] if key in self else default
        is_huge = isinstance(value, int) and not 0 <= value < _INTEGER_LIMIT
        # A record that an importer builds may hold an enum's member, which is a string too.
        value_type = str if isinstance(value, str) else type(value)
        if value_type is not type(default) or is_huge:
            raise self.malformed(key)
        return value

    def text(self, key: str) -> str:
        """Read a required string that is not empty."""
        if value := self.get(key, ""):
            return value
        raise self.malformed(key)

    def name(self, key: str) -> str:
        """Read a required string field, cut to length and made safe to store as an id or name."""
        if value := label(self.text(key)):
            return value
        raise self.malformed(key)

    def optional(self, key: str) -> str:
        """Read a string field, made safe to store as an id or name, or "" if it is missing."""
        return label(self.get(key, ""))

    def time(self, key: str) -> int:
        """Read a required timestamp."""
        if (value := clock.parse(self._record.get(key))) is None:
            raise self.malformed(key)
        return value

    def role(self) -> str:
        """Read a message's role, which must not be that of a forgotten message."""
        if (role := self.name("role")) == "forgotten":
            raise self.malformed("role")
        return role

    def byte_range(self) -> tuple[int, int]:
        """Read the offsets at which a chunk of archive starts and stops."""
        offset, stop = self.get("offset", 0), self.get("stop", 0)
        if stop < offset:
            raise self.malformed("stop")
        return offset, stop

    def data(self) -> bytes:
        """Decode the archived bytes in the record's `text` or `base64` field."""
        try:
            return self.get("text", "").encode() or base64.b64decode(self.get("base64", ""))
        except ValueError:
            raise self.malformed("text") from None

    def values(self, key: str) -> list[object]:
        """Read a list without checking its items. A missing one is empty."""
        return self.get(key, [])

    def children(self, key: str) -> list[Fields]:
        """Read a list of nested records."""
        return [Fields(item, self.kind) for item in self.values(key)]

    def malformed(self, key: str) -> MalformedError:
        """Build the error for a missing or wrong field."""
        return MalformedError(f'of the type {self.kind}, with a missing or wrong "{key}"')


def as_line(record: Record) -> bytes:
    """Encode a record as one line of an export."""
    return as_json(record).encode() + b"\n"


def as_json(record: Record) -> str:
    """Serialize a record, escaping what is unsafe to print or would end a line."""
    text = json.dumps(record, ensure_ascii=False)
    return _TO_ESCAPE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def encode_bytes(data: bytes) -> Record:
    """Put bytes into a record's field: `text` if they are UTF-8, or else `base64`."""
    try:
        return {"text": data.decode()}
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(data).decode()}


def key_of(*parts: object) -> str:
    """Hash some values into a key that is the same in every palace."""
    return digest(json.dumps(parts).encode(), 16).hex()
