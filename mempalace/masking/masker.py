"""Applies every masking rule to a piece of text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

from mempalace.conversation.provenance import MASK
from mempalace.masking import names, random_values
from mempalace.masking.credentials import Secret, Signs, find_credentials
from mempalace.masking.logins import find_logins
from mempalace.masking.private_spans import find_private

if TYPE_CHECKING:
    from mempalace.core.config import Config

_MASK_START = "[REDACTED:"

# How the client ends a clipped copy. The cut may fall inside a key, which then looks too short.
_PREVIEW_END = "\n...\n</persisted-output>"
CLIP_MARKS = ("…", _PREVIEW_END)
_FILLER = "A1" * 30
_COMPLETIONS = (f"{_FILLER}@host", f"{_FILLER}.{_FILLER}.{_FILLER}", f"{_FILLER}')", f'{_FILLER}")')
_LONGEST_FIELD = 120
_kind_of_field = lru_cache(maxsize=1024)(names.kind_of)


class Masker:
    knows_numbers = False  # whether a secret may stand in JSON as a bare number

    def __init__(self, secrets: bool = True, private: bool = True, signs: Signs = None) -> None:
        self.secrets = secrets
        self.private = private
        self._signs = signs

    @classmethod
    def configured(cls, config: Config) -> Masker:
        return cls(config.mask_secrets, config.mask_private)

    def mask(self, text: str, typed: bool = False) -> str:
        return splice(text, self.find(text, typed))

    def mask_value(self, name: str, value: str) -> str:
        """A value is a secret if its name says so, as in the fact "db has_password hunter2"."""
        is_secret = self.secrets and is_secret_field(re.sub(r"(?i)^has[_ -]", "", name), value)
        return mask_for("secret") if is_secret else self.mask(value)

    def mask_pieces(self, text: str, pieces: Iterable[tuple[int, int]]) -> Iterator[str]:
        """Mask each range of a text. A span may run through several, and they may overlap."""
        spans = self.find(text)
        for start, end in pieces:
            inside = ((max(a, start) - start, min(b, end) - start, rule) for a, b, rule in spans)
            yield splice(text[start:end], (span for span in inside if span[0] < span[1]))

    def find(self, text: str, typed: bool = False, starts_private: bool = False) -> list[Secret]:
        """The spans to mask, in order and apart. `typed` marks a prompt or a copy of one."""
        may_be_private = starts_private or self._signs is None or "private>" in self._signs
        spans = (
            [*_find_private(text, typed, starts_private)] if self.private and may_be_private else []
        )
        if self.secrets:
            spans += _find_secrets(text, self._signs)
            spans += random_values.find_random_values(text, self._signs)
            if cut := cut_of(text):
                spans += (*_find_cut_secret(text, cut), *random_values.find_cut_value(text, cut))
        return merge(spans)

    def find_whole(self, text: str) -> list[Secret]:
        """For an id or a folder, which may equal a part of a secret and be no clipped copy."""
        return self.find(text)


def cut_of(text: str) -> int:
    """Where the client cut a copy short, or 0 if it did not."""
    return next((len(text) - len(mark) for mark in CLIP_MARKS if text.endswith(mark)), 0)


def is_secret_field(name: str, value: str) -> bool:
    """Whether a JSON field holds a secret, going by its name."""
    if not (kind := _kind_of_field(name[-_LONGEST_FIELD:])):
        return random_values.is_random_field(name, value)
    from mempalace.masking.assignments import is_secret_value

    return is_secret_value(name, kind, value)


def mask_for(rule: str) -> str:
    return f"{_MASK_START}{rule}]"


def splice(text: str, spans: Iterable[Secret]) -> str:
    pieces: list[str] = []
    position = 0
    for start, end, name in spans:
        pieces += (text[position:start], mask_for(name))
        position = end
    return "".join(pieces) + text[position:]


def merge(spans: list[Secret]) -> list[Secret]:
    merged: list[Secret] = []
    for start, end, name in sorted(spans, key=lambda span: span[0]):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]), merged[-1][2])
        else:
            merged.append((start, end, name))
    return merged


def is_masked(text: str) -> bool:
    return _MASK_START in text


def may_be_same_text(first: str, second: str) -> bool:
    """Whether two texts could be one text, masked under different rules."""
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
    """For text that may have changed. A mask that both have shows that the rules did not."""
    if first != second and {*re.findall(MASK, first)} & {*re.findall(MASK, second)}:
        return False
    return may_be_same_text(first, second)


def ends_inside_private(text: str, starts_inside: bool) -> bool:
    """Whether a span of a prompt runs on into the prompt's next block."""
    spans = _find_private(text + " ", True, starts_inside)
    return any(end > len(text) for _, end, _ in spans)


def _find_private(text: str, typed: bool, starts_inside: bool) -> Iterator[Secret]:
    runs_on = typed or text.endswith(_PREVIEW_END)
    end = len(text.removesuffix(_PREVIEW_END))
    return find_private(text, end if runs_on else None, starts_inside)


def _find_secrets(text: str, signs: Signs = None) -> list[Secret]:
    found = [*find_credentials(text, signs), *find_logins(text, signs)]
    if found_names := [*names.find_names(text, signs)]:
        from mempalace.masking.assignments import find_assignments

        found += find_assignments(text, found_names)
    return found


def _find_cut_secret(text: str, cut: int) -> Iterator[Secret]:
    """Finish the cut word with filler, and see whether a rule then takes it for a secret."""
    for completion in _COMPLETIONS:
        whole = text[:cut] + completion
        for start, end, name in _find_secrets(whole):
            if start < cut < end:
                yield start, cut, name
