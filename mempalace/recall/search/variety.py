"""Keeps near-identical hits from crowding out the others."""

from __future__ import annotations

import re
from collections.abc import Mapping

from mempalace.ledger.search.matching import RankedDrawer

_ALIKE = 0.8  # the share of their words that two texts have in common
_COMPARED = 50  # hits further down are not worth comparing with


def spread(
    ranked: list[tuple[int, float]], rows: Mapping[int, RankedDrawer], limit: int, drop: float
) -> list[tuple[int, float]]:
    """The best `limit` hits, where one that repeats a better hit loses half of its score.

    It loses at most `drop`, so that it stays ahead of hits that lack a literal which it has.
    """
    distinct: list[frozenset[str]] = []
    result = []
    fresh = 0
    for drawer, score in ranked:
        if fresh == limit:
            break
        words = frozenset(re.findall(r"[^\W\d_]+", rows[drawer].text.lower()))
        if any(len(words & other) >= _ALIKE * len(words | other) > 0 for other in distinct):
            result.append((drawer, score - min(score / 2, drop)))
        else:
            result.append((drawer, score))
            fresh += 1
            distinct = [*distinct, words][:_COMPARED]
    return sorted(result, key=lambda hit: -hit[1])[:limit]


def overlap(text: str, other: str) -> float:
    """1 if `other` holds `text`, and otherwise the share of their words that both have."""
    ours, theirs = (set(re.findall(r"\w+", each.lower())) for each in (text, other))
    if ours and f" {' '.join(text.split())} " in f" {' '.join(other.split())} ":
        return 1.0
    return len(ours & theirs) / max(1, len(ours | theirs))
