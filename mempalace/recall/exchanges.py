"""Arranges a stretch of a session for reading: by exchange, with each call beside its result."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from mempalace.agents import registry
from mempalace.core.errors import NotFoundError
from mempalace.core.model import Role
from mempalace.core.results.sessions import Digest, Session
from mempalace.ledger.conversations import browsing, drawer_reader, former_drawers, lookup, sessions
from mempalace.ledger.conversations.browsing import Entry, Thread
from mempalace.ledger.file.connection import Ledger
from mempalace.ledger.knowledge import digests

AT_END = "end"

_EXCHANGES = 20  # on a page, unless they have more messages than this:
_MESSAGES = 300
_LEAD = 2  # exchanges shown before the one that was asked for
_CALLS = (Role.TOOL_CALL, Role.SHELL)


@dataclass
class Step:
    """A message. A call has its `results`; a subagent has its first message, and its `thread`."""

    entry: Entry
    results: list[Entry] = field(default_factory=list)
    thread: Thread | None = None
    inside: list[Exchange] | None = None  # the subagent's conversation, if it has been read

    def holds(self, drawer: str) -> bool:
        here = any(drawer in entry.drawers for entry in (self.entry, *self.results))
        return here or any(step.holds(drawer) for each in self.inside or () for step in each.steps)


@dataclass
class Exchange:
    steps: list[Step]

    @property
    def first(self) -> Entry:
        return self.steps[0].entry


@dataclass
class SessionPage:
    """`earlier` and `later` are the entries at which the pages on either side begin."""

    session: Session
    exchanges: list[Exchange]
    agent: str = ""
    earlier: int | None = None
    later: int | None = None
    digest: Digest | None = None

    @property
    def resume_command(self) -> str | None:
        agent = registry.named(self.session.client)
        return agent.resume_command(self.session.session_id, self.session.folder)


class SessionReader:
    def __init__(self, ledger: Ledger, session_id: str) -> None:
        self._ledger = ledger
        self._row = lookup.session(ledger, session_id)
        self.session = sessions.read(ledger, self._row)
        self._threads = browsing.threads(ledger, self._row)

    def whole(self) -> SessionPage:
        main, *others = self._threads
        exchanges = list(_grouped(browsing.entries(self._ledger, main.id, 0)))
        self._add_subagents(exchanges, others, read=True)
        return SessionPage(self.session, exchanges, digest=digests.current(self._ledger, self._row))

    def page(self, agent: str = "", at: str = "", start: int = 0, stop: int = 0) -> SessionPage:
        """`at` is a drawer's id or `AT_END`. `start` and `stop` are entries, from another page."""
        ledger, main = self._ledger, self._threads[0]
        thread, wanted = self._thread(agent), 0
        for drawer, name in former_drawers.starting_with(ledger, at, 1) if at else ():
            at = drawer_reader.name_of(ledger, drawer) if name == at else at
        if at == AT_END:
            start = self._back(thread, browsing.END, _EXCHANGES // 2)
            wanted = browsing.END
        elif place := browsing.place_of(ledger, self._row, at) if at else None:
            thread = next((each for each in self._threads if each.id == place[0]), main)
            wanted = place[1]
            start = self._back(thread, wanted, _LEAD + 1)
        exchanges, later, messages = list[Exchange](), None, 0
        for exchange in _grouped(browsing.entries(ledger, thread.id, start)):
            is_full = len(exchanges) >= _EXCHANGES or messages >= _MESSAGES
            if exchange.first.id >= stop if stop else is_full and exchange.first.id > wanted:
                later = exchange.first
                break
            exchanges.append(exchange)
            messages += len(exchange.steps)
        has_earlier = start > thread.first
        if thread is main and exchanges:
            since = exchanges[0].first.timestamp if has_earlier else 0
            until = later.timestamp if later else browsing.END
            begun = [each for each in self._threads[1:] if since <= each.started < until]
            self._add_subagents(exchanges, begun, read=False)
        earlier = self._back(thread, start - 1, _EXCHANGES // 2) if has_earlier else None
        agent = "" if thread is main else thread.agent
        digest = None if agent or has_earlier else digests.current(ledger, self._row)
        return SessionPage(self.session, exchanges, agent, earlier, later and later.id, digest)

    def step(self, agent: str, entry: int) -> Step:
        """One message, and its results if it is a call."""
        found = next(_grouped(browsing.entries(self._ledger, self._thread(agent).id, entry)), None)
        if not found or found.first.id != entry:
            raise NotFoundError("That message is no longer there; load the page again.")
        return found.steps[0]

    def _thread(self, agent: str) -> Thread:
        found = (each for each in self._threads if not agent or each.agent == agent)
        if not (thread := next(found, None)):
            raise NotFoundError("This session has no such subagent; open the session again.")
        return thread

    def _back(self, thread: Thread, entry: int, count: int) -> int:
        openers = browsing.openers_up_to(self._ledger, thread.id, entry, count)
        return openers[-1] if len(openers) == count else thread.first

    def _add_subagents(self, exchanges: list[Exchange], threads: list[Thread], read: bool) -> None:
        """Each follows the call that started it, or else goes where it falls in time."""
        callers = {step.entry.subagent: (each, step) for each in exchanges for step in each.steps}
        starts = [exchange.first.timestamp for exchange in exchanges]
        for thread in threads:
            entries = browsing.entries(self._ledger, thread.id, 0)
            inside = list(_grouped(entries)) if read else None
            step = Step(inside[0].first if inside else next(entries), thread=thread, inside=inside)
            if thread.agent in callers:
                exchange, call = callers[thread.agent]
                exchange.steps.insert(exchange.steps.index(call) + 1, step)
                continue
            steps = exchanges[max(0, bisect_right(starts, thread.started) - 1)].steps
            times = [each.entry.timestamp for each in steps]
            steps.insert(max(1, bisect_right(times, thread.started)), step)


def _grouped(entries: Iterable[Entry]) -> Iterator[Exchange]:
    steps: list[Step] = []
    calls: dict[str | None, Step] = {}
    for entry in entries:
        if entry.opens and steps:
            yield Exchange(steps)
            steps, calls = [], {}
        if entry.role == Role.TOOL_RESULT and entry.call_id in calls:
            calls[entry.call_id].results.append(entry)
            continue
        steps.append(Step(entry))
        if entry.role in _CALLS:
            calls[entry.call_id] = steps[-1]
    if steps:
        yield Exchange(steps)
