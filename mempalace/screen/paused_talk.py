"""What was written to the transcripts during one pause, known by fingerprints and not by time."""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import cached_property

from mempalace.agents import record_copies, records
from mempalace.agents.reading.translator import outline
from mempalace.core import platform
from mempalace.core.hashing import digest
from mempalace.core.json_lines import Record, member, text

OTHER_AGENTS = ""  # stands for the session of a line that is not Claude Code's


class PausedTalk:
    """`found` is what `pause_watch.written_since` gives. Fingerprints are joined into strings,
    since each Stop parses them."""

    def __init__(self, found: Record) -> None:
        self._found = found
        self._sessions = member(found, "sessions")
        self._sets: dict[str | None, set[str]] = {}

    def has(self, record: Record, session: str) -> bool:
        if not self._sessions:
            return False
        if fingerprint(record) in self._of(session):
            return True
        if leaf := record_copies.titled_message(record):
            return mark(leaf) in self._of(None)
        # A fork repeats records, either way: one made during the pause says nothing of its source.
        is_repeatable = records.has_uuid(record) or records.is_title(record)
        return (
            is_repeatable and fingerprint(record) in self._of(None) and not self._is_older(session)
        )

    def has_turn(self, record: Record) -> bool:
        """For a record of a log. The last turn of a pause may have grown since."""
        turns, lengths = self._turns, self._found.get("lengths", ())
        return bool(turns) and not turns.isdisjoint(turn_marks(record, lengths))

    def has_watched_log(self, file: str) -> bool:
        return bool(file) and mark(file) in text(self._found.get("logs"))

    def has_moment(self, time: int) -> bool:
        """A translated record keeps nothing of its line but the time, right or wrong."""
        return OTHER_AGENTS in self._sessions and mark(str(time)) in self._of(OTHER_AGENTS)

    def has_file(self, path: str, modified: int) -> bool:
        """An agent's own notes are rewritten for years, so only that version of one is meant."""
        version = member(self._found, "side_files").get(mark(path))
        return version is not None and (version == modified or "/memory/" not in path)

    def has_watched(self, session: str, home: str) -> bool:
        """Whether all that the session wrote during the pause is known. `home` names its folder."""
        if mark(session) in text(self._found.get("rewritten")):
            return False
        if session in self._sessions or self._is_older(session):
            return True
        places = (platform.join(root, home, f"{session}.jsonl") for root in self._roots())
        return any(map(os.path.isfile, places))

    @cached_property
    def _turns(self) -> set[str]:
        return set(text(self._found.get("turns")).split())

    def _roots(self) -> list[str]:
        roots = self._found.get("roots")
        return [*map(text, roots)] if isinstance(roots, list) else []

    def _is_older(self, session: str) -> bool:
        return mark(session) in text(self._found.get("older"))

    def _of(self, session: str | None) -> set[str]:
        """None stands for all sessions."""
        if session not in self._sets:
            joined = self._sessions.values() if session is None else [self._sessions.get(session)]
            self._sets[session] = {each for some in joined for each in text(some).split()}
        return self._sets[session]


def fingerprint(record: Record) -> str:
    """The same in a fork, which changes the session's id."""
    if uuid := records.uuid_of(record):
        return mark(uuid)
    try:
        return mark(record_copies.fork_independent_json(record))
    except RecursionError:
        return mark("")


def turn_marks(record: Record, lengths: Iterable[int] = ()) -> set[str]:
    """In a text log, one outlasts edits of the other turns, and one holds in a copy of the file.

    There is one more for each of the `lengths` that the turn may once have had.
    """
    if not isinstance(place := record.get(records.PLACE), list):
        return {fingerprint(record)}
    (before, own), words = place, records.turn_text(record)
    starts = (outline({"text": words[:length]}) for length in (len(words), *lengths))
    return {mark(own), *(mark(f"{before} {start}") for start in starts)}


def with_turns(found: Record, turns: list[Record]) -> Record:
    """Adds one log's paused turns to what `PausedTalk` is given."""
    marks = set(text(found.get("turns")).split()).union(*map(turn_marks, turns))
    lengths = {*found.get("lengths", ()), *(len(records.turn_text(each)) for each in turns[-1:])}
    return found | {"turns": " ".join(sorted(marks)), "lengths": sorted(lengths)}


def foreign_fingerprint(record: Record) -> str:
    time = records.timestamp(record)
    return mark(str(time)) if time else ""


def mark(name: str) -> str:
    return digest(name.encode("utf-8", "surrogatepass"), 7).hex()
