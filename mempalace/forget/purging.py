"""Clears the copies and traces that deletions left. If it is interrupted, the next mine goes on."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby

from mempalace.agents import records, session_files
from mempalace.conversation.cursor import SourceKind
from mempalace.core import disk, processes
from mempalace.core.config import Config
from mempalace.core.errors import DiskLowError, LedgerBusyError
from mempalace.forget import archive_index, erasing, mentions
from mempalace.screen.forgotten import Forgotten
from mempalace.store import archive, markers, sources, traces
from mempalace.store.connection import Ledger
from mempalace.store.opening import ledger_path
from mempalace.vectors import index_maintenance

_IN_BACKGROUND = (
    "The palace is large, so the last traces in its file are being cleared in the "
    "background; `mempalace doctor` warns until they are."
)
_NO_ROOM = (
    "The disk has no room to rewrite the ledger, whose unused space may hold pieces of the deleted "
    "text; free some, and run `mempalace compact`."
)
_INDEX_UNREACHED = (
    "The vector index's server could not be reached, so it keeps the deleted text's vectors until "
    "the next mine reaches it."
)


def purge(ledger: Ledger, config: Config, *, is_awaited: bool = False) -> list[str]:
    """Gives a warning for each place that is not clear yet.

    If it `is_awaited` by a person, what is slow in a large palace is left to another process.
    """
    archive_index.catch_up(ledger)
    if not (last := mentions.last_purge(ledger)):
        return []
    try:
        while _scrub_archive(ledger):
            archive_index.catch_up(ledger)
            last = mentions.last_purge(ledger)
        warnings = [] if index_maintenance.drop(config) else [_INDEX_UNREACHED]
        if is_awaited and traces.is_slow(ledger):
            with suppress(LedgerBusyError):  # that process empties it again
                traces.empty_wal(ledger)
            processes.start_job(config, "purge")
            return [*warnings, _IN_BACKGROUND]
        traces.merge_keywords(ledger)
        if not _rewrite(ledger, config):
            warnings.append(_NO_ROOM)
        traces.empty_wal(ledger)
    except DiskLowError as error:
        raise DiskLowError(f"Deleted text is not cleared from every file yet. {error}") from None
    mentions.end_purge(ledger, last)
    return warnings


def require_room_to_rewrite(config: Config) -> None:
    """SQLite copies the ledger into a temporary file, and from there into the WAL."""
    disk.require_room(config, 2 * disk.size_of(ledger_path(config.palace)))


def _rewrite(ledger: Ledger, config: Config) -> bool:
    """False if there is no room. That must not fail the purge, since every mine would then fail."""
    try:
        require_room_to_rewrite(config)
        traces.rewrite(ledger)
    except DiskLowError:
        with ledger.writing(frees_space=True):
            markers.set_rewrite_due(ledger, True)
        return False
    return True


def _scrub_archive(ledger: Ledger) -> bool:
    """True if it must run again, as when it forgot files of output, or quotes of our output."""
    with ledger.writing(frees_space=True):
        if doomed := erasing.with_uuids(ledger, mentions.doomed(ledger)):
            erasing.erase(ledger, doomed)
    before, keys = mentions.last_purge(ledger), mentions.purge_keys(ledger)
    is_done, scrubbed = True, set()
    for source, places in groupby(mentions.to_purge(ledger), key=lambda place: place[0]):
        offsets = [offset for _, offset in places]
        if sources.kind_of(ledger, source) != SourceKind.SIDE_FILE:
            scrubbed.add(sources.describe(ledger, source)[0])
            is_done &= _scrub(
                ledger, source, archive.rows_at(ledger, source, offsets[0], offsets[-1])
            )
    forgotten = Forgotten(ledger)
    for source, path in sources.named_for(ledger, {key.rpartition("/")[2] for key in keys}):
        if forgotten.covers_file(path):
            with ledger.writing(frees_space=True):
                archive.empty(ledger, source)
                sources.hide(ledger, source, path)
    for path in scrubbed:
        with ledger.writing(frees_space=True):
            sources.hide_if_unused(ledger, path, session_files.side_folder(path))
    return not is_done or before != mentions.last_purge(ledger)


def _scrub(ledger: Ledger, source: int, rows: Iterable[tuple[int, int, int]]) -> bool:
    """False if another process changed a chunk meanwhile."""
    state = archive_index.state_for(ledger, source)
    forgotten = Forgotten(ledger, state, archive_index.EVERY_CALL)
    for row, offset, stop in rows:
        if (data := archive.read_if_there(ledger, row)) is None:
            return False
        kept, quoting = [], []
        for line, _, record in records.pieces_in(data):
            new_line, new_record = forgotten.screen(line, record)
            kept.append(new_line)
            if isinstance(record, dict) and isinstance(new_record, dict) and new_line != line:
                quoting += [records.uuid_of(record)] * _lost_its_output(record, new_record)
        if (scrubbed := b"".join(kept)) != data:
            with ledger.writing(frees_space=True):
                if archive.read_if_there(ledger, row) != data:
                    return False
                archive.replace(ledger, row, archive.Chunk(offset, stop, scrubbed))
                mentions.learn(ledger, forgotten.learned, quoting)
                forgotten.learned.clear()
    return True


def _lost_its_output(before: dict[str, object], after: dict[str, object]) -> bool:
    """A command that ran mempalace among others has its output filed as a message, too."""
    has_changed = records.message_blocks(before) != records.message_blocks(after)
    return has_changed and records.has_tool_result(before)
