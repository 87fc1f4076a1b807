"""Finds what stands between `<private>` and `</private>`."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from mempalace.masking.credentials import Secret

# A record has these fields if a span comes into its text from the turn before, or goes on after it.
FROM_BEFORE, GOES_ON = "privateSpanFromBefore", "privateSpanGoesOn"
TAG_END = "private>"


class _Tag(Enum):
    """What a tag does to a private span."""

    OPENS = auto()
    MAY_OPEN = auto()  # it looks like code, and opens a span only if a closing tag follows
    CLOSES = auto()


class UnmatchedTags(NamedTuple):
    """How many tags in a text lack a partner there."""

    closing: int
    opening: int


def find_private(text: str, open_until: int | None, starts_inside: bool) -> Iterator[Secret]:
    """Yield the range of each private span. An unclosed one ends at `open_until`, if given."""
    opened = [0] if starts_inside else []
    doubtful = 0 if starts_inside else None
    for kind, start, end in _tags(text):
        if kind == _Tag.OPENS:
            opened.append(start)
        elif kind == _Tag.MAY_OPEN:
            doubtful = doubtful if starts_inside else start
        elif opened:
            yield Secret(opened.pop(), end, "private")
        elif doubtful is not None:
            yield Secret(doubtful, end, "private")
            doubtful = doubtful if starts_inside else None
    if opened and open_until is not None:
        yield Secret(opened[0], open_until, "private")


def unmatched_tags(text: str) -> UnmatchedTags:
    """Count the `</private>` and the `<private>` tags in a text that have no partner in it."""
    closed = depth = 0
    may_be_open = False
    for kind, start, end in _tags(text):
        if kind == _Tag.OPENS:
            depth += 1
        elif kind == _Tag.MAY_OPEN:
            may_be_open = True
        elif depth:
            depth -= 1
        elif may_be_open:
            may_be_open = False
        elif not (text.endswith("`", 0, start) and text.startswith("`", end)):
            closed += 1
    return UnmatchedTags(closed, depth)


def has_tag(source: str) -> bool:
    """True if a text or a line of JSON may hold a private tag, even with its bracket escaped."""
    lower = source.lower()
    return "private>" in lower or "private\\u003e" in lower


def without_tags(text: str) -> str:
    """Remove the private tags from a text, and keep what stands between them."""
    return re.sub(r"(?im)^</?private>\n|</?private>", "", text).strip() if has_tag(text) else text


def _tags(text: str) -> Iterator[tuple[_Tag, int, int]]:
    """Yield the meaning, start and end of each private tag in a text."""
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
            yield _Tag.MAY_OPEN if is_code else _Tag.OPENS, *tag.span()
        elif tag[2]:
            yield _Tag.CLOSES, *tag.span()
        elif tag[3]:
            in_code = not in_code
