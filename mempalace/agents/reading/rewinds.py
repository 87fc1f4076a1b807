"""Gives prompts their parents, for an agent that writes a record of its own at a rewind.

The store takes two prompts with one parent for a rewind. A `place` is any id of the point in the
conversation at which a prompt was given, the same by which the agent names where it goes back to.
"""

from mempalace.core.json_lines import Record, text

_REMEMBERED = 64  # rewinds


def note_rewind(state: Record, place: str) -> None:
    """Note that the next prompt replaces the one that was given at this place."""
    state["rewound_to"] = place


def parent_of(state: Record, place: str) -> str:
    """Return the parent of a prompt: its own place or, after a rewind, the replaced prompt's."""
    parents: dict[str, str] = state.get("parents", {})
    if target := text(state.pop("rewound_to", "")):
        parents[place] = parents.get(target, target)
        state["parents"] = dict(list(parents.items())[-_REMEMBERED:])
    return parents.get(place, place)
