"""Takes forgotten messages out of a source's records: those in the archive, and those yet to come.

It goes by ids and by a record's place, never by what the text looks like. And it works from
tombstones alone, so it can run again after a crash, and on a later fork.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable

from mempalace.agents import own_output, record_copies, records, session_files
from mempalace.agents.archive_reader import messages_of, spill_keys
from mempalace.agents.emptying import emptied_record
from mempalace.conversation import provenance
from mempalace.core.json_lines import Record, decode, label
from mempalace.masking.masker import mask_for
from mempalace.store import markers, titles, tombstones
from mempalace.store.connection import Ledger
from mempalace.store.texts import texts_with_uuid

_FRAME = provenance.FRAME_START.encode()
_Kept = tuple[bytes, object]


class Forgotten:
    """Takes a source's records in order. `state` lasts from one stretch of it to the next.

    `learned` gathers the tombstones that follow from what it saw, for the caller to store.
    If it `is_saving`, the records are new to the palace, so no deletion has compared its words with
    them. Those that are made to repeat other text then go unread.
    """

    is_saving = False

    def __init__(
        self, ledger: Ledger, state: Record | None = None, most_calls: int = own_output.REMEMBERED
    ) -> None:
        self.learned: list[tuple[str, str]] = []
        self._ledger = ledger
        self._state = {} if state is None else state
        self._own = own_output.OwnOutput(self._state, most_calls)
        self._is_empty = not tombstones.exist(ledger)
        self._partly_forgotten: set[str] = set()
        self._session = label(self._state.get("session"))
        self._time = self._state.get("time", 0)

    def look_ahead(self, values: Iterable[object]) -> None:
        """A new fork of a partly forgotten session counts as one too, from its first line on."""
        for record in () if self._is_empty else values:
            if isinstance(record, dict) and self._has_forgotten_id(record):
                self._partly_forgotten.add(records.session_of(record))

    def screen(self, line: bytes, record: object, offset: int = -1) -> _Kept:
        """The line and its record as they may be kept; no bytes if nothing of it may."""
        if isinstance(record, dict):
            self._own.note(line, record)
        if self._is_empty:
            return line, record
        if not isinstance(record, dict):
            return (b"" if self._names_a_loss(line) else line), record
        self._session = records.session_of(record) or self._session
        self._time = records.timestamp(record) or self._time
        self._state["is_forgotten"] = self._has(tombstones.SESSION, self._session)
        if self._state["is_forgotten"]:
            self._learn(tombstones.MESSAGE, [records.uuid_of(record)])  # a fork may repeat it
            self._learn(tombstones.SPILL, spill_keys(record))
            return b"", None
        if self._is_masked_copy(record):
            return self._as_stored(line, record)
        if (is_twin := self._is_lost_twin(record)) or self._is_forgotten(record, offset):
            self._partly_forgotten.add(self._session)
            self._remember_loss(record, is_twin)
            self._learn(tombstones.SPILL, spill_keys(record))
            return _written(record_copies.forgotten_record(record))
        if records.is_copy(record) and (
            self._is_partly_forgotten(self._session)
            or self._has(tombstones.MESSAGE, record_copies.leaf_of(record))
        ):
            return b"", None
        if self._follows_loss(record):
            self._learn(tombstones.SPILL, spill_keys(record))
            return _written(record_copies.forgotten_record(record))
        if self._repeats_loss(line, record):
            return _written(emptied_record(record))
        return self._without_copies(line, record)

    def covers_file(self, path: str) -> bool:
        """Whether a file belongs to a forgotten session, tool result or subagent."""
        name = label(os.path.basename(path))
        return not self._is_empty and (
            self._has(tombstones.SPILL, name)
            or self._has(tombstones.SPILL, session_files.side_file_key(path))
            or bool(tombstones.forgotten_session_in(self._ledger, path))
        )

    def _has(self, kind: str, key: str) -> bool:
        return tombstones.has(self._ledger, kind, key)

    def _learn(self, kind: str, keys: Iterable[str]) -> None:
        self.learned += ((kind, key) for key in keys if key and not self._has(kind, key))

    def _has_forgotten_id(self, record: Record) -> bool:
        return any(
            self._has(tombstones.MESSAGE, uuid) for uuid in record_copies.message_uuids(record)
        )

    def _is_masked_copy(self, record: Record) -> bool:
        """Whether it repeats forgotten words, or is a new summary that may."""
        if self._has_forgotten_id(record):
            return False
        is_new_summary = self.is_saving and records.is_summary(record) and not self._stored(record)
        if is_new_summary and self._is_partly_forgotten(self._session):
            self._learn(tombstones.COPY, record_copies.message_uuids(record))
            return True
        return any(self._has(tombstones.COPY, uuid) for uuid in record_copies.message_uuids(record))

    def _as_stored(self, line: bytes, record: Record) -> _Kept:
        """A record with only the text that its messages still have, so that it can be resumed."""
        texts = self._stored(record)
        if not texts and record.get(records.FORGOTTEN_FLAG):
            return line, record
        return _written(record_copies.with_only_texts(record, texts))

    def _stored(self, record: Record) -> list[str]:
        return texts_with_uuid(self._ledger, records.uuid_of(record))

    def _is_forgotten(self, record: Record, offset: int) -> bool:
        if record.get(records.FORGOTTEN_FLAG) or self._has_forgotten_id(record):
            return True
        if self._has(tombstones.SESSION, record_copies.forked_from(record)):
            return True
        if not self._is_partly_forgotten(self._session):
            return False
        if not records.has_uuid(record) and any(
            self._has(tombstones.MESSAGE, tombstones.moment_key(self._time, text))
            for text in self._texts(record)
        ):
            return True
        by_offset = f"{self._session}:{offset}"
        return self._has(tombstones.MESSAGE, by_offset) or self._was_imported(record)

    def _was_imported(self, record: Record) -> bool:
        """Whether MemPalace 3.x had its words in a drawer that was forgotten here."""
        if not self._has(tombstones.PHRASE, self._session):
            return False
        from mempalace.screen.imported_phrases import is_forgotten

        found = any(is_forgotten(self._ledger, self._session, each) for each in self._texts(record))
        self._learn(tombstones.MESSAGE, [records.uuid_of(record)] * found)
        return found

    def _texts(self, record: Record) -> list[str]:
        return [message.text for message in messages_of(record, self._time, self._own.calls)]

    def _remember_loss(self, record: Record, is_twin: bool) -> None:
        self._state["after_loss"] = _thread_of(record)
        if not is_twin and (mark := _queue_mark(record)):
            self._state["lost_queued"] = [*self._state.get("lost_queued", ()), mark][-64:]

    def _is_lost_twin(self, record: Record) -> bool:
        """The client writes a queued prompt in two forms, of which the first was filed."""
        form, _, text = _queue_mark(record).partition(" ")
        twin = f"{'absorbed' if form == 'attached' else 'attached'} {text}"
        if is_twin := twin in self._state.get("lost_queued", ()):
            self._state["lost_queued"].remove(twin)
        return is_twin

    def _follows_loss(self, record: Record) -> bool:
        """What is no message belongs to the one before it: thinking, attached files, progress."""
        if self._state.get("after_loss") != _thread_of(record) or records.is_copy(record):
            return False
        if records.is_chosen_title(record):
            return False
        if self._texts(record):
            del self._state["after_loss"]
            return False
        return True

    def _repeats_loss(self, line: bytes, record: Record) -> bool:
        """Progress repeats a call's output as it comes, or a subagent's messages."""
        if not record_copies.is_progress(record):
            return False
        return self._has(tombstones.CALL, record_copies.call_in_progress(record)) or any(
            self._has(tombstones.MESSAGE, uuid) for uuid in record_copies.uuids_in(line)
        )

    def _without_copies(self, line: bytes, record: Record) -> _Kept:
        if self.is_saving and _FRAME in line and records.is_user_turn(record):
            line, record = self._without_handoff(line, record)
        is_ours = self._own.is_in(line, record)
        if is_ours and (self._quotes_loss(line, record) or self._may_quote_unseen(line, record)):
            self._learn(tombstones.SPILL, spill_keys(record))
            self._learn(tombstones.QUOTE, [records.uuid_of(record)])  # exports omit drawers' ids
            if records.is_copy(record):
                return b"", None
            return _written(emptied_record(record, self._own.calls))
        if record_copies.has_result_copy(record) and any(
            self._has(tombstones.CALL, call) for call in own_output.calls_in(line)
        ):
            return _written(record_copies.without_result_copy(record))
        blocks = records.message_blocks(record) if b"mempalace" in line else []
        if any(map(self._filed_a_note, blocks)):
            return _written(record_copies.with_blocks_emptied(record, self._filed_a_note))
        may_have_call = is_ours or (b"mempalace" in line and records.TRANSLATED not in record)
        if may_have_call and records.is_copy(record) and self._has_note_call(record):
            return b"", None
        return line, record

    def _without_handoff(self, line: bytes, record: Record) -> tuple[bytes, Record]:
        """Mask our output in a prompt, if it names a drawer that has lost text."""
        if records.is_added_context(record) or own_output.calls_in(line):
            return line, record
        masked = text = line.decode("utf-8", "surrogateescape")
        for start, stop, _ in reversed(provenance.our_frames(text)):
            is_one_string = isinstance(
                decode(f'"{text[start:stop]}"'.encode(errors="replace"))[1], str
            )
            drawers = own_output.quoted_ids(text[start:stop])
            if is_one_string and any(self._has(tombstones.DRAWER, name) for name in drawers):
                masked = masked[:start] + mask_for("forgotten") + masked[stop:]
        if masked == text:
            return line, record
        self._partly_forgotten.add(self._session)  # the client copies its prompts
        self._learn(tombstones.PARTLY_FORGOTTEN, [self._session])
        return masked.encode("utf-8", "surrogateescape"), json.loads(masked)

    def _may_quote_unseen(self, line: bytes, record: Record) -> bool:
        """For new output of ours that has lost its ids, and is from before a deletion."""
        if not (self.is_saving and (keys := own_output.output_keys(line, record))):
            return False
        first, last = markers.period_of_losses(self._ledger)
        if self._stored(record) or not first <= self._time <= last:
            return False
        if own_output.quoted_ids(record_copies.result_text(record)):
            return False
        self._learn(tombstones.QUOTE, keys)
        return True

    def _is_partly_forgotten(self, session: str) -> bool:
        return session in self._partly_forgotten or self._has(tombstones.PARTLY_FORGOTTEN, session)

    def _names_a_loss(self, line: bytes) -> bool:
        """For a line that does not parse."""
        ids = re.findall(records.UUID_PATTERN, line.decode("utf-8", "replace"))
        return any(
            self._is_partly_forgotten(key) or self._has(tombstones.MESSAGE, key) for key in ids
        )

    def _filed_a_note(self, call: Record) -> bool:
        keys = own_output.note_texts(call)
        return any(self._has(tombstones.TEXT, tombstones.text_key(text)) for text in keys)

    def _has_note_call(self, record: Record) -> bool:
        return any(map(self._filed_a_note, record_copies.copied_calls(record)))

    def _quotes_loss(self, line: bytes, record: Record) -> bool:
        keys = (records.uuid_of(record), *own_output.output_keys(line, record))
        if any(self._has(tombstones.QUOTE, key) for key in keys):
            return True
        text, kinds = own_output.printed(record), (tombstones.DRAWER, tombstones.MESSAGE)
        return (
            any(self._has(kind, key) for key in own_output.quoted_ids(text) for kind in kinds)
            or any(map(self._starts_partly_forgotten, own_output.quoted_sessions(text)))
            or any(
                self._starts_partly_forgotten(key)
                and not titles.still_starts(self._ledger, key, title)
                for key, title in own_output.listed_sessions(text)
            )
        )

    def _starts_partly_forgotten(self, start: str) -> bool:
        if len(start) < tombstones.SHORTEST_PREFIX:
            return self._has(tombstones.PARTLY_FORGOTTEN, start)
        return tombstones.has_prefix(self._ledger, tombstones.PARTLY_FORGOTTEN, start)


def _thread_of(record: Record) -> str:
    return f"{records.session_of(record)} {records.is_from_subagent(record)}"


def _queue_mark(record: Record) -> str:
    """Build "FORM DIGEST" for a queued prompt, or "" for any other record."""
    if not (prompt := record_copies.queued_prompt(record)):
        return ""
    form = "attached" if prompt.is_attachment else "absorbed"
    return f"{form} {tombstones.text_key(prompt.text)[:8]}"


def _written(record: object) -> _Kept:
    return json.dumps(record, separators=(",", ":")).encode() + b"\n", record
