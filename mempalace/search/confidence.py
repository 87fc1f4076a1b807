"""Estimates how likely a hit is to be about what was asked, whatever the other hits are.

The weights are those of logistic regressions, which `benchmarks.fitting` prints.
"""

from math import exp
from typing import NamedTuple

from mempalace.core.config import ENGLISH_MODEL, MULTILINGUAL_MODEL
from mempalace.search.signals import Candidates


class Clues(NamedTuple):
    """The measures of a hit from which its confidence follows, or the weights of those."""

    constant: float
    cosine: float  # 0 for unrelated text
    background: float  # the cosine that many drawers reach
    rare_words: float  # the query's words that the hit has, by how rare they are in the talk
    never_said: float  # the share of the query that nobody ever said


KEYWORDS = ""  # stands for the model of a search that has none
# The higher estimate counts. The second goes by meaning alone, for a question that is asked in
# another language than its answer, or in other forms of its words.
WEIGHTS = {
    KEYWORDS: [Clues(0.1, 0.0, 0.0, 3.3, -5.3)],
    ENGLISH_MODEL: [Clues(-2.2, 9.0, -5.3, 3.8, -3.6), Clues(-3.2, 10.4, -4.2, 0.0, 0.0)],
    MULTILINGUAL_MODEL: [Clues(-2.3, 8.4, -4.4, 2.7, -4.3), Clues(-4.1, 9.6, -2.4, 0.0, 0.0)],
}
_MOST_UNSAID = 0.35  # caps `never_said`, since a larger share is no stronger a sign
_LITERAL_ALONE = 0.95  # for an exact identifier or quotation that is the whole query
_LITERAL_IN_PROSE = 0.5  # for one that the query mentions among other words


def clues_of(candidates: Candidates, drawer: int) -> tuple[str, Clues]:
    """Measure a hit, and name the model by whose weights it is judged."""
    keywords, meaning, cosine = candidates.keywords, candidates.meaning, candidates.cosine(drawer)
    words = keywords.rare_words(drawer), min(_MOST_UNSAID, keywords.never_said(drawer))
    if not meaning or cosine is None:
        return KEYWORDS, Clues(1, 0, 0, *words)
    model = meaning.model if meaning.model in WEIGHTS else ENGLISH_MODEL
    return model, Clues(1, cosine, candidates.background, *words)


def confidence(candidates: Candidates, drawer: int) -> float:
    """Estimate the probability, from 0 to 1, that a drawer is on the query's subject."""
    if candidates.query.is_about_a_date:
        return candidates.timeliness(drawer)
    model, clues = clues_of(candidates, drawer)
    odds = max(
        sum(weight * clue for weight, clue in zip(weights, clues, strict=True))
        for weights in WEIGHTS[model]
    )
    named = min(1, candidates.literal_share(drawer))
    if_exact = _LITERAL_IN_PROSE if candidates.query.has_prose else _LITERAL_ALONE
    return max(1 / (1 + exp(-odds)), named * if_exact)
