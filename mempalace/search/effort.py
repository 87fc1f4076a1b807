"""How hard a search tries."""

from __future__ import annotations

from math import inf


class Effort:
    """Terms are read in full, rarest first, until `matches` have passed the filter or `tried`
    have been put to it. Commoner ones say little about which drawer is meant, so they are only
    looked up in the `candidates` that each kind of evidence gives. The sentences of the
    `finalists` are read."""

    def __init__(self, matches: int, tried: float, candidates: int, finalists: int) -> None:
        self.matches = matches
        self.tried = tried
        self._candidates = candidates
        self.finalists = finalists

    def candidates(self, hits: int) -> int:
        return max(self._candidates, 2 * hits)


THOROUGH = Effort(matches=8_000, tried=inf, candidates=100, finalists=40)
# For a prompt that is kept waiting. Only a clear match is given then, and one is easy to find.
QUICK = Effort(matches=800, tried=2_000, candidates=16, finalists=10)
