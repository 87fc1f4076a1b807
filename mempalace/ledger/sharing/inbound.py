"""Merges another palace's rows into the ledger. What is here already stays as it is."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from mempalace.ledger.conversations import archive, sources
from mempalace.ledger.deletion import tombstones
from mempalace.ledger.file.connection import Ledger, raw
from mempalace.ledger.knowledge import facts

_TEXT = "CAST(? AS TEXT)"
_LIVE_SESSION = f"sessions WHERE name = {_TEXT} AND wing"
_STILL_HERE = {
    tombstones.MESSAGE: f"messages WHERE uuid = {_TEXT} AND role != 'forgotten'",
    tombstones.DRAWER: f"drawers WHERE name = {_TEXT}",
    tombstones.SESSION: _LIVE_SESSION,
    tombstones.PARTLY_FORGOTTEN: _LIVE_SESSION,
    tombstones.SPILL: f"sources WHERE offset AND instr(path, '/tool-results/' || {_TEXT})",
    tombstones.TEXT: f"notes WHERE digest = {_TEXT}",
}


class DrawerPlace(NamedTuple):
    """What a drawer's messages do not determine."""

    wing: int
    room: str
    room_is_chosen: bool
    timestamp: int
    branch: str


class ImportedSource(NamedTuple):
    path: str
    offset: int = 0
    checksum: int = 0
    edges: int = 0
    state: str = "{}"
    watermark: int = 0
    has_known_gaps: bool = False


def is_still_here(ledger: Ledger, kind: str, key: str) -> bool:
    """Whether this palace holds what another's tombstone is for."""
    return kind in _STILL_HERE and bool(
        ledger.number(f"SELECT 1 FROM {_STILL_HERE[kind]}", raw(key))
    )


def session_here(ledger: Ledger, name: str) -> tuple[int, str, int]:
    """Its row, its client and the rank of its title; zeros if it has no message here."""
    query = f"SELECT id, client, title_rank FROM {_LIVE_SESSION}"
    return ledger.execute(query, (raw(name),)).fetchone() or (0, "", 0)


def set_period(ledger: Ledger, session: int, started: int, ended: int) -> None:
    """A fork's messages have their parent's times, so its own cannot be told from them."""
    query = "UPDATE sessions SET started = ?, ended = ? WHERE id = ?"
    ledger.execute(query, (started, ended, session))


def period(ledger: Ledger, session: int) -> tuple[int, ...]:
    query = "SELECT started, ended FROM sessions WHERE id = ?"
    return tuple(ledger.execute(query, (session,)).fetchone() or ())


def place_drawer(
    ledger: Ledger, name: str, place: DrawerPlace, files: Iterable[tuple[str, bool]]
) -> None:
    """A room that was chosen here is kept."""
    ledger.execute(
        """UPDATE drawers SET timestamp = :timestamp, branch = :branch,
               wing = iif(:room_is_chosen, :wing, wing), room = iif(:room_is_chosen, :room, room),
               room_is_chosen = :room_is_chosen
           WHERE name = :name AND NOT room_is_chosen""",
        {**place._asdict(), "name": name},
    )
    ledger.executemany(
        """INSERT INTO touches SELECT exchange, ?, ? FROM drawers WHERE name = ?
           ON CONFLICT (exchange, path) DO UPDATE SET edited = edited OR excluded.edited""",
        [(path, edited, name) for path, edited in files],
    )


def source_row(ledger: Ledger, source: ImportedSource) -> int:
    """The row with this version of a file. A new one counts as replaced until `resume_from`."""
    path, version = raw(source.path), f"imported {source.offset} {source.checksum}"
    return ledger.number(
        f"""SELECT id FROM sources WHERE path = {_TEXT}
            AND (inode = ? OR offset = ? AND checksum = ?)""",
        path,
        version,
        source.offset,
        source.checksum,
    ) or ledger.insert(
        f"""INSERT INTO sources (path, replaced, inode, state, has_known_gaps)
            VALUES ({_TEXT}, 1, ?, ?, ?)""",
        path,
        version,
        source.state,
        source.has_known_gaps,
    )


def extend_archive(ledger: Ledger, source: int, chunk: archive.Chunk) -> bool:
    """A chunk that was merged since an earlier export takes the place of its parts."""
    is_new = ledger.execute(
        """UPDATE sources SET offset = :stop WHERE id = :id AND inode LIKE 'imported %'
           AND offset < :stop AND NOT EXISTS (
               SELECT 1 FROM archive WHERE source = :id AND offset < :start AND stop > :start)""",
        {"id": source, "start": chunk.offset, "stop": chunk.stop},
    ).rowcount
    if is_new:
        archive.drop_overlapping(ledger, source, chunk)
        archive.add(ledger, source, chunk)
    return bool(is_new)


def resume_from(ledger: Ledger, row: int, source: ImportedSource, unknown: dict[str, int]) -> None:
    """All of a source has arrived, so a mine of its file may go on from its cursor."""
    if ledger.execute(
        f"""UPDATE sources SET replaced = 0, checksum = ?, edges = ?, watermark = ?
            WHERE id = ? AND offset = ? AND inode LIKE 'imported %'
            AND NOT EXISTS (SELECT 1 FROM sources WHERE path = {_TEXT} AND NOT replaced)""",
        (source.checksum, source.edges, source.watermark, row, source.offset, raw(source.path)),
    ).rowcount:
        sources.count_unknown(ledger, row, unknown)


def add_fact(
    ledger: Ledger,
    triple: facts.Triple,
    period: tuple[int | None, int | None],
    recorded: int,
    cited: tuple[str | None, str | None],
    wing: int,
) -> bool:
    """The earliest end wins, so the order of arrival does not matter. False if nothing changed."""
    starts, ends = period
    query = """SELECT id, ends FROM facts WHERE subject_key = ? AND predicate = ? AND object_key = ?
               AND starts IS ? AND recorded = ? ORDER BY ends IS ? DESC"""
    known = ledger.execute(query, (*triple.keys, starts, recorded, ends)).fetchone()
    if not known:
        facts.insert(ledger, triple, starts, ends, *cited, recorded, wing)
    elif ends is not None and (known[1] is None or ends < known[1]):
        facts.end(ledger, known[0], ends)
    else:
        return False
    return True
