"""Deletion. One transaction removes the text and leaves tombstones; a purge clears its traces."""

from __future__ import annotations

from collections.abc import Collection

from mempalace.forgotten import Forgotten
from mempalace.ledger import erasing, names, sources, tombstones
from mempalace.ledger.connection import Ledger
from mempalace.readers import claude_records
from mempalace.results import Deletion

WHAT_REMAINS = (
    "Claude Code's own transcript, any backups, and other messages that repeat or paraphrase "
    "the text are not touched."
)


def forget(ledger: Ledger, any_id: str, *tables: str, dry_run: bool) -> Deletion:
    """Delete a session, or the messages that a drawer holds, each of them whole."""
    with ledger.writing():
        table, row = names.identify(ledger, any_id, *tables)
        is_session = table == "sessions"
        messages = (
            erasing.messages_of(ledger, row) if is_session else erasing.messages_in(ledger, [row])
        )
        sessions = erasing.sessions_of(ledger, messages)
        named = row if is_session else min(sessions, default=0)
        deletion = _describe(ledger, messages, sessions, named)
        if dry_run:
            return deletion
        if is_session:
            tombstones.add(ledger, tombstones.SESSION, [sessions[row]])
        erasing.erase(ledger, messages)
    purge(ledger)
    return deletion


def purge(ledger: Ledger) -> None:
    """Finish the deletions so far. If this is interrupted, the next mine runs it again."""
    if last := erasing.last_purge(ledger):
        # A stub may name its file of output after that file's turn has passed.
        while _scrub_archive(ledger):
            pass
        erasing.clear_traces(ledger, last)


def _describe(
    ledger: Ledger, messages: Collection[int], sessions: dict[int, str], named: int
) -> Deletion:
    forks = [name for session, name in sessions.items() if session != named]
    drawers = len(erasing.drawers_of(ledger, messages))
    return Deletion(len(messages), drawers, list(sessions.values()), forks)


def _scrub_archive(ledger: Ledger) -> bool:
    """Whether it met files of output that are to be forgotten too."""
    forgotten, position, found_spills = Forgotten(ledger), 0, False
    while chunk := sources.next_chunk(ledger, position):
        position, path, data = chunk
        kept, spills = _scrubbed(forgotten, path, data)
        if kept != data:
            with ledger.writing():
                tombstones.add(ledger, tombstones.SPILL, spills)
                sources.replace_chunk(ledger, position, sources.Packed(0, kept))
        found_spills = found_spills or bool(spills)
    return found_spills


def _scrubbed(forgotten: Forgotten, path: str, data: bytes) -> tuple[bytes, list[str]]:
    if forgotten.covers_file(path):
        return b"", []
    lines = [line + b"\n" for line in data.split(b"\n")]
    lines[-1] = lines[-1][:-1]
    values = [claude_records.decode(line)[1] for line in lines]
    spills = [name for value in values for name in forgotten.spills_of(value)]
    return b"".join(forgotten.screen(*pair)[0] for pair in zip(lines, values, strict=True)), spills
