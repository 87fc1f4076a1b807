"""The limits on how much work one search does."""

from math import inf


class Effort:
    """The limits on how many drawers a search reads at each stage.

    Terms are read in full, rarest first, until `matches` drawers have passed the filter or `tried`
    have been tested. Commoner terms say little about which drawer is meant, so they are only looked
    up in the candidates. Sentences are scored only in the best `finalists`.
    """

    def __init__(self, matches: int, tried: float, candidates: int, finalists: int) -> None:
        self.matches = matches
        self.tried = tried
        self._candidates = candidates
        self.finalists = finalists

    def candidates(self, hits: int) -> int:
        """Return how many candidates to take by keyword or by meaning, for a number of hits."""
        return max(self._candidates, 2 * hits)


THOROUGH = Effort(matches=8_000, tried=inf, candidates=100, finalists=40)
# For the prompt hook, as the user waits. It gives only clear matches, which are easy to find.
QUICK = Effort(matches=800, tried=2_000, candidates=16, finalists=10)
