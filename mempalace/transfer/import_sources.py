"""Stores another palace's sources and their archive."""

from __future__ import annotations

import json
import os
from contextlib import suppress

from mempalace.agents import session_files
from mempalace.agents.reading import tailing
from mempalace.agents.reading.json_line import parse_line
from mempalace.conversation.cursor import SourceKind, source_kind
from mempalace.core.json_lines import Record
from mempalace.store import archive, origins
from mempalace.transfer import inbound
from mempalace.transfer.incoming import Incoming
from mempalace.transfer.records import Fields, key_of


class Sources:
    def __init__(self, incoming: Incoming) -> None:
        self._ledger = incoming.ledger
        self._incoming = incoming
        self._sources: dict[int, tuple[int, inbound.ImportedSource]] = {}
        self._rows: dict[str, int] = {}
        self._excluded: set[str] = set()  # a transcript comes before its side files
        self._resumable: list[tuple[int, inbound.ImportedSource, dict[str, int]]] = []

    def take_source(self, record: Fields) -> None:
        state = record.get("state", dict[str, object]())
        source = inbound.ImportedSource(
            record.text("path"),
            record.get("offset", 0),
            record.get("checksum", 0),
            record.get("edges", 0),
            json.dumps(state),
            record.get("watermark", 0),
            record.get("has_known_gaps", False),
        )
        if self._incoming.screen.is_excluded(Fields(state, "source").optional("folder")):
            self._excluded.add(source.path)
        owners = session_files.transcript_of(source.path), _described_by(source.path)
        if self._excluded & {source.path, *owners}:
            source = inbound.ImportedSource(source.path)
        row = inbound.source_row(self._ledger, source)
        self._sources[record.get("id", 0)] = row, source
        if not record.get("replaced", True) and (source.offset or not state):
            counts = Fields(unknown := record.get("unknown", dict[str, int]()), "source")
            self._resumable.append((row, source, {kind: counts.get(kind, 0) for kind in unknown}))

    def take_chunk(self, record: Fields) -> bool | None:
        if self._incoming.author:
            return self._take_pulled_chunk(record, self._incoming.author)
        row, source = self.named_by(record)
        if not source.offset:
            return None
        chunk = self._screened(record, source.path, json.loads(source.state))
        return inbound.extend_archive(self._ledger, row, chunk)

    def named_by(self, record: Fields) -> tuple[int, inbound.ImportedSource]:
        if self._incoming.author:  # a server has no source records, so each names its file
            source = inbound.ImportedSource(record.text("path"))
            if source.path not in self._rows:
                self._rows[source.path] = inbound.source_row(self._ledger, source)
            return self._rows[source.path], source
        if (number := record.get("source", 0)) not in self._sources:
            raise record.wrong("source")
        return self._sources[number]

    def is_excluded_subagent(self, source: inbound.ImportedSource) -> bool:
        return source.path in self._excluded and session_files.is_subagent_transcript(source.path)

    def finish(self) -> None:
        """Every record has arrived."""
        found = [(row, self._as_here(row, source), rest) for row, source, rest in self._resumable]
        with self._ledger.writing():
            for resumable in found:
                inbound.resume_from(self._ledger, *resumable)

    def _as_here(self, row: int, source: inbound.ImportedSource) -> inbound.ImportedSource:
        """A transcript that came without its checksums gets those of the file here, if that has
        the last prompt in the same place. Any other is read again from its start."""
        if source.edges or source_kind(json.loads(source.state)) != SourceKind.TRANSCRIPT:
            return source
        offset, uuid = inbound.last_prompt(self._ledger, row)
        if uuid and offset < source.offset and os.path.isfile(source.path):
            with suppress(OSError), open(source.path, "rb") as file:
                file.seek(offset)
                has_message = uuid.encode() in file.readline(source.offset - offset)
                file.seek(source.offset - 1)
                if has_message and file.read(1) == b"\n":
                    checksum, edges = tailing.checksums(file, source.offset)
                    return source._replace(checksum=checksum, edges=edges)
        return source

    def _take_pulled_chunk(self, record: Fields, author: origins.Author) -> bool:
        incoming, path = self._incoming, record.text("path")
        state = parse_line(record.get("state", "{}").encode(errors="replace"))
        if not isinstance(state, dict):
            raise record.wrong("state")
        session = session_files.session_of(path)
        if source_kind(state) == SourceKind.SIDE_FILE:  # it comes after its session's messages
            is_excluded = bool(incoming.config.exclude) and not origins.is_here(
                self._ledger, session
            )
        else:
            is_excluded = incoming.screen.is_excluded(Fields(state, "archive").optional("folder"))
        if is_excluded or not incoming.is_authors(session):
            return False
        version = key_of(author.person, author.machine, record.get("version", 0))
        chunk = self._screened(record, path, state)
        inbound.put_chunk(self._ledger, path, version, json.dumps(state), chunk)
        return True

    def _screened(self, record: Fields, path: str, state: Record) -> archive.Chunk:
        data = self._incoming.screen.archived(path, record.data(), source_kind(state))
        return archive.Chunk(*record.range(), data)


def _described_by(path: str) -> str:
    """For a subagent's description, the path of its transcript."""
    return path.replace(".meta.json", ".jsonl")
