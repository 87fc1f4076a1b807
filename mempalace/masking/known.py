"""Finds strings that the user has named, and clipped copies of them, without keeping them.

There are three kinds of key, each with a salted digest:

- A whole string's has two of its characters, by which to find candidates, and its length.
- A block's is the same for a part that is too random to guess, and says how far the rest reaches.
- A lead's is of the text that stood before the string, and says nothing of the string itself.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from mempalace.core.hashing import digest
from mempalace.masking.clipped_copies import SHORTEST_BESIDE_ELLIPSIS, find_clipped_copies
from mempalace.masking.credentials import Secret
from mempalace.masking.masker import Masker, clip_position, merge
from mempalace.masking.randomness import looks_random

_RULE = "forgotten"
_ANCHOR = 2  # characters
_LEAD = 24
_LONGEST_AFTER_LEAD = 200
_BLOCK, _HEX_BLOCK = 16, 24  # characters; either holds about 80 bits
_MOST_BLOCKS = 16
_MOST_KEYS = 500  # for one string, since every save reads them all
_AFTER_PREFIX = r"(?:[A-Za-z]{1,12}\d{0,2}[_=:-](?=[!-~]{16}))*([!-~]{16,})"
_PLAIN = r"(?:[A-Za-z0-9_+/=-]|\.(?=\w))*"
_WITH_SYMBOLS = r"(?:(?!\.\.\.|[\"'`\\])[!-~])*"


class KnownSecretMasker(Masker):
    """A masker that also finds the strings which the user had masked, by their stored keys.

    Once it has seen such a string whole, it finds every clipped copy of it for as long as it lives.
    """

    def __init__(self, secrets: bool, private: bool, keys: Iterable[str]) -> None:
        super().__init__(secrets, private)
        self._wholes: list[_Key] = []
        self._blocks: list[_Key] = []
        self._leads: dict[str, int] = {}  # with the length of the string that followed
        self._seen: set[str] = set()
        for key in keys:
            with suppress(ValueError):  # an import may bring anything
                if key.count(":") == 1:
                    lead, length = key.split(":")
                    self._leads[lead] = int(length)
                elif (known := _Key(*key.split(":", 5))).reach:
                    self._blocks.append(known)
                else:
                    self._wholes.append(known)
        self.knows_numbers = any(known.anchor.strip("-.").isdecimal() for known in self._wholes)
        self._salt = min((known.salt for known in self._wholes), default=os.urandom(8).hex())

    def find_unclipped(self, text: str) -> list[Secret]:
        """Find secrets by the usual rules, and whole copies of strings the user had masked."""
        return merge([*super().find(text), *self._find_wholes(text)])

    def find(self, text: str, typed: bool = False, starts_private: bool = False) -> list[Secret]:
        """Find secrets by the usual rules, and strings the user had masked, even truncated."""
        secrets = [*super().find(text, typed, starts_private), *self._find_wholes(text)]
        pieces = [piece for secret in self._seen for piece in find_clipped_copies(text, secret)]
        pieces += self._find_by_blocks(text)
        pieces += self._find_by_lead(text)
        return merge(secrets + [Secret(start, end, _RULE) for start, end in pieces])

    def _find_wholes(self, text: str) -> Iterator[Secret]:
        """Yield each whole copy of a string that the user had masked, and remember its text."""
        for known in self._wholes:
            for start, end in known.find(text):
                self._note_seen(text[start:end])
                yield Secret(start, end, _RULE)

    def _note_seen(self, secret: str) -> None:
        """Keep a masked string's text in memory, so that truncated copies of it can be found."""
        self._seen |= {secret, " ".join(secret.split())}  # a title has its spaces collapsed

    def _find_by_blocks(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield the ranges of partial copies of masked strings, found by hashes of their parts.

        Each match is widened over the adjacent characters that may be the rest of the string.
        """
        for known in self._blocks:
            for start, end in known.find(text):
                before, after = known.reach
                run = _PLAIN if re.fullmatch(_PLAIN, text[start:end]) else _WITH_SYMBOLS
                start -= _match_length(run, text[max(0, start - before) : start][::-1])
                yield start, end + _match_length(run, text[end : end + after])

    def _find_by_lead(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield the range at a truncated text's end that may be the start of a masked string.

        It is recognised by a hash of the text that stood before that string.
        """
        if self._leads and (cut := clip_position(text)):
            earliest = max(_LEAD, cut - _LONGEST_AFTER_LEAD)
            for start in range(earliest, cut - SHORTEST_BESIDE_ELLIPSIS + 1):
                if cut - start < self._leads.get(self._lead_digest(text, start), 0):
                    yield start, cut

    def _lead_digest(self, text: str, start: int) -> str:
        """Return the salted hash of the 24 characters just before a position in a text."""
        return _digest(self._salt, text[start - _LEAD : start].replace("\n", " "))


class NewSecretMasker(KnownSecretMasker):
    """A masker for one string that the user names. It gathers `keys` to find that again later.

    It keeps the salt of the `earlier` keys, so that naming a string twice adds none.
    """

    def __init__(self, secret: str, earlier: Iterable[str]) -> None:
        from urllib.parse import quote  # slow, and a hook never names a secret

        salt = KnownSecretMasker(False, False, earlier)._salt
        spellings = {secret, json.dumps(secret)[1:-1], quote(_encode(secret), safe="")}
        self.keys = {_make_key(salt, spelling) for spelling in spellings}
        super().__init__(False, False, self.keys)
        for spelling in spellings:
            self._note_seen(spelling)
        for start, end in _random_blocks(secret):
            self.keys.add(f"{_make_key(salt, secret[start:end])}:{start} {len(secret) - end}")
        self._length = len(secret)

    def find(self, text: str, typed: bool = False, starts_private: bool = False) -> list[Secret]:
        """Find the string that the user asked to mask, and note a hash of what precedes it."""
        secrets = super().find(text)
        last = 0
        for start, end, _ in secrets:
            if start - last >= _LEAD and len(self.keys) < _MOST_KEYS:
                self.keys.add(f"{self._lead_digest(text, start)}:{self._length}")
            last = end
        return secrets


class _Key:
    """A parsed key of a whole string or of a block, which finds that text without holding it."""

    def __init__(self, *fields: str) -> None:
        anchor, at, length, self.salt, self._digest, *reach = fields
        self.anchor = bytes.fromhex(anchor).decode("utf-8", "surrogatepass")
        self._at = int(at)
        self._length = int(length)
        self.reach: tuple[int, ...] = ()
        if reach:
            before, after = reach[0].split()
            self.reach = int(before), int(after)

    def find(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield each range of a text whose salted hash equals the one in this key."""
        position = text.find(self.anchor, self._at)
        while position >= 0:
            start = position - self._at
            if _digest(self.salt, text[start : start + self._length]) == self._digest:
                yield start, start + self._length
            position = text.find(self.anchor, position + 1)


def _random_blocks(secret: str) -> Iterator[tuple[int, int]]:
    """Yield the ranges of some parts of a secret that are too random to guess.

    Words give none, or a passphrase could be guessed a part at a time.
    """
    found = []
    for run in re.finditer(_AFTER_PREFIX, secret):
        size = _BLOCK if run[1].lower().strip("0123456789abcdef-") else _HEX_BLOCK
        last = run.end(1) - size
        for start in (*range(run.start(1), last, size), last):
            if start >= run.start(1) and looks_random(secret[start : start + size]):
                found.append((start, start + size))
    yield from found[:: len(found) // _MOST_BLOCKS + 1]
    yield from found[-1:]


def _make_key(salt: str, secret: str) -> str:
    """Build the key by which a secret can be found again without being stored.

    It has two adjacent characters to search for, their offset, the length and a salted hash.
    """

    def commonness(at: int) -> int:
        """Count the lower-case letters and spaces among the secret's two characters at `at`."""
        return sum(each.islower() or each.isspace() for each in secret[at : at + _ANCHOR])

    at = min(range(len(secret) - _ANCHOR + 1), key=commonness)
    anchor = _encode(secret[at : at + _ANCHOR]).hex()
    return f"{anchor}:{at}:{len(secret)}:{salt}:{_digest(salt, secret)}"


def _match_length(pattern: str, text: str) -> int:
    """Count the characters that a pattern matches at the start of a text."""
    match = re.match(pattern, text)
    return match.end() if match else 0


def _digest(salt: str, text: str) -> str:
    """Hash a text with a salt."""
    return digest(_encode(salt + text), 8).hex()


def _encode(text: str) -> bytes:
    """Encode a text as UTF-8, lone surrogates included."""
    return text.encode("utf-8", "surrogatepass")
