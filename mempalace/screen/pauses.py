"""The pauses that the user took off the record, and which records belong to one.

They live beside the config and not in a ledger, so they hold for every palace and outlive one.
A clock can be wrong or be set back, so a pause notes what was written to the transcripts while it
lasted. Its times decide only for a file that it did not watch. Most people never pause, so the
modules that do that work are imported on use.
"""

import os
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from mempalace.agents import records
from mempalace.core import clock, platform
from mempalace.core.errors import ConfigError
from mempalace.core.files import encode_json, read_json_object, write_atomically
from mempalace.core.json_lines import Record, label, member

if TYPE_CHECKING:
    from mempalace.screen.pause_rules import WatchedPause


class _Pause(NamedTuple):
    """One pause. If it was entered by hand, it has only its times."""

    start: int
    end: int | None
    watch: Record  # while it lasts: the files as they were at its start
    written: Record  # afterwards: the fingerprints of what they gained

    def overlaps(self, first: int, last: int) -> bool:
        """True if any moment from `first` to `last` lies in this pause."""
        return self.start <= last and (self.end is None or first < self.end)

    def watched(self, home: str, file: str = "") -> "WatchedPause":
        """Return this pause with fingerprints of what was written during it.

        For a running pause, only the transcript folder `home` and the log `file` are read.
        """
        from mempalace.screen.pause_rules import WatchedPause
        from mempalace.screen.paused_talk import PausedTalk

        if not self.watch:
            return WatchedPause(self.overlaps, PausedTalk(self.written))
        from mempalace.screen import pause_watch

        written = pause_watch.written_since(self.watch, home or None)
        added = pause_watch.added_to_log(self.watch, file)
        return WatchedPause(self.overlaps, PausedTalk(written | added))

    def has_file(self, path: str, status: os.stat_result) -> bool:
        """True if a file beside a transcript, such as tool output, was written in this pause."""
        from mempalace.screen import pause_watch, paused_talk

        if self.watch:
            return pause_watch.has_changed(self.watch, path, status)
        return paused_talk.PausedTalk(self.written).has_file(path, clock.modified(status))

    def as_json(self) -> Record:
        """Build this pause's entry for the pauses file."""
        end = None if self.end is None else clock.to_iso(self.end)
        notes = {"watch": self.watch, "written": self.written}
        return {"start": clock.to_iso(self.start), "end": end} | {
            key: value for key, value in notes.items() if value
        }


def pauses_file(home: str) -> str:
    """Return the path of the file that lists the pauses."""
    return platform.join(home, "pauses.json")


class Pauses:
    """All the pauses in the pauses file. Any time before `nothing_before` counts as paused too."""

    def __init__(self, home: str, nothing_before: int = 0) -> None:
        self.nothing_before = nothing_before
        self._file = pauses_file(home)
        stored = read_json_object(self._file).get("pauses", [])
        if not isinstance(stored, list):
            raise self._unreadable()
        self.all = [self._parse(entry) for entry in stored]

    def __bool__(self) -> bool:
        return bool(self.all or self.nothing_before)

    @property
    def paused_since(self) -> int | None:
        """The start of the running pause, or None if saving is not paused."""
        return next((pause.start for pause in self.all if pause.end is None), None)

    def overlap(self, first: int, last: int) -> bool:
        """True if any moment from `first` to `last` is off the record, by the clock."""
        return first < self.nothing_before or any(pause.overlaps(first, last) for pause in self.all)

    def covers_file(self, path: str, status: os.stat_result) -> bool:
        """True if a side file or an agent's own note was written during a pause."""
        modified = clock.modified(status)
        return self.overlap(modified, modified) or any(
            each.has_file(path, status) for each in self.all
        )

    def pause(self) -> bool:
        """Start a pause. False if one is running already."""
        if self.paused_since is not None:
            return False
        from mempalace.screen import pause_watch

        self.all.append(_Pause(clock.now(), None, pause_watch.begin(), {}))
        self._write()
        return True

    def unpause(self) -> bool:
        """End the pause. False if there is none."""
        if self.paused_since is None:
            return False
        from mempalace.screen import pause_watch

        for index, pause in enumerate(self.all):
            if pause.end is None:
                written = pause_watch.end(pause.watch, pause.start) if pause.watch else {}
                self.all[index] = _Pause(pause.start, clock.now(), {}, written)
        self._write()
        return True

    def _write(self) -> None:
        """Replace the pauses file with the current list."""
        write_atomically(self._file, encode_json({"pauses": [each.as_json() for each in self.all]}))

    def _parse(self, entry: object) -> _Pause:
        """Parse one entry of the file, or raise `ConfigError`."""
        if not isinstance(entry, dict) or (start := clock.parse(entry.get("start"))) is None:
            raise self._unreadable()
        if entry.get("end") is None:
            watch = member(entry, "watch")
            if not watch or watch.keys() >= {"roots", "folders", "files"}:
                return _Pause(start, None, watch, {})
        elif (end := clock.parse(entry["end"])) is not None:
            # An end that was filled in by hand leaves a watch behind, which must not go on.
            return _Pause(start, end, {}, member(entry, "written"))
        raise self._unreadable()

    def _unreadable(self) -> ConfigError:
        """Build the error for a pauses file that has the wrong shape."""
        return ConfigError(
            f'{self._file} must list pauses as {{"start": TIME, "end": TIME or null}}; '
            "nothing is saved until it is fixed."
        )


def paused_records(pauses: Pauses, found: list[Record], state: Record, modified: int) -> set[int]:
    """Return the indexes of one session's records that were written in a pause, or may quote it."""
    if not pauses or not found:
        _note_speech(found, state)
        return set()
    from mempalace.screen.pause_rules import SessionPauses, find_paused

    home = label(state.get("home"))
    named = map(records.session_of, reversed(found))
    session = next(filter(None, named), label(state.get("session")))
    watched = [pause.watched(home) for pause in pauses.all]
    applying = SessionPauses(watched, pauses.nothing_before, session, home)
    return find_paused(applying, found, state, modified)


def paused_in_sessions(
    pauses: Pauses, found: list[Record], state: Record, modified: int
) -> set[int]:
    """Return the indexes of the paused records in a translated file, which may hold many sessions.

    A pause in one session says nothing about the next.
    """
    from mempalace.screen.pause_rules import SessionPauses, WatchedPause, find_paused
    from mempalace.screen.paused_talk import PausedTalk, with_turns

    file = label(state.get("file"))
    earlier_turns = member(state, records.PAUSED_TURNS)
    watched = [pause.watched(label(state.get("home")), file) for pause in pauses.all]
    watched.append(WatchedPause(lambda first, last: False, PausedTalk(earlier_turns)))
    paused: set[int] = set()
    start = 0
    for session, group in groupby(found, key=records.session_of):
        if session and session != state.setdefault("screen", {}).get("session"):
            state["screen"] = {"session": session, "has_spoken": True}
        run = list(group)
        session_state = state.setdefault("screen", {})
        if pauses:
            applying = SessionPauses(watched, pauses.nothing_before, session, None, file)
            left_out = find_paused(applying, run, session_state, modified)
            if session_state.get("was_paused"):  # an export has the latest title first
                left_out |= {index for index, record in enumerate(run) if records.is_title(record)}
            paused.update(start + index for index in left_out)
        else:
            _note_speech(run, session_state)
        state["was_paused"] = state.get("was_paused") or session_state.get("was_paused")
        start += len(run)
    if any(pause.overlaps(modified, modified) for pause in pauses.all):
        # Remember these turns, because the next write moves the file's time out of the pause.
        turns = [found[index] for index in sorted(paused) if records.PLACE in found[index]]
        state[records.PAUSED_TURNS] = with_turns(earlier_turns, turns)
    return paused


def _note_speech(found: list[Record], state: Record) -> None:
    """Note in the state whether the session has had a turn yet, which a later pause must know."""
    state["has_spoken"] = state.get("has_spoken") or any(map(records.is_speech, found))
