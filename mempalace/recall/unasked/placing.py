"""Finds the step of a session for which something was given unasked. Only its time is known."""

from __future__ import annotations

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
    Moment.READ: (Action.READ,),
    Moment.FAILURE: (Action.RUN,),
}


class Given(NamedTuple):
    """`sources` are the drawers that were quoted from, but for any forgotten since."""

    moment: str
    size: int
    sources: list[Drawer]


def given_at(
    ledger: Ledger, session: int, in_session: list[Thread], thread: Thread, first: int, last: int
) -> list[tuple[int, Given]]:
    """For a stretch of a thread's entries: what was given, and the entry that it follows."""
    by_agent = {each.agent: each for each in in_session}
    own = [
        row
        for row in recalls.of_session(ledger, session)
        if by_agent.get(row[2], in_session[0]) is thread
    ]
    outline = threads.outline(ledger, thread.id) if own else []
    found = []
    for time, moment, _, drawers, size in own:
        if first <= (entry := _cause(outline, moment, time)) <= last:
            sources = drawer_reader.drawers(ledger, [lookup.drawer(ledger, d) for d in drawers])
            found.append((entry, Given(moment, size, sources)))
    return found


def _cause(outline: list[tuple[int, int, str]], moment: str, time: int) -> int:
    """If the cause is not saved yet, or is forgotten: the last entry that was written by then."""
    place = next((n for n in reversed(range(len(outline))) if outline[n][1] <= time), 0)
    causes = _CAUSES.get(moment, ())
    if moment == Moment.PROMPT:
        # An agent may stamp a prompt before it runs the hook, or after.
        near = sorted(outline[place : place + 2], key=lambda each: abs(each[1] - time))
        return next((entry for entry, _, kind in near if kind in causes), outline[place][0])
    # Other calls of the same reply, and their results, may have been written since.
    for entry, _, kind in reversed(outline[: place + 1]):
        if kind in causes:
            return entry
        if kind in (Role.ASSISTANT, Role.SUBAGENT_REPLY, *_CAUSES[Moment.PROMPT]):
            break
    return outline[place][0]
