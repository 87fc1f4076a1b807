"""Compacts, backs up and empties a palace."""

import os
import shutil
import time
from contextlib import suppress

from mempalace.capture.archive_compaction import merge_chunks
from mempalace.core import clock, disk, platform
from mempalace.core.config import Config
from mempalace.core.errors import PalaceError
from mempalace.core.files import open_private, write_atomically
from mempalace.core.locks import palace_exclusive
from mempalace.core.processes import request_files
from mempalace.forget.purging import purge, shrink
from mempalace.health.repairing import DAMAGED_PREFIX, WORK_FOLDER
from mempalace.screen.pauses import pauses_file
from mempalace.store import integrity, markers, salvage, shares
from mempalace.store.opening import (
    damage_marker,
    ledger_path,
    open_file,
    open_for_reading,
    open_for_writing,
)
from mempalace.vectors import index_maintenance
from mempalace.vectors.folder import IndexFolder


def compact(config: Config) -> None:
    """Clear the traces of deletions, and rewrite the ledger and its indexes to take less room."""
    with open_for_writing(config) as ledger:
        purge(ledger, config)
        merge_chunks(ledger, clock.LATEST)
        shrink(ledger, config)
        index_maintenance.maintain(ledger, config, ("compact", "analyze"))


def backup(config: Config, destination: str | None) -> str:
    """Copy the ledger into a folder, which is then a palace, or to a `.sqlite3` file.

    The settings go with it, since a mine without them would save what was kept out.
    """
    default = platform.join(config.home, "backups", f"palace-{time.strftime('%Y%m%d-%H%M%S')}")
    destination = platform.abspath(platform.expanduser(destination or default))
    target = destination if destination.endswith((".sqlite3", ".db")) else ledger_path(destination)
    prefix = f"{target}." if target == destination else platform.join(destination, "")
    settings = {
        path: prefix + os.path.basename(path)
        for path in (config.file, pauses_file(config.home), config.identity_file)
        if os.path.isfile(path)
    }
    if taken := next(filter(os.path.lexists, (target, *settings.values())), None):
        raise PalaceError(f"{taken} exists already; choose another place.")
    disk.require_free_space(config, disk.size_of(ledger_path(config.palace)), target)
    partial = f"{target}.partial"
    os.close(open_private(partial, os.O_WRONLY | os.O_TRUNC))
    try:
        with open_for_reading(config.palace) as ledger:
            integrity.copy_to(ledger, partial)
        with open_file(partial, config):  # which puts it in WAL mode, like any ledger
            pass
        with open(partial, "r+b") as file:
            os.fsync(file.fileno())
        for path, copy in settings.items():
            with open(path, "rb") as file:
                write_atomically(copy, file.read())
        platform.replace(partial, target)
    finally:
        if not os.path.exists(target):
            for leftover in (partial, *settings.values()):
                with suppress(FileNotFoundError):
                    os.unlink(leftover)
    return destination


def own_files(config: Config) -> list[str]:
    """List the files that `nuke` removes. MemPalace 3.x or the user may keep others there."""
    names = sorted(os.listdir(config.palace)) if os.path.isdir(config.palace) else []
    marker = os.path.basename(damage_marker(config.palace))
    ours = ("palace.sqlite3", "palace.sqlite3-wal", "palace.sqlite3-shm", marker, WORK_FOLDER)
    files = [
        platform.join(config.palace, name)
        for name in names
        if name in ours or (name.startswith(DAMAGED_PREFIX) and ".sqlite3" in name)
    ]
    return [*files, *IndexFolder(config.palace).files(), *request_files(config)]


def nuke(config: Config) -> None:
    """Delete everything that is saved, and leave an empty ledger.

    The new ledger keeps the tombstones, a marker that keeps old talk out of it, and what deletions
    on a server need: those that are unsent, and who saved what.
    """
    path = ledger_path(config.palace)
    work_folder = platform.join(config.palace, WORK_FOLDER)
    with palace_exclusive(config.palace):
        index_maintenance.drop(config)
        shutil.rmtree(work_folder, ignore_errors=True)
        with open_file(ledger_path(work_folder), None) as ledger, ledger.writing():
            # The old ledger may be damaged, and is about to go anyway.
            damaged = salvage.DamagedLedger(path, ledger)
            for table in ("tombstones", "origins", "outbox"):
                damaged.copy(table)
            shares.keep_deletions_only(ledger)
            damaged.close()
            markers.set_emptied(ledger, clock.now())
        for other in own_files(config):
            if other in (path, work_folder):
                continue
            if os.path.isdir(other):
                shutil.rmtree(other)
            else:
                os.unlink(other)
        platform.replace(ledger_path(work_folder), path)
        shutil.rmtree(work_folder)
