"""Applies every masking rule to a piece of text.

Every saving Stop loads this, so `assignments` is imported only once a secret's name is seen.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

from mempalace.conversation.provenance import MASK
from mempalace.core.wording import printable
from mempalace.masking import logins, names, random_values
from mempalace.masking.credentials import Secret, Signs, find_credentials
from mempalace.masking.private_spans import TAG_END, find_private

if TYPE_CHECKING:
    from mempalace.core.config import Config

_MASK_START = "[REDACTED:"

# How the client ends a clipped copy. The cut may fall inside a key, which then looks too short.
_PREVIEW_END = "\n...\n</persisted-output>"
CLIP_MARKS = ("…", _PREVIEW_END)
_FILLER = "A1" * 30
_COMPLETIONS = (f"{_FILLER}@host", f"{_FILLER}.{_FILLER}.{_FILLER}", f"{_FILLER}')", f'{_FILLER}")')
_LONGEST_FIELD = 120
_LONGEST_CUT_SECRET = 16_000  # characters, which hold any private key
_kind_of_field = lru_cache(maxsize=1024)(names.kind_of)


class Masker:
    """Finds and masks secrets and `<private>` text. With `signs`, it tries only their rules."""

    knows_numbers = False  # whether a secret may stand in JSON as a bare number

    def __init__(self, secrets: bool = True, private: bool = True, signs: Signs = None) -> None:
        self.secrets = secrets
        self.private = private
        self.clean: set[str] | None = None  # texts that it found nothing in, if it remembers them
        self._signs = signs

    def with_signs(self, signs: Signs) -> Masker:
        """Make a masker that tries only these signs' rules. All that one makes share `clean`."""
        narrowed = Masker(self.secrets, self.private, signs)
        narrowed.clean = self.clean = self.clean or set()
        return narrowed

    @classmethod
    def configured(cls, config: Config) -> Masker:
        """Make a masker with the config's settings."""
        return cls(config.mask_secrets, config.mask_private)

    def mask(self, text: str, typed: bool = False) -> str:
        """Replace each secret in a text with `[REDACTED:rule]`. `typed` marks a prompt."""
        return splice(text, self.find(text, typed))

    def mask_to_line(self, text: str, typed: bool = False) -> str:
        """Mask a text, and put it on one line that is safe to print."""
        return " ".join(self.mask(printable(text), typed).split())

    def mask_value(self, name: str, value: str) -> str:
        """Mask a named value: all of it if the name suggests a secret, else any secrets in it."""
        is_secret = self.secrets and is_secret_field(re.sub(r"(?i)^has[_ -]", "", name), value)
        return mask_for("secret") if is_secret else self.mask(value)

    def mask_pieces(self, text: str, pieces: Iterable[tuple[int, int]]) -> Iterator[str]:
        """Yield each of these ranges of a text masked, even where a secret crosses several."""
        secrets = self.find(text)
        for start, end in pieces:
            inside = (
                Secret(max(first, start) - start, min(last, end) - start, rule)
                for first, last, rule in secrets
                if max(first, start) < min(last, end)
            )
            yield splice(text[start:end], inside)

    def find(self, text: str, typed: bool = False, starts_private: bool = False) -> list[Secret]:
        """List the ranges of secrets and private text to mask, in order and without overlaps.

        `typed` marks a prompt or a copy of one, in which an unclosed `<private>` runs to the end.
        """
        may_be_private = starts_private or self._signs is None or TAG_END in self._signs
        secrets: list[Secret] = []
        if self.private and may_be_private:
            secrets += _find_private(text, typed, starts_private)
        if self.secrets:
            secrets += _find_secrets(text, self._signs)
            secrets += random_values.find_random_values(text, self._signs)
            if cut := clip_position(text):
                secrets += (
                    *_find_cut_secret(text, cut, self._signs),
                    *random_values.find_cut_value(text, cut),
                )
        return merge(secrets)

    def find_unclipped(self, text: str) -> list[Secret]:
        """Find the secrets in an id or a path, ignoring partial copies of user-masked strings."""
        return self.find(text)


def clip_position(text: str) -> int:
    """Return the position at which the client cut a text short, or 0 if it did not."""
    return next((len(text) - len(mark) for mark in CLIP_MARKS if text.endswith(mark)), 0)


@lru_cache(maxsize=1024)
def may_name_secret(name: str) -> bool:
    """True if a JSON field of this name may hold a secret as its whole value."""
    return bool(_kind_of_field(name[-_LONGEST_FIELD:])) or random_values.may_name_random_field(name)


def is_secret_field(name: str, value: str) -> bool:
    """True if a JSON field's whole value is a secret, going by the field's name."""
    if not (kind := _kind_of_field(name[-_LONGEST_FIELD:])):
        return random_values.is_random_field(name, value)
    from mempalace.masking.assignments import is_secret_value

    return is_secret_value(name, kind, value)


def mask_for(rule: str) -> str:
    """Build the text that stands in place of what a rule masked."""
    return f"{_MASK_START}{rule}]"


def splice(text: str, secrets: Iterable[Secret]) -> str:
    """Replace these ranges of a text, which are in order, with their masks."""
    pieces: list[str] = []
    position = 0
    for start, end, name in secrets:
        pieces += (text[position:start], mask_for(name))
        position = end
    return "".join(pieces) + text[position:]


def merge(secrets: list[Secret]) -> list[Secret]:
    """Sort secrets and join those that overlap. The first one's rule names the result."""
    merged: list[Secret] = []
    for secret in sorted(secrets, key=lambda secret: secret.start):
        if not merged or secret.start >= merged[-1].end:
            merged.append(secret)
        elif secret.end > merged[-1].end:
            merged[-1] = merged[-1]._replace(end=secret.end)
    return merged


def is_masked(text: str) -> bool:
    """True if a text contains a `[REDACTED:…]` mask."""
    return _MASK_START in text


def may_be_same_text(first: str, second: str) -> bool:
    """True if two texts could be one text, masked under different rules."""
    if first == second:
        return True
    if _MASK_START not in first and _MASK_START not in second:
        return False
    ours, theirs = sorted((re.split(MASK, first), re.split(MASK, second)), key=len)
    if len(ours) == 1:
        return len(theirs) > 1 and ours[0].startswith(theirs[0]) and ours[0].endswith(theirs[-1])
    return (ours[0].startswith(theirs[0]) or theirs[0].startswith(ours[0])) and (
        ours[-1].endswith(theirs[-1]) or theirs[-1].endswith(ours[-1])
    )


def is_same_revision(first: str, second: str) -> bool:
    """True if two versions of a text that can be edited differ by masking at most.

    A mask that both have shows that the rules were the same, so any difference is then an edit.
    """
    if first != second and set(re.findall(MASK, first)) & set(re.findall(MASK, second)):
        return False
    return may_be_same_text(first, second)


def ends_inside_private(text: str, starts_inside: bool) -> bool:
    """True if a private span is still open at the end of this block of a prompt."""
    secrets = _find_private(text + " ", True, starts_inside)
    return any(end > len(text) for _, end, _ in secrets)


def _find_private(text: str, typed: bool, starts_inside: bool) -> Iterator[Secret]:
    """Find a text's `<private>` spans. An unclosed one counts only in a prompt or a preview."""
    runs_on = typed or text.endswith(_PREVIEW_END)
    end = len(text.removesuffix(_PREVIEW_END))
    return find_private(text, end if runs_on else None, starts_inside)


def _find_secrets(text: str, signs: Signs = None) -> list[Secret]:
    """Find the secrets that are known by their shape, their place or their name."""
    found = [*find_credentials(text, signs), *logins.find_logins(text, signs)]
    if found_names := list(names.find_names(text, signs)):
        from mempalace.masking.assignments import find_assignments

        found += find_assignments(text, found_names)
    return found


def _find_cut_secret(text: str, cut: int, signs: Signs) -> Iterator[Secret]:
    """Find a secret cut short at a truncated text's end, by padding it and trying the rules."""
    first = max(0, cut - _LONGEST_CUT_SECRET)
    signs = signs and signs | logins.SIGNS.keys()  # what must follow those may be in the padding
    for completion in _COMPLETIONS:
        for start, end, name in _find_secrets(text[first:cut] + completion, signs):
            if first + start < cut < first + end:
                yield Secret(first + start, cut, name)
