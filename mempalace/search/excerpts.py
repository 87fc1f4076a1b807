"""Chooses the sentences of a hit that answer a query, and of the prompt behind it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from mempalace.search.query import Term
from mempalace.search.sentences import Sentence, sentences_of
from mempalace.text import prose

EXCERPT_CHARS = 420
_PROMPT_CHARS = 140
_REPEATED_TERM = 0.25


def excerpts(
    texts: Sequence[str], rarities: Mapping[Term, float], room: int = EXCERPT_CHARS
) -> list[str]:
    """Of each text, whole sentences in a row: as many as fit, and at least one."""
    return [
        text[slice(*_best_run(own, rarities, room))].strip()
        for text, own in zip(texts, sentences_of(texts, [*rarities]), strict=True)
    ]


def _best_run(
    sentences: list[Sentence], rarities: Mapping[Term, float], room: int
) -> tuple[int, int]:
    """Of equal runs the last wins, since an answer follows the words that bring it up."""
    best, found = -1.0, (0, 0)
    for number, first in enumerate(sentences):
        run = [s for s in sentences[number:] if s.end - first.start <= room] or [first]
        held = [term for each in run for term in each.terms]
        worth = sum(rarities[term] for term in set(held))
        worth += _REPEATED_TERM * sum(rarities[term] for term in held)
        if worth > best or (worth == best > 0 and run[-1].end > found[1]):
            best, found = worth, (first.start, run[-1].end)
    return found


def request(prompt: str) -> str:
    """What a prompt asks, or else what it pastes, in a line."""
    return typed_request(prompt) or _line(prose.pasted_error(prompt) or prompt)


def typed_request(prompt: str) -> str:
    """Only in the user's own words."""
    return _line(prose.request_in(prompt, _PROMPT_CHARS))


def _line(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _PROMPT_CHARS else f"{line[:_PROMPT_CHARS].rsplit(' ', 1)[0]}…"
