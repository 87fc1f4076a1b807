"""Keeps a result well below the 50,000 characters at which the client moves it to a file."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from mempalace.core.json_lines import Record
from mempalace.core.wording import encodable

PAGE_CHARS = 20_000
_PART_CHARS = 3_000  # even at six characters of JSON for each, a part fits a page


def encode(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return encodable(text)


def page(key: str, items: Iterable[Any], offset: int = 0, limit: int | None = None) -> Record:
    """The items from `offset` on that fit, and `next_offset` if there are more."""
    taken: list[Any] = []
    size = 0
    for item in islice(items, offset, None):
        size += len(encode(item)) + 1
        if taken and (size > PAGE_CHARS or len(taken) == limit):
            return {key: taken, "next_offset": offset + len(taken)}
        taken.append(item)
    return {key: taken}


def compact(**fields: object) -> Record:
    return {name: value for name, value in fields.items() if value not in (None, "", [])}


def in_parts(key: str, text: str, **fields: object) -> Iterator[Record]:
    """A long text as several items, each marked `continues` but the last."""
    for start in range(0, len(text), _PART_CHARS):
        more = start + _PART_CHARS < len(text) or None
        yield compact(**fields, **{key: text[start : start + _PART_CHARS]}, continues=more)
