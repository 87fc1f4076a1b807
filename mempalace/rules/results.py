"""A rule, as `rules` lists it."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Rule:
    """A standing instruction.

    `wing` is None if it is for all projects, and `author` is "user" unless an agent recorded it.
    `earlier` are the rules on its subject that it replaced.
    """

    text: str
    timestamp: str
    drawer_id: str
    wing: str | None
    author: str
    is_pinned: bool
    is_retired: bool
    earlier: list[Rule]
