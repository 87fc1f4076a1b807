"""Checks the archive against its hashes, and against the files that are still on disk."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from mempalace.agents import records, registry
from mempalace.agents.reading.followed import SIGNATURE_SEPARATOR
from mempalace.agents.session_files import containing_file, is_prompt_log
from mempalace.capture.mine_saver import MineSaver
from mempalace.conversation.cursor import SourceCursor, SourceKind
from mempalace.core.config import Config
from mempalace.core.errors import UnreadableError
from mempalace.core.files import change_signature
from mempalace.core.hashing import digest
from mempalace.core.progress import Progress
from mempalace.masking.masker import may_be_same_text
from mempalace.screen.screening import Screen
from mempalace.store import archive, archive_checks, markers, sources
from mempalace.store.connection import Ledger


@dataclass
class VerifyReport:
    """Checked files by state. `damaged` and `different` are faults; the `unsaved` need a mine."""

    matching: int = 0
    archive_only: int = 0
    unsaved: list[str] = field(default_factory=list)
    different: list[str] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)


def verify(ledger: Ledger, config: Config, progress: Progress) -> VerifyReport:
    """Find damaged sources in the archive, and compare each other one with its file on disk."""
    screen = Screen(config, ledger, markers.emptied_at(ledger))
    damaged = {
        *archive_checks.damaged(ledger).values(),
        *(gap.path for gap in archive_checks.gaps(ledger)),
    }
    report = VerifyReport(damaged=sorted(damaged))
    files = [path for path in sources.archived_paths(ledger) if path not in damaged]
    saver = MineSaver(ledger, config)
    progress.start("Verifying", len(files))
    for path in files:
        progress.advance(1)
        cursor = sources.load_cursor(ledger, path)
        if not cursor.id:  # it came by an import or a sync, so no file here was its source
            report.archive_only += 1
            continue
        try:
            is_same, is_unsaved = _compare(ledger, screen, saver, path, cursor)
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
    return report


def _compare(
    ledger: Ledger, screen: Screen, saver: MineSaver, path: str, cursor: SourceCursor
) -> tuple[bool, bool]:
    """Tell whether a file agrees with its archive, and whether it has text that is unsaved."""
    file = containing_file(path)
    has_changed = change_signature(os.stat(file)) != cursor.seen.partition(SIGNATURE_SEPARATOR)[0]
    if is_prompt_log(path) and cursor.kind == SourceKind.TRANSLATED:
        return True, False
    if file != path:  # a session in a database
        history = registry.live_agent(cursor.state["format"].split()[0]).history(path)
        is_unsaved = saver.has_unsaved_in(history, history.read(SourceCursor()))
        return history.change_signature() != cursor.seen or not is_unsaved, is_unsaved
    if cursor.kind == SourceKind.TRANSLATED:  # so messages are compared, not bytes
        is_unsaved = saver.has_unsaved_in_file(path)
        return has_changed or not is_unsaved, is_unsaved
    if _matches_archive(ledger, screen, path, cursor):
        return True, has_changed and os.path.getsize(path) > cursor.offset
    restored = _restored_length(ledger, path, cursor)
    return restored > 0, has_changed and os.path.getsize(path) > restored


def _matches_archive(ledger: Ledger, screen: Screen, path: str, cursor: SourceCursor) -> bool:
    """True if a file's bytes up to the cursor, once masked and filtered, equal its archive."""
    if cursor.kind == SourceKind.SIDE_FILE:
        with open(path, "rb") as file:
            if cursor.state or screen.withholds(path, os.fstat(file.fileno())):
                return True
            on_disk = screen.mask_side_file(path, file.read())
        return _same_apart_from_masks(on_disk, b"".join(archive.content(ledger, cursor.id)))
    surplus = Counter(_line_hash(line) for line in _archived_lines(ledger, cursor) if line.strip())
    unmatched = []
    for line, record in _screened_lines(screen, path, cursor.offset):
        if surplus[_line_hash(line)] > 0:
            surplus[_line_hash(line)] -= 1
        elif not (isinstance(record, dict) and records.is_copy(record) and screen.drops_copies):
            unmatched.append(line)
    # What is left over on both sides must be the same lines, masked under other rules.
    spare = [line for line in _archived_lines(ledger, cursor) if surplus[_line_hash(line)] > 0]
    if not all(any(_same_apart_from_masks(line, other) for other in spare) for line in unmatched):
        return False
    return os.path.getsize(path) >= cursor.offset


def _restored_length(ledger: Ledger, path: str, cursor: SourceCursor) -> int:
    """Return the length of a transcript's restored copy if the file begins with it, or else 0."""
    if cursor.kind != SourceKind.TRANSCRIPT:
        return 0
    has_gaps = sources.has_gaps(ledger, cursor.id, cursor.state)
    lines = registry.DEFAULT.mend_for_resume(archive.lines(ledger, cursor.id), has_gaps)
    with open(path, "rb") as file:
        return file.tell() if all(file.read(len(line)) == line for line in lines) else 0


def _screened_lines(screen: Screen, path: str, stop: int) -> Iterator[tuple[bytes, object]]:
    """Yield a transcript's lines and records up to an offset, masked and filtered as in a save."""
    history = registry.DEFAULT.history(path)
    for stretch in history.read(SourceCursor()):
        state = stretch.cursor.state
        screened = screen.lines(stretch.lines, stretch.start, state, history.modified)
        yield from ((line, record) for at, line, record in screened if at < stop and line.strip())


def _line_hash(line: bytes) -> bytes:
    """Hash a line without its line ending."""
    return digest(line.rstrip(b"\r\n"), 12)


def _same_apart_from_masks(first: bytes, second: bytes) -> bool:
    """True if two byte strings could be the same text, with different parts masked."""
    return may_be_same_text(first.decode("latin-1").rstrip(), second.decode("latin-1").rstrip())


def _archived_lines(ledger: Ledger, cursor: SourceCursor) -> Iterator[bytes]:
    """Yield a source's archived lines, splitting any line that holds several records."""
    for line in archive.lines(ledger, cursor.id):
        yield from (piece for piece, _ in records.split_records(line))
