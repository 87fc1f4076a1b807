"""Corrects a word that the palace does not have to one that it has."""

import re
from collections import Counter

from mempalace.core.config import Config
from mempalace.search import matching
from mempalace.search.query import Query
from mempalace.store.connection import Ledger
from mempalace.store.selection import Where
from mempalace.text import terms
from mempalace.text.english import FORMS, STOP_WORDS
from mempalace.vectors.embedders.files import knows_word
from mempalace.vectors.model_choice import palace_model

# A name within a sentence has a capital, and a short word is one typo away from too many others.
_PLAIN_WORD = r"(?:^[A-Z]|(?<!\S)[a-z])[a-z]{4,23}(?=[,.;:?!]?(?:\s|$))"
_QUOTED = r'"[^"]+"|“[^”]+”|`[^`]+`'
_MOST_WORDS = 4
_SAMPLE = 30  # drawers that vote on the right word


def corrections(ledger: Ledger, config: Config, query: Query, where: Where) -> dict[str, str]:
    """Map each misspelled word of a query to the word in the palace that was likely meant.

    The right word must stand in a drawer with another of the query's words, if there are any.
    """
    typed = [word.lower() for word in re.findall(_PLAIN_WORD, re.sub(_QUOTED, " ", query.text))]
    unknown = [
        word
        for word in dict.fromkeys(typed)
        if word not in STOP_WORDS and word not in FORMS
        if not matching.occurs(ledger, matching.phrase([word]))
    ]
    if unknown:  # most queries have none, and a prompt's hook waits for this
        model = palace_model(ledger, config)
        unknown = [word for word in unknown[:_MOST_WORDS] if not knows_word(config, model, word)]
    if not unknown:
        return {}
    forms = [form for term in query.terms for form in term.forms]
    other_terms = matching.any_of(form for form in forms if matching.occurs(ledger, form))
    found = {word: _likeliest_correction(ledger, word, other_terms, where) for word in unknown}
    return {word: right for word, right in found.items() if right}


def apply_corrections(text: str, right: dict[str, str]) -> str:
    """Replace each misspelled word of a text with its correction."""
    return re.sub(_PLAIN_WORD, lambda word: right.get(word[0].lower(), word[0]), text)


def _likeliest_correction(ledger: Ledger, word: str, other_terms: str, where: Where) -> str:
    """Find the spelling one typo away from a word that the most matching drawers have, or ""."""
    variants = _one_typo_from(word)
    any_variant = " OR ".join(matching.phrase([each]) for each in variants)
    expression = matching.all_of(filter(None, [any_variant, other_terms]))
    drawers = matching.rows(ledger, matching.newest(ledger, expression, where, _SAMPLE))
    seen: Counter[str] = Counter()
    for drawer in drawers.values():
        text = f"{drawer.text} {terms.all_name_parts(drawer.text)}".lower()
        seen.update(set(re.findall(rf"\b[{word[:2]}][a-z]+", text)))
    return max(variants & seen.keys(), key=lambda each: (seen[each], each), default="")


def _one_typo_from(word: str) -> set[str]:
    """List the spellings one typo away from a word. People seldom miss the first letter."""
    cuts = [(word[:n], word[n:]) for n in range(1, len(word) + 1)]
    found = {head[:-1] + tail[:1] + head[-1] + tail[1:] for head, tail in cuts}
    found |= {head + tail[1:] for head, tail in cuts}
    for letter in "abcdefghijklmnopqrstuvwxyz":
        found |= {head + letter + tail for head, tail in cuts}
        if len(word) > 5:
            found |= {head + letter + tail[1:] for head, tail in cuts}
    return found - {word}
