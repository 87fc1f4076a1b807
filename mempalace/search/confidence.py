"""Estimates how likely a hit is to be about what was asked, whatever the other hits are.

The weights are those of a logistic regression for each model; `benchmarks.fitting` prints them.
"""

from math import exp, log1p
from typing import NamedTuple

from mempalace.core.config import ENGLISH_MODEL, MULTILINGUAL_MODEL
from mempalace.search.signals import Candidates


class Clues(NamedTuple):
    """The measures of a hit from which its confidence follows, or the weights of those."""

    constant: float
    cosine: float  # 0 for unrelated text
    rare_words: float  # the query's words that the hit has, by how rare they are in the talk
    never_said: float  # the share of the query that nobody ever said


KEYWORDS = ""  # stands for the model of a search that has none
WEIGHTS = {
    KEYWORDS: Clues(-0.3, 0.0, 2.1, -4.1),
    ENGLISH_MODEL: Clues(-2.7, 5.6, 1.9, -2.4),
    MULTILINGUAL_MODEL: Clues(-2.7, 6.0, 1.5, -2.9),
}
_LITERAL_ALONE = 0.95  # for an exact identifier or quotation that is the whole query
_LITERAL_IN_PROSE = 0.5  # for one that the query mentions among other words


def clues_of(candidates: Candidates, drawer: int) -> tuple[str, Clues]:
    """Measure a hit, and name the model by whose weights it is judged."""
    keywords, cosine = candidates.keywords, candidates.cosine(drawer)
    model = candidates.meaning.model if candidates.meaning and cosine is not None else KEYWORDS
    clues = Clues(1, cosine or 0, log1p(keywords.rare_words(drawer)), keywords.never_said(drawer))
    return (model if model in WEIGHTS else ENGLISH_MODEL), clues


def confidence(candidates: Candidates, drawer: int) -> float:
    """Estimate the probability, from 0 to 1, that a drawer is on the query's subject."""
    if candidates.query.is_about_a_date:
        return candidates.timeliness(drawer)
    model, clues = clues_of(candidates, drawer)
    odds = sum(weight * clue for weight, clue in zip(WEIGHTS[model], clues, strict=True))
    named = min(1, candidates.literal_share(drawer))
    if_exact = _LITERAL_IN_PROSE if candidates.query.has_prose else _LITERAL_ALONE
    return max(1 / (1 + exp(-odds)), named * if_exact)
