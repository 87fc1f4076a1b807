"""Clears the copies and traces that deletions left. If it is interrupted, the next mine goes on."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import groupby

from mempalace.agents import records, session_files
from mempalace.conversation.cursor import SourceKind
from mempalace.core import disk, processes
from mempalace.core.config import Config
from mempalace.core.errors import DiskLowError, LedgerBusyError
from mempalace.core.json_lines import Record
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
    """Clear deleted text from the archive, the indexes and the ledger's free space.

    It returns a warning for each place that is not clear yet. If a person is waiting
    (`is_awaited`), the steps that are slow in a large palace are left to another process.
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
            processes.start_job(config, "tidy")
            return [*warnings, _IN_BACKGROUND]
        traces.merge_keywords(ledger)
        if not _rewrite_ledger(ledger, config):
            warnings.append(_NO_ROOM)
        traces.empty_wal(ledger)
    except DiskLowError as error:
        raise DiskLowError(f"Deleted text is not cleared from every file yet. {error}") from None
    mentions.end_purge(ledger, last)
    return warnings


def shrink(ledger: Ledger, config: Config) -> None:
    """Give the ledger's unused space back to the disk."""
    _require_room_to_rewrite(config)
    traces.merge_keywords(ledger)
    traces.rewrite(ledger)
    traces.empty_wal(ledger)


def _require_room_to_rewrite(config: Config) -> None:
    """Raise unless the disk can hold two more copies of the ledger, as SQLite's rewrite needs.

    It copies the ledger into a temporary file, and from there into the WAL.
    """
    disk.require_free_space(config, 2 * disk.size_of(ledger_path(config.palace)))


def _rewrite_ledger(ledger: Ledger, config: Config) -> bool:
    """Rewrite the ledger's file without its free space, or return False if there is no room.

    Lack of room must not fail the purge, since every mine would then fail.
    """
    try:
        _require_room_to_rewrite(config)
        traces.rewrite(ledger)
    except DiskLowError:
        with ledger.writing(frees_space=True):
            markers.set_rewrite_due(ledger, True)
        return False
    return True


def _scrub_archive(ledger: Ledger) -> bool:
    """Remove forgotten text from the archive, and return True if another pass is needed.

    A pass can find more to forget, such as files of output, or quotes in our own output.
    """
    with ledger.writing(frees_space=True):
        if doomed := erasing.messages_with_uuids(ledger, mentions.uuids_to_erase(ledger)):
            erasing.erase(ledger, doomed)
    before = mentions.last_purge(ledger)
    keys = mentions.purge_keys(ledger)
    is_done = True
    scrubbed = set()
    for source, places in groupby(mentions.chunks_to_purge(ledger), key=lambda place: place.source):
        offsets = [place.offset for place in places]
        if sources.kind_of(ledger, source) != SourceKind.SIDE_FILE:
            path, _ = sources.describe(ledger, source)
            scrubbed.add(path)
            rows = archive.rows_at(ledger, source, offsets[0], offsets[-1])
            if not _scrub_source(ledger, source, rows):
                is_done = False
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


def _scrub_source(ledger: Ledger, source: int, rows: Iterable[tuple[int, int, int]]) -> bool:
    """Remove forgotten text from these chunks. False if another process changed one meanwhile."""
    state = archive_index.state_for(ledger, source)
    forgotten = Forgotten(ledger, state, archive_index.EVERY_CALL)
    for row, offset, stop in rows:
        if (data := archive.read_if_there(ledger, row)) is None:
            return False
        kept = []
        quoting = []
        for line, record in records.split_all_records(data):
            new_line, new_record = forgotten.screen(line, record)
            kept.append(new_line)
            if (
                new_line != line
                and isinstance(record, dict)
                and _lost_tool_result(record, new_record)
            ):
                quoting.append(records.uuid_of(record))
        if (scrubbed := b"".join(kept)) != data:
            with ledger.writing(frees_space=True):
                if archive.read_if_there(ledger, row) != data:
                    return False
                archive.replace(ledger, row, archive.Chunk(offset, stop, scrubbed))
                mentions.store_learned(ledger, forgotten.learned, quoting)
                forgotten.learned.clear()
    return True


def _lost_tool_result(before: Record, after: object) -> bool:
    """True if removing forgotten text from a record changed a tool's result in it.

    Its message must then go too: the output of a command that did more than run mempalace is
    stored.
    """
    if not isinstance(after, dict) or not records.has_tool_result(before):
        return False
    return records.message_blocks(before) != records.message_blocks(after)
