"""Takes forgotten messages out of transcript lines: those in the archive, and those yet to come.

It works from tombstones alone, so it can run again after a crash, and on a later fork.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable

from mempalace.agents import own_output, records
from mempalace.agents.archive_reader import spill_names
from mempalace.core.json_lines import Record, label, member
from mempalace.ledger.conversations import titles
from mempalace.ledger.deletion import tombstones
from mempalace.ledger.file.connection import Ledger

PLACEHOLDER = "[forgotten]"

# What keeps a transcript's chain whole, so that the rest of the session can still be resumed.
_STRUCTURE = ("parentUuid", "isSidechain", "type", "uuid", "timestamp", "sessionId", "cwd")
_BLOCK_STRUCTURE = ("type", "id", "name", "tool_use_id")
_SHORTEST_QUOTE = 25
_DEEPEST = 20


class Forgotten:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._is_empty = not tombstones.exist(ledger)
        self._partly_forgotten: set[str] = set()

    def look_ahead(self, values: Iterable[object]) -> None:
        """A new fork of a partly forgotten session counts as one too, from its first line on."""
        for record in () if self._is_empty else values:
            if isinstance(record, dict) and self._is_forgotten(record):
                self._partly_forgotten.add(label(record.get("sessionId")))

    def screen(self, line: bytes, record: object, offset: int = -1) -> tuple[bytes, object]:
        """The line and its record as they may be kept; no bytes if nothing of it may."""
        if self._is_empty:
            return line, record
        if not isinstance(record, dict):
            return (b"" if self._names_a_loss(line) else line), record
        session = label(record.get("sessionId"))
        if self._has(tombstones.SESSION, session):
            return b"", None
        if self._is_forgotten(record) or self._has(tombstones.MESSAGE, f"{session}:{offset}"):
            return _written(_emptied(record))
        if self._is_partly_forgotten(session) and records.is_copy(record):
            return b"", None
        if any(mark in line for mark in (b"mempalace", b'"tool_result"')):
            cleaned = self._without_quotes(
                record, is_speech=record.get("type") in ("user", "assistant")
            )
            if cleaned != record:
                return _written(cleaned)
        return line, record

    def covers_file(self, path: str) -> bool:
        """Whether a file belongs to a forgotten session or tool result."""
        return not self._is_empty and (
            self._has(tombstones.SPILL, os.path.basename(path))
            or any(
                self._has(tombstones.SESSION, part.removesuffix(".jsonl"))
                for part in path.split("/")
            )
        )

    def spills_of(self, record: Record) -> Iterable[str]:
        """The files of output that go with a record, if it is forgotten."""
        return spill_names(record) if self._is_forgotten(record) else ()

    def _has(self, kind: str, key: str) -> bool:
        return tombstones.has(self._ledger, kind, key)

    def _is_forgotten(self, record: Record) -> bool:
        queued = member(record, "attachment").get("source_uuid") or record.get("commandUuid")
        return any(
            self._has(tombstones.MESSAGE, label(key)) for key in (record.get("uuid"), queued)
        )

    def _is_partly_forgotten(self, session: str) -> bool:
        return session in self._partly_forgotten or self._has(tombstones.PARTLY_FORGOTTEN, session)

    def _names_a_loss(self, line: bytes) -> bool:
        """For a line that does not parse."""
        ids = re.findall(records.UUID_PATTERN, line.decode("utf-8", "replace"))
        return any(
            self._is_partly_forgotten(key) or self._has(tombstones.MESSAGE, key) for key in ids
        )

    def _without_quotes(self, value: object, is_speech: bool, depth: int = 0) -> object:
        """Blank our own output about what is forgotten, and the call that filed such a note."""
        if depth > _DEEPEST:
            return value
        if isinstance(value, list):
            return [self._without_quotes(item, is_speech, depth + 1) for item in value]
        if isinstance(value, dict):
            if "input" in value:
                return {**value, "input": {}} if self._filed_a_note(value) else value
            is_speech = is_speech and value.get("type") != "tool_result"
            return {
                key: self._without_quotes(item, is_speech and key != "toolUseResult", depth + 1)
                for key, item in value.items()
            }
        if isinstance(value, str) and not is_speech and self._is_quote(value):
            return PLACEHOLDER
        return value

    def _filed_a_note(self, call: Record) -> bool:
        texts = own_output.given_texts(label(call.get("name")), member(call, "input"))
        return any(self._has(tombstones.TEXT, tombstones.text_key(text)) for text in texts)

    def _is_quote(self, text: str) -> bool:
        if len(text) < _SHORTEST_QUOTE:
            return False
        text = text.replace('\\"', '"')  # a hook's output is JSON within JSON
        return (
            any(self._has(tombstones.DRAWER, key) for key in own_output.quoted_drawers(text))
            or any(map(self._starts_partly_forgotten, own_output.quoted_sessions(text)))
            or any(
                self._starts_partly_forgotten(key)
                and not titles.still_starts(self._ledger, key, title)
                for key, title in own_output.listed_sessions(text)
            )
        )

    def _starts_partly_forgotten(self, start: str) -> bool:
        return tombstones.has_prefix(self._ledger, tombstones.PARTLY_FORGOTTEN, start)


def _emptied(record: Record) -> Record:
    emptied = {key: record[key] for key in _STRUCTURE if key in record}
    if "message" in record:
        content = [_empty_block(block) for block in records.message_blocks(record)]
        message = member(record, "message")
        kept = {key: message[key] for key in ("id", "role", "model", "usage") if key in message}
        emptied["message"] = {**kept, "content": content}
    elif "uuid" in record:
        emptied |= {"type": "system", "subtype": "informational", "content": PLACEHOLDER}
    return {**emptied, records.FORGOTTEN_FLAG: True}


def _empty_block(block: Record) -> Record:
    kept = {key: block[key] for key in _BLOCK_STRUCTURE if key in block}
    if block.get("type") == "tool_use":
        return {**kept, "input": {}}
    if block.get("type") == "tool_result":
        return {**kept, "content": PLACEHOLDER}
    return {"type": "text", "text": PLACEHOLDER}


def _written(record: object) -> tuple[bytes, object]:
    return json.dumps(record, separators=(",", ":")).encode() + b"\n", record
