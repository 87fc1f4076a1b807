"""The kinds of drawer in MemPalace 3.x. Each keeps its id, wing, room, date and text."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import NamedTuple

from mempalace.agents import session_files
from mempalace.agents.claude_code import transcripts
from mempalace.agents.reading.json_line import Unread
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

_CONVERSATION, _NOTE, _FILE = "conversation", "note", "file"
_LEAST_OVERLAP, _MOST_OVERLAP = 10, 400  # of neighbouring drawers of a file
_ROWS_AT_ONCE = 1000


class _Whole(NamedTuple):
    """What several rows are pieces of."""

    kind: str
    name: str
    path: str = ""


class LegacyDrawers:
    def __init__(self, rows: Collection, ledger: Ledger, config: Config, modified: int) -> None:
        self.left_out = 0
        self._rows = rows
        self._screen = Screen(config, ledger)
        self._config = config
        self._modified = modified
        self._wing_of_folder: dict[str, str] = {}

    def records(self, progress: Progress) -> Iterator[Record | Unread]:
        wholes: dict[_Whole, list[tuple[object, ...]]] = {}
        wings = {}
        for name in self._rows.ids():
            if not (row := self._rows.read(name)):
                yield Unread("a drawer that is damaged")
            elif text(row.get(TEXT)) and row.get("room") != "_registry":
                order = (text(row.get("timestamp")), _number(row.get("chunk_index")), name)
                wholes.setdefault(_whole_of(name, row), []).append(order)
                if wing := label(row.get("wing")):
                    wings[wing] = self._wing_of_folder[os.path.dirname(_path(row))] = wing
        yield from ({"type": "wing", "name": wing, "is_unclaimed": True} for wing in wings)
        progress.start("Importing", sum(map(len, wholes.values())))
        for number, (whole, pieces) in enumerate(wholes.items()):
            names = [str(piece[-1]) for piece in sorted(pieces)]
            if whole.kind == _NOTE:
                yield from self._note(whole.name, self._read(names))
            elif whole.kind == _FILE:
                rows = self._read(names)
                texts = self._masked([row[TEXT] for row in rows.values()], _MOST_OVERLAP)
                for (name, row), masked in zip(rows.items(), texts, strict=True):
                    yield from self._note(name, {name: row | {TEXT: masked}})
            else:
                yield from self._conversation(whole, number, names)
            progress.advance(len(names))

    def _read(self, names: list[str]) -> dict[str, Record]:
        return {name: row for name in names if (row := self._rows.read(name))}

    def _note(self, name: str, rows: dict[str, Record]) -> Iterator[Record]:
        first = next(iter(rows.values()))
        session = legacy_copies.checkpoint_session(first[TEXT])
        if self._screen.is_forgotten(tombstones.PARTLY_FORGOTTEN, session):
            self.left_out += len(rows)
            return
        is_diary = first.get("type") == "diary_entry" or name.startswith("diary_")
        yield {
            "type": "note",
            "uuid": name,
            **self._place(first),
            "role": Role.DIARY if is_diary else Role.FILE if _is_file(first) else Role.NOTE,
            "text": "".join(row[TEXT] for row in rows.values()),
            "drawers": [{"id": each, "length": len(row[TEXT])} for each, row in rows.items()],
            "author": label(first.get("agent") or first.get("added_by")) or "mempalace",
            "topic": label(first.get("topic")),
            "source_file": _path(first),
            "line": _number(first.get("line_start")),
            # Its hooks filed one of these at every save, with nothing in it but clipped prompts.
            "superseded": is_diary and first[TEXT].startswith(legacy_copies.CHECKPOINT),
        }

    def _conversation(self, whole: _Whole, source: int, names: list[str]) -> Iterator[Record]:
        # The text that was forgotten there may be in any of these drawers.
        if self._screen.is_forgotten(tombstones.PARTLY_FORGOTTEN, whole.name):
            self.left_out += len(names)
            return
        folder = self._excluded_folder(whole.path) if self._config.exclude else ""
        yield {"type": "source", "id": source, "path": whole.path or "MemPalace 3.x"}
        for start in range(0, len(names), _ROWS_AT_ONCE):
            rows = self._read(names[start : start + _ROWS_AT_ONCE])
            texts = self._masked([row[TEXT] for row in rows.values()])
            places = {name: self._place(row) for name, row in rows.items()}
            if not start:
                session = {"session_id": whole.name, "client": Client.LEGACY, "folder": folder}
                yield {"type": "session", "wing": places[next(iter(places))]["wing"], **session}
            for (name, place), piece in zip(places.items(), texts, strict=True):
                yield {
                    "type": "message",
                    "session_id": whole.name,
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
                drawer = {"type": "drawer", "session_id": whole.name, "room_is_chosen": True}
                for number in range(len(chunking.split(piece)) - 1):
                    own = f"{name}_{number}" if number else name
                    yield drawer | place | {"id": own}

    def _masked(self, texts: list[str], overlap: int = 0) -> list[str]:
        """3.x cut through words and blocks, so a secret may lie across several drawers."""
        parts, pieces, end, before = [], [], 0, ""
        for each in texts:
            sizes = range(min(overlap, len(each)), _LEAST_OVERLAP, -1)
            shared = next((size for size in sizes if before.endswith(each[:size])), 0)
            is_cut_at_a_line = not shared and 0 < len(before) < chunking.DRAWER_SIZE
            parts.append("\n" * is_cut_at_a_line + each[shared:])
            end, before = end + len(parts[-1]), each
            pieces.append((end - len(each), end))
        return list(self._screen.masker.mask_pieces("".join(parts), pieces))

    def _excluded_folder(self, path: str) -> str:
        """The folder that a conversation was held in or lies in, if config excludes that."""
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
        """A sweep gave no wing, so its drawers join those that came from the same folder."""
        nearby = self._wing_of_folder.get(os.path.dirname(_path(row))) if _path(row) else None
        keys = ("timestamp", "authored_at", "filed_at", "date")
        times = (clock.parse(row.get(key), local=True) for key in keys)
        return {
            "wing": label(row.get("wing")) or nearby or GENERAL,
            "room": label(row.get("room")) or GENERAL,
            "timestamp": clock.to_iso(next(filter(None, times), self._modified)),
        }


def _whole_of(name: str, row: Record) -> _Whole:
    path = _path(row)
    if row.get("ingest_mode") not in ("convos", "sweep"):
        if _is_file(row):
            return _Whole(_FILE, "", path)
        return _Whole(
            _NOTE, label(row.get("parent_entry_id") or row.get("parent_drawer_id")) or name
        )
    # Claude Code and Codex both end a file's name with its session's id.
    stem = os.path.basename(session_files.transcript_of(path) if "/subagents/" in path else path)
    named = re.search(rf"({UUID_PATTERN})\.jsonl\Z", stem)
    session = label(row.get("session_id")) or (named[1] if named else "")
    return _Whole(_CONVERSATION, session or legacy_copies.session_of_file(path), path)


def _is_file(row: Record) -> bool:
    return bool(_path(row)) and ("line_start" in row or "source_mtime" in row)


def _path(row: Record) -> str:
    return label(row.get("source_file"))


def _number(value: object) -> int:
    return value if isinstance(value, int) and value > 0 else 0
