"""Finds, for many JSON lines at once, which masking rules could apply to which lines.

It looks for signs: short texts without which a rule cannot match. A gram is three adjacent bytes.
Looking at each string of each record would be a third of a backfill. Hooks do not use this.
"""

import json
import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, chain

import numpy as np
from numpy.typing import NDArray

from mempalace.masking import credentials, logins, names, random_values
from mempalace.masking.private_spans import FROM_BEFORE, GOES_ON

_GRAM = 3  # bytes, which the shortest sign has
_WINDOW = 7  # bytes; a longer sign is taken to be there if its end is
_BLOCK = 1 << 16  # bytes, whose arrays stay in the processor's cache
_STARTS = [
    *(start for _, starts, _ in credentials.RULES for start in starts),
    *(sign for sign, _ in logins.SIGNS),
    FROM_BEFORE, GOES_ON,
]  # fmt: skip
_FOLLOWED_BY = {
    sign: [then.encode() for other, then in logins.SIGNS if other == sign]
    for sign, _ in logins.SIGNS
}
# Escapes that could spell any sign, and the Kelvin sign, whose lower case is a k.
_DISGUISES = {
    *(f"\\u00{digit}" for digit in "234567"), ":\\/", "/\\/", "m\\/", "i\\/", "s\\/",
    "\\u212a", "\u212a",
    # Bytes have no lower case beyond ASCII, so each usual spelling of such a name is listed.
    *(spelled for word in names.WORDS if not word.isascii()
      for cased in (word, word.upper(), word.title())
      for spelled in (cased.encode().lower().decode(), json.dumps(cased)[1:-1].lower())),
}  # fmt: skip
_SHORT_NAME = "pw"  # which is shorter than a gram
_NAMES = [word for word in names.WORDS if word.isascii() and word != _SHORT_NAME]
_IN_ANY_CASE = ["private>", "persisted-output>", "…", "\\u2026", *_DISGUISES]


def suspects(lines: list[bytes]) -> dict[int, set[str] | None]:
    """Map the index of each line that may need masking to the rules' trigger strings in it.

    None in their place means that every rule must be tried.
    """
    found: dict[int, set[str] | None] = {}
    for index, signs in enumerate(_signs_by_line(lines)):
        if not signs:
            continue
        for sign in signs & _FOLLOWED_BY.keys():
            if not any(then in lines[index] for then in _FOLLOWED_BY[sign]):
                signs.remove(sign)
        if signs:
            found[index] = signs if signs.isdisjoint(_DISGUISES) else None
    return found


def _signs_by_line(lines: list[bytes]) -> list[set[str]]:
    """Find, for each line, which of the masking rules' trigger strings occur in it."""
    data = b"".join([bytes(_WINDOW), *lines, b"\0"])
    ends = np.concatenate([_possible_ends(data, at) for at in range(_WINDOW, len(data), _BLOCK)])
    windows = np.ndarray(len(data) - _WINDOW, "<u8", data, strides=1)[ends - _WINDOW]
    line_ends = list(accumulate(map(len, lines)))
    owners = np.searchsorted(line_ends, ends - _WINDOW)
    found: list[set[str]] = [set() for _ in lines]
    for owner, window in set(zip(owners.tolist(), windows.tolist(), strict=True)):
        found[owner].update(_signs_in(window))
    for place, sign in _other_signs(data):
        found[bisect(line_ends, place - _WINDOW)].add(sign)
    return found


def _other_signs(data: bytes) -> Iterator[tuple[int, str]]:
    """Yield the position of each random value or `pw`, which the 3-byte search cannot find.

    Escapes become spaces first, so that words end where they do in the decoded text.
    """
    plain = np.frombuffer(bytearray(data.replace(b"\\\\", b"  ") + bytes(_WINDOW)), np.uint8)
    escaped = np.flatnonzero(plain == ord("\\")) + 1
    for slash in escaped[plain[escaped] == ord("/")].tolist():  # which may stand within a value
        yield slash, random_values.SIGN
    plain[escaped[plain[escaped] == ord("u"), np.newaxis] + np.arange(1, 5)] = ord(" ")
    plain[escaped] = ord(" ")
    for start, _ in random_values.candidates(plain.tobytes()):
        yield start, random_values.SIGN
    for name in re.finditer(rb"pw[\w-]{0,30}+(?![\w+/-])", data.lower()):
        yield name.start(), _SHORT_NAME


def _possible_ends(data: bytes, start: int) -> NDArray[np.intp]:
    """Find the positions in one block of data at which a masking rule's trigger string may end."""
    block = data[start - _WINDOW : min(start + _BLOCK + _GRAM, len(data)) - 1]
    lowered = np.frombuffer(block.lower(), np.uint8)
    hashes = _hashes(lowered)
    places = np.flatnonzero(_MAY_END_A_SIGN.take(hashes[_WINDOW:])) + _WINDOW
    # Many signs end as common words do, and the bytes before the gram sort most of those out.
    for back, table in enumerate(_MAY_PRECEDE, 1):
        before = lowered[places - back] & np.uint8(63)
        places = places[(table[hashes[places]] >> before) & np.uint64(1) > 0]
    return places + (start - _WINDOW + _GRAM)


@lru_cache(maxsize=1 << 16)
def _signs_in(window: int) -> list[str]:
    """List the masking rules' trigger strings that end at the seventh byte of an 8-byte integer."""
    data = window.to_bytes(_WINDOW + 1, "little")
    text = data[:-1]
    lowered = text.lower()
    exact, in_any_case, words = _SIGNS_BY_GRAM.get(lowered[-_GRAM:], ((), (), ()))
    if data[-1:].islower():  # a name ends a word, so `input_tokens` is none
        words = ()
    seen = [(sign, text) for sign in exact] + [(sign, lowered) for sign in (*in_any_case, *words)]
    return [sign.decode() for sign, place in seen if place.endswith(sign[-_WINDOW:])]


def _hashes(data: NDArray[np.uint8]) -> NDArray[np.uint16]:
    """Hash the three bytes at each position of an array to 16 bits."""
    codes = data.astype(np.uint16)
    return codes[:-2] * np.uint16(9409) + codes[1:-1] * np.uint16(97) + codes[2:]


def _by_last_gram() -> dict[bytes, tuple[Sequence[bytes], ...]]:
    """Group the masking rules' trigger strings by their last three bytes.

    Each group has three lists: case-sensitive strings, case-insensitive ones, and secrets' names.
    """
    signs: dict[bytes, tuple[list[bytes], ...]] = {}
    for side, group in enumerate((_STARTS, _IN_ANY_CASE, _NAMES)):
        for sign in map(str.encode, group):
            signs.setdefault(sign.lower()[-_GRAM:], ([], [], []))[side].append(sign)
    return dict(signs)


def _preceding_bytes(back: int) -> NDArray[np.uint64]:
    """Build a table of which bytes can stand `back` places before a trigger string's last three.

    It maps the hash of those three to a bit mask, and rules out most false matches.
    """
    table = np.zeros(1 << 16, np.uint64)  # a byte's bit is its value modulo 64
    keys = _hashes(np.frombuffer(b"".join(_SIGNS_BY_GRAM), np.uint8))[::_GRAM]
    for key, groups in zip(keys, _SIGNS_BY_GRAM.values(), strict=True):
        bits = 0
        for sign in chain(*groups):
            head = sign.lower()[:-_GRAM]
            bits |= 1 << (head[-back] & 63) if len(head) >= back else (1 << 64) - 1
        table[key] |= np.uint64(bits)
    return table


_SIGNS_BY_GRAM = _by_last_gram()
_MAY_PRECEDE = [_preceding_bytes(back) for back in (1, 2, 3)]
_MAY_END_A_SIGN = _MAY_PRECEDE[0] > 0
