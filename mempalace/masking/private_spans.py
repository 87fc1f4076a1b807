"""Finds what stands between `<private>` and `</private>`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from mempalace.masking.credentials import Secret

# A record has these fields if a span comes into its text from the turn before, or goes on after it.
FROM_BEFORE, GOES_ON = "privateSpanFromBefore", "privateSpanGoesOn"

_OPENS, _MAY_OPEN, _CLOSES = range(3)


def find_private(text: str, open_until: int | None, starts_inside: bool) -> Iterator[Secret]:
    """A span that is never closed ends at `open_until`. With None, it is no span."""
    opened = [0] if starts_inside else []
    doubtful = 0 if starts_inside else None
    for kind, start, end in _tags(text):
        if kind == _OPENS:
            opened.append(start)
        elif kind == _MAY_OPEN:
            doubtful = doubtful if starts_inside else start
        elif opened:
            yield opened.pop(), end, "private"
        elif doubtful is not None:
            yield doubtful, end, "private"
            doubtful = doubtful if starts_inside else None
    if opened and open_until is not None:
        yield opened[0], open_until, "private"


def unmatched_tags(text: str) -> tuple[int, int]:
    """How many spans of earlier texts it closes, and how many it leaves open."""
    closed = depth = 0
    may_be_open = False
    for kind, start, end in _tags(text):
        if kind == _OPENS:
            depth += 1
        elif kind == _MAY_OPEN:
            may_be_open = True
        elif depth:
            depth -= 1
        elif may_be_open:
            may_be_open = False
        elif not text[start - 1 : start] == text[end : end + 1] == "`":
            closed += 1
    return closed, depth


def has_tag(source: str) -> bool:
    """For a line of JSON, in which the bracket may be escaped."""
    lower = source.lower()
    return "private>" in lower or "private\\u003e" in lower


def without_tags(text: str) -> str:
    return re.sub(r"(?im)^</?private>\n|</?private>", "", text).strip() if has_tag(text) else text


def _tags(text: str) -> Iterator[tuple[int, int, int]]:
    if "<" not in text or "private>" not in text.lower():
        return
    in_code = False
    # An opening tag alone in backticks is being talked about, not used.
    for tag in re.finditer(r"(?i)`<private>`|(<private>)|(</private>)|(```)", text):
        if tag[1]:
            # `PKey<Private>` is a type and `<Private>` in code an element, unless they are closed.
            before = text[max(0, tag.start() - 1) : tag.start()]
            is_glued = before.isascii() and (before.isalnum() or before == "_")
            is_glued |= text.endswith("::", 0, tag.start())
            is_code = not tag[1].islower() and (is_glued or in_code)
            yield _MAY_OPEN if is_code else _OPENS, *tag.span()
        elif tag[2]:
            yield _CLOSES, *tag.span()
        elif tag[3]:
            in_code = not in_code
