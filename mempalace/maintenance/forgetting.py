"""Deletion. One transaction removes the text and leaves tombstones; a purge clears its traces."""

from __future__ import annotations

from mempalace import disk
from mempalace.config import Config
from mempalace.errors import DiskLowError
from mempalace.forgotten import Forgotten
from mempalace.ledger import erasing, names, selection, sources, tombstones, tunnels
from mempalace.ledger.connection import Ledger, ledger_path
from mempalace.ledger.selection import Filters
from mempalace.readers import claude_records
from mempalace.results import Deletion
from mempalace.vectors import upkeep

WHAT_REMAINS = (
    "Not touched: Claude Code's own transcripts, backups, a damaged ledger that `repair` kept, "
    "and other messages that repeat or paraphrase the text."
)


def forget(ledger: Ledger, config: Config, any_id: str, *tables: str, dry_run: bool) -> Deletion:
    """Delete a session, or the messages that a drawer holds, each of them whole."""
    with ledger.snapshot() if dry_run else ledger.writing(frees_space=True):
        table, row = names.identify(ledger, any_id, *tables)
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
        if not dry_run and filters == Filters(filters.wing):
            tunnels.drop_of_wing(ledger, names.wing(ledger, filters.wing or ""))
    if not dry_run:
        purge(ledger, config)
    return deletion


def purge(ledger: Ledger, config: Config) -> None:
    """Finish the deletions so far. If this is interrupted, the next mine runs it again."""
    if not (last := erasing.last_purge(ledger)):
        return
    try:
        # A stub may name its file of output after that file's turn has passed.
        while _scrub_archive(ledger):
            pass
        upkeep.drop(config)
        disk.require_room(config, disk.size_of(ledger_path(config.palace)))
        erasing.rewrite(ledger)
    except DiskLowError as error:
        raise DiskLowError(f"Deleted text is not cleared from every file yet. {error}") from None
    erasing.end_purge(ledger, last)


def _delete(
    ledger: Ledger, messages: set[int], named: set[int], ends_sessions: bool, dry_run: bool
) -> Deletion:
    """`named` are the sessions that the user meant; others that share the text are forks."""
    sessions = erasing.sessions_of(ledger, messages)
    whole = (
        erasing.emptied_by(ledger, named & sessions.keys(), messages) if ends_sessions else set()
    )
    deletion = Deletion(
        messages=len(messages),
        drawers=len(erasing.drawers_of(ledger, messages)),
        sessions=[sessions[session] for session in whole],
        forks=[name for session, name in sessions.items() if session not in named],
        scarred=[name for session, name in sessions.items() if session not in whole],
    )
    if messages and not dry_run:
        tombstones.add(ledger, tombstones.SESSION, deletion.sessions)
        erasing.erase(ledger, messages)
    return deletion


def _scrub_archive(ledger: Ledger) -> bool:
    """Whether it met files of output that are to be forgotten too."""
    forgotten, position, found_spills = Forgotten(ledger), 0, False
    while chunk := sources.next_chunk(ledger, position):
        position, path, data = chunk
        kept, spills = _scrubbed(forgotten, path, data)
        if kept != data:
            with ledger.writing():
                tombstones.add(ledger, tombstones.SPILL, spills)
                sources.replace_chunk(ledger, position, sources.Packed(0, 0, kept))
        found_spills = found_spills or bool(spills)
    return found_spills


def _scrubbed(forgotten: Forgotten, path: str, data: bytes) -> tuple[bytes, list[str]]:
    if forgotten.covers_file(path):
        return b"", []
    lines = claude_records.split_lines(data)
    values = [claude_records.decode(line)[1] for line in lines]
    spills = [name for value in values for name in forgotten.spills_of(value)]
    return b"".join(forgotten.screen(*pair)[0] for pair in zip(lines, values, strict=True)), spills
