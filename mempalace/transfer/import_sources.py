"""Stores another palace's sources and their archive."""

import json
import os
from contextlib import suppress
from typing import NamedTuple

from mempalace.agents import session_files
from mempalace.agents.reading import tailing
from mempalace.agents.reading.json_line import parse_line
from mempalace.conversation.cursor import SourceKind, source_kind
from mempalace.core.json_lines import Record
from mempalace.store import archive, origins
from mempalace.transfer import inbound
from mempalace.transfer.incoming import Incoming
from mempalace.transfer.records import Fields, key_of


class _Resumable(NamedTuple):
    """An imported source from whose cursor a mine may continue."""

    row: int
    source: inbound.ImportedSource
    unknown: dict[str, int]  # counts of its records of unknown types


class SourceImporter:
    """Stores the records of incoming source files and the chunks of their archive."""

    def __init__(self, incoming: Incoming) -> None:
        self._ledger = incoming.ledger
        self._incoming = incoming
        self._sources: dict[int, tuple[int, inbound.ImportedSource]] = {}
        self._rows: dict[str, int] = {}
        self._excluded: set[str] = set()  # a transcript comes before its side files
        self._resumable: list[_Resumable] = []

    def store_source(self, record: Fields) -> None:
        """Store an exported source's path and cursor, or only its path if it is excluded."""
        state = record.get("state", Record())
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
        owners = session_files.transcript_of(source.path), _subagent_transcript(source.path)
        if self._excluded & {source.path, *owners}:
            source = inbound.ImportedSource(source.path)
        row = inbound.find_or_add_source(self._ledger, source)
        self._sources[record.get("id", 0)] = row, source
        if not record.get("replaced", True) and (source.offset or not state):
            unknown = record.get("unknown", Record())
            counts = {kind: Fields(unknown, "source").get(kind, 0) for kind in unknown}
            self._resumable.append(_Resumable(row, source, counts))

    def store_chunk(self, record: Fields) -> bool | None:
        """Store a chunk of archive. True if it was added, None if its source keeps no archive."""
        if self._incoming.author:
            return self._store_pulled_chunk(record, self._incoming.author)
        row, source = self.source_of(record)
        if not source.offset:
            return None
        chunk = self._screened_chunk(record, source.path, json.loads(source.state))
        return inbound.extend_archive(self._ledger, row, chunk)

    def source_of(self, record: Fields) -> tuple[int, inbound.ImportedSource]:
        """Find the source that a record refers to, with its row in this palace."""
        if self._incoming.author:  # a server has no source records, so each names its file
            source = inbound.ImportedSource(record.text("path"))
            if source.path not in self._rows:
                self._rows[source.path] = inbound.find_or_add_source(self._ledger, source)
            return self._rows[source.path], source
        if (number := record.get("source", 0)) not in self._sources:
            raise record.malformed("source")
        return self._sources[number]

    def is_excluded_subagent(self, source: inbound.ImportedSource) -> bool:
        """True if the source is a subagent's transcript from an excluded folder."""
        return source.path in self._excluded and session_files.is_subagent_transcript(source.path)

    def finish(self) -> None:
        """Let later mines resume the imported files. Call this once every record has arrived."""
        checked = [self._with_local_checksums(each.row, each.source) for each in self._resumable]
        with self._ledger.writing():
            for each, source in zip(self._resumable, checked, strict=True):
                inbound.resume_from(self._ledger, each.row, source, each.unknown)

    def _with_local_checksums(
        self, row: int, source: inbound.ImportedSource
    ) -> inbound.ImportedSource:
        """Fill in an imported transcript's missing checksums from the same file on this machine.

        That file must have the last prompt in the same place. Any other is read from its start.
        """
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

    def _store_pulled_chunk(self, record: Fields, author: origins.Author) -> bool:
        """Store archive bytes from the sync server. False if excluded, or not the sender's own."""
        incoming, path = self._incoming, record.text("path")
        state = parse_line(record.get("state", "{}").encode(errors="replace"))
        if not isinstance(state, dict):
            raise record.malformed("state")
        session = session_files.session_of(path)
        if source_kind(state) == SourceKind.SIDE_FILE:  # it comes after its session's messages
            has_exclusions = bool(incoming.config.exclude)
            is_excluded = has_exclusions and not origins.is_here(self._ledger, session)
        else:
            is_excluded = incoming.screen.is_excluded(Fields(state, "archive").optional("folder"))
        if is_excluded or not incoming.is_saved_by_author(session):
            return False
        version = key_of(author.person, author.machine, record.get("version", 0))
        chunk = self._screened_chunk(record, path, state)
        inbound.put_pulled_chunk(self._ledger, path, version, json.dumps(state), chunk)
        return True

    def _screened_chunk(self, record: Fields, path: str, state: Record) -> archive.Chunk:
        """Decode incoming archive bytes, masking secrets and dropping what may not be kept."""
        data = self._incoming.screen.screen_imported_chunk(path, record.data(), source_kind(state))
        return archive.Chunk(*record.byte_range(), data)


def _subagent_transcript(path: str) -> str:
    """Turn the path of a subagent's description file into that of its transcript."""
    return path.replace(".meta.json", ".jsonl")
