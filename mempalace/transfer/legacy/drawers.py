"""Converts 3.x's drawers to records. Each keeps its id, wing, room, date and text."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum, auto
from fnmatch import fnmatchcase
from typing import NamedTuple

from mempalace.agents import session_files
from mempalace.agents.claude_code import transcripts
from mempalace.agents.reading.json_line import UnreadableRecord
from mempalace.agents.records import UUID_PATTERN
from mempalace.conversation.messages import Client, Role
from mempalace.core import clock
from mempalace.core.config import Config
from mempalace.core.json_lines import Record, label, text
from mempalace.core.progress import Progress
from mempalace.screen.screening import Screen
from mempalace.store import legacy_copies, tombstones
from mempalace.store.connection import Ledger
from mempalace.text import chunking
from mempalace.text.rooms import GENERAL
from mempalace.transfer.legacy.databases import TEXT, Collection

_LEAST_OVERLAP, _MOST_OVERLAP = 10, 400  # of neighbouring drawers of a file
_ROWS_AT_ONCE = 1000


class _Kind(Enum):
    """What a 3.x drawer is a piece of."""

    CONVERSATION = auto()
    NOTE = auto()
    FILE = auto()


class _Document(NamedTuple):
    """A conversation, note or file that 3.x cut into several drawers."""

    kind: _Kind
    name: str
    path: str = ""


class LegacyDrawers:
    """Turns a 3.x collection into records. `left_out` counts drawers of forgotten sessions."""

    def __init__(self, rows: Collection, ledger: Ledger, config: Config, modified: int) -> None:
        self.left_out = 0
        self._rows = rows
        self._screen = Screen(config, ledger)
        self._config = config
        self._modified = modified
        self._wing_of_folder: dict[str, str] = {}

    def records(self, progress: Progress) -> Iterator[Record | UnreadableRecord]:
        """Convert a 3.x palace's drawers to export records: wings, sessions, notes and files."""
        documents: dict[_Document, list[tuple[str, int, str]]] = {}
        wings = {}
        for name in self._rows.ids():
            if not (row := self._rows.read(name)):
                yield UnreadableRecord("a drawer that is damaged")
            elif text(row.get(TEXT)) and row.get("room") != "_registry":
                index = _positive_or_zero(row.get("chunk_index"))
                order = (text(row.get("timestamp")), index, name)
                documents.setdefault(_document_of(name, row), []).append(order)
                if wing := label(row.get("wing")):
                    wings[wing] = self._wing_of_folder[os.path.dirname(_source_path(row))] = wing
        yield from ({"type": "wing", "name": wing, "is_unclaimed": True} for wing in wings)
        progress.start("Importing", sum(map(len, documents.values())))
        for number, (document, pieces) in enumerate(documents.items()):
            names = [name for _, _, name in sorted(pieces)]
            if document.kind == _Kind.NOTE:
                yield from self._note_record(document.name, self._read(names))
            elif document.kind == _Kind.FILE:
                rows = self._read(names)
                texts = self._mask_together([row[TEXT] for row in rows.values()], _MOST_OVERLAP)
                for (name, row), masked in zip(rows.items(), texts, strict=True):
                    yield from self._note_record(name, {name: row | {TEXT: masked}})
            else:
                yield from self._conversation_records(document, number, names)
            progress.advance(len(names))

    def _read(self, names: list[str]) -> dict[str, Record]:
        """Read the drawers with these ids, skipping damaged ones."""
        return {name: row for name in names if (row := self._rows.read(name))}

    def _note_record(self, name: str, rows: dict[str, Record]) -> Iterator[Record]:
        """Join 3.x drawers into one note's export record, unless it may quote forgotten text."""
        first = next(iter(rows.values()))
        session = legacy_copies.checkpoint_session(first[TEXT])
        if self._screen.is_forgotten(tombstones.PARTLY_FORGOTTEN, session):
            self.left_out += len(rows)
            return
        is_diary = first.get("type") == "diary_entry" or name.startswith("diary_")
        role = Role.FILE if _is_file(first) else Role.NOTE
        yield {
            "type": "note",
            "uuid": name,
            **self._place(first),
            "role": Role.DIARY if is_diary else role,
            "text": "".join(row[TEXT] for row in rows.values()),
            "drawers": [{"id": each, "length": len(row[TEXT])} for each, row in rows.items()],
            "author": label(first.get("agent") or first.get("added_by")) or "mempalace",
            "topic": label(first.get("topic")),
            "source_file": _source_path(first),
            "line": _positive_or_zero(first.get("line_start")),
            # The hooks of 3.x filed a checkpoint at every save, with only clipped prompts in it.
            "superseded": is_diary and first[TEXT].startswith(legacy_copies.CHECKPOINT),
        }

    def _conversation_records(
        self, document: _Document, source: int, names: list[str]
    ) -> Iterator[Record]:
        """Yield the export records of a 3.x conversation, with a message for each old drawer."""
        # The text that was forgotten there may be in any of these drawers.
        if self._screen.is_forgotten(tombstones.PARTLY_FORGOTTEN, document.name):
            self.left_out += len(names)
            return
        folder = self._excluded_folder(document.path) if self._config.exclude else ""
        yield {"type": "source", "id": source, "path": document.path or "MemPalace 3.x"}
        for start in range(0, len(names), _ROWS_AT_ONCE):
            rows = self._read(names[start : start + _ROWS_AT_ONCE])
            texts = self._mask_together([row[TEXT] for row in rows.values()])
            places = {name: self._place(row) for name, row in rows.items()}
            if not start:
                session = {"session_id": document.name, "client": Client.LEGACY, "folder": folder}
                yield {"type": "session", "wing": places[next(iter(places))]["wing"], **session}
            for (name, place), piece in zip(places.items(), texts, strict=True):
                yield {
                    "type": "message",
                    "session_id": document.name,
                    "agent": Client.LEGACY,
                    "uuid": name,
                    "role": Role.IMPORTED,
                    "timestamp": place["timestamp"],
                    "text": piece,
                    "drawers": [{"id": name, "length": len(piece)}],
                    "opens": True,
                    "source": source,
                }
            for (name, place), piece in zip(places.items(), texts, strict=True):
                drawer = {"type": "drawer", "session_id": document.name, "room_is_chosen": True}
                for number in range(len(chunking.split(piece)) - 1):
                    own = f"{name}_{number}" if number else name
                    yield drawer | place | {"id": own}

    def _mask_together(self, texts: list[str], overlap: int = 0) -> list[str]:
        """Mask consecutive drawers as one text, since 3.x may have cut through a secret."""
        parts, pieces = [], []
        end, before = 0, ""
        for each in texts:
            sizes = range(min(overlap, len(each)), _LEAST_OVERLAP, -1)
            shared = next((size for size in sizes if before.endswith(each[:size])), 0)
            is_cut_at_a_line = not shared and 0 < len(before) < chunking.DRAWER_SIZE
            parts.append(f"\n{each}" if is_cut_at_a_line else each[shared:])
            end += len(parts[-1])
            before = each
            pieces.append((end - len(each), end))
        return list(self._screen.masker.mask_pieces("".join(parts), pieces))

    def _excluded_folder(self, path: str) -> str:
        """Find an excluded folder that a 3.x conversation ran in or is stored in, or ""."""
        folders = [os.path.dirname(path)]
        with suppress(OSError):
            folders.append(transcripts.Transcript(path, path).starting_folder() or "")
        # Of a transcript that is gone, only Claude Code's spelling of its folder is left.
        spelled = path.partition("/projects/")[2].partition("/")[0] + "-"
        for entry in self._config.exclude:
            pattern = "*".join(map(session_files.folder_name, entry.rstrip("/").split("*")))
            if fnmatchcase(spelled, f"{'' if entry.startswith('/') else '*-'}{pattern}-*"):
                folders.append(entry)
        return next(filter(self._screen.is_excluded, folders), "")

    def _place(self, row: Record) -> Record:
        """Read a 3.x drawer's wing, room and time. With no wing, it takes its source folder's."""
        nearby = (
            self._wing_of_folder.get(os.path.dirname(_source_path(row)))
            if _source_path(row)
            else None
        )
        keys = ("timestamp", "authored_at", "filed_at", "date")
        times = (clock.parse(row.get(key), local=True) for key in keys)
        return {
            "wing": label(row.get("wing")) or nearby or GENERAL,
            "room": label(row.get("room")) or GENERAL,
            "timestamp": clock.to_iso(next(filter(None, times), self._modified)),
        }


def _document_of(name: str, row: Record) -> _Document:
    """Work out which conversation, note or file a 3.x drawer is a piece of."""
    path = _source_path(row)
    if row.get("ingest_mode") not in ("convos", "sweep"):
        if _is_file(row):
            return _Document(_Kind.FILE, "", path)
        parent = label(row.get("parent_entry_id") or row.get("parent_drawer_id"))
        return _Document(_Kind.NOTE, parent or name)
    # Claude Code and Codex both end a file's name with its session's id.
    stem = os.path.basename(session_files.transcript_of(path) if "/subagents/" in path else path)
    named = re.search(rf"({UUID_PATTERN})\.jsonl\Z", stem)
    session = label(row.get("session_id")) or (named[1] if named else "")
    return _Document(_Kind.CONVERSATION, session or legacy_copies.session_of_file(path), path)


def _is_file(row: Record) -> bool:
    """True if a 3.x drawer was mined from a project file."""
    return bool(_source_path(row)) and ("line_start" in row or "source_mtime" in row)


def _source_path(row: Record) -> str:
    """Return the path of the file that a 3.x drawer was mined from, or ""."""
    return label(row.get("source_file"))


def _positive_or_zero(value: object) -> int:
    return value if isinstance(value, int) and value > 0 else 0
