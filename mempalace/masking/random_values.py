"""Finds values that only a machine would draw, under any name that does not say otherwise.

So it needs to know neither the language of the name nor the tool that takes the value.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

from mempalace.masking.credentials import Secret, Signs
from mempalace.masking.randomness import looks_random

SIGN = "a random value"  # which the sieve gives a line that has a candidate
_SHORTEST, _LONGEST = 16, 128  # a longer one is an image, a signature or other data
_IN_A_VALUE = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+/_-"
_RUNS = bytes(b"x"[0] if byte in _IN_A_VALUE else b" "[0] for byte in range(256))
_CLASSES = bytes.maketrans(_IN_A_VALUE, b"a" * 26 + b"A" * 26 + b"0" * 10 + b"++--")
_ID_PREFIXES = (
    b"msg_", b"toolu_", b"srvtoolu_", b"req_", b"call_", b"resp_", b"rs_", b"fc_", b"ses_", b"prt_",
    b"session_", b"chatcmpl-", b"sha256-", b"sha384-", b"sha512-", b"sha1-",
)  # fmt: skip
_LENGTHS_OF_IDS = (16, 40)  # in hex: a drawer's; a commit's or a public key's
_BEHIND = 100


def candidates(data: bytes) -> Iterator[tuple[int, int]]:
    """The words in which letters, capitals and digits change often. This compiles no pattern."""
    runs, enough = data.translate(_RUNS) + b" ", b"x" * _SHORTEST
    start = runs.find(enough)
    while start >= 0:
        end = runs.find(b" ", start)
        if end - start <= _LONGEST and _may_be_drawn(data[start:end]):
            yield start, end
        start = runs.find(enough, end)


@lru_cache(maxsize=4096)  # most are the names of fields, and ids
def _may_be_drawn(word: bytes) -> bool:
    is_id_or_path = len(word) in _LENGTHS_OF_IDS or b"-" in word or b"/" in word
    if is_id_or_path and (word.islower() or word.isupper()):
        return False
    classes = word.translate(_CLASSES)
    changes = classes.count(b"aA") + classes.count(b"0a") + classes.count(b"0A")
    has_enough = changes * 12 >= len(word) and (b"0" in classes or changes * 6 >= len(word))
    return has_enough and not word.startswith(_ID_PREFIXES)


def find_random_values(text: str, signs: Signs = None) -> Iterator[Secret]:
    if signs is None or SIGN in signs:
        for start, end in candidates(text.encode("ascii", "replace")):
            if looks_random(text[start:end], _SHORTEST):
                from mempalace.masking.places import is_secret_there  # most saves have none

                end += len(text[end : end + 2]) - len(text[end : end + 2].lstrip("="))
                before = text[max(0, start - _BEHIND) : start].rpartition("\n")[2]
                after = text[end : end + _BEHIND].partition("\n")[0]
                if is_secret_there(before, text[start:end], after):
                    yield start, end, "secret"


def is_random_field(name: str, value: str) -> bool:
    """For a JSON field. Only a short or foreign name counts, since any other may be a client's."""
    if (len(name) > 3 and name.isascii()) or not _SHORTEST <= len(value) <= _LONGEST:
        return False
    text = f'"{name}": {value}'
    return (len(text) - len(value), len(text), "secret") in find_random_values(text)


def find_cut_value(text: str, cut: int) -> Iterator[Secret]:
    """The cut word is repeated, which makes it long enough and no more random than it was."""
    word = re.split(r"[^A-Za-z0-9+/_-]", text[max(0, cut - _LONGEST) : cut])[-1]
    if len(word) >= _SHORTEST // 2:
        start = cut - len(word)
        before = text[max(0, start - _BEHIND) : start]
        found = find_random_values(before + word * (1 + 24 // len(word)))
        if any(first == len(before) for first, _, _ in found):
            yield start, cut, "secret"
