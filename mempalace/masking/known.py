"""Finds strings that the user has named, and clipped copies of them, without keeping them.

There are three kinds of key, each with a salted digest:

- A whole string's has two of its characters, by which to find candidates, and its length.
- A block's is the same for a part that is too random to guess, and says how far the rest reaches.
- A lead's is of the text that stood before the string, and says nothing of the string itself.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from mempalace.core.hashing import digest
from mempalace.masking.credentials import Secret
from mempalace.masking.masker import Masker, cut_of, merge
from mempalace.masking.pieces import BESIDE_ELLIPSIS, find_pieces
from mempalace.masking.randomness import looks_random

_RULE = "forgotten"
_ANCHOR, _LEAD, _LONGEST_AFTER_LEAD = 2, 24, 200  # characters
_BLOCK, _HEX_BLOCK, _MOST_BLOCKS = 16, 24, 16  # either size holds about 80 bits
_MOST_KEYS = 500  # for one string, since every save reads them all
_AFTER_PREFIX = r"(?:[A-Za-z]{1,12}\d{0,2}[_=:-](?=[!-~]{16}))*([!-~]{16,})"
_PLAIN = r"(?:[A-Za-z0-9_+/=-]|\.(?=\w))*"
_WITH_SYMBOLS = r"(?:(?!\.\.\.|[\"'`\\])[!-~])*"


class KnowingMasker(Masker):
    """Once it has met a string whole, it finds every piece of it. That lasts as long as it does."""

    def __init__(self, secrets: bool, private: bool, keys: Iterable[str]) -> None:
        super().__init__(secrets, private)
        self._wholes: list[_Key] = []
        self._blocks: list[_Key] = []
        self._leads: dict[str, int] = {}  # with the length of the string that followed
        self._met: set[str] = set()
        for key in keys:
            with suppress(ValueError):  # an import may bring anything
                if key.count(":") == 1:
                    self._leads[key.partition(":")[0]] = int(key.partition(":")[2])
                else:
                    known = _Key(*key.split(":", 5))
                    (self._blocks if known.reach else self._wholes).append(known)
        self.knows_numbers = any(known.anchor.strip("-.").isdecimal() for known in self._wholes)
        self._salt = min((known.salt for known in self._wholes), default=os.urandom(8).hex())

    def find_whole(self, text: str) -> list[Secret]:
        return merge([*super().find(text), *self._find_wholes(text)])

    def find(self, text: str, typed: bool = False, starts_private: bool = False) -> list[Secret]:
        spans = [*super().find(text, typed, starts_private), *self._find_wholes(text)]
        pieces = [span for secret in self._met for span in find_pieces(text, secret)]
        pieces += self._find_by_blocks(text)
        pieces += self._find_by_lead(text)
        return merge(spans + [(start, end, _RULE) for start, end in pieces])

    def _find_wholes(self, text: str) -> Iterator[Secret]:
        for known in self._wholes:
            for start, end in known.find(text):
                self._meet(text[start:end])
                yield start, end, _RULE

    def _meet(self, secret: str) -> None:
        self._met |= {secret, " ".join(secret.split())}  # as a title has it

    def _find_by_blocks(self, text: str) -> Iterator[tuple[int, int]]:
        for known in self._blocks:
            for start, end in known.find(text):
                before, after = known.reach
                run = _PLAIN if re.fullmatch(_PLAIN, text[start:end]) else _WITH_SYMBOLS
                start -= _length_of(run, text[max(0, start - before) : start][::-1])
                yield start, end + _length_of(run, text[end : end + after])

    def _find_by_lead(self, text: str) -> Iterator[tuple[int, int]]:
        if self._leads and (cut := cut_of(text)):
            for start in range(max(_LEAD, cut - _LONGEST_AFTER_LEAD), cut - BESIDE_ELLIPSIS + 1):
                if cut - start < self._leads.get(self._lead_at(text, start), 0):
                    yield start, cut

    def _lead_at(self, text: str, start: int) -> str:
        return _digest(self._salt, text[start - _LEAD : start].replace("\n", " "))


class NamingMasker(KnowingMasker):
    """Masks one string that the user names, and gathers the `keys` by which to find it later.

    It keeps the salt of the `earlier` keys, so that naming a string twice adds none.
    """

    def __init__(self, secret: str, earlier: Iterable[str]) -> None:
        from urllib.parse import quote

        salt = KnowingMasker(False, False, earlier)._salt
        spellings = {secret, json.dumps(secret)[1:-1], quote(_bytes(secret), safe="")}
        self.keys = {_key(salt, spelling) for spelling in spellings}
        super().__init__(False, False, self.keys)
        for spelling in spellings:
            self._meet(spelling)
        for start, end in _blocks(secret):
            self.keys.add(f"{_key(salt, secret[start:end])}:{start} {len(secret) - end}")
        self._length = len(secret)

    def find(self, text: str, typed: bool = False, starts_private: bool = False) -> list[Secret]:
        spans, last = super().find(text), 0
        for start, end, _ in spans:
            if start - last >= _LEAD and len(self.keys) < _MOST_KEYS:
                self.keys.add(f"{self._lead_at(text, start)}:{self._length}")
            last = end
        return spans


class _Key:
    def __init__(self, *fields: str) -> None:
        anchor, at, length, self.salt, self._digest, *reach = fields
        self.anchor = bytes.fromhex(anchor).decode("utf-8", "surrogatepass")
        self._at, self._length = int(at), int(length)
        self.reach: tuple[int, ...] = ()
        if reach:
            before, after = reach[0].split()
            self.reach = int(before), int(after)

    def find(self, text: str) -> Iterator[tuple[int, int]]:
        position = text.find(self.anchor, self._at)
        while position >= 0:
            start = position - self._at
            if _digest(self.salt, text[start : start + self._length]) == self._digest:
                yield start, start + self._length
            position = text.find(self.anchor, position + 1)


def _blocks(secret: str) -> Iterator[tuple[int, int]]:
    """Words get none, or a passphrase could be guessed a part at a time."""
    found = []
    for run in re.finditer(_AFTER_PREFIX, secret):
        size = _BLOCK if run[1].lower().strip("0123456789abcdef-") else _HEX_BLOCK
        last = run.end(1) - size
        for start in (*range(run.start(1), last, size), last):
            if start >= run.start(1) and looks_random(secret[start : start + size]):
                found.append((start, start + size))
    yield from found[:: len(found) // _MOST_BLOCKS + 1]
    yield from found[-1:]


def _key(salt: str, secret: str) -> str:
    def commonness(at: int) -> int:
        return sum(each.islower() or each.isspace() for each in secret[at : at + _ANCHOR])

    at = min(range(len(secret) - _ANCHOR + 1), key=commonness)
    anchor = _bytes(secret[at : at + _ANCHOR]).hex()
    return f"{anchor}:{at}:{len(secret)}:{salt}:{_digest(salt, secret)}"


def _length_of(pattern: str, text: str) -> int:
    match = re.match(pattern, text)
    return match.end() if match else 0


def _digest(salt: str, text: str) -> str:
    return digest(_bytes(salt + text), 8).hex()


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")
