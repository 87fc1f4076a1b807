"""Stores tunnels, which are links between two rooms."""

from typing import NamedTuple

from mempalace.core import clock
from mempalace.facts.results import Tunnel
from mempalace.store import tombstones
from mempalace.store.connection import Ledger

_JOINS = "(source_wing, source_room, target_wing, target_room) = (?, ?, ?, ?)"


class End(NamedTuple):
    """One end of a tunnel: a room in a wing, and optionally a drawer."""

    wing: int
    room: str
    drawer: str | None

    @property
    def place(self) -> tuple[int, str]:
        """The wing's row and the room's name at this end of the tunnel."""
        return self.wing, self.room


def find(ledger: Ledger, source: End, target: End) -> int:
    """Find the tunnel between two rooms, in either direction, or 0."""
    query = f"SELECT id FROM tunnels WHERE {_JOINS} OR {_JOINS}"
    return ledger.number(query, *source.place, *target.place, *target.place, *source.place)


def add(ledger: Ledger, source: End, target: End, label: str, created: int = 0) -> int:
    """Add a tunnel, or update the one between these rooms in either direction. Return its row."""
    ends = (*source.place, *target.place)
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
    """List all tunnels, oldest first."""
    rows = ledger.execute(
        """SELECT t.id, s.name, source_room, o.name, target_room, label,
                  source_drawer, target_drawer
           FROM tunnels t JOIN wings s ON s.id = source_wing JOIN wings o ON o.id = target_wing
           ORDER BY t.id"""
    )
    return [Tunnel(*row) for row in rows]


def count_of_wing(ledger: Ledger, wing: int) -> int:
    """Count the tunnels with an end in a wing."""
    return ledger.number("SELECT count(*) FROM tunnels WHERE ? IN (source_wing, target_wing)", wing)


def drop_of_wing(ledger: Ledger, wing: int) -> None:
    """Delete a wing's tunnels, leaving tombstones so that no import brings them back."""
    rows = "FROM tunnels WHERE ? IN (source_wing, target_wing)"
    gone = ledger.execute(f"SELECT source_room, target_room, created {rows}", (wing,)).fetchall()
    ledger.execute(f"DELETE {rows}", (wing,))
    tombstones.add(ledger, tombstones.TUNNEL, (tombstone_key(*each) for each in gone))


def tombstone_key(source_room: str, target_room: str, created: int) -> str:
    """Build the key that identifies a deleted tunnel in any palace."""
    return tombstones.moment_key(created, str(sorted((source_room, target_room))))


def drop(ledger: Ledger, tunnel: int) -> None:
    """Delete one tunnel, without leaving a tombstone."""
    ledger.execute("DELETE FROM tunnels WHERE id = ?", (tunnel,))


def outbox_key(ledger: Ledger, tunnel: int) -> str:
    """Build a tunnel's key in the queue of changes to sync, from its two wings and rooms."""
    query = """SELECT json_array(source_wing, source_room, target_wing, target_room) FROM tunnels
               WHERE id = ?"""
    return str(ledger.execute(query, (tunnel,)).fetchone()[0])
