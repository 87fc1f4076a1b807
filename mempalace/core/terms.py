"""Prepares text for the keyword index. Drawers and queries go through the same steps.

The index keeps no copy of its input, so removing a drawer means preparing its text again. A
change to these functions therefore needs a migration that rebuilds the index.
"""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import filterfalse

TERMINAL_CODE = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"

# Scripts that do not put spaces between words, or that glue particles to them.
_UNSPACED = (
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x3040, 0x30FF),  # kana
    (0x3400, 0x9FFF),  # Han
    (0xAC00, 0xD7AF),  # Hangul
    (0xF900, 0xFAFF),  # Han
    (0x20000, 0x323AF),  # Han
)
# Letters that SQLite's removal of diacritics leaves alone.
_PLAIN = dict(
    zip("ßøØłŁđĐæÆœŒıёЁ", "ss o O l L d D ae AE oe OE i е Е".split(), strict=True),  # noqa: SIM905
)
_ONLY_WORDS = bytes(code if code < 128 and chr(code).isalnum() else 32 for code in range(256))
_CAMEL_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
_LONGEST_NAME = 64  # anything longer is encoded data


class _Folding(dict[int, str]):
    """A `str.translate` table that fills itself; a regex of these ranges is slow to compile."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        if is_unspaced(character):
            folded = f" {character} "
        elif code < 128 or character.isalnum() or 0x300 <= code < 0x2000:  # combining marks
            folded = _PLAIN.get(character, character)
        else:
            folded = " "  # SQLite would take a lone surrogate or a recent emoji for a letter
        self[code] = folded
        return folded


_FOLDING = _Folding()


def is_unspaced(character: str) -> bool:
    code = ord(character)
    return code >= 0x0E00 and any(low <= code <= high for low, high in _UNSPACED)


def fold(text: str) -> str:
    """Text as the tokenizer should see it: in unspaced scripts each character is a word."""
    if "\x1b" in text:
        text = re.sub(TERMINAL_CODE, " ", text)
    text = text.replace("\0", " ")
    if text.isascii():
        return text
    from unicodedata import normalize  # most saves never get here

    return normalize("NFKC", text).translate(_FOLDING)


def name_parts(word: str) -> list[str]:
    """`parseHTTPHeader` gives parse, HTTP and Header; a plain word gives nothing."""
    if len(word) > _LONGEST_NAME or word[1:].islower() or word.isupper():
        return []
    parts = _CAMEL_PART.findall(word)
    return parts if len(parts) > 1 else []


def all_name_parts(text: str) -> str:
    words = text.encode("ascii", "replace").translate(_ONLY_WORDS).split()
    return " ".join(filter(None, map(_spaced_parts, filterfalse(bytes.islower, words))))


@lru_cache(maxsize=1 << 14)
def _spaced_parts(word: bytes) -> str:
    return " ".join(name_parts(word.decode())) if word[:1].isalpha() else ""
