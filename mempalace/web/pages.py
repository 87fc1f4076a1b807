"""What each page shows. A method takes the address's parameters, and gives template values."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from datetime import date
from typing import Any

from mempalace.core.errors import PalaceError
from mempalace.core.json_lines import Record
from mempalace.core.limits import MOST_HITS
from mempalace.core.results.drawers import ROLES
from mempalace.core.results.maintenance import WHAT_REMAINS
from mempalace.core.results.sessions import Conversation
from mempalace.palace import Palace
from mempalace.web import charts

Parameters = Mapping[str, str]

FILTERS = ("wing", "room", "role", "since", "before", "file", "branch", "session")

_HITS = 10  # as on the command line
_ROWS = 50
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
            "forgot": _number(given, "forgot"),
        }

    def project(self, given: Parameters) -> Record:
        """With no wing, the sessions of all."""
        wing, offset = given.get("wing") or None, _number(given, "offset")
        wing = wing and self._palace.wings.find(wing).name
        sessions = self._palace.sessions(wing=wing, limit=offset + _ROWS + 1)[offset:]
        activity = self._palace.browse.activity()
        days = activity.get(wing) if wing else sum(activity.values(), Counter[date]())
        return {
            "wing": wing,
            "rooms": self._palace.graph.taxonomy(wing)[wing] if wing else {},
            "calendar": charts.calendar(days) if days else [],
            **_page_of("sessions", sessions, offset),
        }

    def search(self, given: Parameters) -> Record:
        query, limit = given.get("q", ""), min(_number(given, "limit") or _HITS, MOST_HITS)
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
        return {
            "query": query,
            "chosen": chosen,
            "hits": hits,
            "problem": problem,
            "limit": limit,
            "choices": {"wing": [*taxonomy], "room": rooms, "role": ROLES},
        }

    def session(self, given: Parameters) -> Record:
        at, bounds = given.get("at", ""), (_number(given, key) for key in ("start", "stop"))
        with self._palace.browse.reading(given.get("id", "")) as reader:
            stretch = reader.page(given.get("agent", ""), at, *bounds)
        return {
            "stretch": stretch,
            "at": at,
            "words": given.get("mark", "").split()[:_MARKED_WORDS],
        }

    def step(self, given: Parameters) -> Record:
        with self._palace.browse.reading(given.get("id", "")) as reader:
            step = reader.step(given.get("agent", ""), _number(given, "entry"))
        return {"step": step, "session": reader.session}

    def drawer(self, given: Parameters) -> Record:
        passage = self._palace.drawer(given.get("id", ""), context=2)
        note = self._palace.notes.holding(passage.drawer.id)
        return {"passage": passage, "note": note if passage.drawer.kind != "file" else None}

    def diary(self, given: Parameters) -> Record:
        offset = _number(given, "offset")
        return _page_of("entries", self._palace.browse.diaries(_ROWS + 1, offset), offset)

    def facts(self, given: Parameters) -> Record:
        entity, offset = given.get("entity", ""), _number(given, "offset")
        found = self._palace.facts.timeline(entity, limit=_ROWS + 1, offset=offset)
        page = _page_of("facts", found, offset)
        bars, ticks = charts.timeline(page["facts"])
        return {"entity": entity, "bars": bars, "ticks": ticks, **page}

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
        found = self._palace.show(given.get("id", ""), context=0)
        is_session = isinstance(found, Conversation)
        name = found.session_id if isinstance(found, Conversation) else found.drawer.id
        deletion = self._palace.forget(name, drawer_only=not is_session, dry_run=True)
        return {
            "found": found,
            "is_session": is_session,
            "name": name,
            "deletion": deletion,
            "what_remains": WHAT_REMAINS,
        }


def _page_of(name: str, found: list[Any], offset: int) -> Record:
    """`found` has one more than a page if there is a next one."""
    return {
        name: found[:_ROWS],
        "previous": max(0, offset - _ROWS) if offset else None,
        "next": offset + _ROWS if len(found) > _ROWS else None,
    }


def _number(given: Parameters, key: str) -> int:
    value = given.get(key) or "0"
    if not (value.isascii() and value.isdigit() and len(value) < 16):
        raise PalaceError(f"The address has no number as its {key}; go back, and follow a link.")
    return int(value)
