"""Notes where each transcript ends as a pause begins, and finds what was written past that."""

from __future__ import annotations

import glob
import mmap
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import BytesIO
from typing import BinaryIO

from mempalace.agents import records, session_files
from mempalace.agents.reading.translator import derived_id
from mempalace.conversation.messages import Client
from mempalace.core import clock, json_lines, platform
from mempalace.core.config import Config
from mempalace.core.errors import ConfigError, PalaceError, UnreadableError
from mempalace.core.files import is_within
from mempalace.core.json_lines import Record, label
from mempalace.screen.paused_talk import (
    OTHER_AGENTS,
    fingerprint,
    foreign_fingerprint,
    mark,
    turn_marks,
    with_turns,
)
from mempalace.store import sources
from mempalace.store.opening import open_for_reading

_EDGE = 1024  # bytes before an end, by which a file that only grew is told from a rewritten one
_UNDATED = (Client.AIDER, Client.CHAT_LOG, Client.CURSOR)
_CURSORS = "{}/.cursor/projects/*/agent-transcripts/**/*.jsonl"
_LOG_ENDINGS = (".md", ".markdown", ".txt", ".log")


def begin() -> Record:
    """`roots` are the agents' folders, `folders` any others with transcripts that were saved,
    `logs` are patterns for the files whose records lack times, and `files` has each file's size,
    time and a checksum of its end."""
    config = _config()
    roots = [*map(platform.realpath, [*config.transcript_folders, *config.also_mine])]
    folders: set[str] = set()
    logs = {_CURSORS.format(glob.escape(platform.realpath(platform.expanduser("~"))))}
    for path, is_log in _saved(config):
        folder = os.path.dirname(path)
        if is_log:
            logs.add(glob.escape(path))
            logs.update(f"{glob.escape(folder)}/*{ending}" for ending in _LOG_ENDINGS)
        if (
            path.endswith(".jsonl")
            and path == session_files.transcript_of(path)
            and not any(is_within(path, root) for root in roots)
        ):
            folders.add(folder)
    watch: Record = {"roots": roots, "folders": sorted(folders), "logs": sorted(logs), "files": {}}
    for path, status in (*_files(watch, None), *_logs(watch)):
        with suppress(OSError), open(path, "rb") as file:
            edge = _edge(file, status.st_size)
            watch["files"][path] = [status.st_size, clock.modified(status), edge]
    return watch


def end(watch: Record, start: int) -> Record:
    """All that was written, also to the logs that a mine first met during the pause."""
    logs = dict(_logs(watch))
    met = _statuses(path for path, is_log in _saved(_config()) if is_log)
    logs |= {path: status for path, status in met if clock.modified(status) >= start}
    return written_since(watch) | _added_to(watch, logs)


def added_to_log(watch: Record, file: str) -> Record:
    """For `PausedTalk`, while the pause lasts: of the one log with this id."""
    logs = _logs(watch) if file else ()
    return _added_to(watch, {path: status for path, status in logs if derived_id(path) == file})


def written_since(watch: Record, home: str | None = None) -> Record:
    """For `PausedTalk`. `home` narrows it to the folders of that name."""
    sessions: dict[str, set[str]] = {}
    rewritten, side_files, with_new_files = set(), {}, set(watch["folders"])
    for path, status in _files(watch, home):
        if _is_unchanged(watch, path, status):
            continue
        if not _is_conversation(path):
            side_files[mark(path)] = clock.modified(status)
            continue
        try:
            with open(path, "rb") as file:
                if (start := _former_end(watch, path, file)) is None:
                    rewritten.add(_session_in(path))
                    start = watch["files"][path][0]
                for session, found in _fingerprints(file, start, session_files.session_of(path)):
                    sessions.setdefault(session, set()).add(found)
        except OSError:
            rewritten.add(session_files.session_of(path))
        if path not in watch["files"]:
            with_new_files.add(os.path.dirname(path))
    folders = {each for each in with_new_files if home in (None, os.path.basename(each))}
    older = (_session_in(path) for path in watch["files"] if os.path.dirname(path) in folders)
    return {
        "roots": watch["roots"],
        "sessions": {session: " ".join(sorted(found)) for session, found in sessions.items()},
        "older": " ".join(sorted(set(map(mark, older)))),
        "rewritten": " ".join(sorted(map(mark, rewritten))),
        "side_files": side_files,
    }


def has_changed(watch: Record, path: str, status: os.stat_result) -> bool:
    """For one side file, while the pause lasts."""
    transcript = session_files.transcript_of(path)
    is_watched = os.path.dirname(transcript) in watch["folders"] or any(
        is_within(path, root) for root in watch["roots"]
    )
    return is_watched and not _is_unchanged(watch, path, status)


def _is_unchanged(watch: Record, path: str, status: os.stat_result) -> bool:
    return bool(watch["files"].get(path, [])[:2] == [status.st_size, clock.modified(status)])


def _config() -> Config:
    try:
        return Config()
    except ConfigError:  # nothing may stand in the way of a pause
        return Config(read_file=False)


def _saved(config: Config) -> Iterator[tuple[str, bool]]:
    """Each file that a palace has, and whether it is a log whose records lack times."""
    palaces = json_lines.member(config.installed, "palaces").values()
    for palace in {config.palace, *map(str, palaces)}:
        with suppress(PalaceError, OSError), open_for_reading(palace) as ledger:
            for path in filter(os.path.isfile, sources.current_paths(ledger)):
                state = sources.load_cursor(ledger, path).state
                client, _, framing = label(state.get("format")).partition(" ")
                is_dated = json_lines.member(state, "translator").get("is_dated", True)
                yield path, client in _UNDATED or (framing == "lines" and not is_dated)


def _logs(watch: Record) -> Iterator[tuple[str, os.stat_result]]:
    paths = (path for each in watch.get("logs", ()) for path in glob.iglob(each, recursive=True))
    return _statuses(map(platform.realpath, paths))


def _added_to(watch: Record, logs: dict[str, os.stat_result]) -> Record:
    found: Record = {}
    watched = []
    for path, status in logs.items():
        with suppress(OSError, UnreadableError):
            if not _is_unchanged(watch, path, status):
                found = with_turns(found, _new_turns(watch, path))
            watched.append(mark(derived_id(path)))
    return found | {"logs": " ".join(sorted(watched))}


def _new_turns(watch: Record, path: str) -> list[Record]:
    """Of a file that was rewritten, all that have no time of their own."""
    from mempalace.agents.reading.translated import possible_turns

    with open(path, "rb") as file:
        former_end = _former_end(watch, path, file)
        file.seek(0)
        former = BytesIO(file.read(former_end or 0))
        old = set[str]().union(*map(turn_marks, possible_turns(former, file, path)))
        turns = (each for each in possible_turns(file, file, path) if not turn_marks(each) <= old)
        return [each for each in turns if former_end is not None or records.WRITTEN_BY in each]


def _files(watch: Record, home: str | None) -> Iterator[tuple[str, os.stat_result]]:
    """Of a folder that is not an agent's, only the transcripts and their side files."""
    tops, paths = [*watch["roots"]], []
    for root in watch["roots"]:  # people link a moved project there
        tops += (platform.realpath(path) for path in _listed(root) if os.path.islink(path))
    for folder in watch["folders"]:
        if home in (None, os.path.basename(folder)):
            transcripts = [path for path in _listed(folder) if path.endswith(".jsonl")]
            paths += transcripts
            paths += (each for path in transcripts for each in _side_files(path))
    for top in tops:
        paths += _below(top, home)
    return _statuses(paths)


def _statuses(paths: Iterable[str]) -> Iterator[tuple[str, os.stat_result]]:
    for path in dict.fromkeys(paths):
        with suppress(OSError):
            if os.path.isfile(path):
                yield path, os.stat(path)


def _side_files(transcript: str) -> Iterator[str]:
    for name in ("subagents", "tool-results"):
        yield from _below(platform.join(session_files.side_folder(transcript), name), None)


def _below(top: str, home: str | None) -> Iterator[str]:
    for parent, folders, names in platform.walk(top):
        if home is None:
            yield from (platform.join(parent, name) for name in names)
        elif os.path.basename(parent) == home:
            folders.clear()
            yield from _below(parent, None)
        elif home in folders:
            folders[:] = [home]


def _listed(folder: str) -> list[str]:
    with suppress(OSError):
        return [platform.join(folder, name) for name in os.listdir(folder)]
    return []


def _is_conversation(path: str) -> bool:
    return path.endswith(".jsonl") and session_files.has_records(
        path, session_files.transcript_of(path)
    )


def _edge(file: BinaryIO, end: int) -> int:
    return zlib.crc32(platform.read_at(file.fileno(), min(end, _EDGE), max(0, end - _EDGE)))


def _former_end(watch: Record, path: str, file: BinaryIO) -> int | None:
    """None if it was rewritten. A file under a new path may be an older one, moved or copied."""
    if known := watch["files"].get(path):
        return known[0] if _edge(file, known[0]) == known[2] else None
    folder, name = os.path.split(path)
    related = (
        (size, edge)
        for other, (size, _, edge) in watch["files"].items()
        if other.endswith(f"/{name}") or other.rpartition("/")[0] == folder
    )
    return max((size for size, edge in related if _edge(file, size) == edge), default=0)


def _fingerprints(file: BinaryIO, start: int, session: str) -> Iterator[tuple[str, str]]:
    file.seek(start)
    is_ours = False
    for line in iter(lambda: json_lines.read_line(file), b""):
        for piece, _, value in records.pieces(line):
            record = value if isinstance(value, dict) else {}
            if record.get("type") == "mempalace-export":
                return
            if records.is_title(record) and _was_there(file, piece, start):
                continue  # the client writes a session's title again and again
            if records.is_record(record):
                is_ours, session = True, records.session_of(record) or session
            if is_ours or not record:
                yield session, fingerprint(record)
            elif found := foreign_fingerprint(record):
                yield OTHER_AGENTS, found


def _was_there(file: BinaryIO, line: bytes, end: int) -> bool:
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as whole:
        return whole.rfind(line, 0, end) >= 0


def _session_in(path: str) -> str:
    """A file that the user named may be called anything."""
    with suppress(OSError), open(path, "rb") as file:
        if isinstance(first := json_lines.decode(file.readline(1 << 16))[1], dict):
            return records.session_of(first) or session_files.session_of(path)
    return session_files.session_of(path)
