"""Finds strings that the user has named, without keeping them: only a few characters by which
to find candidates, the length, and a salted digest."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

from mempalace.core.hashing import digest
from mempalace.masking.credentials import Secret
from mempalace.masking.masker import Masker, merge

_ANCHOR = 2  # characters


def keys_for(secret: str) -> list[str]:
    """One for each spelling: as it is, within JSON, and within a URL."""
    from urllib.parse import quote

    spellings = {secret, json.dumps(secret)[1:-1], quote(_bytes(secret), safe="")}
    return [_key(spelling) for spelling in sorted(spellings)]


class KnowingMasker(Masker):
    def __init__(self, secrets: bool, private: bool, keys: Iterable[str]) -> None:
        super().__init__(secrets, private)
        self._known = []
        for key in keys:
            with suppress(ValueError):  # an import may bring anything
                anchor, at, length, salt, expected = key.split(":")
                sign = bytes.fromhex(anchor).decode("utf-8", "surrogatepass")
                self._known.append((sign, int(at), int(length), salt, expected))
                self.knows_numbers |= sign.strip("-.").isdecimal()

    def find(self, text: str, typed: bool = False, starts_private: bool = False) -> list[Secret]:
        return merge([*super().find(text, typed, starts_private), *self._find_known(text)])

    def _find_known(self, text: str) -> Iterator[Secret]:
        for sign, at, length, salt, expected in self._known:
            position = text.find(sign, at)
            while position >= 0:
                start = position - at
                if _digest(salt, text[start : start + length]) == expected:
                    yield start, start + length, "forgotten"
                position = text.find(sign, position + 1)


def _key(secret: str) -> str:
    def commonness(at: int) -> int:
        return sum(each.islower() or each.isspace() for each in secret[at : at + _ANCHOR])

    at, salt = min(range(len(secret) - _ANCHOR + 1), key=commonness), os.urandom(8).hex()
    anchor = _bytes(secret[at : at + _ANCHOR]).hex()
    return f"{anchor}:{at}:{len(secret)}:{salt}:{_digest(salt, secret)}"


def _digest(salt: str, text: str) -> str:
    return digest(_bytes(salt + text), 8).hex()


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")
