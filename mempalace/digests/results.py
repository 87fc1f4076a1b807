"""A session's digest, and the report of `compress`."""

from dataclasses import dataclass, field
from enum import StrEnum


@dataclass(frozen=True)
class DigestLine:
    """One line of a digest. Unless a model wrote it, `text` stands exactly so in the drawer."""

    section: str
    text: str
    drawer_id: str
    is_cut: bool = False


@dataclass(frozen=True)
class Digest:
    """A session's summary. `model` wrote its goal and result, or is None if they are quoted."""

    session_id: str
    lines: list[DigestLine]
    model: str | None
    gist: str


class Section(StrEnum):
    """What a line of a digest tells."""

    GOAL = "goal"
    RESULT = "result"
    FILE = "file"
    COMMIT = "commit"


@dataclass
class CompressReport:
    """What a run of `compress` did. `speech` and `digested` count characters.

    `fell_back` gives the reason for each session that got a quoted digest and not a model's.
    """

    sessions: list[str] = field(default_factory=list)
    speech: int = 0
    digested: int = 0
    model_written: int = 0
    fell_back: dict[str, str] = field(default_factory=dict)
