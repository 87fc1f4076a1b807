"""Finds Claude Code's transcripts, reads them with their side files, and mends restored ones."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Iterator

from mempalace.agents import records
from mempalace.agents.contract import History, LineBatch
from mempalace.agents.reading import tailing
from mempalace.agents.session_files import (
    find_transcripts,
    initial_state,
    is_transcript_path,
    paths_in,
    side_folder,
)
from mempalace.conversation.cursor import SourceCursor, SourceKind
from mempalace.core import json_lines, limits, platform
from mempalace.core.json_lines import Record
from mempalace.masking.masker import is_masked

_PROBED_LINES = 200  # a file with no record of Claude Code's in so many lines is something else


class Transcript(History):
    """The history in a Claude Code transcript, of a session or of one of its subagents."""

    kind = SourceKind.TRANSCRIPT

    def __init__(self, path: str, main: str) -> None:
        super().__init__(path)
        self._main = main  # the session's own transcript: this one, unless it is a subagent's

    def read(self, stored: SourceCursor) -> Iterator[LineBatch]:
        """Yield the transcript's lines after the stored cursor, in batches."""
        for stretch in tailing.follow(self, stored):
            stretch.cursor.state = stretch.cursor.state or initial_state(self._main, self.modified)
            yield stretch

    def starting_folder(self) -> str | None:
        """Find the session's first folder: "" if none yet, None if this is no transcript."""
        recognised = False
        with open(self.path, "rb") as file:
            for number, line in enumerate(iter(lambda: json_lines.read_line(file), b"")):
                for _, value in records.split_records(line):
                    if isinstance(value, dict) and records.is_claude_code_record(value):
                        recognised = True
                        if folder := records.folder(value):
                            return folder
                if not recognised and number >= _PROBED_LINES:
                    break
        return "" if recognised else None

    def last_time(self) -> int | None:
        """Return the time of the transcript's last record that has one, or None."""
        return next(filter(None, map(records.timestamp, tailing.records_from_end(self.path))), None)

    def has_messages(self) -> bool:
        """True if the transcript has a record with a message."""
        return any(map(records.message_blocks, tailing.records_from_end(self.path)))

    def is_turn_unwritten(self, reply: str) -> bool:
        """True if Claude Code has not yet written this final reply to the transcript."""
        return bool(reply.strip()) and not (os.path.isfile(self.path) and self._ends_with(reply))

    def _ends_with(self, reply: str) -> bool:
        """True if the transcript's last turn is this reply."""
        for record in tailing.records_from_end(self.path):
            if record.get("type") == "user" and not record.get("isMeta"):
                return False
            if record.get("type") == "assistant":
                texts = [records.text_of(block).strip() for block in records.message_blocks(record)]
                if any(texts):
                    return reply.strip().endswith(next(filter(None, reversed(texts))))
        return False

    def side_files(self) -> Iterator[tuple[str, os.stat_result]]:
        """Yield the path and status of each file in the session's folder beside the transcript.

        Links are left out, as they could lead to any of the user's files.
        """
        errors: list[OSError] = []
        for parent, folders, names in platform.walk(side_folder(self.path), onerror=errors.append):
            folders.sort()
            for name in sorted(names):
                try:
                    status = os.lstat(path := platform.join(parent, name))
                except OSError as error:
                    errors.append(error)
                    continue
                if stat.S_ISREG(status.st_mode):
                    yield path, status
        # Last, so that the failure to open one costs no other file.
        denied = (error.filename for error in errors if isinstance(error, PermissionError))
        yield from ((folder, os.stat(self.path)) for folder in denied)

    def conversation_in(self, path: str) -> Transcript | None:
        """Make a reader for a file that is this session's or a subagent's transcript, or None."""
        return Transcript(path, self._main) if is_transcript_path(path, self._main) else None

    def read_spill(self, folder: str, name: str) -> bytes | None:
        """Read a file of large tool output from this session or the one it forked from, or None."""
        own = side_folder(self._main)
        for parent in (own, platform.join(os.path.dirname(own), folder)):
            path = platform.join(parent, "tool-results", name)
            is_plain = os.path.isfile(path) and platform.realpath(path) == path
            if is_plain and os.path.getsize(path) <= limits.LONGEST_RECORD:
                with open(path, "rb") as file:
                    return file.read()
        return None


def find_in_projects(folder: str) -> Iterator[str]:
    """Yield the transcripts in the `projects` folder, also where a moved project is linked."""
    yield from find_transcripts(folder)
    for path in paths_in(folder):
        if os.path.islink(path):
            yield from find_transcripts(path)


def mend_for_resume(lines: Iterable[bytes], has_gaps: bool) -> Iterator[bytes]:
    """Yield a transcript's lines, repaired so that Claude Code can resume the session.

    Masked thinking is left out, since its signature no longer holds. A record whose parent is
    missing gets an earlier record as its parent.
    """
    moved: Record = {}  # the parent of each record that is left out
    seen: set[str] = set()
    last = None
    for line, record in _whole_records(lines):
        if not isinstance(record, dict) or not (uuid := json_lines.label(record.get("uuid"))):
            yield line
            continue
        parent = json_lines.label(record.get("parentUuid"))
        is_cut_off = has_gaps and parent and parent not in seen
        mended = record
        if parent in moved or is_cut_off:
            mended = record | {"parentUuid": moved.get(parent, last)}
        blocks = records.message_blocks(record)
        kept = [block for block in blocks if not is_masked(str(block.get("thinking", "")))]
        if blocks and not kept:
            moved[uuid] = mended.get("parentUuid")
            continue
        if kept != blocks:
            mended = mended | {"message": json_lines.member(record, "message") | {"content": kept}}
        seen.add(uuid)
        last = uuid
        yield line if mended is record else json_lines.as_line(mended)


def _whole_records(lines: Iterable[bytes]) -> Iterator[tuple[bytes, object]]:
    """Yield each record as its own line, with its parsed value, splitting lines with several."""
    for line in lines:
        pieces = records.split_records(line)
        for piece, record in pieces:
            yield piece.rstrip(b"\n") + b"\n" if len(pieces) > 1 else piece, record
