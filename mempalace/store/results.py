"""The types in which drawers, hits, sessions and notes are returned to callers."""

from dataclasses import dataclass

Range = tuple[int, int]  # a start and an end in a text
FACT = "fact"  # the kind of a hit that is a fact, and the start of its id
LIKELY = 0.5  # the confidence from which a hit is more likely on the subject than not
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
    """A drawer that a search found. `matches` are the ranges of its text that the query names.

    `score` orders the hits of one search. `confidence`, from 0 to 1, means the same in every
    search. `excerpt` is the part of the text that answers, and `prompt` what the user had asked.
    `next_prompt` is what the user said next, which may correct it, in the drawer `next_prompt_id`.
    """

    score: float
    matches: list[Range]
    confidence: float = 1.0
    excerpt: str = ""
    prompt: str = ""
    next_prompt: str = ""
    next_prompt_id: str = ""


class Hits(list[Hit]):
    """A search's hits, best first.

    `notes` say what the search could not do, such as use the model, and `corrections` which
    misspelt words it took for which.
    """

    def __init__(self) -> None:
        super().__init__()
        self.notes: list[str] = []
        self.corrections: dict[str, str] = {}

    @property
    def is_doubtful(self) -> bool:
        """True if there are hits, and none is likely to be about what was asked."""
        return bool(self) and all(hit.confidence < LIKELY for hit in self)


@dataclass(frozen=True)
class Passage:
    """A drawer and those on either side of it, in order."""

    drawer: Drawer
    before: list[Drawer]
    after: list[Drawer]


@dataclass(frozen=True)
class Session:
    """A conversation's details, without its messages.

    `gist` is the most telling line of its digest, and `gist_model` the model that wrote that.
    """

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
class Said:
    """A whole message. `agent` names the subagent in whose conversation it is, if any."""

    role: str
    text: str
    timestamp: str
    uuid: str
    agent: str | None
    drawer_id: str  # where it begins
    outcome: str | None = None  # of a tool call
    is_rewound: bool = False  # the user went back to before it


@dataclass(frozen=True)
class Conversation(Session):
    """A session with all of its messages."""

    messages: list[Said]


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
