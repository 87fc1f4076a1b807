"""Reads JSON values and lines of text from a file of any size, in any Unicode encoding.

ijson would do the streaming, but its C backend damages lone surrogates, and it can neither bound
one element of an array nor go on after a broken one.
"""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import IO, NamedTuple

from mempalace.core import limits
from mempalace.core.encoding import as_text
from mempalace.core.json_lines import TOO_LONG_RECORD

NOT_JSON = "not valid JSON"
CUT_OFF = "cut off by the end of the file"

_BLOCK = 1 << 20
_HOPELESS = 100_000  # brackets deep, at which the end of a record is not looked for
_TO_OBJECT = re.compile(rb'[^"{]*+')
_TO_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|"(?:[^"\\]++|\\.)*+")*+', re.DOTALL)
_IN_STRING = re.compile(rb'(?:[^"\\]++|\\.)*+', re.DOTALL)


class Unread(NamedTuple):
    """Stands for a record that could not be read, with its text if that can be kept."""

    reason: str
    text: str = ""


def parse_line(line: bytes) -> object:
    try:
        value = _parse(line)
    except ValueError:
        return Unread(NOT_JSON, as_text(line))
    except RecursionError:
        return Unread(limits.TOO_DEEP)
    if value == TOO_LONG_RECORD:
        return Unread(limits.TOO_LONG)
    return Unread(limits.TOO_DEEP) if _is_too_deep(value) else value


def _parse(record: bytes, strict: bool = True) -> object:
    """JSON is UTF-8, unless an editor saved it. One bad byte must not garble the other records."""
    try:
        return json.loads(record.decode("utf-8-sig"), strict=strict)
    except UnicodeDecodeError:
        return json.loads(as_text(record), strict=strict)


def _is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(limits.DEEPEST_RECORD):
        level = [
            child
            for item in level
            if isinstance(item, dict | list)
            for child in (item.values() if isinstance(item, dict) else item)
            if isinstance(child, dict | list)
        ]
        if not level:
            return False
    return True


def json_values(file: IO[bytes]) -> Iterator[object]:
    """Each object that stands in a file, alone or in an array. A broken one is an `Unread`."""
    for found in _Splitter(_ascii_compatible_blocks(file)).objects():
        if isinstance(found, Unread):
            yield found
            continue
        try:
            yield _parse(bytes(found), strict=False)
        except ValueError:
            yield Unread(NOT_JSON)


def _ascii_compatible_blocks(file: IO[bytes]) -> Iterator[bytes]:
    """Blocks in which a bracket or a quote is its one ASCII byte."""
    head = file.read(_BLOCK)
    blocks = chain([head], iter(lambda: file.read(_BLOCK), b""))
    if not is_wide(head):
        return blocks
    return map(str.encode, codecs.iterdecode(blocks, json.detect_encoding(head), "replace"))


class _Splitter:
    """Finds where each outermost object ends, by its brackets alone."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks
        self._held = bytearray()
        self._depth = 0
        self._in_string = False
        self._refusal = ""

    def objects(self) -> Iterator[bytearray | Unread]:
        carried = b""
        for fresh in self._blocks:
            block, start, position = carried + fresh, 0, 0
            while (position := self._next_bracket(block, position)) < len(block):
                bracket = block[position]
                if bracket == ord("\\"):
                    break  # what it escapes is in the next block
                position += 1
                if not self._depth:
                    self._depth, start = 1, position - 1
                    continue
                self._depth += 1 if bracket in b"[{" else -1
                if self._depth > limits.DEEPEST_RECORD:
                    self._refusal = limits.TOO_DEEP
                elif not self._depth:
                    self._hold(block[start:position])
                    yield Unread(self._refusal) if self._refusal else self._held
                    self._held, self._refusal = bytearray(), ""
                if self._depth > _HOPELESS:
                    yield Unread(limits.TOO_DEEP)
                    return
            if self._depth:
                self._hold(block[start:position])
            carried = block[position:]
        if self._depth:
            yield Unread(self._refusal or CUT_OFF)

    def _next_bracket(self, block: bytes, position: int) -> int:
        """Or the end of the block, or a backslash that ends it."""
        while True:
            if self._in_string:
                position = _end_of(_IN_STRING, block, position)
                if block[position : position + 1] != b'"':
                    return position
                position, self._in_string = position + 1, False
            position = _end_of(_TO_BRACKET if self._depth else _TO_OBJECT, block, position)
            if block[position : position + 1] != b'"':
                return position
            position, self._in_string = position + 1, True

    def _hold(self, piece: bytes) -> None:
        if len(self._held) + len(piece) > limits.LONGEST_RECORD:
            self._refusal = limits.TOO_LONG
        if self._refusal:
            self._held.clear()
        else:
            self._held += piece


def _end_of(pattern: re.Pattern[bytes], block: bytes, position: int) -> int:
    match = pattern.match(block, position)
    return match.end() if match else position


def is_wide(head: bytes) -> bool:
    """Whether JSON that starts so is in UTF-16 or UTF-32."""
    return not json.detect_encoding(head).startswith("utf-8")
