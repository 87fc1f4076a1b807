"""Estimates how likely a hit is to be about what was asked, whatever the other hits are.

The weights come from a logistic fit that sets drawers that answer questions about real sessions
against the best drawers for questions that have no answer there.
"""

from math import exp, log1p
from typing import NamedTuple

from mempalace.search.signals import Candidates


class _Weights(NamedTuple):
    """The coefficients of one logistic regression."""

    constant: float
    share: float
    rarity: float
    cosine: float


_WITH_MEANING = _Weights(-14.2, 0.6, 4.7, 15.0)
_WORDS_ALONE = _Weights(-14.6, 3.0, 5.6, 0.0)
_LITERAL_ALONE = 0.95  # for an exact identifier or quotation that is the whole query
_LITERAL_IN_PROSE = 0.5  # for one that the query mentions among other words


def confidence(candidates: Candidates, drawer: int, sentence_share: float) -> float:
    """Estimate the probability, from 0 to 1, that a drawer answers the query.

    `sentence_share` is the share of the query that the drawer's best sentence has.
    """
    if candidates.query.is_about_a_date:
        return candidates.timeliness(drawer)
    cosine = candidates.cosine(drawer)
    fit = _WORDS_ALONE if cosine is None else _WITH_MEANING
    held = candidates.keywords.lasting_rarity * (candidates.coverage(drawer) + sentence_share) / 2
    share = candidates.share_around(drawer)
    odds = fit.constant + fit.share * share + fit.rarity * log1p(held) + fit.cosine * (cosine or 0)
    named = min(1, candidates.literal_share(drawer))
    if_exact = _LITERAL_IN_PROSE if candidates.query.has_prose else _LITERAL_ALONE
    return max(1 / (1 + exp(-odds)), named * if_exact)
