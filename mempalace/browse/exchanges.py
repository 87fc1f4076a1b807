"""Arranges a stretch of a session for reading: by exchange, with each call beside its result."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from mempalace.conversation.messages import Role
from mempalace.core.errors import NotFoundError
from mempalace.digests import digest_queries
from mempalace.digests.results import Digest
from mempalace.recall.unasked.placing import Given, given_at
from mempalace.store import drawer_reader, former_drawers, lookup, sessions, threads
from mempalace.store.connection import Ledger
from mempalace.store.results import Session
from mempalace.store.threads import Entry, Thread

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
    given: list[Given] = field(default_factory=list)  # what was recalled unasked after it

    def holds(self, drawer: str) -> bool:
        own = () if self.thread else (self.entry, *self.results)
        here = any(drawer in entry.drawers for entry in own)
        return here or any(each.holds(drawer) for each in self.inside or ())


@dataclass
class Exchange:
    steps: list[Step]

    @property
    def first(self) -> Entry:
        return self.steps[0].entry

    def entries(self) -> Iterator[Entry]:
        """With those of the subagents that have been read."""
        for step in self.steps:
            yield from () if step.thread else (step.entry, *step.results)
            for each in step.inside or ():
                yield from each.entries()

    def holds(self, drawer: str) -> bool:
        return any(step.holds(drawer) for step in self.steps)


@dataclass
class SessionPage:
    """`earlier` and `later` are the entries at which the pages on either side begin."""

    session: Session
    exchanges: list[Exchange]
    agent: str = ""
    earlier: int | None = None
    later: int | None = None
    digest: Digest | None = None
    parent: str = ""  # of a subagent, the drawer at which it was started
    at: str = ""  # the drawer that was asked for, by the id that it has now


class SessionReader:
    def __init__(self, ledger: Ledger, session_id: str) -> None:
        self._ledger = ledger
        self._row = lookup.session(ledger, session_id)
        self.session = sessions.read(ledger, self._row)
        self._threads = threads.threads(ledger, self._row)

    @property
    def source(self) -> tuple[str, bool]:
        """The file that it was last read from, and whether the archive has that."""
        return threads.last_source(self._ledger, self._threads[0].id)

    def whole(self) -> SessionPage:
        exchanges = self._read_whole(self._threads[0])
        return SessionPage(
            self.session, exchanges, digest=digest_queries.current(self._ledger, self._row)
        )

    def page(self, agent: str = "", at: str = "", start: int = 0, stop: int = 0) -> SessionPage:
        """`at` is a drawer's id or `AT_END`. `start` and `stop` are entries, from another page."""
        ledger, thread, wanted = self._ledger, self._thread(agent), 0
        for drawer, name in former_drawers.starting_with(ledger, at, 1) if at else ():
            at = drawer_reader.name_of(ledger, drawer) if name == at else at
        if at == AT_END:
            start = self._back(thread, threads.END, _EXCHANGES // 2)
            wanted = threads.END
        elif place := self._place_of(at) if at else None:
            thread, wanted = place
            start = self._back(thread, wanted, _LEAD + 1)
        exchanges, later, messages = list[Exchange](), None, 0
        for exchange in self._exchanges(thread, start):
            is_full = len(exchanges) >= _EXCHANGES or messages >= _MESSAGES
            if exchange.first.id >= stop if stop else is_full and exchange.first.id > wanted:
                later = exchange.first.id
                break
            exchanges.append(exchange)
            messages += len(exchange.steps)
        self._add_recalls(thread, exchanges)
        self._add_subagents(thread, exchanges, read=False)
        page = SessionPage(self.session, exchanges, later=later, at=at)
        if start > thread.first:
            page.earlier = self._back(thread, start - 1, _EXCHANGES // 2)
        if thread is not self._threads[0]:
            page.agent, page.parent = thread.agent, self._parent_drawer(thread)
        elif not page.earlier:
            page.digest = digest_queries.current(ledger, self._row)
        return page

    def exchange(self, drawer: str) -> tuple[Exchange, list[str]]:
        """The one that holds a drawer, with the subagents that its calls started. And the drawers
        at which a reader would be without it, the best first."""
        if not (place := self._place_of(drawer)):
            raise NotFoundError("That exchange is not in this session; open the session again.")
        thread, start = place[0], self._back(*place, 1)
        found, *following = islice(self._exchanges(thread, start), 2)
        self._add_subagents(thread, [found], read=True)
        found.steps = [s for s in found.steps if not s.thread or s.thread.agent in self._callers]
        before = self._drawer_of(thread.id, self._back(thread, start - 1, 1))
        around = [step.entry.drawers[0] for each in following for step in each.steps[:2]]
        around += [before] * (start > thread.first)
        return found, around + [self._parent_drawer(thread)] * (thread is not self._threads[0])

    def step(self, agent: str, entry: int) -> Step:
        """One message, and its results if it is a call."""
        thread = self._thread(agent)
        calls = threads.call_ids(self._ledger, thread.id, self._back(thread, entry, 1))
        if entry not in calls:
            raise NotFoundError("That message is no longer there; load the page again.")
        related = [e for e, call in calls.items() if e == entry or (call and call == calls[entry])]
        steps = self._steps(thread, [self._entry(thread.id, each) for each in related])
        return next((step for step in steps if step.entry.id == entry), steps[0])

    def _exchanges(self, thread: Thread, start: int) -> Iterator[Exchange]:
        held: list[Entry] = []
        for entry in threads.entries(self._ledger, thread.id, start):
            if entry.opens and held:
                yield Exchange(self._steps(thread, held))
                held = []
            held.append(entry)
        if held:
            yield Exchange(self._steps(thread, held))

    def _steps(self, thread: Thread, entries: list[Entry]) -> list[Step]:
        """A prompt typed while a tool ran puts its result in the next exchange; it moves back."""
        steps: list[Step] = []
        for step in _paired(entries):
            entry = step.entry
            if entry.call_id:
                call, result = threads.call_and_result(self._ledger, thread.id, entry.call_id)
                if entry.id == result and steps and call < result:
                    continue
                if entry.id == call and result > entries[-1].id:
                    step.results.append(self._entry(thread.id, result))
            steps.append(step)
        return steps

    def _thread(self, agent: str) -> Thread:
        found = (each for each in self._threads if not agent or each.agent == agent)
        if not (thread := next(found, None)):
            raise NotFoundError("This session has no such subagent; open the session again.")
        return thread

    def _place_of(self, drawer: str) -> tuple[Thread, int] | None:
        thread, entry = threads.place_of(self._ledger, self._row, drawer) or (0, 0)
        if entry and (found := self._entry(thread, entry)).role == Role.TOOL_RESULT:
            call, result = threads.call_and_result(self._ledger, thread, found.call_id or "")
            entry = min(call, entry) if result == entry else entry
        return next(((each, entry) for each in self._threads if each.id == thread), None)

    def _back(self, thread: Thread, entry: int, count: int) -> int:
        openers = threads.openers_up_to(self._ledger, thread.id, entry, count)
        return openers[-1] if len(openers) == count else thread.first

    def _entry(self, thread: int, entry: int) -> Entry:
        return next(threads.entries(self._ledger, thread, entry))

    def _drawer_of(self, thread: int, entry: int) -> str:
        return self._entry(thread, entry).drawers[0]

    def _parent_drawer(self, thread: Thread) -> str:
        return self._drawer_of(*self._starts[thread]) if thread in self._starts else ""

    @cached_property
    def _callers(self) -> dict[str, tuple[int, int]]:
        return threads.callers(self._ledger, self._row) if self._threads[1:] else {}

    @cached_property
    def _starts(self) -> dict[Thread, tuple[int, int]]:
        """The thread and entry that each subagent follows: its call, or else its place in time."""
        main, starts = self._threads[0], {}
        earlier = {main.id}  # so that no two are each inside the other
        for thread in self._threads[1:]:
            start = self._callers.get(thread.agent)
            if not start or start[0] not in earlier:
                entry = threads.entry_at(self._ledger, main.id, thread.started)
                start = main.id, entry or main.first
            starts[thread] = start
            earlier.add(thread.id)
        return starts

    def _read_whole(self, thread: Thread) -> list[Exchange]:
        exchanges = list(self._exchanges(thread, 0))
        self._add_recalls(thread, exchanges)
        self._add_subagents(thread, exchanges, read=True)
        return exchanges

    def _add_recalls(self, thread: Thread, exchanges: list[Exchange]) -> None:
        holders = _holders(exchanges)
        stretch = min(holders, default=0), max(holders, default=0)
        for entry, given in given_at(self._ledger, self._row, self._threads, thread, *stretch):
            holders[entry][1].given.append(given)

    def _add_subagents(self, parent: Thread, exchanges: list[Exchange], read: bool) -> None:
        holders = _holders(exchanges)
        for thread, (started_in, entry) in reversed(self._starts.items()):
            if started_in == parent.id and entry in holders:
                exchange, before = holders[entry]
                first = self._entry(thread.id, 0)
                step = Step(first, thread=thread, inside=self._read_whole(thread) if read else None)
                exchange.steps.insert(exchange.steps.index(before) + 1, step)


def _holders(exchanges: list[Exchange]) -> dict[int, tuple[Exchange, Step]]:
    steps = [(each, step) for each in exchanges for step in each.steps]
    return {entry.id: (each, s) for each, s in steps for entry in (s.entry, *s.results)}


def _paired(entries: list[Entry]) -> list[Step]:
    """A result goes with the latest call of its id. An agent may also write it before the call."""
    steps = [Step(entry) for entry in entries]
    named = [step for step in steps if step.entry.role in _CALLS and step.entry.call_id]
    calls = {step.entry.call_id: step for step in reversed(named)}
    kept = []
    for step in steps:
        is_opener = step is steps[0] and step.entry.opens  # pages begin there, so it stays
        if not is_opener and step.entry.role == Role.TOOL_RESULT and step.entry.call_id in calls:
            calls[step.entry.call_id].results.append(step.entry)
            continue
        kept.append(step)
        if step.entry.role in _CALLS:
            calls[step.entry.call_id] = step
    return kept
