"""What the Python API returns. Field names are those of the JSON output; times are ISO 8601."""

from __future__ import annotations

from dataclasses import dataclass, field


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
    matches: list[tuple[int, int]]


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


@dataclass(frozen=True)
class Session:
    """`gist` is the most telling line of its digest, and `gist_model` the model that wrote that."""

    session_id: str
    wing: str
    title: str
    started: str
    ended: str
    folder: str
    client: str
    saved_by: str | None
    machine: str | None
    gist: str
    gist_model: str | None


@dataclass(frozen=True)
class DigestLine:
    """Unless a model wrote it, `text` stands exactly so in the drawer."""

    section: str
    text: str
    drawer_id: str
    is_cut: bool = False


@dataclass(frozen=True)
class Digest:
    """`model` wrote its lines, but for those that name files; None if all are quotations."""

    session_id: str
    lines: list[DigestLine]
    model: str | None
    gist: str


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
class Said:
    """A whole message. `agent` names the subagent in whose conversation it is, if any."""

    role: str
    text: str
    timestamp: str
    uuid: str
    agent: str | None
    drawer_id: str  # where it begins


@dataclass(frozen=True)
class Conversation(Session):
    messages: list[Said]


@dataclass(frozen=True)
class Status:
    """`wings` gives each wing's number of drawers, `unknown_records` each record type's count.

    `size` is the ledger's, and all sizes are in bytes.
    """

    palace: str
    drawers: int
    unembedded: int
    sessions: int
    messages: int
    wings: dict[str, int]
    backend: str
    model: str | None
    size: int
    index_size: int
    quarantine_size: int
    free_space: int
    warnings: list[str]
    last_message: str | None
    paused_since: str | None
    unknown_records: dict[str, int] = field(default_factory=dict)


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
class Deletion:
    """What a deletion takes.

    `sessions` go whole. The `scarred` lose some messages, and can no longer be restored whole.
    The `emptied` lose all that they have, but what they say later is saved.
    `forks` are those that were not named, but share the text. The `imported` came from
    MemPalace 3.x, whose drawers do not say which of a transcript's messages they hold.
    """

    messages: int
    drawers: int
    sessions: list[str]
    forks: list[str]
    scarred: list[str]
    emptied: list[str]
    imported: list[str]

    @property
    def consequences(self) -> list[tuple[str, list[str]]]:
        """For a preview: each thing that happens to some sessions, and which."""
        happenings = {
            "Gone whole, with all that they say later": self.sessions,
            "Share this text through a fork, and lose it too": self.forks,
            "Left with no message at all": self.emptied,
            "Can no longer be restored whole": self.scarred,
            "Get the text back if their source is mined, unless forgotten whole": self.imported,
        }
        return [(text, sessions) for text, sessions in happenings.items() if sessions]
