"""What may be written: lines lose their secrets here, and paused or forgotten talk is dropped."""

from __future__ import annotations

import os

from mempalace.agents import records
from mempalace.capture.forgotten import Forgotten
from mempalace.core import clock, json_lines
from mempalace.core.config import Config
from mempalace.core.errors import PalaceError
from mempalace.core.pauses import Pauses
from mempalace.ledger.deletion import tombstones
from mempalace.ledger.file.connection import Ledger
from mempalace.masking.json_text import mask_broken_json, mask_json
from mempalace.masking.masker import Masker, ends_inside_private

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Container, Iterator
    from typing import Any

_SUMMARY_REACH = 30 * clock.DAY
_BINARY = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF", b"%PDF", b"PK\x03\x04", b"\x1f\x8b")


class Screen:
    def __init__(self, config: Config, ledger: Ledger, emptied: int = 0) -> None:
        """What was said before the time `emptied` is kept out, as if it had been paused."""
        self._ledger = ledger
        self._masker = Masker.configured(config)
        self._home = config.home
        self._emptied = emptied
        # Gives the indexes of the lines that may need masking.
        self.suspects: Callable[[list[bytes]], Container[int]] = lambda lines: range(len(lines))

    @property
    def _pauses(self) -> Pauses:
        """Read on each use, since one may begin during a long mine."""
        return Pauses(self._home, self._emptied)

    @property
    def drops_copies(self) -> bool:
        """Whether the client's undated copies may be missing from the archive."""
        return bool(self._pauses) or tombstones.exist(self._ledger)

    def lines(
        self, lines: list[bytes], offset: int, state: dict[str, Any], modified: int
    ) -> Iterator[tuple[int, bytes, object]]:
        """The offset, masked bytes and masked record of each line that is on the record."""
        decoded = [json_lines.decode(line) for line in lines]
        paused = self._paused([value for _, value in decoded], state, modified)
        forgotten = Forgotten(self._ledger)
        forgotten.look_ahead(value for _, value in decoded)
        suspects = self.suspects(lines)
        for index, (line, (text, value)) in enumerate(zip(lines, decoded, strict=True)):
            if index not in paused:
                is_clear = value is not None and index not in suspects
                masked = (line, value) if is_clear else self._mask_line(line, text, value)
                kept, record = forgotten.screen(*masked, offset)
                if kept:
                    yield offset, kept, record
            offset += len(line)

    def withholds(self, path: str, status: os.stat_result) -> bool:
        """Whether a side file was written during a pause, or has been forgotten."""
        modified = clock.modified(status)
        return self._pauses.overlap(modified, modified) or Forgotten(self._ledger).covers_file(path)

    def side_file(self, path: str, data: bytes) -> bytes:
        if data.startswith(_BINARY):
            return data
        if path.endswith(".jsonl"):
            return b"\n".join(map(self._mask_document, data.split(b"\n")))
        if path.endswith(".json"):
            return self._mask_document(data)
        return _encode(self.text(data))

    def archived(self, path: str, data: bytes, is_transcript: bool) -> bytes:
        """A piece of another palace's archive, under this one's rules and tombstones."""
        forgotten = Forgotten(self._ledger)
        if forgotten.covers_file(path):
            return b""
        if not is_transcript:
            return self.side_file(path, data)
        lines = [
            self._mask_line(line, *json_lines.decode(line)) for line in json_lines.split_lines(data)
        ]
        forgotten.look_ahead(record for _, record in lines)
        return b"".join(forgotten.screen(*each)[0] for each in lines)

    def text(self, data: bytes) -> str:
        return self._masker.mask(data.decode("utf-8", "surrogateescape"))

    def given(self, text: str) -> str:
        """Text that a person or a model files by hand."""
        if self._pauses.paused_since:
            raise PalaceError(
                "Saving is paused, so nothing was stored; `mempalace unpause` ends that."
            )
        return self._masker.mask(text, typed=True)

    def _mask_document(self, data: bytes) -> bytes:
        return self._mask_line(data, *json_lines.decode(data))[0]

    def _mask_line(self, line: bytes, text: str, value: object) -> tuple[bytes, object]:
        if value is None:
            masked = mask_broken_json(self._masker, text)
            return _encode(masked), records.salvage(masked)
        typed = records.TypedStrings(value) if isinstance(value, dict) else ()
        masked = mask_json(self._masker, text, value, typed, _inside_private(value, typed))
        if masked == text:
            return line, value
        return _encode(masked), json_lines.decode(_encode(masked))[1]

    def _paused(self, values: list[object], state: dict[str, Any], modified: int) -> set[int]:
        """The indexes of the records that were written during a pause, or may repeat one."""
        paused: set[int] = set()
        pauses = self._pauses
        found = [value if isinstance(value, dict) else {} for value in values]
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


def _is_speech(record: dict[str, Any]) -> bool:
    return record.get("type") in ("user", "assistant")


def _inside_private(record: object, typed: Container[str]) -> set[str]:
    """The blocks of a prompt that begin within a span that an earlier block opened."""
    found = records.message_blocks(record) if isinstance(record, dict) else []
    inside, is_open = set(), False
    for text in map(records.text_of, found if len(found) > 1 else ()):
        if text and not text.startswith("<system-reminder>") and text in typed:
            if is_open:
                inside.add(text)
            is_open = ends_inside_private(text, is_open)
    return inside


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
