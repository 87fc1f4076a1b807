"""Takes forgotten messages out of a source's records: those in the archive, and those yet to come.

It goes by ids and by a record's place, never by what the text looks like. And it works from
tombstones alone, so it can run again after a crash, and on a later fork.
"""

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
from mempalace.screen import imported_phrases
from mempalace.store import markers, titles, tombstones
from mempalace.store.connection import Ledger
from mempalace.store.texts import texts_with_uuid

_FRAME = provenance.FRAME_START.encode()
_LineAndRecord = tuple[bytes, object]


class Forgotten:
    """A filter that empties or drops the records which tombstones cover.

    Give it a source's records in order; `state` lasts from one stretch to the next. `learned`
    gathers the new tombstones that follow from what it saw, for the caller to store. If `is_saving`
    is set, the records are new to the palace, so no deletion has compared its words with them.
    Records whose purpose is to repeat other text are then emptied without being compared.
    """

    is_saving = False

    def __init__(
        self, ledger: Ledger, state: Record | None = None, most_calls: int = own_output.REMEMBERED
    ) -> None:
        self.learned: list[tuple[str, str]] = []
        self._ledger = ledger
        self._state = {} if state is None else state
        self._own_output = own_output.OwnOutput(self._state, most_calls)
        self._tombstones_exist = tombstones.exist(ledger)
        self._partly_forgotten: set[str] = set()
        self._session = label(self._state.get("session"))
        self._time = self._state.get("time", 0)

    def look_ahead(self, values: Iterable[object]) -> None:
        """Mark a session as partly forgotten if any of these records has a forgotten id.

        A new fork of such a session then counts as one from its first line on.
        """
        if not self._tombstones_exist:
            return
        for record in values:
            if isinstance(record, dict) and self._has_forgotten_id(record):
                self._partly_forgotten.add(records.session_of(record))

    def screen(self, line: bytes, record: object, offset: int = -1) -> _LineAndRecord:
        """Return a line and its record without forgotten text. The line is empty if all goes."""
        if isinstance(record, dict):
            self._own_output.note(line, record)
        if not self._tombstones_exist:
            return line, record
        if not isinstance(record, dict):
            return (b"" if self._mentions_forgotten_id(line) else line), record
        self._session = records.session_of(record) or self._session
        self._time = records.timestamp(record) or self._time
        self._state["is_forgotten"] = self._has_tombstone(tombstones.SESSION, self._session)
        if self._state["is_forgotten"]:
            self._learn(tombstones.MESSAGE, [records.uuid_of(record)])  # a fork may repeat it
            self._learn(tombstones.SPILL, spill_keys(record))
            return b"", None
        if self._is_masked_copy(record):
            return self._with_stored_text(line, record)
        is_twin = self._is_forgotten_twin(record)
        if is_twin or self._is_forgotten(record, offset):
            self._partly_forgotten.add(self._session)
            self._remember_forgotten(record, is_twin)
            self._learn(tombstones.SPILL, spill_keys(record))
            return _serialise(record_copies.forgotten_record(record))
        if records.is_copy(record) and (
            self._is_partly_forgotten(self._session)
            or self._has_tombstone(tombstones.MESSAGE, record_copies.leaf_of(record))
        ):
            return b"", None
        if self._follows_forgotten(record):
            self._learn(tombstones.SPILL, spill_keys(record))
            return _serialise(record_copies.forgotten_record(record))
        if self._is_forgotten_progress(line, record):
            return _serialise(emptied_record(record))
        return self._without_copies(line, record)

    def covers_file(self, path: str) -> bool:
        """True if a file belongs to a forgotten session, tool result or subagent."""
        name = label(os.path.basename(path))
        return self._tombstones_exist and (
            self._has_tombstone(tombstones.SPILL, name)
            or self._has_tombstone(tombstones.SPILL, session_files.side_file_key(path))
            or bool(tombstones.forgotten_session_in(self._ledger, path))
        )

    def _has_tombstone(self, kind: str, key: str) -> bool:
        """True if the ledger has a tombstone of this kind for this key."""
        return tombstones.has(self._ledger, kind, key)

    def _has_any_tombstone(self, kind: str, keys: Iterable[str]) -> bool:
        """True if the ledger has a tombstone of this kind for any of these keys."""
        return any(self._has_tombstone(kind, key) for key in keys)

    def _learn(self, kind: str, keys: Iterable[str]) -> None:
        """Queue a new tombstone, for the caller to store, for each of these keys that has none."""
        self.learned += ((kind, key) for key in keys if key and not self._has_tombstone(kind, key))

    def _has_forgotten_id(self, record: Record) -> bool:
        """True if a record's uuid, or that of its queued prompt, has a tombstone."""
        return self._has_any_tombstone(tombstones.MESSAGE, record_copies.message_uuids(record))

    def _is_masked_copy(self, record: Record) -> bool:
        """True if a record repeats forgotten words, or is a new summary that may do so."""
        if self._has_forgotten_id(record):
            return False
        is_new_summary = (
            self.is_saving and records.is_summary(record) and not self._stored_texts(record)
        )
        if is_new_summary and self._is_partly_forgotten(self._session):
            self._learn(tombstones.COPY, record_copies.message_uuids(record))
            return True
        return self._has_any_tombstone(tombstones.COPY, record_copies.message_uuids(record))

    def _with_stored_text(self, line: bytes, record: Record) -> _LineAndRecord:
        """Cut a record down to the text that the ledger still holds of its messages."""
        texts = self._stored_texts(record)
        if not texts and record.get(records.FORGOTTEN_FLAG):
            return line, record
        return _serialise(record_copies.with_only_texts(record, texts))

    def _stored_texts(self, record: Record) -> list[str]:
        """Read what the ledger holds of a record's messages."""
        return texts_with_uuid(self._ledger, records.uuid_of(record))

    def _is_forgotten(self, record: Record, offset: int) -> bool:
        """True if a tombstone covers a record's message: by id, fork, time, offset or phrases."""
        if record.get(records.FORGOTTEN_FLAG) or self._has_forgotten_id(record):
            return True
        if self._has_tombstone(tombstones.SESSION, record_copies.forked_from(record)):
            return True
        if not self._is_partly_forgotten(self._session):
            return False
        if not records.has_uuid(record) and any(
            self._has_tombstone(tombstones.MESSAGE, tombstones.moment_key(self._time, text))
            for text in self._message_texts(record)
        ):
            return True
        if self._has_tombstone(tombstones.MESSAGE, f"{self._session}:{offset}"):
            return True
        return self._matches_forgotten_import(record)

    def _matches_forgotten_import(self, record: Record) -> bool:
        """True if a record's words were in a forgotten drawer from MemPalace 3.x."""
        if not self._has_tombstone(tombstones.PHRASE, self._session):
            return False
        for text in self._message_texts(record):
            if imported_phrases.is_forgotten(self._ledger, self._session, text):
                self._learn(tombstones.MESSAGE, [records.uuid_of(record)])
                return True
        return False

    def _message_texts(self, record: Record) -> list[str]:
        """Parse a record into the texts of its messages."""
        return [message.text for message in messages_of(record, self._time, self._own_output.calls)]

    def _remember_forgotten(self, record: Record, is_twin: bool) -> None:
        """Note a forgotten record, so its attachments and any second copy of it are emptied too."""
        self._state["after_loss"] = _thread_key(record)
        if not is_twin and (mark := _queued_prompt_key(record)):
            self._state["lost_queued"] = [*self._state.get("lost_queued", ()), mark][-64:]

    def _is_forgotten_twin(self, record: Record) -> bool:
        """True if a record is the second copy of a forgotten prompt that was typed mid-turn.

        The client writes such a prompt twice, and only the first form was filed.
        """
        form, _, text = _queued_prompt_key(record).partition(" ")
        twin = f"{'absorbed' if form == 'attached' else 'attached'} {text}"
        if is_twin := twin in self._state.get("lost_queued", ()):
            self._state["lost_queued"].remove(twin)
        return is_twin

    def _follows_forgotten(self, record: Record) -> bool:
        """True if a record has no message, and comes straight after a forgotten one.

        Thinking, attached files and progress belong to the message before them.
        """
        if self._state.get("after_loss") != _thread_key(record) or records.is_copy(record):
            return False
        if records.is_chosen_title(record):
            return False
        if self._message_texts(record):
            del self._state["after_loss"]
            return False
        return True

    def _is_forgotten_progress(self, line: bytes, record: Record) -> bool:
        """True if a record reports the progress of a forgotten call or subagent message."""
        if not record_copies.is_progress(record):
            return False
        if self._has_tombstone(tombstones.CALL, record_copies.call_in_progress(record)):
            return True
        return self._has_any_tombstone(tombstones.MESSAGE, record_copies.uuids_in(line))

    def _without_copies(self, line: bytes, record: Record) -> _LineAndRecord:
        """Remove forgotten text that a kept record repeats: in our output, a result or a note."""
        if self.is_saving and _FRAME in line and records.is_user_turn(record):
            line, record = self._without_handoff(line, record)
        is_ours = self._own_output.is_in(line, record)
        if is_ours and (
            self._quotes_forgotten(line, record) or self._may_quote_unseen(line, record)
        ):
            self._learn(tombstones.SPILL, spill_keys(record))
            self._learn(tombstones.QUOTE, [records.uuid_of(record)])  # exports omit drawers' ids
            if records.is_copy(record):
                return b"", None
            return _serialise(emptied_record(record, self._own_output.calls))
        if record_copies.has_result_copy(record) and self._has_any_tombstone(
            tombstones.CALL, own_output.calls_in(line)
        ):
            return _serialise(record_copies.without_result_copy(record))
        blocks = records.message_blocks(record) if b"mempalace" in line else []
        if any(map(self._filed_forgotten_note, blocks)):
            return _serialise(record_copies.with_blocks_emptied(record, self._filed_forgotten_note))
        may_have_call = is_ours or (b"mempalace" in line and records.TRANSLATED not in record)
        if may_have_call and records.is_copy(record) and self._copies_forgotten_note(record):
            return b"", None
        return line, record

    def _without_handoff(self, line: bytes, record: Record) -> tuple[bytes, Record]:
        """Mask mempalace's output pasted in a prompt, if it cites a drawer with forgotten text."""
        if records.is_added_context(record) or own_output.calls_in(line):
            return line, record
        text = line.decode("utf-8", "surrogateescape")
        masked = text
        for start, stop, _ in reversed(provenance.our_frames(text)):
            as_json = decode(f'"{text[start:stop]}"'.encode(errors="replace"))
            is_one_string = isinstance(as_json, str)
            drawers = own_output.quoted_ids(text[start:stop])
            if is_one_string and self._has_any_tombstone(tombstones.DRAWER, drawers):
                masked = masked[:start] + mask_for("forgotten") + masked[stop:]
        if masked == text:
            return line, record
        self._partly_forgotten.add(self._session)  # the client copies its prompts
        self._learn(tombstones.PARTLY_FORGOTTEN, [self._session])
        return masked.encode("utf-8", "surrogateescape"), json.loads(masked)

    def _may_quote_unseen(self, line: bytes, record: Record) -> bool:
        """True if new mempalace output might quote forgotten text, but has no ids to check.

        It must date from when the palace still held such text. A tombstone is then queued for it.
        """
        keys = own_output.output_keys(line, record) if self.is_saving else []
        if not keys:
            return False
        first, last = markers.period_of_losses(self._ledger)
        if self._stored_texts(record) or not first <= self._time <= last:
            return False
        if own_output.quoted_ids(record_copies.result_text(record)):
            return False
        self._learn(tombstones.QUOTE, keys)
        return True

    def _is_partly_forgotten(self, session: str) -> bool:
        """True if a session has lost some of its messages."""
        if session in self._partly_forgotten:
            return True
        return self._has_tombstone(tombstones.PARTLY_FORGOTTEN, session)

    def _mentions_forgotten_id(self, line: bytes) -> bool:
        """True if a line that does not parse names a forgotten message or its session."""
        ids = re.findall(records.UUID_PATTERN, line.decode("utf-8", "replace"))
        return any(
            self._is_partly_forgotten(key) or self._has_tombstone(tombstones.MESSAGE, key)
            for key in ids
        )

    def _filed_forgotten_note(self, call: Record) -> bool:
        """True if a tool call handed mempalace the text of a note that is now forgotten."""
        keys = map(tombstones.text_key, own_output.note_texts(call))
        return self._has_any_tombstone(tombstones.TEXT, keys)

    def _copies_forgotten_note(self, record: Record) -> bool:
        """True if a record is the client's copy of a call that filed a forgotten note."""
        return any(map(self._filed_forgotten_note, record_copies.copied_calls(record)))

    def _quotes_forgotten(self, line: bytes, record: Record) -> bool:
        """True if our output in a record quotes a forgotten drawer, message or title."""
        keys = (records.uuid_of(record), *own_output.output_keys(line, record))
        if self._has_any_tombstone(tombstones.QUOTE, keys):
            return True
        text = own_output.all_text(record)
        ids = own_output.quoted_ids(text)
        return (
            self._has_any_tombstone(tombstones.DRAWER, ids)
            or self._has_any_tombstone(tombstones.MESSAGE, ids)
            or any(map(self._starts_partly_forgotten, own_output.quoted_sessions(text)))
            or any(
                self._starts_partly_forgotten(key)
                and not titles.has_session_with_prefixes(self._ledger, key, title)
                for key, title in own_output.listed_sessions(text)
            )
        )

    def _starts_partly_forgotten(self, start: str) -> bool:
        """True if the id of a partly forgotten session begins with this text."""
        if len(start) < tombstones.SHORTEST_PREFIX:
            return self._has_tombstone(tombstones.PARTLY_FORGOTTEN, start)
        return tombstones.has_prefix(self._ledger, tombstones.PARTLY_FORGOTTEN, start)


def _thread_key(record: Record) -> str:
    """Build a key for a record's session, which tells its subagents from its main thread."""
    return f"{records.session_of(record)} {records.is_from_subagent(record)}"


def _queued_prompt_key(record: Record) -> str:
    """Build "FORM DIGEST" for a queued prompt, or "" for any other record."""
    if not (prompt := record_copies.queued_prompt(record)):
        return ""
    form = "attached" if prompt.is_attachment else "absorbed"
    return f"{form} {tombstones.text_key(prompt.text)[:8]}"


def _serialise(record: object) -> _LineAndRecord:
    """Return a record as a line of JSON, together with the record itself."""
    return json.dumps(record, separators=(",", ":")).encode() + b"\n", record
