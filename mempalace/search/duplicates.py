"""Finds the drawers that already say what a text says."""

from collections.abc import Callable

from mempalace.search.meaning import MeaningIndex
from mempalace.search.repeats import overlap
from mempalace.store.results import FACT, Hit, Hits
from mempalace.text.chunking import DRAWER_SIZE, split


def find_duplicates(
    search: Callable[[str], Hits], meaning: MeaningIndex, text: str, threshold: float
) -> list[tuple[Hit, float]]:
    """Find the drawers that are at least `threshold` similar to a text, most similar first."""

    def similar_to(start: str) -> list[tuple[Hit, float]]:
        """Search for a piece of text, and return the hits that reach the similarity threshold."""
        found = search(start.replace('"', " ").replace("`", " "))
        hits = [hit for hit in found if hit.kind != FACT]
        cosines = meaning.cosines_between(start, [hit.text for hit in hits])
        pairs = [
            (hit, round(max(cosine, overlap(start, hit.text)), 3))
            for hit, cosine in zip(hits, cosines, strict=True)
        ]
        return sorted((pair for pair in pairs if pair[1] >= threshold), key=lambda pair: -pair[1])

    _, *pieces = split(text)
    later = pieces[1:]
    samples = {later[0], later[-1]} if later else set()
    if all(similar_to(piece) for piece in samples):
        return similar_to(text[:DRAWER_SIZE])
    return []  # only the start of the text is in the palace
