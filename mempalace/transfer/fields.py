"""Takes typed values out of a record that came from outside."""

from __future__ import annotations

import base64
from typing import Any, TypeVar

from mempalace.core import clock
from mempalace.core.json_lines import label

T = TypeVar("T")

_LARGEST = 2**62


class MalformedError(ValueError):
    """Its text is the reason for which the record is skipped."""


class Fields:
    def __init__(self, record: object, kind: str = "") -> None:
        self._record: dict[str, Any] = record if isinstance(record, dict) else {}
        self.kind = kind or label(self._record.get("type"))[:40]

    def __contains__(self, key: str) -> bool:
        return self._record.get(key) is not None

    def get(self, key: str, default: T) -> T:
        """The value, which must be of the default's type."""
        value: T = self._record[key] if key in self else default
        is_huge = isinstance(value, int) and not 0 <= value < _LARGEST
        if type(value) is not type(default) or is_huge:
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

    def range(self) -> tuple[int, int]:
        offset, stop = self.get("offset", 0), self.get("stop", 0)
        if stop < offset:
            raise self.wrong("stop")
        return offset, stop

    def data(self) -> bytes:
        """What `exporting.spelled` wrote."""
        try:
            return self.get("text", "").encode() or base64.b64decode(self.get("base64", ""))
        except ValueError:
            raise self.wrong("text") from None

    def each(self, key: str) -> list[Fields]:
        return [Fields(item, self.kind) for item in self.get(key, list[object]())]

    def wrong(self, key: str) -> MalformedError:
        return MalformedError(f'of the type {self.kind}, with a missing or wrong "{key}"')
