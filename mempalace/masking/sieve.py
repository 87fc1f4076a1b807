"""Tells, for many JSON lines at once, which few any masking rule could apply to.

Looking at each string of each record would be a third of a backfill. A hook has no use for this.
"""

from __future__ import annotations

from bisect import bisect_right
from itertools import accumulate, chain

import numpy as np
from numpy.typing import NDArray

from mempalace.masking import credentials, logins, names
from mempalace.masking.private_spans import FROM_BEFORE, GOES_ON

_GRAM = 3  # bytes, which the shortest sign has
_STARTS = [
    *(start for _, starts, _ in credentials.RULES for start in starts),
    FROM_BEFORE, GOES_ON,
]  # fmt: skip
_PAIRS = [(sign.encode(), then.encode()) for sign, then in logins.SIGNS]
_IN_ANY_CASE = [
    "private>", "persisted-output>", "…", "\\u2026",
    # Escapes that could spell a sign, and the Kelvin sign, whose lower case is a k.
    *(f"\\u00{digit}" for digit in "234567"), ":\\/", "/\\/", "m\\/", "i\\/", "s\\/",
    "\\u212a", "\u212a",
]  # fmt: skip


def suspects(lines: list[bytes]) -> set[int]:
    """The indexes of the lines that have the sign of some rule. The others have nothing to mask."""
    data = b"".join(lines)
    lowered, line_ends = data.lower(), [*accumulate(map(len, lines))]
    hashes = _hashes(lowered)
    positions = np.flatnonzero(_MAY_END_A_SIGN.take(hashes))
    # Many signs end as common words do, and the byte before the gram sorts most of those out.
    before = np.frombuffer(lowered, np.uint8)[positions - 1] & np.uint8(63)
    positions = positions[(_MAY_PRECEDE[hashes[positions]] >> before) & np.uint64(1) > 0]
    found = set()
    for end, key in zip((positions + _GRAM).tolist(), hashes[positions].tolist(), strict=True):
        exact, in_any_case, words, paired = _SIGNS[key]
        # A name ends a word, so `input_tokens` is none.
        is_name = lowered.endswith(words, 0, end) and not data[end : end + 1].islower()
        if is_name or data.endswith(exact, 0, end) or lowered.endswith(in_any_case, 0, end):
            found.add(bisect_right(line_ends, end - 1))
        elif data.endswith(paired, 0, end):
            line = bisect_right(line_ends, end - 1)
            pairs = (then for sign, then in _PAIRS if data.endswith(sign, 0, end))
            if line not in found and any(then in lines[line] for then in pairs):
                found.add(line)
    return found


def _hashes(data: bytes) -> NDArray[np.uint16]:
    """One for the gram at each position."""
    codes = np.frombuffer(data, np.uint8).astype(np.uint16)
    return codes[:-2] * np.uint16(9409) + codes[1:-1] * np.uint16(97) + codes[2:]


def _by_last_gram() -> dict[int, tuple[tuple[bytes, ...], ...]]:
    signs: dict[int, tuple[list[bytes], ...]] = {}
    groups = (_STARTS, _IN_ANY_CASE, names.WORDS, [sign for sign, _ in logins.SIGNS])
    for side, group in enumerate(groups):
        for sign in map(str.encode, group):
            signs.setdefault(int(_hashes(sign.lower())[-1]), ([], [], [], []))[side].append(sign)
    return {key: tuple(map(tuple, sides)) for key, sides in signs.items()}


def _preceding_bytes() -> NDArray[np.uint64]:
    """For each gram, one bit for each byte, modulo 64, that comes before it in a sign."""
    table = np.zeros(1 << 16, np.uint64)
    for key, groups in _SIGNS.items():
        for sign in chain(*groups):
            bits = 1 << (sign.lower()[-_GRAM - 1] & 63) if len(sign) > _GRAM else (1 << 64) - 1
            table[key] |= np.uint64(bits)
    return table


_SIGNS = _by_last_gram()
_MAY_PRECEDE = _preceding_bytes()
_MAY_END_A_SIGN = _MAY_PRECEDE > 0
