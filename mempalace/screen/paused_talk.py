"""Recognises what was written during one pause, by fingerprints and not by time."""

import os
from collections.abc import Iterable
from functools import cached_property

from mempalace.agents import record_copies, records
from mempalace.agents.reading.translator import block_fingerprint
from mempalace.core import platform
from mempalace.core.hashing import digest
from mempalace.core.json_lines import Record, member, text

OTHER_AGENTS = ""  # stands for the session of a line that is not Claude Code's


class PausedTalk:
    """The fingerprints of all that was written during one pause.

    `found` is the result of `pause_watch.written_since`. It has fingerprints joined into strings,
    because every Stop must parse it.
    """

    def __init__(self, found: Record) -> None:
        self._found = found
        self._sessions = member(found, "sessions")
        self._sets: dict[str | None, set[str]] = {}

    def has_record(self, record: Record, session: str) -> bool:
        """True if a record was written during the pause, or is a fork's copy of one that was."""
        if not self._sessions:
            return False
        if fingerprint(record) in self._fingerprints_of(session):
            return True
        if leaf := record_copies.titled_message(record):
            return short_digest(leaf) in self._fingerprints_of(None)
        # A fork repeats records. One made during the pause must not hide its older source's talk.
        is_repeatable = records.has_uuid(record) or records.is_title(record)
        return (
            is_repeatable
            and fingerprint(record) in self._fingerprints_of(None)
            and not self._predates_pause(session)
        )

    def has_turn(self, record: Record) -> bool:
        """True if a log's turn was written during the pause. The last one may have grown since."""
        lengths = self._found.get("lengths", ())
        return bool(self._turns) and not self._turns.isdisjoint(turn_fingerprints(record, lengths))

    def has_watched_log(self, file: str) -> bool:
        """True if the pause tracked this chat log, so the turns it gained meanwhile are known."""
        return bool(file) and short_digest(file) in text(self._found.get("logs"))

    def has_time(self, time: int) -> bool:
        """True if another agent wrote a line with exactly this time during the pause.

        The time, right or wrong, is all that a translated record keeps of its line.
        """
        return OTHER_AGENTS in self._sessions and short_digest(str(time)) in self._fingerprints_of(
            OTHER_AGENTS
        )

    def has_file(self, path: str, modified: int) -> bool:
        """True if a side file was written during the pause.

        An agent's own notes are rewritten for years, so only that version of a note counts.
        """
        version = member(self._found, "side_files").get(short_digest(path))
        return version is not None and (version == modified or "/memory/" not in path)

    def has_watched(self, session: str, home: str) -> bool:
        """True if all that a session wrote during the pause is known. `home` names its folder."""
        if short_digest(session) in text(self._found.get("rewritten")):
            return False
        if session in self._sessions or self._predates_pause(session):
            return True
        places = (platform.join(root, home, f"{session}.jsonl") for root in self._roots())
        return any(map(os.path.isfile, places))

    @cached_property
    def _turns(self) -> set[str]:
        """The fingerprints of the turns that undated chat logs gained during the pause."""
        return set(text(self._found.get("turns")).split())

    def _roots(self) -> list[str]:
        """List the agents' folders that the pause watched."""
        roots = self._found.get("roots")
        return list(map(text, roots)) if isinstance(roots, list) else []

    def _predates_pause(self, session: str) -> bool:
        """True if a session is known to have existed before the pause began."""
        return short_digest(session) in text(self._found.get("older"))

    def _fingerprints_of(self, session: str | None) -> set[str]:
        """Return the fingerprints of one session's paused records, or of all sessions' for None."""
        if session not in self._sets:
            joined = self._sessions.values() if session is None else [self._sessions.get(session)]
            self._sets[session] = {each for some in joined for each in text(some).split()}
        return self._sets[session]


def fingerprint(record: Record) -> str:
    """Hash a record's uuid, or else its content, so that a fork's copy gets the same hash."""
    if uuid := records.uuid_of(record):
        return short_digest(uuid)
    try:
        return short_digest(record_copies.fork_independent_json(record))
    except RecursionError:
        return short_digest("")


def turn_fingerprints(record: Record, lengths: Iterable[int] = ()) -> set[str]:
    """Compute the fingerprints by which a log's turn can be recognised later.

    In a text log, one survives edits of the other turns, and one holds in a copy of the file. There
    is one more for each of the `lengths` that the turn may once have had.
    """
    if not isinstance(place := record.get(records.PLACE), list):
        return {fingerprint(record)}
    before, own = place
    words = records.turn_text(record)
    starts = (block_fingerprint({"text": words[:length]}) for length in (len(words), *lengths))
    return {short_digest(own), *(short_digest(f"{before} {start}") for start in starts)}


def with_turns(found: Record, turns: list[Record]) -> Record:
    """Return a pause's stored fingerprints, with those of one log's paused turns added."""
    marks = set(text(found.get("turns")).split()).union(*map(turn_fingerprints, turns))
    lengths = set(found.get("lengths", ()))
    if turns:
        lengths.add(len(records.turn_text(turns[-1])))
    return found | {"turns": " ".join(sorted(marks)), "lengths": sorted(lengths)}


def foreign_fingerprint(record: Record) -> str:
    """Digest the time of another agent's record, or return "" if it has none."""
    time = records.timestamp(record)
    return short_digest(str(time)) if time else ""


def short_digest(name: str) -> str:
    """Hash a text to 14 hex digits."""
    return digest(name.encode("utf-8", "surrogatepass"), 7).hex()
