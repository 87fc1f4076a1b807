"""Finds what clipping has left of a string, and tells that from text which resembles a part."""

import re
from collections.abc import Iterator

from mempalace.masking.randomness import looks_random

# How long a piece must be, by the evidence that it was cut from the string.
SHORTEST_BESIDE_ELLIPSIS = 8
_SHORTEST_IN_MID_WORD = 12
_SHORTEST_RANDOM = 12
_SHORTEST_AT_LINE_END = 24
# The text before a piece is matched reversed, so the word is also there backwards.
_ELLIPSIS = rf"\s{{0,2}}[\[\]()<>]?(?:…|\.\.\.|truncated|{'truncated'[::-1]})"
_SEED = 6  # characters that are searched for, and then extended both ways
_MOST_SEEDS = 64
_AROUND = 16


def find_clipped_copies(text: str, secret: str) -> Iterator[tuple[int, int]]:
    """Yield each range of a text that is a secret, or a piece that was cut from it."""
    for at in _seed_positions(secret):
        seed = secret[at : at + _SEED]
        position = text.find(seed)
        while position >= 0:
            shift = position - at
            first, last = at, at + len(seed)
            while first > 0 and shift + first > 0 and text[shift + first - 1] == secret[first - 1]:
                first -= 1
            while last < len(secret) and text.startswith(secret[last], shift + last):
                last += 1
            start, end = shift + first, shift + last
            before, after = text[max(0, start - _AROUND) : start], text[end : end + _AROUND]
            piece = secret[first:last]
            if _is_random(piece) or (
                _ends_as_cut(piece, secret[last:], after)
                and _ends_as_cut(piece[::-1], secret[:first][::-1], before[::-1])
            ):
                yield start, end
            position = text.find(seed, end)


def _seed_positions(secret: str) -> set[int]:
    """Pick where to take short substrings of a secret, so that any long piece of it has one."""
    last = max(0, len(secret) - _SEED)
    return {*range(0, last, max(_SEED, last // _MOST_SEEDS)), last}


def _is_random(piece: str) -> bool:
    """True if a piece, or either end of it, is too random to match by chance."""
    return any(looks_random(part, _SHORTEST_RANDOM) for part in (piece, piece[:16], piece[-16:]))


def _ends_as_cut(piece: str, missing: str, following: str) -> bool:
    """True if a piece of a secret reaches the secret's end, or visibly was truncated, as by "…".

    `missing` follows the piece in the secret, and `following` follows it in the text.
    """
    if not missing:
        return True
    if re.match(_ELLIPSIS, following):
        return len(piece) >= SHORTEST_BESIDE_ELLIPSIS or len(piece) > 2 * len(missing)
    if (piece[-1] + missing[0]).isalnum() and not following[:1].isalnum():
        return len(piece) >= _SHORTEST_IN_MID_WORD
    return following[:1] in "\r\n" and len(piece) >= _SHORTEST_AT_LINE_END
