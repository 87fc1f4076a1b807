"""Finds the step of a session at which something was recalled, of which only the time is known."""

from collections.abc import Sequence
from typing import NamedTuple

from mempalace.conversation.messages import Action, Role
from mempalace.core.config import Moment
from mempalace.recall import recalls
from mempalace.store import drawer_reader, lookup, threads
from mempalace.store.connection import Ledger
from mempalace.store.results import Drawer
from mempalace.store.threads import Thread

_CAUSES: dict[str, tuple[str, ...]] = {
    Moment.PROMPT: (Role.USER, Role.COMMAND, Role.PLAN),
    Moment.FAILURE: (Action.RUN,),
}


class PlacedRecall(NamedTuple):
    """A recall as a transcript shows it. `sources` are the quoted drawers that still exist."""

    moment: str
    size: int
    sources: list[Drawer]


def recalls_between(
    ledger: Ledger, session: int, in_session: list[Thread], thread: Thread, first: int, last: int
) -> list[tuple[int, PlacedRecall]]:
    """List what hooks recalled in a range of a conversation, each with the message it follows."""
    by_agent = {each.agent: each for each in in_session}
    own = [
        row
        for row in recalls.of_session(ledger, session)
        if by_agent.get(row.subagent, in_session[0]) is thread
    ]
    outline = threads.outline(ledger, thread.id) if own else []
    found = []
    for time, moment, _, drawers, size in own:
        entry = _triggering_entry(outline, moment, time)
        if first <= entry <= last:
            sources = drawer_reader.drawers(ledger, [lookup.drawer(ledger, d) for d in drawers])
            found.append((entry, PlacedRecall(moment, size, sources)))
    return found


def _triggering_entry(outline: Sequence[tuple[int, int, str]], moment: str, time: int) -> int:
    """Find the prompt or tool call that caused a recall, or else the last message before it."""
    times = [written for _, written, _ in outline]
    place = next((n for n in reversed(range(len(times))) if times[n] <= time), 0)
    latest, _, _ = outline[place]
    causes = _CAUSES.get(moment, ())
    if moment == Moment.PROMPT:
        # An agent may stamp a prompt before it runs the hook, or after.
        near = [
            (abs(written - time), entry)
            for entry, written, kind in outline[place : place + 2]
            if kind in causes
        ]
        _, nearest = min(near, default=(0, latest))
        return nearest
    # Other calls of the same reply, and their results, may have been written since.
    for entry, _, kind in reversed(outline[: place + 1]):
        if kind in causes:
            return entry
        if kind in (Role.ASSISTANT, Role.SUBAGENT_REPLY, *_CAUSES[Moment.PROMPT]):
            break
    return latest
