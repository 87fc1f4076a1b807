"""What each page shows. A method takes the address's parameters, and gives template values."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from typing import TYPE_CHECKING, Any

from mempalace.core.errors import NotFoundError, PalaceError
from mempalace.core.json_lines import Record
from mempalace.core.limits import MOST_HITS
from mempalace.palace import Palace
from mempalace.store.results import FACT, ROLES, Conversation
from mempalace.web import charts
from mempalace.web.forgetting import Forgetting

if TYPE_CHECKING:
    from mempalace.browse.exchanges import SessionPage

Parameters = Mapping[str, str]

FILTERS = ("wing", "room", "role", "agent", "since", "before", "file", "branch", "session")

_HITS = 10  # as on the command line
_ROWS = 50
_LOGGED, _CHANGES = 20, 10  # on a page
_RECENT = 8
_MARKED_WORDS = 12


class Pages:
    def __init__(self, palace: Palace) -> None:
        self._palace = palace

    def home(self, given: Parameters) -> Record:
        activity = self._palace.browse.activity()
        days = sum(activity.values(), Counter[date]())
        return {
            "wings": self._palace.wings.every(),
            "calendar": charts.calendar(days) if days else [],
            "sparklines": {w: charts.sparkline(each, max(days)) for w, each in activity.items()},
            "sessions": self._palace.sessions(limit=_RECENT),
            "path": self._palace.path,
        }

    def project(self, given: Parameters) -> Record:
        """With no wing, the log of all."""
        palace, offset = self._palace, number(given, "offset")
        wing = palace.wings.find(given["wing"]).name if given.get("wing") else None
        day: Record = {key: given[key] for key in ("since", "before") if given.get(key)}
        log = palace.log(wing=wing, limit=offset + _LOGGED + 1, **day)[offset:]
        activity = palace.browse.activity()
        days = activity.get(wing) if wing else sum(activity.values(), Counter[date]())
        return {
            "wing": wing,
            "day": day,
            "rooms": palace.graph.taxonomy(wing)[wing] if wing else {},
            "calendar": charts.calendar(days) if days else [],
            "sessions": {each.session_id: palace.browse.session(each.session_id) for each in log},
            "rules": palace.rules(wing=wing) if wing else [],
            "retired": palace.rules(wing=wing, retired=True) if wing else [],
            "commands": palace.browse.commands(wing) if wing else [],
            **_page_of("log", log, offset, _LOGGED),
        }

    def errors(self, given: Parameters) -> Record:
        """They take a second to find, so a project's page asks for them once it is there."""
        wing = self._palace.wings.find(given.get("wing", "")).name
        return {"wing": wing, "errors": self._palace.browse.errors(wing)}

    def file(self, given: Parameters) -> Record:
        wing, offset = self._palace.wings.find(given.get("wing", "")).name, number(given, "offset")
        if not given.get("path"):
            raise PalaceError("The address names no file; go back, and follow a link.")
        path, changes = self._palace.browse.file(wing, given["path"], _CHANGES + 1, offset)
        return {"wing": wing, "path": path, **_page_of("changes", changes, offset, _CHANGES)}

    def search(self, given: Parameters) -> Record:
        query, limit = given.get("q", ""), min(number(given, "limit") or _HITS, MOST_HITS)
        filters = {name: given[name] for name in FILTERS if given.get(name)}
        flags = {name: True for name in ("keyword", "superseded") if given.get(name)}
        chosen: Record = {**filters, **flags}
        hits, problem = None, None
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
            "choices": {"wing": [*taxonomy], "room": rooms, "role": ROLES, "agent": agents},
        }

    def session(self, given: Parameters) -> Record:
        """`at` is a drawer to point out, and `near` one at which the reader was."""
        palace, at, near = self._palace, given.get("at", ""), given.get("near", "")
        bounds = (number(given, key) for key in ("start", "stop"))
        with palace.browse.reading(given.get("id") or self._session_of(at)) as reader:
            stretch = reader.page(given.get("agent", ""), near or at, *bounds)
        return self._reading(stretch, at if near else stretch.at) | {
            "near": near and stretch.at,
            "words": given.get("mark", "").split()[:_MARKED_WORDS],
        }

    def whole(self, any_id: str) -> tuple[str, Record]:
        """The template and values for a file of its own."""
        found = self._palace.show(any_id, context=0)
        subject = found if isinstance(found, Conversation) else found.drawer
        at = "" if isinstance(subject, Conversation) else subject.id
        if not subject.session_id:
            return "drawer.html", self.drawer({"id": at})
        with self._palace.browse.reading(subject.session_id) as reader:
            return "session.html", self._reading(reader.whole(), at)

    def _session_of(self, drawer: str) -> str:
        if not (session := self._palace.drawer(drawer, context=0).drawer.session_id):
            raise NotFoundError("That drawer is in no session; search for its words.")
        return session

    def _reading(self, stretch: SessionPage, at: str) -> Record:
        sought = ""
        with suppress(PalaceError):  # it may have been forgotten since
            sought = self._palace.drawer(at, context=0).drawer.text if at else ""
        return {
            "stretch": stretch,
            "resume": self._palace.browse.resume_command(stretch.session.session_id),
            "at": at,
            "sought": sought,
            "near": "",
            "words": [],
        }

    def step(self, given: Parameters) -> Record:
        with self._palace.browse.reading(given.get("id", "")) as reader:
            step = reader.step(given.get("agent", ""), number(given, "entry"))
        return {"step": step, "session": reader.session}

    def drawer(self, given: Parameters) -> Record:
        passage = self._palace.drawer(given.get("id", ""), context=2)
        note = self._palace.notes.holding(passage.drawer.id)
        return {"passage": passage, "note": note if passage.drawer.kind != "file" else None}

    def diary(self, given: Parameters) -> Record:
        offset = number(given, "offset")
        entries = self._palace.browse.diaries(_ROWS + 1, offset)
        return {"offset": offset, **_page_of("entries", entries, offset)}

    def facts(self, given: Parameters) -> Record:
        entity, offset = given.get("entity", ""), number(given, "offset")
        chosen = {key: given.get(key, "") for key in ("words", "state", "fact")}
        words = chosen["words"].casefold().replace("_", " ").split()
        every = self._palace.facts.timeline(entity)
        found = [
            fact
            for fact in every
            if all(w in f"{fact.subject} {fact.predicate} {fact.object}".casefold() for w in words)
            and chosen["state"] in ("", charts.state_of(fact))
            and chosen["fact"] in ("", f"{FACT}-{fact.id}")
        ]
        page = _page_of("facts", found[offset:], offset)
        chart = charts.timeline(page["facts"])._asdict()
        counts = {"total": len(every), "passing": len(found), "states": charts.STATES}
        return {"entity": entity, "chosen": chosen, **chart, **counts, **page}

    def graph(self, given: Parameters) -> Record:
        tunnels = self._palace.graph.tunnels()
        return {
            "graph": charts.room_graph(self._palace.graph.taxonomy(), tunnels),
            "tunnels": tunnels,
        }

    def health(self, given: Parameters) -> Record:
        """The checks take seconds, so the page comes first and asks for them."""
        if given.get("checks"):
            return {"findings": self._palace.maintenance.doctor(), "status": None}
        try:
            return {"findings": None, "status": self._palace.status()}
        except PalaceError:
            return {"findings": None, "status": None}  # the checks will say why

    def forget(self, given: Parameters) -> Record:
        return Forgetting(self._palace, given).preview()


def _page_of(name: str, found: list[Any], offset: int, size: int = _ROWS) -> Record:
    """`found` has more than a page if there is a next one."""
    return {
        name: found[:size],
        "previous": max(0, offset - size) if offset else None,
        "next": offset + size if len(found) > size else None,
    }


def number(given: Parameters, key: str) -> int:
    value = given.get(key) or "0"
    if not (value.isascii() and value.isdigit() and len(value) < 16):
        raise PalaceError(f"The address has no number as its {key}; go back, and follow a link.")
    return int(value)
