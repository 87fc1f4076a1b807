"""Cuts tool results into pages. The client moves a result of 50,000 characters to a file."""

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
    """Serialise a result as compact JSON that can be encoded as UTF-8."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return encodable(text)


def page(key: str, items: Iterable[Any], offset: int = 0, limit: int | None = None) -> Record:
    """Build one page of a tool's result: as many items as fit, starting at an offset.

    The items are under `key`. If more follow, the result has `next_offset`.
    """
    taken: list[Any] = []
    size = 0
    for item in islice(items, offset, None):
        size += len(encode(item)) + 1
        if taken and (size > PAGE_CHARS or len(taken) == limit):
            return {key: taken, "next_offset": offset + len(taken)}
        taken.append(item)
    return {key: taken}


def compact(**fields: object) -> Record:
    """Build a dict of the given fields, leaving out those that are None, "" or []."""
    return {name: value for name, value in fields.items() if value not in (None, "", [])}


def in_parts(key: str, text: str, **fields: object) -> Iterator[Record]:
    """Split a long text into several result items, flagging all but the last as continued."""
    for start in range(0, len(text), _PART_CHARS):
        stop = start + _PART_CHARS
        continues = True if stop < len(text) else None
        yield compact(**fields, **{key: text[start:stop]}, continues=continues)
