"""A session's digest."""

from dataclasses import dataclass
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
    """A session's summary. `model` wrote all lines but those of files; None if all are quoted."""

    session_id: str
    lines: list[DigestLine]
    model: str | None
    gist: str


class Section(StrEnum):
    """What a line of a digest tells."""

    GOAL = "goal"
    DECISION = "decision"
    PROBLEM = "problem"
    FIX = "fix"
    RESULT = "result"
    FILE = "file"
    OPEN = "open"
