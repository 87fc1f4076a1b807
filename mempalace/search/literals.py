"""Tells how exactly a drawer holds a query's identifiers and quotations."""

from __future__ import annotations

from mempalace.search.matching import RankedDrawer
from mempalace.search.query import ExactText

_OTHER_CASE = 0.7
_SEAM = 400  # characters of a neighbour in which a literal may begin or end


def exactness(
    literal: ExactText, row: RankedDrawer, before: RankedDrawer | None, after: RankedDrawer | None
) -> float:
    """From 0 to the literal's weight. It counts also if the drawer's edge cuts it."""
    lead = before.text[-_SEAM:] if before and row.continues else ""
    text = lead + row.text + (after.text[:_SEAM] if after and after.continues else "")
    best = 0.0
    for match in literal.pattern.finditer(text):
        if match.end() > len(lead) and match.start() < len(lead) + len(row.text):
            best = max(best, 1.0 if match[0].split() == literal.text.split() else _OTHER_CASE)
    return best * literal.weight
