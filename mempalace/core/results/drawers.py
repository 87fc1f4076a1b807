"""Drawers, and the hits of a search."""

from __future__ import annotations

from dataclasses import dataclass

Range = tuple[int, int]  # a start and an end in a text
# The speakers by which a search can be filtered.
ROLES = ("user", "assistant", "tool", "subagent", "summary", "file", "note", "diary", "imported")


@dataclass(frozen=True)
class Span:
    """The stretch of a drawer's text that one message contributed."""

    role: str
    start: int
    end: int


@dataclass(frozen=True)
class Drawer:
    """At most 800 characters of one exchange, note or file.

    `call` is the tool call that output belongs to. Only a project's file has line numbers.
    `saved_by` and `machine` are set for what came from a server.
    """

    id: str
    text: str
    wing: str
    room: str
    session_id: str | None
    timestamp: str
    source_file: str | None
    title: str
    kind: str
    importance: int
    branch: str
    spans: list[Span]
    call: str | None
    client: str | None
    line_start: int | None
    line_end: int | None
    superseded: bool
    saved_by: str | None
    machine: str | None


@dataclass(frozen=True)
class Hit(Drawer):
    """A drawer that a search found. `matches` are the ranges of its text that the query names."""

    score: float
    matches: list[Range]


class Hits(list[Hit]):
    """Hits, best first. `notes` say what the search could not do, such as use the model."""

    def __init__(self) -> None:
        super().__init__()
        self.notes: list[str] = []


@dataclass(frozen=True)
class Passage:
    """A drawer and those on either side of it, in order."""

    drawer: Drawer
    before: list[Drawer]
    after: list[Drawer]
