"""Arranges a session for reading: in pages of exchanges, with each call beside its result."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from mempalace.conversation.messages import Role
from mempalace.core.errors import NotFoundError
from mempalace.digests import digest_queries
from mempalace.digests.results import Digest
from mempalace.recall.unasked.placing import PlacedRecall, recalls_between
from mempalace.store import former_drawers, lookup, sessions, threads
from mempalace.store.connection import Ledger
from mempalace.store.results import Session
from mempalace.store.threads import Entry, Thread

AT_END = "end"

_EXCHANGES_PER_PAGE = 20
_MESSAGES_PER_PAGE = 300  # a page ends early once it has this many
_EXCHANGES_BEFORE = 2  # shown before the one that was asked for
_CALL_ROLES = (Role.TOOL_CALL, Role.SHELL)


@dataclass
class Step:
    """One item of an exchange: a message, a call with its `results`, or a subagent.

    A subagent's step has its `thread`, and its first message as `entry`.
    """

    entry: Entry
    results: list[Entry] = field(default_factory=list)
    thread: Thread | None = None
    inside: list[Exchange] | None = None  # the subagent's conversation, if it has been read
    given: list[PlacedRecall] = field(default_factory=list)  # what was recalled unasked after it

    def entries(self) -> Iterator[Entry]:
        """Yield the message and its results, or a subagent's messages if they have been read."""
        if not self.thread:
            yield self.entry
            yield from self.results
        for exchange in self.inside or ():
            yield from exchange.entries()

    def holds(self, drawer: str) -> bool:
        """True if the given drawer holds text of this step's message, results or subagent."""
        return any(drawer in entry.drawers for entry in self.entries())


@dataclass
class Exchange:
    """A prompt and all that follows it until the next, as steps."""

    steps: list[Step]

    @property
    def first(self) -> Entry:
        """The message that opens the exchange."""
        return self.steps[0].entry

    def entries(self) -> Iterator[Entry]:
        """Yield the exchange's messages, including those of subagents that have been read."""
        for step in self.steps:
            yield from step.entries()

    def holds(self, drawer: str) -> bool:
        """True if any of this exchange's messages has text in the drawer."""
        return any(step.holds(drawer) for step in self.steps)


@dataclass
class SessionPage:
    """One page of a session's exchanges.

    `earlier` and `later` are the entries at which the pages on either side begin.
    """

    session: Session
    exchanges: list[Exchange]
    agent: str = ""
    earlier: int | None = None
    later: int | None = None
    digest: Digest | None = None
    parent: str = ""  # of a subagent, the drawer at which it was started
    at: str = ""  # the drawer that was asked for, by the id that it has now


class FoundExchange(NamedTuple):
    """An exchange, and the drawers to send a reader to once it is deleted, the best first."""

    exchange: Exchange
    nearby_drawers: list[str]


class _Position(NamedTuple):
    """An entry's id, and the thread that it is in."""

    thread: Thread
    entry: int


class _Location(NamedTuple):
    """The exchange and the step in which an entry is shown."""

    exchange: Exchange
    step: Step


class SessionReader:
    """Reads one session by page, exchange or step."""

    def __init__(self, ledger: Ledger, session_id: str) -> None:
        self._ledger = ledger
        self._row = lookup.session(ledger, session_id)
        self.session = sessions.read(ledger, self._row)
        self._threads = threads.threads(ledger, self._row)

    @property
    def source(self) -> tuple[str, bool]:
        """The file that the session was last read from, and whether the archive has that file."""
        return threads.last_source(self._ledger, self._threads[0].id)

    def whole(self) -> SessionPage:
        """Read the whole session, subagents included, as a single page."""
        exchanges = self._read_whole(self._threads[0])
        return SessionPage(
            self.session, exchanges, digest=digest_queries.current_digest(self._ledger, self._row)
        )

    def page(self, agent: str = "", at: str = "", start: int = 0, stop: int = 0) -> SessionPage:
        """Read one page of the main conversation, or of a subagent's.

        `at` is the id of a drawer to show, or `AT_END`. `start` and `stop` are entry ids, taken
        from another page.
        """
        thread = self._thread(agent)
        wanted = 0  # the entry that the page must reach
        if at:
            at = self._current_id(at)
        if at == AT_END:
            start = self._go_back(thread, threads.END, _EXCHANGES_PER_PAGE // 2)
            wanted = threads.END
        elif at and (position := self._position_of(at)):
            thread, wanted = position
            start = self._go_back(thread, wanted, _EXCHANGES_BEFORE + 1)
        exchanges: list[Exchange] = []
        later = None
        messages = 0
        for exchange in self._exchanges(thread, start):
            is_full = len(exchanges) >= _EXCHANGES_PER_PAGE or messages >= _MESSAGES_PER_PAGE
            if stop:
                ends_page = exchange.first.id >= stop
            else:
                ends_page = is_full and exchange.first.id > wanted
            if ends_page:
                later = exchange.first.id
                break
            exchanges.append(exchange)
            messages += len(exchange.steps)
        self._add_recalls(thread, exchanges)
        self._add_subagents(thread, exchanges, read=False)
        page = SessionPage(self.session, exchanges, later=later, at=at)
        if start > thread.first:
            page.earlier = self._go_back(thread, start - 1, _EXCHANGES_PER_PAGE // 2)
        if thread is not self._threads[0]:
            page.agent = thread.agent
            page.parent = self._parent_drawer(thread)
        elif not page.earlier:
            page.digest = digest_queries.current_digest(self._ledger, self._row)
        return page

    def exchange(self, drawer: str) -> FoundExchange:
        """Find the exchange that holds a drawer, with the subagents that its calls started."""
        if not (position := self._position_of(drawer)):
            raise NotFoundError("That exchange is not in this session; open the session again.")
        thread = position.thread
        start = self._go_back(thread, position.entry, 1)
        found, *following = islice(self._exchanges(thread, start), 2)
        self._add_subagents(thread, [found], read=True)
        found.steps = [s for s in found.steps if not s.thread or s.thread.agent in self._callers]
        nearby = [step.entry.drawers[0] for each in following for step in each.steps[:2]]
        if start > thread.first:
            nearby.append(self._drawer_of(thread.id, self._go_back(thread, start - 1, 1)))
        if thread is not self._threads[0]:
            nearby.append(self._parent_drawer(thread))
        return FoundExchange(found, nearby)

    def step(self, agent: str, entry: int) -> Step:
        """Read one message of the session by its id, with its results if it is a tool call."""
        thread = self._thread(agent)
        calls = threads.call_ids(self._ledger, thread.id, self._go_back(thread, entry, 1))
        if entry not in calls:
            raise NotFoundError("That message is no longer there; load the page again.")
        related = [e for e, call in calls.items() if e == entry or (call and call == calls[entry])]
        steps = self._steps(thread, [self._entry(thread.id, each) for each in related])
        return next((step for step in steps if step.entry.id == entry), steps[0])

    def _current_id(self, drawer: str) -> str:
        """Return the id that a drawer has now, which differs if its text was filed again."""
        for row, name in former_drawers.starting_with(self._ledger, drawer, 1):
            if name == drawer:
                return lookup.drawer_id(self._ledger, row)
        return drawer

    def _exchanges(self, thread: Thread, start: int) -> Iterator[Exchange]:
        """Yield the exchanges of the main conversation or a subagent's, from a given message on."""
        held: list[Entry] = []
        for entry in threads.entries(self._ledger, thread.id, start):
            if entry.opens and held:
                yield Exchange(self._steps(thread, held))
                held = []
            held.append(entry)
        if held:
            yield Exchange(self._steps(thread, held))

    def _steps(self, thread: Thread, entries: list[Entry]) -> list[Step]:
        """Group one exchange's messages for display, with each tool result under its call.

        A prompt typed while a tool ran puts the result in the next exchange, so it is moved back.
        """
        steps: list[Step] = []
        for step in _pair_calls_with_results(entries):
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
        """Find a subagent's conversation by name, or the main one if the name is empty."""
        found = (each for each in self._threads if not agent or each.agent == agent)
        if not (thread := next(found, None)):
            raise NotFoundError("This session has no such subagent; open the session again.")
        return thread

    def _position_of(self, drawer: str) -> _Position | None:
        """Find the message at which a drawer begins, or for a tool result, its call."""
        if not (place := threads.place_of(self._ledger, self._row, drawer)):
            return None
        thread, entry = place
        found = self._entry(thread, entry)
        if found.role == Role.TOOL_RESULT:
            call, result = threads.call_and_result(self._ledger, thread, found.call_id or "")
            if result == entry:
                entry = min(call, entry)
        return next((_Position(each, entry) for each in self._threads if each.id == thread), None)

    def _go_back(self, thread: Thread, entry: int, count: int) -> int:
        """Find the id of the message that starts the `count`th exchange back from `entry`.

        A `count` of 1 gives the exchange that holds `entry`. With too few, it gives the first
        message.
        """
        openers = threads.openers_up_to(self._ledger, thread.id, entry, count)
        return openers[-1] if len(openers) == count else thread.first

    def _entry(self, thread: int, entry: int) -> Entry:
        """Read a conversation's message with this id, or its next message if that id is missing."""
        return next(threads.entries(self._ledger, thread, entry))

    def _drawer_of(self, thread: int, entry: int) -> str:
        """Return the id of the drawer in which a message's text begins."""
        return self._entry(thread, entry).drawers[0]

    def _parent_drawer(self, thread: Thread) -> str:
        """Return the id of the drawer at which a subagent was started."""
        start = self._subagent_starts.get(thread)
        return self._drawer_of(start.thread.id, start.entry) if start else ""

    @cached_property
    def _callers(self) -> dict[str, threads.Position]:
        """The position of the tool call that started each subagent, by the subagent's name."""
        return threads.callers(self._ledger, self._row) if len(self._threads) > 1 else {}

    @cached_property
    def _subagent_starts(self) -> dict[Thread, _Position]:
        """The message after which each subagent is shown: its call, or else one chosen by time."""
        main = self._threads[0]
        starts = {}
        earlier = {main.id: main}  # only these can be a parent, so no two are inside each other
        for thread in self._threads[1:]:
            parent, entry = self._callers.get(thread.agent, (0, 0))
            if parent in earlier:
                starts[thread] = _Position(earlier[parent], entry)
            else:
                entry = threads.entry_at(self._ledger, main.id, thread.started)
                starts[thread] = _Position(main, entry or main.first)
            earlier[thread.id] = thread
        return starts

    def _read_whole(self, thread: Thread) -> list[Exchange]:
        """Read all of a conversation's exchanges, with its subagents and the memories recalled."""
        exchanges = list(self._exchanges(thread, 0))
        self._add_recalls(thread, exchanges)
        self._add_subagents(thread, exchanges, read=True)
        return exchanges

    def _add_recalls(self, thread: Thread, exchanges: list[Exchange]) -> None:
        """Attach to each displayed message the memories that a hook gave the agent after it."""
        locations = _locate_entries(exchanges)
        first, last = min(locations, default=0), max(locations, default=0)
        for entry, given in recalls_between(
            self._ledger, self._row, self._threads, thread, first, last
        ):
            locations[entry].step.given.append(given)

    def _add_subagents(self, parent: Thread, exchanges: list[Exchange], read: bool) -> None:
        """Insert each subagent into the exchange that started it, as an item to display.

        With `read`, the item includes the subagent's conversation.
        """
        locations = _locate_entries(exchanges)
        for thread, start in reversed(self._subagent_starts.items()):
            if start.thread.id == parent.id and start.entry in locations:
                exchange, before = locations[start.entry]
                first = self._entry(thread.id, 0)
                step = Step(first, thread=thread, inside=self._read_whole(thread) if read else None)
                exchange.steps.insert(exchange.steps.index(before) + 1, step)


def _locate_entries(exchanges: list[Exchange]) -> dict[int, _Location]:
    """Map each message's id to the exchange, and the item in that exchange, that displays it."""
    return {
        entry.id: _Location(exchange, step)
        for exchange in exchanges
        for step in exchange.steps
        for entry in (step.entry, *step.results)
    }


def _pair_calls_with_results(entries: list[Entry]) -> list[Step]:
    """Group messages for display, putting each tool result under the latest call with its id.

    An agent may also write the result before the call.
    """
    steps = [Step(entry) for entry in entries]
    named = [step for step in steps if step.entry.role in _CALL_ROLES and step.entry.call_id]
    calls = {step.entry.call_id: step for step in reversed(named)}
    kept = []
    for step in steps:
        is_opener = step is steps[0] and step.entry.opens  # pages begin there, so it stays
        if not is_opener and step.entry.role == Role.TOOL_RESULT and step.entry.call_id in calls:
            calls[step.entry.call_id].results.append(step.entry)
            continue
        kept.append(step)
        if step.entry.role in _CALL_ROLES:
            calls[step.entry.call_id] = step
    return kept
