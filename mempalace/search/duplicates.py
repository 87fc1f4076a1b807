"""Finds the drawers that already say what a text says."""

from __future__ import annotations

from collections.abc import Callable

from mempalace.search.meaning import MeaningIndex
from mempalace.search.repeats import overlap
from mempalace.store.results import FACT, Hit, Hits
from mempalace.text.chunking import DRAWER_SIZE, split


def duplicates(
    search: Callable[[str], Hits], meaning: MeaningIndex, text: str, threshold: float
) -> list[tuple[Hit, float]]:
    def saying(start: str) -> list[tuple[Hit, float]]:
        found = search(start.replace('"', " ").replace("`", " "))
        hits = [hit for hit in found if hit.kind != FACT]
        cosines = meaning.alike(start, [hit.text for hit in hits])
        pairs = [
            (hit, round(max(cosine, overlap(start, hit.text)), 3))
            for hit, cosine in zip(hits, cosines, strict=True)
        ]
        return sorted((pair for pair in pairs if pair[1] >= threshold), key=lambda pair: -pair[1])

    _, *pieces = split(text)
    if all(saying(piece) for piece in {*pieces[1:][-1:], *pieces[1:2]}):
        return saying(text[:DRAWER_SIZE])
    return []  # it only begins as one does
