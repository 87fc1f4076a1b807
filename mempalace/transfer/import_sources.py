"""Files another palace's sources and their archive."""

from __future__ import annotations

import json

from mempalace.agents.claude_code import transcripts
from mempalace.core import projects
from mempalace.ledger.conversations import archive
from mempalace.ledger.file.connection import Ledger
from mempalace.ledger.sharing import inbound
from mempalace.transfer.fields import Fields
from mempalace.transfer.gate import Gate


class Sources:
    def __init__(self, ledger: Ledger, gate: Gate) -> None:
        self._ledger = ledger
        self._gate = gate
        self._sources: dict[int, tuple[int, inbound.ImportedSource]] = {}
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
        if projects.is_excluded(Fields(state, "source").optional("folder"), self._gate.config):
            self._excluded.add(source.path)
        if self._excluded & {source.path, transcripts.transcript_of(source.path)}:
            source = inbound.ImportedSource(source.path)
        row = inbound.source_row(self._ledger, source)
        self._sources[record.get("id", 0)] = row, source
        if not record.get("replaced", True) and (source.offset or not state):
            counts = Fields(unknown := record.get("unknown", dict[str, int]()), "source")
            self._resumable.append((row, source, {kind: counts.get(kind, 0) for kind in unknown}))

    def take_chunk(self, record: Fields) -> bool | None:
        row, source = self.named_by(record)
        if not source.offset:
            return None
        is_transcript = "session" in json.loads(source.state)
        data = self._gate.screen.archived(source.path, record.data(), is_transcript)
        chunk = archive.Chunk(*record.range(), data)
        return inbound.extend_archive(self._ledger, row, chunk)

    def named_by(self, record: Fields) -> tuple[int, inbound.ImportedSource]:
        if (number := record.get("source", 0)) not in self._sources:
            raise record.wrong("source")
        return self._sources[number]

    def finish(self) -> None:
        """Every record has arrived."""
        with self._ledger.writing():
            for resumable in self._resumable:
                inbound.resume_from(self._ledger, *resumable)
