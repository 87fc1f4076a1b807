"""Notes, facts and the graph of rooms."""

from __future__ import annotations

from dataclasses import dataclass

DIRECTIONS = ("outgoing", "incoming", "both")  # the side of a fact on which an entity stands


@dataclass(frozen=True)
class Note:
    """Text that was filed by hand. A long one fills several drawers, and goes by the first."""

    drawer_id: str
    text: str
    wing: str
    room: str
    timestamp: str
    author: str
    topic: str
    source_file: str | None
    drawers: int

    @property
    def id(self) -> str:
        """Its `drawer_id`, by the name that a drawer gives it."""
        return self.drawer_id


@dataclass(frozen=True)
class Fact:
    """`valid_from` and `valid_to` are local dates, both included, or else exact times."""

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
class Proposal:
    """A fact that a model read in a drawer. It is none until someone accepts it."""

    id: str
    subject: str
    predicate: str
    object: str
    drawer_id: str
    model: str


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
    """A room that a walk reached, after so many hops and by way of what."""

    wing: str
    room: str
    drawers: int
    hop: int
    via: str


@dataclass(frozen=True)
class Rule:
    """A standing instruction. `wing` is None if it is for all projects, and `author` is "user"
    unless an agent recorded it. `earlier` are those on its subject that it stands above."""

    text: str
    timestamp: str
    drawer_id: str
    wing: str | None
    author: str
    is_pinned: bool
    is_retired: bool
    earlier: list[Rule]
