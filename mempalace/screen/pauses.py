"""The pauses that the user took off the record, and which records belong to one.

They live beside the config and not in a ledger, so they hold for every palace and outlive one.
A clock can be wrong or be set back, so a pause notes what was written to the transcripts while it
lasted. Its times decide only for a file that it did not watch. Most people never pause, so the
modules that do that work are imported on use.
"""

from __future__ import annotations

import os
from itertools import groupby
from typing import TYPE_CHECKING

from mempalace.agents import records
from mempalace.agents.records import PAUSED_TURNS, PLACE
from mempalace.core import clock, platform
from mempalace.core.errors import ConfigError
from mempalace.core.files import encode_json, read_json_object, write_atomically
from mempalace.core.json_lines import Record, label, member

if TYPE_CHECKING:
    from mempalace.screen.pause_rules import Watched


class _Pause:
    """It has a `watch` while it lasts, and `written` afterwards. One of only times has neither."""

    def __init__(self, start: int, end: int | None, watch: Record, written: Record) -> None:
        self.start = start
        self.end = end
        self.watch = watch
        self.written = written

    def overlaps(self, first: int, last: int) -> bool:
        return self.start <= last and (self.end is None or first < self.end)

    def watched(self, home: str, file: str = "") -> Watched:
        """For the records of one file, with this id, in a folder called `home`."""
        from mempalace.screen.paused_talk import PausedTalk

        if not self.watch:
            return self.overlaps, PausedTalk(self.written)
        from mempalace.screen import pause_watch

        written = pause_watch.written_since(self.watch, home or None)
        return self.overlaps, PausedTalk(written | pause_watch.added_to_log(self.watch, file))

    def has_file(self, path: str, status: os.stat_result) -> bool:
        from mempalace.screen import pause_watch, paused_talk

        if self.watch:
            return pause_watch.has_changed(self.watch, path, status)
        return paused_talk.PausedTalk(self.written).has_file(path, clock.modified(status))

    def as_json(self) -> Record:
        end = None if self.end is None else clock.to_iso(self.end)
        notes = {"watch": self.watch, "written": self.written}
        return {"start": clock.to_iso(self.start), "end": end} | {
            key: value for key, value in notes.items() if value
        }


def pauses_file(home: str) -> str:
    return platform.join(home, "pauses.json")


class Pauses:
    def __init__(self, home: str, nothing_before: int = 0) -> None:
        self.nothing_before = nothing_before
        self._file = pauses_file(home)
        stored = read_json_object(self._file).get("pauses", [])
        self.all = [self._parse(entry) for entry in self._require_list(stored)]

    def __bool__(self) -> bool:
        return bool(self.all or self.nothing_before)

    @property
    def paused_since(self) -> int | None:
        return next((pause.start for pause in self.all if pause.end is None), None)

    def overlap(self, first: int, last: int) -> bool:
        """Whether any moment from `first` to `last` is off the record, by the clock."""
        return first < self.nothing_before or any(pause.overlaps(first, last) for pause in self.all)

    def covers_file(self, path: str, status: os.stat_result) -> bool:
        """Whether a side file or an agent's own note was written during a pause."""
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

        for pause in self.all:
            if pause.end is None:
                if pause.watch:
                    pause.written, pause.watch = pause_watch.end(pause.watch, pause.start), {}
                pause.end = clock.now()
        self._write()
        return True

    def _write(self) -> None:
        write_atomically(self._file, encode_json({"pauses": [each.as_json() for each in self.all]}))

    def _require_list(self, stored: object) -> list[object]:
        if not isinstance(stored, list):
            raise self._unreadable()
        return stored

    def _parse(self, entry: object) -> _Pause:
        if isinstance(entry, dict):
            start, end = clock.parse(entry.get("start")), clock.parse(entry.get("end"))
            if start is not None and (end is not None or entry.get("end") is None):
                # An end that was filled in by hand leaves a watch that would never stop.
                watch = member(entry, "watch") if end is None else {}
                if not watch or watch.keys() >= {"roots", "folders", "files"}:
                    return _Pause(
                        start, end, watch, {} if end is None else member(entry, "written")
                    )
        raise self._unreadable()

    def _unreadable(self) -> ConfigError:
        return ConfigError(
            f'{self._file} must list pauses as {{"start": TIME, "end": TIME or null}}; '
            "nothing is saved until it is fixed."
        )


def paused_records(pauses: Pauses, found: list[Record], state: Record, modified: int) -> set[int]:
    """The indexes of one session's records that were written during a pause, or may repeat one."""
    if not pauses or not found:
        return _none_paused(found, state)
    from mempalace.screen.pause_rules import SessionPauses, paused_among

    home, named = label(state.get("home")), (records.session_of(each) for each in found[::-1])
    session = next(filter(None, named), label(state.get("session")))
    watched = [pause.watched(home) for pause in pauses.all]
    own = SessionPauses(watched, pauses.nothing_before, session, home)
    return paused_among(own, found, state, modified)


def paused_in_sessions(
    pauses: Pauses, found: list[Record], state: Record, modified: int
) -> set[int]:
    """The same for a file of many sessions, where a pause in one says nothing about the next."""
    from mempalace.screen.pause_rules import SessionPauses, paused_among
    from mempalace.screen.paused_talk import PausedTalk, with_turns

    paused, start, file = set[int](), 0, label(state.get("file"))
    watched = [pause.watched(label(state.get("home")), file) for pause in pauses.all]
    watched.append((lambda first, last: False, PausedTalk(member(state, PAUSED_TURNS))))
    for session, group in groupby(found, key=lambda record: records.session_of(record)):
        if session and session != state.setdefault("screen", {}).get("session"):
            state["screen"] = {"session": session, "has_spoken": True}
        run, own = [*group], state.setdefault("screen", {})
        bearing = SessionPauses(watched, pauses.nothing_before, session, None, file)
        left_out = paused_among(bearing, run, own, modified) if pauses else _none_paused(run, own)
        if pauses and own.get("was_paused"):  # an export has the latest title first
            left_out |= {n for n, record in enumerate(run) if records.is_title(record)}
        paused.update(start + index for index in left_out)
        state["was_paused"] = state.get("was_paused") or own.get("was_paused")
        start += len(run)
    if any(pause.overlaps(modified, modified) for pause in pauses.all):
        # The next write moves the file's time out of the pause.
        turns = [found[index] for index in sorted(paused) if PLACE in found[index]]
        state[PAUSED_TURNS] = with_turns(member(state, PAUSED_TURNS), turns)
    return paused


def _none_paused(found: list[Record], state: Record) -> set[int]:
    state["has_spoken"] = state.get("has_spoken") or any(map(records.is_speech, found))
    return set()
