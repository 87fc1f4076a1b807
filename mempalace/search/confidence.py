"""How likely a hit is to be about what was asked, whatever the other hits are.

The weights are those of a logistic fit, of the drawers that answer questions about real sessions
against the best drawers for questions that have no answer there.
"""

from __future__ import annotations

from math import exp, log1p

from mempalace.search.signals import Candidates

# A constant, and the weights of the words' share, of their rarity, and of the cosine.
_WITH_MEANING = (-14.2, 0.6, 4.7, 15.0)
_WORDS_ALONE = (-14.6, 3.0, 5.6, 0.0)
_NAMED, _MENTIONED = 0.95, 0.5  # for an exact identifier or quotation, alone and in a sentence


def confidence(candidates: Candidates, drawer: int, together: float) -> float:
    """`together` is the share of the query in the drawer's best sentence."""
    if candidates.query.is_about_a_date:
        return candidates.timeliness(drawer)
    cosine = candidates.cosine(drawer)
    constant, of_share, of_rarity, of_cosine = _WORDS_ALONE if cosine is None else _WITH_MEANING
    held = candidates.keywords.lasting_rarity * (candidates.coverage(drawer) + together) / 2
    share = candidates.share_around(drawer)
    odds = constant + of_share * share + of_rarity * log1p(held) + of_cosine * (cosine or 0)
    named = min(1, candidates.literal_share(drawer))
    return max(1 / (1 + exp(-odds)), named * (_MENTIONED if candidates.query.has_prose else _NAMED))
