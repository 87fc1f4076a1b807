"""The types that `Palace.recall` returns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recalled:
    """A record of context that a hook gave an agent. `moment` is prompt, failure or subagent.

    `drawer_ids` are those quoted, but for any forgotten since. `size` is in characters.
    """

    timestamp: str
    moment: str
    subagent: str | None
    drawer_ids: list[str]
    size: int


@dataclass(frozen=True)
class WakeUpLine:
    """One item of the wake-up. `id` opens its source with `show`; only the identity has none.

    `section` is identity, work, ending, rules, notes, facts, commands, mistakes, sessions or
    room.
    """

    section: str
    heading: str
    text: str
    id: str | None
    timestamp: str | None
