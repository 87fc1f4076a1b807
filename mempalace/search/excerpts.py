"""Chooses the sentences of a hit that answer a query, and of the prompt behind it."""

from collections.abc import Mapping, Sequence
from math import fsum

from mempalace.search.query import Term
from mempalace.search.sentences import Sentence, sentences_of
from mempalace.text import prose

EXCERPT_CHARS = 420
_PROMPT_CHARS = 140
_REPEATED_TERM = 0.25  # the share of a term's rarity that each sentence with it adds


def best_excerpts(
    texts: Sequence[str], rarities: Mapping[Term, float], room: int = EXCERPT_CHARS
) -> list[str]:
    """Pick from each text the consecutive sentences that best match a query and fit a length."""
    return [
        text[slice(*_best_run(own, rarities, room))].strip()
        for text, own in zip(texts, sentences_of(texts, list(rarities)), strict=True)
    ]


def _best_run(
    sentences: list[Sentence], rarities: Mapping[Term, float], room: int
) -> tuple[int, int]:
    """Find the range of consecutive sentences that fits a length and has the most of the query.

    Of equal ranges the last wins, since an answer follows the words that bring it up.
    """
    best, found = -1.0, (0, 0)
    for number, first in enumerate(sentences):
        run = [s for s in sentences[number:] if s.end - first.start <= room] or [first]
        held = [term for each in run for term in each.terms]
        # A set's order differs between processes, and `sum` would round by that order.
        worth = fsum(rarities[term] for term in set(held))
        worth += _REPEATED_TERM * fsum(rarities[term] for term in held)
        if worth > best or (worth == best > 0 and run[-1].end > found[1]):
            best, found = worth, (first.start, run[-1].end)
    return found


def prompt_summary(prompt: str) -> str:
    """Shorten a prompt to one line: what it asks, or else the error that it pastes."""
    return typed_request(prompt) or _short_line(prose.pasted_error(prompt) or prompt)


def typed_request(prompt: str) -> str:
    """Shorten a prompt to one line of the user's own words, leaving out any paste."""
    return _short_line(prose.request_in(prompt, _PROMPT_CHARS))


def _short_line(text: str) -> str:
    """Put a text on one line, and cut it at a word if it is too long."""
    line = " ".join(text.split())
    return line if len(line) <= _PROMPT_CHARS else f"{line[:_PROMPT_CHARS].rsplit(' ', 1)[0]}…"
