"""Notes where each transcript ends as a pause begins, and finds what was written past that."""

import glob
import mmap
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import BytesIO
from typing import BinaryIO, NamedTuple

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
    short_digest,
    turn_fingerprints,
    with_turns,
)
from mempalace.store import sources
from mempalace.store.opening import open_for_reading

_TAIL_BYTES = 1024  # their checksum tells a file that only grew from a rewritten one
_UNDATED_CLIENTS = (Client.AIDER, Client.CHAT_LOG, Client.CURSOR)
_CURSOR_TRANSCRIPTS = "{}/.cursor/projects/*/agent-transcripts/**/*.jsonl"
_LOG_ENDINGS = (".md", ".markdown", ".txt", ".log")


class _FileState(NamedTuple):
    """A file as it was when the pause began. A watch stores it as a list."""

    size: int
    modified: int
    tail_checksum: int


def begin() -> Record:
    """Take a snapshot of every transcript's size as a pause begins. It is called a watch.

    In it, `roots` are the agents' folders, `folders` are any others with saved transcripts, `logs`
    are patterns for the files whose records lack times, and `files` has each `_FileState`.
    """
    config = _load_config()
    roots = [platform.realpath(root) for root in (*config.transcript_folders, *config.also_mine)]
    folders: set[str] = set()
    logs = {_CURSOR_TRANSCRIPTS.format(glob.escape(platform.realpath(platform.expanduser("~"))))}
    for path, is_log in _saved_files(config):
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
    for path, status in (*_watched_files(watch, None), *_watched_logs(watch)):
        with suppress(OSError), open(path, "rb") as file:
            checksum = _tail_checksum(file, status.st_size)
            watch["files"][path] = _FileState(status.st_size, clock.modified(status), checksum)
    return watch


def end(watch: Record, start: int) -> Record:
    """Fingerprint all that was written during a pause, even to logs first mined meanwhile."""
    logs = dict(_watched_logs(watch))
    met = _stat_files(path for path, is_log in _saved_files(_load_config()) if is_log)
    logs |= {path: status for path, status in met if clock.modified(status) >= start}
    return written_since(watch) | _added_to_logs(watch, logs)


def added_to_log(watch: Record, file: str) -> Record:
    """Fingerprint the turns that one undated chat log has gained since the pause began."""
    logs = _watched_logs(watch) if file else ()
    return _added_to_logs(
        watch, {path: status for path, status in logs if derived_id(path) == file}
    )


def written_since(watch: Record, home: str | None = None) -> Record:
    """Fingerprint the records that transcripts have gained since the pause began.

    `home` narrows the search to the folders of that name. The result is for a `PausedTalk`.
    """
    sessions: dict[str, set[str]] = {}
    rewritten: set[str] = set()
    side_files: dict[str, int] = {}
    with_new_files = set(watch["folders"])
    for path, status in _watched_files(watch, home):
        if _is_unchanged(watch, path, status):
            continue
        if not _is_conversation(path):
            side_files[short_digest(path)] = clock.modified(status)
            continue
        try:
            with open(path, "rb") as file:
                if (start := _former_end(watch, path, file)) is None:
                    rewritten.add(_session_of_file(path))
                    start = _FileState(*watch["files"][path]).size
                for session, found in _fingerprints(file, start, session_files.session_of(path)):
                    sessions.setdefault(session, set()).add(found)
        except OSError:
            rewritten.add(session_files.session_of(path))
        if path not in watch["files"]:
            with_new_files.add(os.path.dirname(path))
    folders = {each for each in with_new_files if home in (None, os.path.basename(each))}
    older = (_session_of_file(path) for path in watch["files"] if os.path.dirname(path) in folders)
    return {
        "roots": watch["roots"],
        "sessions": {session: " ".join(sorted(found)) for session, found in sessions.items()},
        "older": " ".join(sorted(set(map(short_digest, older)))),
        "rewritten": " ".join(sorted(map(short_digest, rewritten))),
        "side_files": side_files,
    }


def has_changed(watch: Record, path: str, status: os.stat_result) -> bool:
    """True if the running pause tracks a file beside a transcript, and it has changed since."""
    transcript = session_files.transcript_of(path)
    is_watched = os.path.dirname(transcript) in watch["folders"] or any(
        is_within(path, root) for root in watch["roots"]
    )
    return is_watched and not _is_unchanged(watch, path, status)


def _is_unchanged(watch: Record, path: str, status: os.stat_result) -> bool:
    """True if a file has the size and time that it had when the pause began."""
    if not (stored := watch["files"].get(path)):
        return False
    known = _FileState(*stored)
    return known.size == status.st_size and known.modified == clock.modified(status)


def _load_config() -> Config:
    """Read the config, or use the defaults if its file is broken."""
    try:
        return Config()
    except ConfigError:  # nothing may stand in the way of a pause
        return Config(read_file=False)


def _saved_files(config: Config) -> Iterator[tuple[str, bool]]:
    """Yield each file that any palace has saved, and whether it is a log without times."""
    palaces = json_lines.member(config.installed, "palaces").values()
    for palace in {config.palace, *map(str, palaces)}:
        with suppress(PalaceError, OSError), open_for_reading(palace) as ledger:
            for path in filter(os.path.isfile, sources.current_paths(ledger)):
                state = sources.load_cursor(ledger, path).state
                client, _, framing = label(state.get("format")).partition(" ")
                is_dated = json_lines.member(state, "translator").get("is_dated", True)
                yield path, client in _UNDATED_CLIENTS or (framing == "lines" and not is_dated)


def _watched_logs(watch: Record) -> Iterator[tuple[str, os.stat_result]]:
    """Yield the path and status of each undated chat log that a pause tracks."""
    paths = (path for each in watch.get("logs", ()) for path in glob.iglob(each, recursive=True))
    return _stat_files(map(platform.realpath, paths))


def _added_to_logs(watch: Record, logs: dict[str, os.stat_result]) -> Record:
    """Fingerprint the turns that these logs gained in a pause, and list the logs that were read."""
    found: Record = {}
    watched = []
    for path, status in logs.items():
        with suppress(OSError, UnreadableError):
            if not _is_unchanged(watch, path, status):
                found = with_turns(found, _new_turns(watch, path))
            watched.append(short_digest(derived_id(path)))
    return found | {"logs": " ".join(sorted(watched))}


def _new_turns(watch: Record, path: str) -> list[Record]:
    """Read the turns that a log gained in a pause. A rewritten one gives all its undated turns."""
    from mempalace.agents.reading.translated import possible_turns  # loads every translator

    with open(path, "rb") as file:
        former_end = _former_end(watch, path, file)
        file.seek(0)
        former = BytesIO(file.read(former_end or 0))
        old = {
            key for turn in possible_turns(former, file, path) for key in turn_fingerprints(turn)
        }
        turns = (
            each for each in possible_turns(file, file, path) if not turn_fingerprints(each) <= old
        )
        return [each for each in turns if former_end is not None or records.WRITTEN_BY in each]


def _watched_files(watch: Record, home: str | None) -> Iterator[tuple[str, os.stat_result]]:
    """Yield the path and status of each file that a pause tracks, only within `home` if given.

    In a folder that is not an agent's, only transcripts and their side files count.
    """
    tops = list(watch["roots"])
    paths: list[str] = []
    for root in watch["roots"]:  # people link a moved project there
        tops += (platform.realpath(path) for path in _list_folder(root) if os.path.islink(path))
    for folder in watch["folders"]:
        if home in (None, os.path.basename(folder)):
            transcripts = [path for path in _list_folder(folder) if path.endswith(".jsonl")]
            paths += transcripts
            paths += (each for path in transcripts for each in _side_files(path))
    for top in tops:
        paths += _files_below(top, home)
    return _stat_files(paths)


def _stat_files(paths: Iterable[str]) -> Iterator[tuple[str, os.stat_result]]:
    """Yield each path that is a regular file, once, with its status."""
    for path in dict.fromkeys(paths):
        with suppress(OSError):
            if os.path.isfile(path):
                yield path, os.stat(path)


def _side_files(transcript: str) -> Iterator[str]:
    """Yield the files of a transcript's subagents and of its large tool results."""
    for name in ("subagents", "tool-results"):
        yield from _files_below(platform.join(session_files.side_folder(transcript), name), None)


def _files_below(top: str, home: str | None) -> Iterator[str]:
    """Yield every file below a folder, or only those within folders called `home`."""
    for parent, folders, names in platform.walk(top):
        if home is None:
            yield from (platform.join(parent, name) for name in names)
        elif os.path.basename(parent) == home:
            folders.clear()
            yield from _files_below(parent, None)
        elif home in folders:
            folders[:] = [home]


def _list_folder(folder: str) -> list[str]:
    """List the paths in a folder, or none if it cannot be read."""
    with suppress(OSError):
        return [platform.join(folder, name) for name in os.listdir(folder)]
    return []


def _is_conversation(path: str) -> bool:
    """True if a file is the transcript of a session or of a subagent, going by its path."""
    return path.endswith(".jsonl") and session_files.is_transcript_path(
        path, session_files.transcript_of(path)
    )


def _tail_checksum(file: BinaryIO, end: int) -> int:
    """Compute the checksum of the last bytes before an offset in a file."""
    return zlib.crc32(
        platform.read_at(file.fileno(), min(end, _TAIL_BYTES), max(0, end - _TAIL_BYTES))
    )


def _former_end(watch: Record, path: str, file: BinaryIO) -> int | None:
    """Find the offset at which a file ended when the pause began, or None if it was rewritten.

    A file under a new path may be an older one that was moved or copied.
    """
    if stored := watch["files"].get(path):
        known = _FileState(*stored)
        return known.size if _tail_checksum(file, known.size) == known.tail_checksum else None
    folder, name = os.path.split(path)
    related = (
        _FileState(*stored)
        for other, stored in watch["files"].items()
        if other.endswith(f"/{name}") or other.rpartition("/")[0] == folder
    )
    sizes = (each.size for each in related if _tail_checksum(file, each.size) == each.tail_checksum)
    return max(sizes, default=0)


def _fingerprints(file: BinaryIO, start: int, session: str) -> Iterator[tuple[str, str]]:
    """Yield the session and fingerprint of each record in a file from an offset on."""
    file.seek(start)
    is_claude_code = False
    while line := json_lines.read_line(file):
        for piece, value in records.split_records(line):
            record = value if isinstance(value, dict) else {}
            if record.get("type") == "mempalace-export":
                return
            if records.is_title(record) and _occurs_before(file, piece, start):
                continue  # the client writes a session's title again and again
            if records.is_claude_code_record(record):
                is_claude_code = True
                session = records.session_of(record) or session
            if is_claude_code or not record:
                yield session, fingerprint(record)
            elif found := foreign_fingerprint(record):
                yield OTHER_AGENTS, found


def _occurs_before(file: BinaryIO, line: bytes, end: int) -> bool:
    """True if a file has these bytes anywhere before an offset."""
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as whole:
        return whole.rfind(line, 0, end) >= 0


def _session_of_file(path: str) -> str:
    """Read a transcript's session id from its first line, since a user may rename the file."""
    with suppress(OSError), open(path, "rb") as file:
        if isinstance(first := json_lines.decode(file.readline(1 << 16)), dict):
            return records.session_of(first) or session_files.session_of(path)
    return session_files.session_of(path)
