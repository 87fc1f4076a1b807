"""The reports of what a deletion or a masking takes from a palace."""

from dataclasses import dataclass, field

WHAT_REMAINS = (
    "Tool output in which mempalace quoted the text goes too, whole. Not touched: the agents' "
    "own transcripts, backups, a damaged ledger that `repair` kept, and facts, notes and messages "
    "in which you or the agent said it again."
)


@dataclass(frozen=True)
class Glimpse:
    """The start of a message that a deletion takes, for its preview."""

    role: str
    text: str
    drawer_id: str


@dataclass(frozen=True)
class Masking:
    """A report of how many messages, other fields and chunks of the archive gain a mask."""

    messages: int
    fields: int
    chunks: int
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Deletion:
    """A report of what a deletion takes, or would take in a dry run.

    `sessions` go whole. The `incomplete` lose some messages, and can no longer be restored whole.
    The `emptied` lose all that they have, but what they say later is saved.
    `forks` are those that were not named, but share the text. The `imported` came from
    MemPalace 3.x, whose drawers do not say which of a transcript's messages they hold.
    In the sessions of `copies`, a summary, a plan or a handoff repeats it, and loses that part.
    `files` are a project's, of which every version goes. For a drawer or an exchange, every
    message is `listed`. Pass `preview` on from a dry run, and nothing is deleted that it lacked.
    """

    messages: int
    drawers: int
    sessions: list[str]
    forks: list[str]
    incomplete: list[str]
    emptied: list[str]
    imported: list[str]
    files: list[str] = field(default_factory=list)
    tunnels: int = 0
    listed: list[Glimpse] = field(default_factory=list)
    preview: str = ""
    warnings: list[str] = field(default_factory=list)
    copies: list[str] = field(default_factory=list)

    @property
    def consequences(self) -> list[tuple[str, list[str]]]:
        """The deletion's effects on sessions, each as a heading and the ids of those affected."""
        happenings = {
            "Losing the part of a summary, plan or handoff that repeats it": self.copies,
            "Gone whole, and not saved again if resumed": self.sessions,
            "Share this text through a fork, and lose it too": self.forks,
            "Left with no message at all": self.emptied,
            "Can no longer be restored whole": self.incomplete,
            "May get the text back from their source, unless forgotten whole": self.imported,
        }
        return [(text, sessions) for text, sessions in happenings.items() if sessions]
