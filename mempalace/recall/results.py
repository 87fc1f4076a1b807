"""What was given to an agent unasked."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Recalled:
    """Something that was given unasked. `moment` is prompt, read, failure or subagent.

    `drawer_ids` are those quoted, but for any forgotten since. `size` is in characters.
    """

    timestamp: str
    moment: str
    subagent: str | None
    drawer_ids: list[str]
    size: int


@dataclass(frozen=True)
class WakeUpLine:
    """`section` is identity, work, ending, rules, notes, facts, commands, sessions or room.

    `id` opens its source with `show`. Only the identity has none.
    """

    section: str
    heading: str
    text: str
    id: str | None
    timestamp: str | None
