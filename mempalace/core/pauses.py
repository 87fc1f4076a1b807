"""The stretches of time that the user took off the record.

They live beside the config and not in a ledger, so they hold for every palace and outlive one.
"""

from __future__ import annotations

import os

from mempalace.core import clock
from mempalace.core.errors import ConfigError
from mempalace.core.files import encode_json, read_json_object, write_atomically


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
