"""Reads a session, and fits its most needed lines into a tenth of its length."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from mempalace.digests import digest_queries
from mempalace.digests.digest_queries import Turn
from mempalace.digests.extracting import (
    Pick,
    is_routine,
    pick_sentences,
    quotable_sentences,
    words_of,
)
from mempalace.digests.results import Digest, DigestLine, Section
from mempalace.store import lookup, sessions
from mempalace.store.connection import Ledger
from mempalace.work.project_paths import ProjectPaths

LONGEST_LINE = 160

_SHARE = 10  # a session's speech is about this many times as long as its digest
_LEAST_CHARS, _MOST_CHARS = (
    800,
    3000,
)  # characters: less than the first would be too few lines to tell much
_LINE_COST = 30  # its section and its drawer's id
_HEADING_COST = 150
_MOST_FILES = 12
_ALIKE = 0.7  # the share of its words from which a line repeats another
# Problems and their fixes share a place, so that each fix follows its problem.
_SECTION_ORDER: dict[str, int] = {
    Section.GOAL: 0,
    Section.DECISION: 1,
    Section.PROBLEM: 2,
    Section.FIX: 2,
    Section.RESULT: 3,
    Section.FILE: 4,
    Section.OPEN: 5,
}


class RankedLine(NamedTuple):
    """A line that a digest may include, with its worth and its position in the session."""

    worth: float
    position: int
    line: DigestLine


@dataclass
class SessionText:
    """What a digest is made from: a session's speech and edited files, up to `entry`."""

    session_id: str
    entry: int
    turns: list[Turn]
    files: list[tuple[str, str]]  # each edited file's name, and a drawer that names it

    @classmethod
    def read(cls, ledger: Ledger, session: int) -> SessionText:
        """Read a session's prompts, replies and edited files. The caller holds a snapshot."""
        wing, folder, _ = lookup.session_place(ledger, session)
        paths = ProjectPaths(ledger, wing)
        edited = digest_queries.edited_files(ledger, session, 2 * _MOST_FILES)
        files = [(name, drawer) for path, drawer in edited if (name := paths.name(path, folder))]
        return cls(
            sessions.read(ledger, session).session_id,
            digest_queries.last_entry(ledger, session),
            list(digest_queries.turns(ledger, session)),
            files[:_MOST_FILES],
        )

    @cached_property
    def speech(self) -> int:
        """The number of characters in the session's prompts and replies."""
        return sum(len(text) for turn in self.turns for _, text in turn.pieces)

    @cached_property
    def picks(self) -> list[Pick]:
        """The sentences that are worth quoting, best first."""
        return pick_sentences(quotable_sentences(self.turns))


def extractive(material: SessionText) -> Digest:
    """Make a session's digest from its own sentences, without a model."""
    ranked = (
        RankedLine(worth, sentence.number, DigestLine(section, sentence.text, sentence.drawer))
        for worth, section, sentence in material.picks
    )
    return compose(material, ranked, None)


def clipped_line(section: str, text: str, drawer: str) -> DigestLine:
    """Make a digest's line, cutting a long text at a word."""
    if len(text) <= LONGEST_LINE:
        return DigestLine(section, text, drawer)
    head = text[:LONGEST_LINE]
    return DigestLine(section, head.rpartition(" ")[0] or head, drawer, is_cut=True)


def compose(material: SessionText, ranked: Iterable[RankedLine], model: str | None) -> Digest:
    """Build a digest from the best lines and edited files that fit, ordered by section."""
    files = [
        RankedLine(7.5 * 0.85**number, number, clipped_line(Section.FILE, path, drawer))
        for number, (path, drawer) in enumerate(material.files)
    ]
    room = min(max(material.speech // _SHARE - _HEADING_COST, _LEAST_CHARS), _MOST_CHARS)
    kept = _best_that_fit([*ranked, *files], room)
    gist = _gist([item.line for item in kept])
    kept.sort(key=lambda item: (_SECTION_ORDER[item.line.section], item.position))
    return Digest(material.session_id, [item.line for item in kept], model, gist)


def _best_that_fit(ranked: list[RankedLine], room: int) -> list[RankedLine]:
    """Pick the best digest lines that fit a character budget, skipping near-duplicates."""
    kept = []
    said: list[set[str]] = []
    for item in sorted(ranked, key=lambda item: -item.worth):
        if (cost := len(item.line.text) + _LINE_COST) <= room:
            words = set() if item.line.section == Section.FILE else set(words_of(item.line.text))
            if not any(len(words & other) > _ALIKE * min(len(words), len(other)) for other in said):
                kept.append(item)
                said.append(words)
                room -= cost
    return kept


def _gist(best_first: list[DigestLine]) -> str:
    """Pick a digest's one-line summary: its best fix, result or decision, or else a problem."""
    for sections in ((Section.FIX, Section.RESULT, Section.DECISION), (Section.PROBLEM,)):
        for line in best_first:
            if line.section in sections and not is_routine(line.text):
                return f"{line.text}…" if line.is_cut else line.text
    return ""
