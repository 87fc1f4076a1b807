"""`repair`: salvage the ledger if it is damaged, and derive every index again."""

import os
import shutil
import time
from contextlib import closing, suppress
from dataclasses import dataclass, field

from mempalace.agents import session_files
from mempalace.capture.mine_saver import MineSaver
from mempalace.capture.replay import Replay
from mempalace.core import disk, platform
from mempalace.core.config import Config
from mempalace.core.errors import LedgerDamagedError
from mempalace.core.files import open_private
from mempalace.core.locks import palace_exclusive
from mempalace.store import (
    archive,
    archive_checks,
    blocks,
    features,
    integrity,
    notes,
    origins,
    refiling,
    salvage,
    salvage_reader,
)
from mempalace.store.connection import Ledger
from mempalace.store.opening import damage_marker, ledger_path, open_file
from mempalace.vectors import index_maintenance

DAMAGED_PREFIX = "damaged-"
WORK_FOLDER = "repairing"

_LOSS_NOTICES = {
    "tombstones": "Some tombstones could not be read, so a mine may bring back forgotten text.",
    "origins": "Some shared messages lost their origin, and now count as saved here.",
    "shares": "Some wings are no longer shared; name them again with `sync --wing`.",
    "outbox": "Some changes may not reach the server; run `mempalace sync --again`.",
    "wings": "Some wings lost their names, and are now called lost-N.",
    "sources": "Some archived files lost their paths, so `restore` may not find their side files.",
}


@dataclass
class RepairReport:
    """What a repair kept, lost and has to read again."""

    kept: str | None = None  # the path of the damaged ledger's copy, if there was damage
    lost: list[str] = field(default_factory=list)  # a sentence for each loss
    reread: list[str] = field(default_factory=list)  # files that are on disk and fill a gap


def repair(config: Config) -> RepairReport:
    """Rebuild a palace's indexes, and salvage its ledger if that is damaged.

    The ledger is replaced only by a whole new one, so this can be killed anywhere.
    """
    report = RepairReport()
    path = ledger_path(config.palace)
    with palace_exclusive(config.palace):
        index_maintenance.drop(config)
        try:
            _rebuild_in_place(config, path)
        except LedgerDamagedError:
            _salvage(config, path, report)
        with suppress(FileNotFoundError):
            os.unlink(damage_marker(config.palace))
    return report


def _rebuild_in_place(config: Config, path: str) -> None:
    """Rebuild a sound ledger's derived data, or raise `LedgerDamagedError` if it is not sound."""
    with open_file(path, config) as ledger:
        checks = (integrity.problems, archive_checks.damaged, archive_checks.gaps)
        if any(check(ledger) for check in checks) or salvage_reader.has_dangling_rows(ledger):
            raise LedgerDamagedError(path)
        with ledger.writing():
            _rebuild_derived(ledger)


def _rebuild_derived(ledger: Ledger) -> None:
    """Rebuild the derived tables (commits, rules...) and keyword index, and drop bad vectors."""
    from mempalace.vectors.damage import damaged_blocks  # loads numpy

    features.rebuild(ledger)
    integrity.rebuild_keyword_index(ledger)
    integrity.drop_blocks(ledger, damaged_blocks(ledger))
    integrity.rebuild_vector_tables(ledger)


def _salvage(config: Config, path: str, report: RepairReport) -> None:
    """Replace a damaged ledger with a new one made from what is readable, and keep a copy."""
    work_folder = platform.join(config.palace, WORK_FOLDER)
    shutil.rmtree(work_folder, ignore_errors=True)
    disk.require_free_space(config, 3 * disk.size_of(path))
    damaged = platform.join(work_folder, "damaged.sqlite3")
    fresh = ledger_path(work_folder)
    for suffix in ("", "-wal"):
        with suppress(FileNotFoundError), open(path + suffix, "rb") as old:  # noqa: SIM117
            with open(damaged + suffix, "wb", opener=open_private) as copy:
                shutil.copyfileobj(old, copy)
    with open_file(fresh, config) as ledger:
        _copy_readable(ledger, config, damaged, report)
    name = f"{DAMAGED_PREFIX}{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}.sqlite3"
    report.kept = platform.join(config.palace, name)
    shutil.copy(path, report.kept)
    with suppress(FileNotFoundError):
        shutil.copy(f"{path}-wal", f"{report.kept}-wal")
    # An old WAL beside the new file would be replayed into it.
    for suffix in ("-wal", "-shm"):
        with suppress(FileNotFoundError):
            os.unlink(path + suffix)
    platform.replace(fresh, path)
    shutil.rmtree(work_folder)


def _copy_readable(ledger: Ledger, config: Config, damaged_path: str, report: RepairReport) -> None:
    """Fill a new ledger with all that can be read from the damaged one, and report the losses."""
    with closing(salvage.DamagedLedger(damaged_path, ledger)) as damaged, ledger.writing():
        incomplete = {table for table in salvage.tables_to_copy() if not damaged.copy(table)}
        for chunk in archive_checks.damaged(ledger):
            archive.drop(ledger, chunk)
        blocks.delete(ledger, salvage_reader.garbled_blocks(ledger))
        salvage_reader.adopt_orphans(ledger)
    if incomplete == set(salvage.tables_to_copy()):
        report.lost.append("Nothing in the damaged ledger could be read.")
    else:
        notices = {table.name: table.loss_notice for table in features.tables()} | _LOSS_NOTICES
        report.lost += [text for table, text in notices.items() if text and table in incomplete]
    if incomplete.intersection(salvage_reader.FILED) or salvage_reader.has_dangling_rows(ledger):
        _refile_messages(ledger, config, report)
    with ledger.writing():
        for source, path, start, stop in archive_checks.gaps(ledger):
            archive_checks.accept_gaps(ledger, source)
            if os.path.isfile(path):
                report.reread.append(path)
            else:
                report.lost.append(f"The archive lost bytes {start:,} to {stop:,} of {path}.")
        _rebuild_derived(ledger)


def _refile_messages(ledger: Ledger, config: Config, report: RepairReport) -> None:
    """Rebuild all messages from the archive, and take what it lacks from the salvaged rows."""
    saver = MineSaver(ledger, config)
    with ledger.writing():
        salvage_reader.set_aside(ledger)
    _replay_archive(ledger, saver)
    with ledger.writing():
        for source, message in salvage_reader.missing_messages(ledger):
            session = message.origin.session_id
            if message.text:
                saver.file_messages([message], source)
                refiling.request(ledger, session, from_text=True)
            else:
                report.lost.append(f"Message {message.uuid} of session {session}.")
        for note in salvage_reader.notes(ledger):
            if note.text:
                notes.add(
                    ledger, note.text, note.label, note.name, uuid=note.uuid, layout=note.layout
                )
            if not note.is_whole:
                report.lost.append(f"{'Part of note' if note.text else 'Note'} {note.name}.")
        if vanished := salvage_reader.count_vanished_notes(ledger):
            report.lost.append(f"Notes whose drawers could not be read: {vanished:,}.")
        salvage_reader.restore_places(ledger)
        origins.mark_foreign_drawers(ledger)


def _replay_archive(ledger: Ledger, saver: MineSaver) -> None:
    """Parse the whole archive again and store its messages, in the order they were first saved."""
    replays: dict[int, Replay] = {}
    for chunk, source, path, offset, is_native in archive_checks.listing(ledger):
        if not is_native or session_files.is_transcript_path(
            path, session_files.transcript_of(path)
        ):
            replay = replays.setdefault(source, Replay(ledger, path))
            messages = list(filter(None, replay.read(offset, archive.read(ledger, chunk))))
            with ledger.writing():
                saver.file_messages(messages, source, replay.reader.titles)
            replay.reader.titles.clear()
