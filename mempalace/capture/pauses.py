"""The stretches of time that the user took off the record.

They live beside the config and not in a ledger, so they hold for every palace and outlive one.
"""

from __future__ import annotations

import os
from itertools import groupby

from mempalace.agents import records
from mempalace.core import clock
from mempalace.core.errors import ConfigError
from mempalace.core.files import encode_json, read_json_object, write_atomically
from mempalace.core.json_lines import Record, label

_SUMMARY_REACH = 30 * clock.DAY


class Pauses:
    def __init__(self, home: str, nothing_before: int = 0) -> None:
        self._nothing_before = nothing_before
        self._file = os.path.join(home, "pauses.json")
        stored = read_json_object(self._file).get("pauses", [])
        self._stretches = [self._parse(entry) for entry in self._require_list(stored)]

    def __bool__(self) -> bool:
        return bool(self._stretches or self._nothing_before)

    @property
    def paused_since(self) -> int | None:
        return next((start for start, end in self._stretches if end is None), None)

    def overlap(self, first: int, last: int) -> bool:
        """Whether any moment from `first` to `last` is off the record."""
        return first < self._nothing_before or any(
            start <= last and (end is None or first < end) for start, end in self._stretches
        )

    def pause(self) -> bool:
        """Start a pause. False if one is running already."""
        if self.paused_since is not None:
            return False
        self._stretches.append((clock.now(), None))
        self._write()
        return True

    def unpause(self) -> bool:
        """End the pause. False if there is none."""
        if self.paused_since is None:
            return False
        now = clock.now()
        self._stretches = [(start, now if end is None else end) for start, end in self._stretches]
        self._write()
        return True

    def _write(self) -> None:
        entries = [
            {"start": clock.to_iso(start), "end": None if end is None else clock.to_iso(end)}
            for start, end in self._stretches
        ]
        write_atomically(self._file, encode_json({"pauses": entries}))

    def _require_list(self, stored: object) -> list[object]:
        if not isinstance(stored, list):
            raise self._unreadable()
        return stored

    def _parse(self, entry: object) -> tuple[int, int | None]:
        if isinstance(entry, dict):
            start, end = clock.parse(entry.get("start")), clock.parse(entry.get("end"))
            if start is not None and (end is not None or entry.get("end") is None):
                return start, end
        raise self._unreadable()

    def _unreadable(self) -> ConfigError:
        return ConfigError(
            f'{self._file} must list pauses as {{"start": TIME, "end": TIME or null}}; '
            "nothing is saved until it is fixed."
        )


def paused_records(pauses: Pauses, found: list[Record], state: Record, modified: int) -> set[int]:
    """The indexes of one session's records that were written during a pause, or may repeat one."""
    paused: set[int] = set()
    if not pauses:
        state["has_spoken"] = state.get("has_spoken") or any(map(_is_speech, found))
        return paused
    times = [records.timestamp(record) for record in found]
    for index, (record, time) in enumerate(zip(found, times, strict=True)):
        if time:
            is_paused = pauses.overlap(time, time)
            state["screened_to"] = time
            # A fork of a compacted session opens with a summary of talk that we cannot see.
            if records.is_summary(record) and not state.get("has_spoken"):
                is_paused = pauses.overlap(time - _SUMMARY_REACH, time)
            state["was_paused"] = is_paused or state.get("was_paused", False)
        elif following := next(filter(None, times[index:]), None):
            # The client writes some copies of a prompt just before the prompt itself.
            is_paused = pauses.overlap(following, following)
        else:
            is_paused = pauses.overlap(state.get("screened_to", modified), modified)
        # Undated copies and summaries can quote paused talk long after the pause has ended.
        is_copy = not time and not _is_speech(record)
        if is_paused or (state.get("was_paused") and (is_copy or records.is_summary(record))):
            paused.add(index)
        state["has_spoken"] = state.get("has_spoken") or _is_speech(record)
    return paused


def paused_in_sessions(
    pauses: Pauses, found: list[Record], state: Record, modified: int
) -> set[int]:
    """The same for a file of many sessions, where a pause in one says nothing about the next."""
    paused, start = set[int](), 0
    for session, group in groupby(found, key=lambda record: label(record.get("sessionId"))):
        if session and session != state.setdefault("screen", {}).get("session"):
            state["screen"] = {"session": session, "has_spoken": True}
        run, own = [*group], state.setdefault("screen", {})
        paused.update(start + index for index in paused_records(pauses, run, own, modified))
        state["was_paused"] = state.get("was_paused") or own.get("was_paused")
        start += len(run)
    return paused


def _is_speech(record: Record) -> bool:
    return record.get("type") in ("user", "assistant")
