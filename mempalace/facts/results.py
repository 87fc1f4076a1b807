"""The types that `Palace.facts` and `Palace.graph` return."""

from dataclasses import dataclass

DIRECTIONS = ("outgoing", "incoming", "both")  # the side of a fact on which an entity stands


@dataclass(frozen=True)
class Fact:
    """A fact. `valid_from` and `valid_to` are local dates, both included, or exact times."""

    id: int
    subject: str
    predicate: str
    object: str
    valid_from: str | None
    valid_to: str | None
    current: bool
    source_drawer_id: str | None
    source_file: str | None


@dataclass(frozen=True)
class Tunnel:
    """A link that someone made between two rooms."""

    id: int
    source_wing: str
    source_room: str
    target_wing: str
    target_room: str
    label: str
    source_drawer_id: str | None
    target_drawer_id: str | None


@dataclass(frozen=True)
class Stop:
    """A room that a walk of the graph reached, after `hop` steps, the last of them `via`."""

    wing: str
    room: str
    drawers: int
    hop: int
    via: str
