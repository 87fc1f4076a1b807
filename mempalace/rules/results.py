"""A rule or a learned fact, as `rules` lists it."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Rule:
    """A standing instruction, or a lasting fact about a project.

    `wing` is None if it is for all projects. `author` is "user", or else the agent that recorded
    it or the model that learned it. `earlier` are the rules that it replaced.
    """

    text: str
    timestamp: str  # when it was last said
    drawer_id: str
    wing: str | None
    author: str
    is_pinned: bool
    is_retired: bool
    earlier: list[Rule]
    is_learned: bool
    is_tentative: bool  # said once, and perhaps only for the task at hand
    quote: str | None  # the words that it was learned from
    times_said: int
    sources: list[str]  # the drawer of each time, beginning with `drawer_id`


def most_important_first(rules: list[Rule]) -> list[Rule]:
    """Sort rules as an agent is told them: the pinned first, and then the most repeated."""
    return sorted(rules, key=lambda rule: (rule.is_pinned, rule.times_said), reverse=True)
