"""Gathers what each page of the viewer shows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from typing import TYPE_CHECKING, Any, NamedTuple

from mempalace.core.errors import NotFoundError, PalaceError
from mempalace.core.json_lines import Record
from mempalace.core.limits import MOST_HITS
from mempalace.palace import Palace
from mempalace.rules.results import Rule, most_important_first
from mempalace.store.results import FACT, ROLES, Conversation
from mempalace.web import charts
from mempalace.web.forgetting import Forgetting

if TYPE_CHECKING:
    from mempalace.browse.exchanges import SessionPage

Parameters = Mapping[str, str]

FILTERS = ("wing", "room", "role", "agent", "since", "before", "file", "branch", "session")

_HITS_PER_PAGE = 10  # as on the command line
_ROWS_PER_PAGE = 50
_SESSIONS_PER_PAGE = 20
_CHANGES_PER_PAGE = 10
_RECENT_SESSIONS = 8
_MAX_MARKED_WORDS = 12


class Page(NamedTuple):
    """A template's name, and the values to render it with."""

    template: str
    values: Record


class Pages:
    """One method for each page, which takes the query parameters and returns template values."""

    def __init__(self, palace: Palace) -> None:
        self._palace = palace

    def home(self, params: Parameters) -> Record:
        """Gather the home page: the projects, their activity and the latest sessions."""
        activity = self._palace.browse.activity()
        days = _total(activity)
        return {
            "wings": self._palace.wings.every(),
            "calendar": charts.calendar(days) if days else [],
            "sparklines": {w: charts.sparkline(each, max(days)) for w, each in activity.items()},
            "sessions": self._palace.sessions(limit=_RECENT_SESSIONS),
            "path": self._palace.path,
        }

    def project(self, params: Parameters) -> Record:
        """Gather the data for a project's page: its session log, rooms and rules.

        With no wing, the page has only the log and activity of all projects.
        """
        palace = self._palace
        offset = int_param(params, "offset")
        wing = palace.wings.find(params["wing"]).name if params.get("wing") else None
        day: Record = {key: params[key] for key in ("since", "before") if params.get(key)}
        log = palace.log(wing=wing, limit=offset + _SESSIONS_PER_PAGE + 1, **day)[offset:]
        activity = palace.browse.activity()
        days = activity.get(wing) if wing else _total(activity)

        def rules(**which: bool) -> list[Rule]:
            return most_important_first(palace.rules(wing=wing, **which)) if wing else []

        return {
            "wing": wing,
            "day": day,
            "rooms": palace.graph.taxonomy(wing)[wing] if wing else {},
            "calendar": charts.calendar(days) if days else [],
            "sessions": {each.session_id: palace.browse.session(each.session_id) for each in log},
            "rules": rules(),
            "tentative": rules(tentative=True),
            "facts": rules(facts=True),
            "retired": rules(retired=True) + rules(retired=True, facts=True),
            **_paginate("log", log, offset, _SESSIONS_PER_PAGE),
        }

    def commands(self, params: Parameters) -> Record:
        """Gather a project's working commands, which its page fetches as it does the errors."""
        wing = self._palace.wings.find(params.get("wing", "")).name
        return {"wing": wing, "commands": self._palace.browse.commands(wing)}

    def errors(self, params: Parameters) -> Record:
        """Gather a project's recurring errors.

        They take a second to find, so the project's page fetches them after it has loaded.
        """
        wing = self._palace.wings.find(params.get("wing", "")).name
        return {"wing": wing, "errors": self._palace.browse.errors(wing)}

    def file(self, params: Parameters) -> Record:
        """Gather one page of the changes made to a file."""
        wing = self._palace.wings.find(params.get("wing", "")).name
        offset = int_param(params, "offset")
        if not params.get("path"):
            raise PalaceError("The address names no file; go back, and follow a link.")
        path, changes = self._palace.browse.file(
            wing, params["path"], _CHANGES_PER_PAGE + 1, offset
        )
        return {
            "wing": wing,
            "path": path,
            **_paginate("changes", changes, offset, _CHANGES_PER_PAGE),
        }

    def search(self, params: Parameters) -> Record:
        """Gather the search page: the hits for the query, and the choices for its filters."""
        query = params.get("q", "")
        limit = min(int_param(params, "limit") or _HITS_PER_PAGE, MOST_HITS)
        filters = {name: params[name] for name in FILTERS if params.get(name)}
        flags = {name: True for name in ("keyword", "superseded") if params.get(name)}
        chosen: Record = {**filters, **flags}
        hits = problem = None
        try:
            if query.strip() or filters:
                hits = self._palace.search(query, limit, everywhere=True, **chosen)
        except PalaceError as error:
            problem = str(error)
        taxonomy = self._palace.graph.taxonomy()
        rooms = sorted({room for each in taxonomy.values() for room in each})
        agents = self._palace.browse.agents()
        return {
            "query": query,
            "chosen": chosen,
            "hits": hits,
            "problem": problem,
            "limit": limit,
            "is_empty": not taxonomy,
            "choices": {"wing": list(taxonomy), "room": rooms, "role": ROLES, "agent": agents},
        }

    def session(self, params: Parameters) -> Record:
        """Gather one page of a session's conversation.

        The parameter `at` is a drawer to point out, and `near` one at which the reader was.
        """
        at, near = params.get("at", ""), params.get("near", "")
        with self._palace.browse.reading(params.get("id") or self._session_of(at)) as reader:
            start, stop = int_param(params, "start"), int_param(params, "stop")
            page = reader.page(params.get("agent", ""), near or at, start, stop)
        return self._session_values(page, at if near else page.at) | {
            "near": page.at if near else "",
            "words": params.get("mark", "").split()[:_MAX_MARKED_WORDS],
        }

    def standalone(self, any_id: str) -> Page:
        """Gather a whole session, or a drawer that is in none, for a self-contained HTML file."""
        found = self._palace.show(any_id, context=0)
        subject = found if isinstance(found, Conversation) else found.drawer
        at = "" if isinstance(subject, Conversation) else subject.id
        if not subject.session_id:
            return Page("drawer.html", self.drawer({"id": at}))
        with self._palace.browse.reading(subject.session_id) as reader:
            return Page("session.html", self._session_values(reader.whole(), at))

    def _session_of(self, drawer: str) -> str:
        """Return the id of the session that a drawer is in."""
        if not (session := self._palace.drawer(drawer, context=0).drawer.session_id):
            raise NotFoundError("That drawer is in no session; search for its words.")
        return session

    def _session_values(self, page: SessionPage, at: str) -> Record:
        """Build the template values for a page of a session, with any drawer to highlight."""
        sought = ""
        if at:
            with suppress(PalaceError):  # it may have been forgotten since
                sought = self._palace.drawer(at, context=0).drawer.text
        return {
            "page": page,
            "resume": self._palace.browse.resume_command(page.session.session_id),
            "at": at,
            "sought": sought,
            "near": "",
            "words": [],
        }

    def step(self, params: Parameters) -> Record:
        """Gather a message that the session page shows collapsed, such as a long tool call."""
        with self._palace.browse.reading(params.get("id", "")) as reader:
            step = reader.step(params.get("agent", ""), int_param(params, "entry"))
        return {"step": step, "session": reader.session}

    def drawer(self, params: Parameters) -> Record:
        """Gather a drawer with its neighbours, or the whole note that it is part of."""
        passage = self._palace.drawer(params.get("id", ""), context=2)
        note = self._palace.notes.holding(passage.drawer.id)
        return {"passage": passage, "note": note if passage.drawer.kind != "file" else None}

    def diary(self, params: Parameters) -> Record:
        """Gather one page of diary entries."""
        offset = int_param(params, "offset")
        entries = self._palace.browse.diaries(_ROWS_PER_PAGE + 1, offset)
        return {"offset": offset, **_paginate("entries", entries, offset)}

    def facts(self, params: Parameters) -> Record:
        """Gather one page of the facts that pass the filters, laid out as a timeline."""
        entity = params.get("entity", "")
        offset = int_param(params, "offset")
        chosen = {key: params.get(key, "") for key in ("words", "state", "fact")}
        words = chosen["words"].casefold().replace("_", " ").split()
        every = self._palace.facts.timeline(entity)
        found = [
            fact
            for fact in every
            if all(w in f"{fact.subject} {fact.predicate} {fact.object}".casefold() for w in words)
            and chosen["state"] in ("", charts.state_of(fact))
            and chosen["fact"] in ("", f"{FACT}-{fact.id}")
        ]
        page = _paginate("facts", found[offset:], offset)
        chart = charts.timeline(page["facts"])._asdict()
        counts = {"total": len(every), "passing": len(found), "states": charts.STATE_LABELS}
        return {"entity": entity, "chosen": chosen, **chart, **counts, **page}

    def graph(self, params: Parameters) -> Record:
        """Gather the grid of wings and rooms, and the tunnels between them."""
        tunnels = self._palace.graph.tunnels()
        return {
            "graph": charts.room_graph(self._palace.graph.taxonomy(), tunnels),
            "tunnels": tunnels,
        }

    def health(self, params: Parameters) -> Record:
        """Gather the palace's status, or with the parameter `checks` the findings of `doctor`.

        The checks take seconds, so the page fetches them after it has loaded.
        """
        if params.get("checks"):
            return {"findings": self._palace.maintenance.doctor(), "status": None}
        try:
            return {"findings": None, "status": self._palace.status()}
        except PalaceError:
            return {"findings": None, "status": None}  # the checks will say why

    def forget(self, params: Parameters) -> Record:
        """Gather the preview of what a "Forget…" link would delete."""
        return Forgetting(self._palace, params).preview()


def _total(activity: Mapping[str, Counter[date]]) -> Counter[date]:
    """Add up the prompts of all wings for each day."""
    return sum(activity.values(), Counter())


def _paginate(name: str, found: list[Any], offset: int, size: int = _ROWS_PER_PAGE) -> Record:
    """Build the template values for one page of a list, with the previous and next offsets.

    `found` starts at `offset`, and is longer than a page if there is a next one.
    """
    return {
        name: found[:size],
        "previous": max(0, offset - size) if offset else None,
        "next": offset + size if len(found) > size else None,
    }


def int_param(params: Parameters, key: str) -> int:
    """Read a query parameter as a whole number, which is 0 if the parameter is missing."""
    value = params.get(key) or "0"
    if not (value.isascii() and value.isdigit() and len(value) < 16):
        raise PalaceError(f"The address has no number as its {key}; go back, and follow a link.")
    return int(value)
