"""Prepares text for the keyword index. Drawers and queries go through the same steps.

The index keeps no copy of its input, so removing a drawer means preparing its text again. A
change to these functions therefore needs the old ones until the index is brought up to date, as
`fold_as_format_1` shows.
"""

import re
from functools import lru_cache
from string import ascii_letters, digits

from mempalace.core.wording import TERMINAL_CODE

WORD = "(?:[^\\W_]|[\U000f0000-\U0010ffff])+"  # in folded text

# Scripts that do not put spaces between words, or that glue particles to them.
_UNSPACED = (
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x3040, 0x30FF),  # kana
    (0x3400, 0x9FFF),  # Han
    (0xAC00, 0xD7AF),  # Hangul
    (0xF900, 0xFAFF),  # Han
    (0x20000, 0x323AF),  # Han
)
# Marks that writers put in or leave out as they please. Any other is part of its word's spelling.
_OPTIONAL_MARKS = (
    (0x0300, 0x036F),  # accents
    (0x0483, 0x07FF),  # Cyrillic, Hebrew, Arabic and Syriac
    (0x1AB0, 0x1AFF),
    (0x1DC0, 0x1DFF),
    (0x20D0, 0x20FF),
    (0xFE00, 0xFE2F),  # variation selectors
    (0xE0100, 0xE01EF),
)
_GREEK = ((0x0370, 0x03FF), (0x1F00, 0x1FFF))
_ALEFS = "آأإ"
_TATWEEL = "\u0640"  # only stretches an Arabic word
# SQLite ends a word at a mark, but takes a character of private use for a letter.
_PRIVATE_USE = 0xF0000
# Letters that SQLite's removal of diacritics leaves alone.
_PLAIN = dict(
    zip("ßøØłŁđĐæÆœŒıёЁ", "ss o O l L d D ae AE oe OE i е Е".split(), strict=True),  # noqa: SIM905
)
# Maps each small letter to "a", each capital to "A", each digit to "0" and all else to a space.
_CLASSES = re.sub(b"[^a-zA-Z0-9]", b" ", bytes(range(256))).translate(
    bytes.maketrans((ascii_letters + digits).encode(), b"a" * 26 + b"A" * 26 + b"0" * 10)
)
# On those classes: the ends of `userId`, and of `HTTPServer` or `utf8BOM`. Each pattern starts with
# fixed bytes, which `re` finds several times as fast as a text can be split into words.
_MAY_BE_A_NAME = (b"aA[^ ]*", b"A(?<=[A0]A)(?:a|(?<=0A)|0+a)[^ ]*")
_CAMEL_PART = r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+"
_ASCII = bytes(range(128))
_FEW = 12  # distinct characters, up to which replacing each is quicker than a table
_LONGEST_NAME = 64  # anything longer is encoded data


class _Format1Folding(dict[int, str]):
    """The `str.translate` table of format 1. It fills itself, as a regex is slow to compile."""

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


class _Folding(dict[int, str]):
    """The current `str.translate` table, which also drops optional marks and keeps the others."""

    def __missing__(self, code: int) -> str:
        from unicodedata import category, normalize  # most saves never get here

        character = chr(code)
        is_mark = category(character).startswith("M")
        if character == _TATWEEL or (is_mark and _is_in_ranges(code, _OPTIONAL_MARKS)):
            folded = ""
        elif is_mark:
            folded = _FORMAT_1[code] if is_unspaced(character) else character
            folded = folded.replace(character, chr(_PRIVATE_USE + code))
        elif character.isalpha() and (character in _ALEFS or _is_in_ranges(code, _GREEK)):
            folded = normalize("NFD", character)[0]
        else:
            folded = _FORMAT_1[code]
        self[code] = folded
        return folded


_FOLDING, _FORMAT_1 = _Folding(), _Format1Folding()


def _is_in_ranges(code: int, ranges: tuple[tuple[int, int], ...]) -> bool:
    """True if a code point lies in one of these inclusive ranges."""
    return any(low <= code <= high for low, high in ranges)


def is_unspaced(character: str) -> bool:
    """True if a character belongs to a script that puts no spaces between words, such as Han."""
    code = ord(character)
    return code >= 0x0E00 and _is_in_ranges(code, _UNSPACED)


def fold(text: str) -> str:
    """Normalize text for the keyword index, making a word of each character of Han or Thai."""
    return _fold(text, _FOLDING)


def fold_as_format_1(text: str) -> str:
    """Normalize text for the keyword index as the first ledger format did.

    That format cut words at their combining marks.
    """
    return _fold(text, _FORMAT_1)


def unfold(word: str) -> str:
    """Turn the placeholders that `fold` put in a word back into its combining marks."""
    codes = map(ord, word)
    return "".join(chr(code - _PRIVATE_USE if code > _PRIVATE_USE else code) for code in codes)


def _fold(text: str, table: dict[int, str]) -> str:
    """Normalize text for the keyword index: drop terminal codes, and map non-ASCII by a table."""
    if "\x1b" in text:
        text = re.sub(TERMINAL_CODE, " ", text)
    text = text.replace("\0", " ")
    if text.isascii():
        return text
    from unicodedata import normalize  # most saves never get here

    text = normalize("NFKC", text)
    # Most such text has only an arrow or a dash, and a table is slow for all its other characters.
    others = text.encode("utf-8", "surrogatepass").translate(None, _ASCII)
    distinct = set(others.decode("utf-8", "surrogatepass"))
    if len(distinct) > _FEW or any(table[ord(each)] != " " for each in distinct):
        return text.translate(table)
    for each in distinct:
        text = text.replace(each, " ")
    return text


def name_parts(word: str) -> list[str]:
    """Split a camel-case name: `parseHTTPHeader` gives parse, HTTP, Header; a plain word, none."""
    if len(word) > _LONGEST_NAME or word[1:].islower() or word.isupper():
        return []
    parts = re.findall(_CAMEL_PART, word)
    return parts if len(parts) > 1 else []


def all_name_parts(text: str) -> str:
    """Join, with spaces, the parts of every camel-case name in a text."""
    data = b" " + text.encode("ascii", "replace")
    classes = data.translate(_CLASSES)
    names = {}  # by their ends
    for pattern in _MAY_BE_A_NAME:
        for match in re.finditer(pattern, classes):
            start, end = match.span()
            names[end] = data[classes.rfind(b" ", 0, start + 1) + 1 : end]
    return " ".join(filter(None, map(_spaced_parts, names.values())))


@lru_cache(maxsize=1 << 16)
def _spaced_parts(word: bytes) -> str:
    """Join the parts of one camel-case name with spaces."""
    return " ".join(name_parts(word.decode())) if word[:1].isalpha() else ""
