"""Sessions, their messages and their digests."""

from __future__ import annotations

from dataclasses import dataclass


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
    messages: list[Said]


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
class Wing:
    """A project. `latest` is when its last session ended, and `former_names` still lead to it."""

    name: str
    sessions: int
    drawers: int
    latest: str | None
    folders: list[str]
    remotes: list[str]
    former_names: list[str]
    is_shared: bool = False
