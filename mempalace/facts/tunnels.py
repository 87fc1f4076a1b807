"""Links between rooms."""

from __future__ import annotations

from typing import NamedTuple

from mempalace.core import clock
from mempalace.facts.results import Tunnel
from mempalace.store import tombstones
from mempalace.store.connection import Ledger

_JOINS = "(source_wing, source_room, target_wing, target_room) = (?, ?, ?, ?)"


class End(NamedTuple):
    wing: int
    room: str
    drawer: str | None


def find(ledger: Ledger, source: End, target: End) -> int:
    query = f"SELECT id FROM tunnels WHERE {_JOINS} OR {_JOINS}"
    return ledger.number(query, *source[:2], *target[:2], *target[:2], *source[:2])


def add(ledger: Ledger, source: End, target: End, label: str, created: int = 0) -> int:
    """A tunnel has no direction, and making one again updates it."""
    ends = (*source[:2], *target[:2])
    tunnel = find(ledger, source, target) or ledger.insert(
        "INSERT INTO tunnels VALUES (NULL, ?, ?, ?, ?, '', NULL, NULL, ?)",
        *ends,
        created or clock.now(),
    )
    if not ledger.number(f"SELECT 1 FROM tunnels WHERE id = ? AND {_JOINS}", tunnel, *ends):
        source, target = target, source
    ledger.execute(
        """UPDATE tunnels SET label = coalesce(nullif(?, ''), label),
               source_drawer = coalesce(?, source_drawer),
               target_drawer = coalesce(?, target_drawer) WHERE id = ?""",
        (label, source.drawer, target.drawer, tunnel),
    )
    return tunnel


def every(ledger: Ledger) -> list[Tunnel]:
    rows = ledger.execute(
        """SELECT t.id, s.name, source_room, o.name, target_room, label,
                  source_drawer, target_drawer
           FROM tunnels t JOIN wings s ON s.id = source_wing JOIN wings o ON o.id = target_wing
           ORDER BY t.id"""
    )
    return [Tunnel(*row) for row in rows]


def count_of_wing(ledger: Ledger, wing: int) -> int:
    return ledger.number("SELECT count(*) FROM tunnels WHERE ? IN (source_wing, target_wing)", wing)


def drop_of_wing(ledger: Ledger, wing: int) -> None:
    rows = "FROM tunnels WHERE ? IN (source_wing, target_wing)"
    gone = ledger.execute(f"SELECT source_room, target_room, created {rows}", (wing,)).fetchall()
    ledger.execute(f"DELETE {rows}", (wing,))
    tombstones.add(ledger, tombstones.TUNNEL, (tombstone_key(*each) for each in gone))


def tombstone_key(source_room: str, target_room: str, created: int) -> str:
    return tombstones.moment_key(created, str(sorted((source_room, target_room))))


def drop(ledger: Ledger, tunnel: int) -> None:
    ledger.execute("DELETE FROM tunnels WHERE id = ?", (tunnel,))


def key_of(ledger: Ledger, tunnel: int) -> str:
    """The key of this tunnel in the sync outbox."""
    query = """SELECT json_array(source_wing, source_room, target_wing, target_room) FROM tunnels
               WHERE id = ?"""
    return str(ledger.execute(query, (tunnel,)).fetchone()[0])
