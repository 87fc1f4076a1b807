"""Reads a session, and fits its most needed lines into a tenth of its length."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from mempalace.digests import digest_queries
from mempalace.digests.digest_queries import Turn
from mempalace.digests.extracting import Pick, is_routine, picks, sentences, words_of
from mempalace.digests.results import Digest, DigestLine, Section
from mempalace.store import lookup, sessions
from mempalace.store.connection import Ledger
from mempalace.work.project_paths import ProjectPaths

LONGEST_LINE = 160

_SHARE = 10
_LEAST, _MOST = 800, 3000  # characters: less than the first would be too few lines to tell much
_LINE_COST = 30  # its section and its drawer's id
_HEADING_COST = 150
_MOST_FILES = 12
_ALIKE = 0.7
_GIST_FROM = (Section.FIX, Section.RESULT, Section.DECISION, Section.PROBLEM)
# Problems and their fixes share a place, so that each fix follows its problem.
_PLACES: dict[str, int] = {
    Section.GOAL: 0,
    Section.DECISION: 1,
    Section.PROBLEM: 2,
    Section.FIX: 2,
    Section.RESULT: 3,
    Section.FILE: 4,
    Section.OPEN: 5,
}

Ranked = tuple[float, int, DigestLine]  # its worth, and its place in the session


@dataclass
class SessionText:
    """A session as it was up to `entry`."""

    session_id: str
    entry: int
    turns: list[Turn]
    files: list[tuple[str, str]]

    @classmethod
    def read(cls, ledger: Ledger, session: int) -> SessionText:
        """Within the caller's snapshot."""
        wing, folder, _ = lookup.session_place(ledger, session)
        paths = ProjectPaths(ledger, wing)
        edited = digest_queries.edited_files(ledger, session, 2 * _MOST_FILES)
        files = [(name, drawer) for path, drawer in edited if (name := paths.name(path, folder))]
        return cls(
            sessions.read(ledger, session).session_id,
            digest_queries.last_entry(ledger, session),
            [*digest_queries.turns(ledger, session)],
            files[:_MOST_FILES],
        )

    @cached_property
    def speech(self) -> int:
        return sum(len(text) for turn in self.turns for _, text in turn.pieces)

    @cached_property
    def picks(self) -> list[Pick]:
        return picks(sentences(self.turns))


def extractive(material: SessionText) -> Digest:
    ranked = (
        (worth, sentence.number, DigestLine(section, sentence.text, sentence.drawer))
        for worth, section, sentence in material.picks
    )
    return compose(material, ranked, None)


def line(section: str, text: str, drawer: str) -> DigestLine:
    if len(text) <= LONGEST_LINE:
        return DigestLine(section, text, drawer)
    head = text[:LONGEST_LINE]
    return DigestLine(section, head.rpartition(" ")[0] or head, drawer, is_cut=True)


def compose(material: SessionText, ranked: Iterable[Ranked], model: str | None) -> Digest:
    files = [
        (7.5 * 0.85**number, number, line(Section.FILE, path, drawer))
        for number, (path, drawer) in enumerate(material.files)
    ]
    room = min(max(material.speech // _SHARE - _HEADING_COST, _LEAST), _MOST)
    kept: list[Ranked] = []
    said: list[set[str]] = []
    for item in sorted([*ranked, *files], key=lambda item: -item[0]):
        if (cost := len(item[2].text) + _LINE_COST) <= room:
            words = set() if item[2].section == Section.FILE else set(words_of(item[2].text))
            if not any(len(words & other) > _ALIKE * min(len(words), len(other)) for other in said):
                kept.append(item)
                said.append(words)
                room -= cost
    telling = [each for _, _, each in kept if each.section in _GIST_FROM[:3]]
    telling += [each for _, _, each in kept if each.section in _GIST_FROM[3:]]
    telling = [each for each in telling if not is_routine(each.text)]
    gist = telling[0].text + "…" * telling[0].is_cut if telling else ""
    kept.sort(key=lambda item: (_PLACES[item[2].section], item[1]))
    return Digest(material.session_id, [each for _, _, each in kept], model, gist)
