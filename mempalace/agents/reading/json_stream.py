"""Reads JSON values and lines of text from a file of any size, in any Unicode encoding.

ijson would do the streaming, but its C backend damages lone surrogates, and it can neither bound
one element of an array nor go on after a broken one.
"""

import codecs
import json
import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import IO

from mempalace.agents.reading.json_line import NOT_JSON, UnreadableRecord, is_too_deep
from mempalace.core import limits
from mempalace.core.encoding import as_text
from mempalace.core.json_lines import Record

CUT_OFF = "cut off by the end of the file"

_BLOCK = 1 << 20
_ZEROED = bytes(4)  # with which no text starts, in any encoding
_DECODER = json.JSONDecoder(strict=False)
_START, _INNER_START = re.compile(r"\{"), re.compile(r'\{\s*"')
_NOT_UTF_8 = re.compile("[\udc80-\udcff]")
_LOOK_BACK = 256  # characters kept of a block, for a start that its end cuts
_LONGEST_TOKEN = 16  # an error this near to the end of a block may be a cut `false` or escape
_SURELY_INSIDE = 500  # characters of an object that nests too deep for Python


def json_values(file: IO[bytes], is_whole: Callable[[Record], bool] = bool) -> Iterator[object]:
    """Yield each object in a file, alone or in an array, or an `UnreadableRecord` for a broken one.

    After damage, the pieces of its object are passed over until one `is_whole`.
    """
    window = _Window(file)
    if is_lost := window.starts_damaged:
        yield UnreadableRecord(NOT_JSON)
    while window.seek(_INNER_START if is_lost else _START):
        value = window.take()
        if not is_lost or (isinstance(value, dict) and is_whole(value)):
            is_lost = isinstance(value, UnreadableRecord) and not window.is_past_object
            yield value
        elif isinstance(value, UnreadableRecord) and window.is_past_object:
            yield value  # whole, but past a limit


class _Window:
    """The part of a file that is being read, as text."""

    def __init__(self, file: IO[bytes]) -> None:
        self.is_past_object = False  # whether the end of the last object was found
        head = file.read(_BLOCK)
        blocks = chain([head], iter(lambda: file.read(_BLOCK), b""))
        self.starts_damaged = head.startswith(_ZEROED)
        errors = "replace" if is_wide(head) else "surrogateescape"
        encoding = json.detect_encoding(head.lstrip(b"\0") if self.starts_damaged else head)
        self._blocks = codecs.iterdecode(blocks, encoding, errors)
        self._text, self._position = "", 0

    def seek(self, start: re.Pattern[str]) -> bool:
        """Move to the next match of a pattern. False if the file has no more."""
        while not (found := start.search(self._text, self._position)):
            self._position = max(self._position, len(self._text) - _LOOK_BACK)
            if not self._grow():
                return False
        self._position = found.start()
        return True

    def take(self) -> object:
        """Parse the JSON object here. If broken, step inside and return an `UnreadableRecord`."""
        self.is_past_object = False
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._position)
            except RecursionError:
                return self._give_up(limits.TOO_DEEP, _SURELY_INSIDE)
            except ValueError as error:
                at = getattr(error, "pos", 0)
                if "Unterminated" not in str(error) and at < len(self._text) - _LONGEST_TOKEN:
                    return self._give_up(NOT_JSON)
                if len(self._text) - self._position > limits.LONGEST_RECORD:
                    return self._give_up(limits.TOO_LONG)
                if not self._grow():
                    is_cut_off = "Unterminated" in str(error) or "}" not in self._text[at:]
                    return self._give_up(CUT_OFF if is_cut_off else NOT_JSON)
            else:
                return self._accept(value, end)

    def _accept(self, value: object, end: int) -> object:
        """Move past a parsed object and return it, or an `UnreadableRecord` if over a limit."""
        start, self._position = self._position, end
        self.is_past_object = True
        if end - start > limits.LONGEST_RECORD:
            return UnreadableRecord(limits.TOO_LONG)
        if is_too_deep(value):
            return UnreadableRecord(limits.TOO_DEEP)
        if _NOT_UTF_8.search(self._text, start, end):
            return json.loads(
                as_text(self._text[start:end].encode(errors="surrogateescape")), strict=False
            )
        return value

    def _give_up(self, reason: str, skipped: int = 1) -> UnreadableRecord:
        """Move a little into a broken object, and return an `UnreadableRecord` for it."""
        self._position += skipped
        return UnreadableRecord(reason)

    def _grow(self) -> bool:
        """Read on until the buffered text doubles or hits its limit. False at the file's end."""
        pieces = [self._text[self._position :]]
        size = kept = len(pieces[0])
        for block in self._blocks:
            pieces.append(block)
            if (size := size + len(block)) > min(2 * kept, limits.LONGEST_RECORD):
                break
        if size > kept:
            self._text, self._position = "".join(pieces), 0
        return size > kept


def is_wide(head: bytes) -> bool:
    """True if JSON that starts with these bytes is in UTF-16 or UTF-32."""
    return not (head.startswith(_ZEROED) or json.detect_encoding(head).startswith("utf-8"))
