"""Saves a conversation in any format.

A log that grows by lines is followed by a cursor, like a transcript. Any other file is read whole
when it has changed, and only what the palace lacks of it is archived.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from functools import partial
from itertools import groupby
from typing import IO, Any, BinaryIO

from mempalace.agents import own_output, records
from mempalace.agents.archive_reader import ArchiveReader
from mempalace.agents.reading import formats, json_stream, tailing
from mempalace.agents.reading.translator import Surroundings, Translator
from mempalace.capture.exclusions import Outcome, scope_refusal
from mempalace.capture.save import Batch, Saver, first_state
from mempalace.core import clock, json_lines, model, projects
from mempalace.core.config import Config
from mempalace.core.json_lines import Record
from mempalace.core.model import Client, Message
from mempalace.ledger.conversations import archive, revising, sources, wings
from mempalace.ledger.conversations.messages import is_filed
from mempalace.ledger.file import markers
from mempalace.ledger.file.compression import ZSTD
from mempalace.ledger.file.connection import Ledger

FORMAT = "format"  # in the state of each source that is saved here

_DAMAGED = "damaged"  # in the state too, so that mining such a file again does not pass for success
_WORTH_SIEVING = 20_000  # bytes; for less, numpy is not imported

_Screened = tuple[str, bytes, object]  # a session, a line, and its record


class ConversationSaver(Saver):
    """`between_batches` is told how far into its file a save has come, and may raise to stop it."""

    codec = ZSTD

    def __init__(
        self,
        ledger: Ledger,
        config: Config,
        wing: str | None = None,
        *,
        refills: bool = False,
        between_batches: Callable[[int], None] = lambda position: None,
    ) -> None:
        super().__init__(ledger, config, wing, refills=refills)
        self.read_ahead: Callable[[str, str], Iterable[Batch]] = lambda path, transcript: ()
        self._screen.suspects = _suspects
        self.skipped: Counter[str] = Counter()
        self.cut_off: list[str] = []
        self._between_batches = between_batches

    def save_any(self, path: str, *, expects_chat: bool = False, scoped: bool = False) -> str:
        """Give the `Outcome`. A `scoped` save keeps to what `install` covered."""
        cursor = sources.load_cursor(self._ledger, path)
        if cursor.offset and FORMAT not in cursor.state:
            if (outcome := self.save(path)) != Outcome.FOREIGN:
                return outcome
        elif cursor.seen == tailing.appearance(os.stat(path)):
            self.cut_off += [path] * (_DAMAGED in cursor.state and not scoped)
            return Outcome.UNCHANGED
        with open(path, "rb") as file:
            if own_output.is_export(file.read(own_output.EXPORT_HEAD)):
                return Outcome.OWN_EXPORT
            if not (found := formats.identify(file, expects_chat)):
                return Outcome.FOREIGN
            if found.is_transcript:
                return self.save(path)
            if refusal := self._refusal(path, file, found, scoped and not cursor.id):
                return refusal
            if found.framing == formats.LINES:
                return self._follow(path, file, found)
            return self._read_whole(path, file, found, cursor)

    def batches(self, path: str, transcript: str, file: BinaryIO) -> Iterator[Batch]:
        """Those that another process has read already come first."""
        yield from self.read_ahead(path, transcript)
        yield from super().batches(path, transcript, file)

    def lacks_anything(self, path: str) -> bool:
        """Whether a file has a message that a save would file, and the palace does not have."""
        with open(path, "rb") as file:
            if not (found := formats.identify(file, expects_chat=True)):
                return True
            cursor = self._fresh_cursor(path, file, found, sources.load_cursor(self._ledger, path))
            reader, latest = ArchiveReader(cursor.state, _no_spill), {}
            translated = self._translator(path, file, found, cursor).translate(found.values(file))
            for batch in _batches(translated):
                for _, _, record in self._screened(batch, cursor.state):
                    reader.read(record, 0)
                for message in reader.messages:
                    latest[message.uuid, message.part] = is_filed(self._ledger, message)
                latest = {key: filed for key, filed in latest.items() if not filed}
                reader.messages.clear()
        return bool(latest)

    def file_messages(self, messages: list[Message], source: int) -> None:
        """Of a message that is written again, the last revision counts, in the first's place."""
        latest: dict[object, Message] = {}
        for message in messages:
            key = (message.origin.session_id, message.uuid, message.part)
            latest[key if message.revises else message] = message
        fresh = [
            message
            for message in latest.values()
            if not (message.revises and revising.revise(self._ledger, message, source))
        ]
        self.messages += len(latest) - len(fresh)
        super().file_messages(fresh, source)

    def _refusal(self, path: str, file: IO[bytes], found: formats.Format, scoped: bool) -> str:
        translator = self._translator(path, file, found, model.SourceCursor())
        first = next(
            (each for each in translator.translate(found.values(file)) if "message" in each), None
        )
        if first is None:
            self.skipped += translator.skipped
            return Outcome.NO_MESSAGES
        if projects.is_excluded(folder := records.folder(first), self._config):
            return Outcome.EXCLUDED
        return scope_refusal(self._config, folder, _modified(file)) if scoped else ""

    def _follow(self, path: str, file: BinaryIO, found: formats.Format) -> str:
        while True:
            status, stored = os.fstat(file.fileno()), sources.load_cursor(self._ledger, path)
            cursor = tailing.resume(file, status, stored)
            if cursor.state.get(FORMAT) != found.name:
                cursor = self._fresh_cursor(path, file, found, stored)
            start, deletions = cursor.offset, markers.deletions(self._ledger)
            lines = tailing.read_lines(file, status, cursor)
            translator = self._translator(path, file, found, cursor)
            values = (json_stream.parse_line(line) for line in lines if not line.isspace())
            reader = ArchiveReader(cursor.state, _no_spill)
            screened = [*self._screened(map(_line, translator.translate(values)), cursor.state)]
            for _, _, record in screened:
                reader.read(record, start)
            chunk = archive.Chunk(start, cursor.offset, b"".join(each[1] for each in screened))
            if self.commit(path, Batch(cursor, chunk, reader.found, deletions)):
                self.skipped += translator.skipped
                if cursor.seen:
                    return Outcome.SAVED
            self._between_batches(cursor.offset)

    def _read_whole(
        self, path: str, file: IO[bytes], found: formats.Format, stored: model.SourceCursor
    ) -> str:
        """The cursor counts the bytes that were archived, since the file is never resumed."""
        seen = tailing.appearance(os.fstat(file.fileno()))
        cursor = self._fresh_cursor(path, file, found, stored)
        translator = self._translator(path, file, found, cursor)
        for batch in _batches(translator.translate(found.values(file))):
            if not self._save_news(path, cursor, batch):
                return Outcome.OVERTAKEN
            self._between_batches(file.tell())
        cursor.seen = seen
        if translator.skipped.keys() & {json_stream.CUT_OFF, json_stream.NOT_JSON}:
            cursor.state[_DAMAGED] = True
            self.cut_off.append(path)
        with self._ledger.writing():
            sources.store_cursor(self._ledger, path, cursor)
        self.skipped += translator.skipped
        return Outcome.SAVED

    def _save_news(
        self, path: str, cursor: model.SourceCursor, batch: list[tuple[str, bytes]]
    ) -> bool:
        start = cursor.offset
        while True:
            deletions = markers.deletions(self._ledger)
            reader = ArchiveReader(cursor.state, _no_spill)
            data = self._news(self._screened(batch, cursor.state), reader, cursor.state, start)
            cursor.offset = start + len(data)
            chunk = archive.Chunk(start, cursor.offset, data)
            if self.commit(path, Batch(cursor, chunk, reader.found, deletions)):
                return True
            if deletions == markers.deletions(self._ledger):
                return False

    def _news(
        self, screened: Iterable[_Screened], reader: ArchiveReader, state: dict[str, Any], at: int
    ) -> bytes:
        """The lines with new messages, and the other lines of their sessions. Only the new
        messages are left in `reader`."""
        lines, fresh = [], []
        sessions = {state.get("last_with_news")}
        for session, line, record in screened:
            reader.read(record, at)
            news = [message for message in reader.messages if not is_filed(self._ledger, message)]
            self.known += len(reader.messages) - len(news)
            if news or not reader.messages:
                lines.append((session, line))
            if news:
                sessions.add(session)
                state["last_with_news"] = session
            fresh += news
            reader.messages.clear()
        reader.messages = fresh
        return b"".join(line for session, line in lines if session in sessions)

    def _screened(
        self, lines: Iterable[tuple[str, bytes]], state: dict[str, Any]
    ) -> Iterator[_Screened]:
        """A pause in one session of a file says nothing about the next."""
        for session, group in groupby(lines, key=lambda each: each[0]):
            if session and session != state["screen"].get("session"):
                state["screen"] = {"session": session, "has_spoken": True}
            listed = [line for _, line in group]
            for _, line, record in self._screen.lines(
                listed, 0, state["screen"], state["modified"]
            ):
                yield state["screen"].get("session", ""), line, record
            state["was_paused"] = state.get("was_paused") or state["screen"].get("was_paused")

    def _fresh_cursor(
        self, path: str, file: IO[bytes], found: formats.Format, stored: model.SourceCursor
    ) -> model.SourceCursor:
        cursor = tailing.start_over(stored)
        cursor.state = first_state(path, _modified(file)) | {FORMAT: found.name, "screen": {}}
        if found.translator.client == Client.CHAT_LOG:
            cursor.state["translator"] = stored.state.get("translator", {})
        return cursor

    def _translator(
        self, path: str, file: IO[bytes], found: formats.Format, cursor: model.SourceCursor
    ) -> Translator:
        cursor.state["modified"] = modified = _modified(file)
        earlier = partial(sources.translator_state, self._ledger)
        surroundings = Surroundings(path, modified, self._known_folders, earlier)
        return found.translator(cursor.state.setdefault("translator", {}), surroundings)

    def _known_folders(self) -> list[str]:
        config = self._config
        return [*wings.folders(self._ledger), *config.exclude, *config.scopes, *config.wing_aliases]


def _suspects(lines: list[bytes]) -> Container[int]:
    if sum(map(len, lines)) < _WORTH_SIEVING:
        return range(len(lines))
    from mempalace.masking import sieve

    return sieve.suspects(lines)


def _modified(file: IO[bytes]) -> int:
    return clock.modified(os.fstat(file.fileno()))


def _no_spill(folder: str, name: str) -> None:
    return None


def _line(record: Record) -> tuple[str, bytes]:
    return json_lines.label(record.get("sessionId")), json_lines.as_line(record)


def _batches(translated: Iterable[Record]) -> Iterator[list[tuple[str, bytes]]]:
    """One ends after a message if it can, so that a session's header stays with its first."""
    batch, size = [], 0
    for record in translated:
        batch.append(_line(record))
        size += len(batch[-1][1])
        if size > tailing.BATCH * (1 if "message" in record else 8):
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
