"""Where Claude Code keeps transcripts and their side files, and quick looks at either end."""

from __future__ import annotations

import os
import re
import stat

from mempalace.agents import records
from mempalace.core import json_lines, limits
from mempalace.core.json_lines import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator


_TAIL_STEP = 1 << 16
_PROBED_LINES = 200  # a file with no record of Claude Code's in so many lines is something else


def find_transcripts(folder: str, endings: tuple[str, ...] = (".jsonl",)) -> Iterator[str]:
    """Every file with such an ending below a folder, except the side files of a transcript."""
    for parent, folders, names in os.walk(folder):
        found = {name for name in names if name.lower().endswith(endings)}
        folders[:] = sorted(name for name in folders if f"{name}.jsonl" not in found)
        yield from (os.path.join(parent, name) for name in sorted(found))


def find_in_projects(folder: str) -> Iterator[str]:
    """The transcripts in the client's `projects` folder, where people link a moved project."""
    yield from find_transcripts(folder)
    for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else ():
        if os.path.islink(path := os.path.join(folder, name)):
            yield from find_transcripts(path)


def folder_name(folder: str) -> str:
    """What the client calls the folder that holds a project's transcripts."""
    return re.sub("[^A-Za-z0-9]", "-", folder)[:200]


def side_folder(transcript: str) -> str:
    return transcript.removesuffix(".jsonl") if transcript.endswith(".jsonl") else f"{transcript}.d"


def side_files(transcript: str) -> Iterator[tuple[str, os.stat_result]]:
    """Plain files only: a link could lead to any file of the user's."""
    for parent, folders, names in os.walk(side_folder(transcript)):
        folders.sort()
        for name in sorted(names):
            try:
                status = os.lstat(path := os.path.join(parent, name))
            except FileNotFoundError:
                continue
            if stat.S_ISREG(status.st_mode):
                yield path, status


def transcript_of(path: str) -> str:
    """The transcript that a side file belongs to, going by its path; a transcript is its own."""
    for folder in ("/subagents/", "/tool-results/"):
        if folder in path:
            return path.rpartition(folder)[0] + ".jsonl"
    return os.path.dirname(path) + ".jsonl" if path.endswith(".json") else path


def session_of(path: str) -> str:
    """The id of the session that a file belongs to, going by its path."""
    return json_lines.label(os.path.basename(transcript_of(path)).removesuffix(".jsonl"))


def has_records(path: str, transcript: str) -> bool:
    """Whether one of a session's files is a conversation, and not a side file."""
    return path == transcript or is_subagent_transcript(path)


def is_subagent_transcript(path: str) -> bool:
    name = os.path.basename(path)
    return name.startswith("agent-") and name.endswith(".jsonl")


def find_spill(transcript: str, session_folder: str, name: str) -> str | None:
    """A spilled output, beside this transcript or beside the one that it was forked from."""
    own = side_folder(transcript)
    for folder in (own, os.path.join(os.path.dirname(own), session_folder)):
        path = os.path.join(folder, "tool-results", name)
        if os.path.isfile(path) and os.path.realpath(path) == path:
            return path if os.path.getsize(path) <= limits.LONGEST_RECORD else None
    return None


def starting_folder(transcript: str) -> str | None:
    """Where a session started: "" if its records do not say, None if it is no transcript."""
    recognised = False
    with open(transcript, "rb") as file:
        for number, line in enumerate(iter(lambda: json_lines.read_line(file), b"")):
            value = json_lines.decode(line)[1]
            if isinstance(value, dict) and records.is_record(value):
                recognised = True
                if folder := records.folder(value):
                    return folder
            elif not recognised and number >= _PROBED_LINES:
                break
    return "" if recognised else None


def has_messages(transcript: str) -> bool:
    return any(records.message_blocks(record) for record in _records_from_end(transcript))


def last_timestamp(transcript: str) -> int | None:
    return next(filter(None, map(records.timestamp, _records_from_end(transcript))), None)


def ends_with_reply(transcript: str, reply: str) -> bool:
    """Whether the last thing said in the file is this reply."""
    for record in _records_from_end(transcript):
        if record.get("type") == "user" and not record.get("isMeta"):
            return False
        if record.get("type") == "assistant":
            texts = [records.text_of(block).strip() for block in records.message_blocks(record)]
            if any(texts):
                return reply.strip().endswith(next(filter(None, reversed(texts))))
    return False


def _records_from_end(transcript: str) -> Iterator[Record]:
    with open(transcript, "rb") as file:
        position, partial, step = file.seek(0, os.SEEK_END), b"", _TAIL_STEP
        while position and step < limits.LONGEST_RECORD:
            start = file.seek(max(0, position - step))
            lines = (file.read(position - start) + partial).split(b"\n")
            position, partial, step = start, lines.pop(0) if start else b"", step * 2
            for line in reversed(lines):
                if isinstance(value := json_lines.decode(line)[1], dict):
                    yield value
