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

_LARGEST = 2**62
HEADER, END = "mempalace-export", "end"
FORMAT = 3
# What could act on a terminal, cannot be encoded, or ends a line for some readers.
_TO_ESCAPE = re.compile(f"{UNPRINTABLE}|[\u2028\u2029]")


class MalformedError(ValueError):
    """Its text is the reason for which the record is skipped."""


class Fields:
    def __init__(self, record: object, kind: str = "") -> None:
        self._record: Record = record if isinstance(record, dict) else {}
        self.kind = kind or label(self._record.get("type"))[:40]

    def __contains__(self, key: str) -> bool:
        return self._record.get(key) is not None

    def get(self, key: str, default: T) -> T:
        """The value, which must be of the default's type."""
        value: T = self._record[key] if key in self else default
        is_huge = isinstance(value, int) and not 0 <= value < _LARGEST
        # A record that an importer builds may hold an enum's member, which is a string too.
        value_type = str if isinstance(value, str) else type(value)
        if value_type is not type(default) or is_huge:
            raise self.wrong(key)
        return value

    def text(self, key: str) -> str:
        if value := self.get(key, ""):
            return value
        raise self.wrong(key)

    def name(self, key: str) -> str:
        if value := label(self.text(key)):
            return value
        raise self.wrong(key)

    def optional(self, key: str) -> str:
        return label(self.get(key, ""))

    def time(self, key: str) -> int:
        if (value := clock.parse(self._record.get(key))) is None:
            raise self.wrong(key)
        return value

    def role(self) -> str:
        if (role := self.name("role")) == "forgotten":
            raise self.wrong("role")
        return role

    def range(self) -> tuple[int, int]:
        offset, stop = self.get("offset", 0), self.get("stop", 0)
        if stop < offset:
            raise self.wrong("stop")
        return offset, stop

    def data(self) -> bytes:
        """What `spelled` wrote."""
        try:
            return self.get("text", "").encode() or base64.b64decode(self.get("base64", ""))
        except ValueError:
            raise self.wrong("text") from None

    def each(self, key: str) -> list[Fields]:
        return [Fields(item, self.kind) for item in self.get(key, list[object]())]

    def wrong(self, key: str) -> MalformedError:
        return MalformedError(f'of the type {self.kind}, with a missing or wrong "{key}"')


def as_line(record: Record) -> bytes:
    return as_json(record).encode() + b"\n"


def as_json(record: Record) -> str:
    text = json.dumps(record, ensure_ascii=False)
    return _TO_ESCAPE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def spelled(data: bytes) -> Record:
    try:
        return {"text": data.decode()}
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(data).decode()}


def key_of(*parts: object) -> str:
    return digest(json.dumps(parts).encode(), 16).hex()
