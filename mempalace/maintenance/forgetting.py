"""Deletion. One transaction removes the text and leaves tombstones; a purge clears its traces."""

from __future__ import annotations

from dataclasses import replace

from mempalace.agents import records
from mempalace.capture.forgotten import Forgotten
from mempalace.core import disk, json_lines
from mempalace.core.config import Config
from mempalace.core.errors import DiskLowError
from mempalace.core.results.maintenance import Deletion
from mempalace.ledger.conversations import archive, lookup
from mempalace.ledger.deletion import erasing, tombstones, unpacking
from mempalace.ledger.file.connection import Ledger, ledger_path
from mempalace.ledger.knowledge import tunnels
from mempalace.ledger.search import selection
from mempalace.ledger.search.selection import Filters
from mempalace.vectors import index_maintenance


def forget(ledger: Ledger, config: Config, any_id: str, *tables: str, dry_run: bool) -> Deletion:
    """Delete a session, or the messages that a drawer holds, each of them whole."""
    with ledger.snapshot() if dry_run else ledger.writing(frees_space=True):
        table, row = lookup.identify(ledger, any_id, *tables)
        if table == "sessions":
            deletion = _delete(ledger, erasing.messages_of(ledger, row), {row}, True, dry_run)
        else:
            messages, named = erasing.messages_in(ledger, [row]), erasing.owners_of(ledger, [row])
            deletion = _delete(ledger, messages, named, False, dry_run)
    if not dry_run:
        purge(ledger, config)
    return deletion


def clean(ledger: Ledger, config: Config, filters: Filters, dry_run: bool) -> Deletion:
    """Delete the messages of every drawer that passes. A session left with none goes whole."""
    with ledger.snapshot() if dry_run else ledger.writing(frees_space=True):
        drawers = selection.all_ids(ledger, selection.where(ledger, filters))
        messages, named = erasing.messages_in(ledger, drawers), erasing.owners_of(ledger, drawers)
        deletion = _delete(ledger, messages, named, True, dry_run)
        if filters == Filters(filters.wing):
            wing = lookup.wing(ledger, filters.wing or "")
            deletion = replace(deletion, tunnels=tunnels.count_of_wing(ledger, wing))
            if not dry_run:
                tunnels.drop_of_wing(ledger, wing)
    if not dry_run:
        purge(ledger, config)
    return deletion


def purge(ledger: Ledger, config: Config) -> None:
    """Finish the deletions so far. If this is interrupted, the next mine runs it again."""
    if not erasing.last_purge(ledger):
        return
    try:
        last = erasing.last_purge(ledger)
        while _scrub_archive(ledger):
            last = erasing.last_purge(ledger)
        index_maintenance.drop(config)
        disk.require_room(config, disk.size_of(ledger_path(config.palace)))
        erasing.rewrite(ledger)
    except DiskLowError as error:
        raise DiskLowError(f"Deleted text is not cleared from every file yet. {error}") from None
    erasing.end_purge(ledger, last)


def _delete(
    ledger: Ledger, messages: set[int], named: set[int], ends_sessions: bool, dry_run: bool
) -> Deletion:
    """`named` are the sessions that the user meant; others that share the text are forks."""
    messages = messages | erasing.old_copies(ledger, messages)
    sessions = erasing.sessions_of(ledger, messages)
    emptied = erasing.emptied_by(ledger, sessions, messages)
    whole = emptied & named if ends_sessions else set()
    deletion = Deletion(
        messages=len(messages),
        drawers=len(unpacking.drawers_of(ledger, messages)),
        sessions=[sessions[session] for session in whole],
        forks=[name for session, name in sessions.items() if session not in named],
        incomplete=[name for session, name in sessions.items() if session not in emptied],
        emptied=[sessions[session] for session in emptied - whole],
        imported=[sessions[each] for each in erasing.only_imported(ledger, named - whole)],
        files=erasing.project_files(ledger, messages),
    )
    if messages and not dry_run:
        tombstones.add(ledger, tombstones.SESSION, deletion.sessions)
        erasing.erase(ledger, messages)
    return deletion


def _scrub_archive(ledger: Ledger) -> bool:
    """True if it must run again, as when it forgot files of output, or quotes of our output."""
    forgotten, row, forgot_more = Forgotten(ledger), 0, False
    while chunk := archive.after(ledger, row):
        row, path, offset, stop, data = chunk
        pieces = () if forgotten.covers_file(path) else records.pieces_in(data)
        kept, spills, changed = [], list[str](), []
        for line, _, record in pieces:
            kept.append(forgotten.screen(line, record)[0])
            if kept[-1] != line and isinstance(record, dict):
                spills += forgotten.spills_of(record)
                changed.append(json_lines.label(record.get("uuid")))
        if (scrubbed := b"".join(kept)) != data:
            with ledger.writing(frees_space=True):
                if not archive.holds(ledger, row, data):
                    return True  # another purge has been here, and a mine may have merged since
                tombstones.add(ledger, tombstones.SPILL, spills)
                archive.replace(ledger, row, archive.Chunk(offset, stop, scrubbed))
                if quoting := erasing.tool_results(ledger, changed):
                    erasing.erase(ledger, quoting)
            forgot_more = forgot_more or bool(spills or quoting)
    return forgot_more
