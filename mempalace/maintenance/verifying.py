"""Checks the archive against its hashes, and against the files that are still on disk."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from mempalace.agents import records
from mempalace.agents.reading import tailing
from mempalace.capture.save_any import FORMAT, ConversationSaver
from mempalace.capture.screen import Screen
from mempalace.core import clock, json_lines, model
from mempalace.core.config import Config
from mempalace.core.errors import UnreadableError
from mempalace.core.hashing import digest
from mempalace.core.progress import Progress
from mempalace.ledger.conversations import archive, sources
from mempalace.ledger.file import markers
from mempalace.ledger.file.connection import Ledger
from mempalace.masking.masker import may_be_same_text


@dataclass
class VerifyReport:
    """Files by state. `damaged` and `different` are faults; the `unsaved` need a mine."""

    matching: int = 0
    archive_only: int = 0
    unsaved: list[str] = field(default_factory=list)
    different: list[str] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)


def verify(ledger: Ledger, config: Config, progress: Progress) -> VerifyReport:
    report, screen = VerifyReport(), Screen(config, ledger, markers.emptied(ledger))
    damaged = {
        *archive.damaged(ledger).values(),
        *(gap[1] for gap in archive.gaps(ledger)),
    }
    report.damaged = sorted(damaged)
    files = [path for _, path in sources.current_below(ledger, "") if path not in damaged]
    saver = ConversationSaver(ledger, config)
    progress.start("Verifying", len(files))
    for path in files:
        cursor = sources.load_cursor(ledger, path)
        try:
            has_changed = tailing.appearance(os.stat(path)) != cursor.seen
            if FORMAT in cursor.state:  # its archive is a translation, so messages are compared
                is_unsaved = saver.lacks_anything(path)
                is_same = has_changed or not is_unsaved
            else:
                is_same = _matches(ledger, screen, path, cursor)
                is_unsaved = has_changed and os.path.getsize(path) > cursor.offset
        except FileNotFoundError:
            report.archive_only += 1
        except UnreadableError:
            report.different.append(path)
        else:
            if not is_same:
                report.different.append(path)
            elif is_unsaved:
                report.unsaved.append(path)
            else:
                report.matching += 1
        progress.advance(1)
    return report


def _matches(ledger: Ledger, screen: Screen, path: str, cursor: model.SourceCursor) -> bool:
    """Whether the archive has what a save would make of the file's bytes up to the cursor."""
    if "session" not in cursor.state:  # a side file, which is archived whole
        with open(path, "rb") as file:
            if cursor.state or screen.withholds(path, os.fstat(file.fileno())):
                return True
            on_disk = screen.side_file(path, file.read())
        return _is_alike(on_disk, b"".join(archive.content(ledger, cursor.id)))
    surplus = Counter(map(_key, _archived_lines(ledger, cursor)))
    unmatched = []
    for line, record in _screened_lines(screen, path, cursor):
        if surplus[_key(line)] > 0:
            surplus[_key(line)] -= 1
        elif not (isinstance(record, dict) and records.is_copy(record) and screen.drops_copies):
            unmatched.append(line)
    # What is left over on both sides must be the same lines, masked under other rules.
    spare = [line for line in _archived_lines(ledger, cursor) if surplus[_key(line)] > 0]
    if not all(any(_is_alike(line, other) for other in spare) for line in unmatched):
        return False
    return os.path.getsize(path) >= cursor.offset


def _archived_lines(ledger: Ledger, cursor: model.SourceCursor) -> Iterator[bytes]:
    chunks = archive.content(ledger, cursor.id)
    return (line for chunk in chunks for line in json_lines.split_lines(chunk) if line.strip())


def _screened_lines(
    screen: Screen, path: str, cursor: model.SourceCursor
) -> Iterator[tuple[bytes, object]]:
    with open(path, "rb") as file:
        status, fresh = os.fstat(file.fileno()), model.SourceCursor()
        while fresh.offset < cursor.offset and not fresh.seen:
            start, lines = fresh.offset, tailing.read_lines(file, status, fresh)
            for offset, line, record in screen.lines(
                lines, start, fresh.state, clock.modified(status)
            ):
                if offset < cursor.offset and line.strip():
                    yield line, record


def _key(line: bytes) -> bytes:
    return digest(line.rstrip(b"\r\n"), 12)


def _is_alike(first: bytes, second: bytes) -> bool:
    return may_be_same_text(first.decode("latin-1").rstrip(), second.decode("latin-1").rstrip())
