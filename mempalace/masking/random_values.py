"""Finds random values, which count as secrets under any name that does not say otherwise.

So it needs to know neither the language of the name nor the tool that takes the value.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from mempalace.masking.credentials import Secret, Signs
from mempalace.masking.randomness import looks_random

SIGN = "a random value"  # that of a line which may have one
SHORTEST, _LONGEST = 16, 128  # a longer one is an image, a signature or other data
TOP_FOLDER = 8  # characters, within which a path such as /Users/ has its second slash
_IN_A_VALUE = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+/_-"
_RUNS = bytes(b"x"[0] if byte in _IN_A_VALUE else b" "[0] for byte in range(256))
_CLASSES = bytes.maketrans(_IN_A_VALUE, b"a" * 26 + b"A" * 26 + b"0" * 10 + b"++--")
_ID_PREFIXES = (
    b"msg_", b"toolu_", b"srvtoolu_", b"req_", b"call_", b"resp_", b"rs_", b"fc_", b"ses_", b"prt_",
    b"session_", b"chatcmpl-", b"sha256-", b"sha384-", b"sha512-", b"sha1-",
)  # fmt: skip
_LENGTHS_OF_IDS = (16, 40)  # in hex: a drawer's; a commit's or a public key's
_LOOK_BEHIND = 100


def candidates(data: bytes) -> Iterator[tuple[int, int]]:
    """Yield the range of each long word that may be random, without compiling any pattern."""
    runs = data.translate(_RUNS) + b" "
    enough = b"x" * SHORTEST
    start = runs.find(enough)
    while start >= 0:
        end = runs.find(b" ", start)
        if end - start <= _LONGEST and _may_be_random(data[start:end]):
            yield start, end
        start = runs.find(enough, end)


@lru_cache(maxsize=4096)  # most are the names of fields, and ids
def _may_be_random(word: bytes) -> bool:
    """True if a word often switches between small letters, capitals and digits, and is no id."""
    is_id_or_path = len(word) in _LENGTHS_OF_IDS or b"-" in word or b"/" in word
    if is_id_or_path and (word.islower() or word.isupper()):
        return False
    classes = word.translate(_CLASSES)
    changes = classes.count(b"aA") + classes.count(b"0a") + classes.count(b"0A")
    has_enough = changes * 12 >= len(word) and (b"0" in classes or changes * 6 >= len(word))
    return has_enough and not word.startswith(_ID_PREFIXES)


def find_random_values(text: str, signs: Signs = None) -> Iterator[Secret]:
    """Yield each random value in a text whose surroundings suggest that it is a secret."""
    if signs is not None and SIGN not in signs:
        return
    for start, end in candidates(text.encode("ascii", "replace")):
        if not looks_random(text[start:end], SHORTEST):
            continue
        from mempalace.masking.places import is_secret_in_context  # most saves have no such value

        padding = text[end : end + 2]
        end += len(padding) - len(padding.lstrip("="))
        before = text[max(0, start - _LOOK_BEHIND) : start].rpartition("\n")[2]
        after = text[end : end + _LOOK_BEHIND].partition("\n")[0]
        if is_secret_in_context(before, text[start:end], after):
            yield Secret(start, end, "secret")


def may_name_random_field(name: str) -> bool:
    """True for a very short or non-ASCII name. Others may be those of a client's own fields."""
    return (len(name) <= 3 or not name.isascii()) and name != "id"


def is_random_field(name: str, value: str) -> bool:
    """True if a JSON field whose name is no client's own holds a random secret."""
    is_path = value.startswith("/") and "/" in value[1:TOP_FOLDER]
    if is_path or not (may_name_random_field(name) and SHORTEST <= len(value) <= _LONGEST):
        return False
    text = f'"{name}": {value}'
    return Secret(len(text) - len(value), len(text), "secret") in find_random_values(text)


def find_cut_value(text: str, cut: int) -> Iterator[Secret]:
    """Yield the last word of a truncated text, if it is the start of a random secret.

    The word is repeated first, which makes it long enough to judge and no more random than it was.
    """
    word = re.split(r"[^A-Za-z0-9+/_-]", text[max(0, cut - _LONGEST) : cut])[-1]
    if len(word) >= SHORTEST // 2:
        start = cut - len(word)
        before = text[max(0, start - _LOOK_BEHIND) : start]
        found = find_random_values(before + word * (1 + 24 // len(word)))
        if any(first == len(before) for first, _, _ in found):
            yield Secret(start, cut, "secret")
