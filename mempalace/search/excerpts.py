"""Chooses the sentences of a hit that answer a query, and of the prompts before and after it."""

from collections.abc import Mapping, Sequence
from math import fsum

from mempalace.core.wording import shortened
from mempalace.search.query import LONGEST_QUERY, Term
from mempalace.search.sentences import Sentence, sentences_of
from mempalace.text import prose

EXCERPT_CHARS = 420
_PROMPT_CHARS = 140
_NEXT_PROMPT_PART = 170  # characters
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


def next_prompt_summary(prompt: str, rarities: Mapping[Term, float]) -> str:
    """Shorten the prompt after a hit to its start, a part that is about the query, and its end.

    People give their verdict first, or after what they paste.
    """
    room = _NEXT_PROMPT_PART
    line = " ".join(prompt.split())
    if len(line) <= 3 * room:
        return line
    start = shortened(line, room)
    end = shortened(line[::-1], room)[::-1]
    middle = line[len(start) - 1 : -len(end)][:LONGEST_QUERY]
    (sentences,) = sentences_of([middle], list(rarities))
    if not any(each.terms for each in sentences):
        return f"{start} {end.removeprefix('…')}"
    best = middle[slice(*_best_run(sentences, rarities, room))]
    return f"{start} {shortened(best, 2 * room)} {end}"


def prompt_summary(prompt: str) -> str:
    """Shorten a prompt to one line: what it asks, or else the error that it pastes."""
    return typed_request(prompt) or shortened(prose.pasted_error(prompt) or prompt, _PROMPT_CHARS)


def typed_request(prompt: str) -> str:
    """Shorten a prompt to one line of the user's own words, leaving out any paste."""
    return shortened(prose.request_in(prompt, _PROMPT_CHARS), _PROMPT_CHARS)
