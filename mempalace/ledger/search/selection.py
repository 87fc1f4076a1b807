"""Turns a search's filters into a condition on drawers, and lists exchanges that meet it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from mempalace.core import platform
from mempalace.core.errors import PalaceError
from mempalace.core.files import is_absolute
from mempalace.core.model import Client
from mempalace.core.results.drawers import ROLES
from mempalace.ledger.conversations import lookup
from mempalace.ledger.file.connection import IN_LIST, Ledger, id_list, raw
from mempalace.ledger.search.conditions import Where

_TEXT = "CAST(? AS TEXT)"
_HAS_ROLE = """EXISTS (SELECT 1 FROM spans s JOIN messages m ON m.id = s.message
                       WHERE s.drawer = d.id AND m.role = '{}')"""
_ROLES = {
    "user": "d.prompt_length > 0",
    "assistant": _HAS_ROLE.format("assistant"),
    "tool": "d.kind = 'tool'",
    "subagent": f"""d.kind = 'subagent' OR d.thread IN (
                        SELECT id FROM threads WHERE agent NOT IN ('', '{Client.LEGACY}'))""",
    "summary": "d.kind = 'summary'",
    "file": "d.kind = 'file'",
    "note": _HAS_ROLE.format("note"),
    "diary": _HAS_ROLE.format("diary"),
    "imported": _HAS_ROLE.format("imported"),
}


@dataclass(frozen=True)
class Filters:
    wing: str | None = None
    room: str | None = None
    session: str | None = None
    role: str | None = None
    branch: str | None = None
    file: str | None = None
    since: int | None = None
    before: int | None = None
    source_file: str | None = None
    agent: str | None = None


def where(ledger: Ledger, filters: Filters) -> Where:
    result = Where()
    if filters.wing:
        result = result.in_wing(lookup.wing(ledger, filters.wing))
    if filters.session:
        session = lookup.session(ledger, filters.session)
        result = result.and_(
            """d.thread IN (SELECT id FROM threads WHERE session = ?)
               OR d.id IN (SELECT drawer FROM borrowed WHERE session = ?)""",
            session,
            session,
        )
    if filters.agent:
        held = "SELECT id FROM sessions WHERE client = ?"
        result = result.and_(
            f"""d.session IN ({held})
                OR d.id IN (SELECT drawer FROM borrowed WHERE session IN ({held}))""",
            *[lookup.client(ledger, filters.agent)] * 2,
        )
    if filters.room:
        result = result.and_(f"d.room = {_TEXT}", raw(lookup.room(ledger, filters.room)))
    if filters.role:
        check_role(filters.role)
        result = result.and_(_ROLES[filters.role])
    if filters.branch:
        result = result.and_(f"d.branch = {_TEXT}", raw(filters.branch))
    if filters.file:
        exchanges = id_list(exchanges_touching(ledger, filters.file))
        result = result.and_(f"d.exchange {IN_LIST}", exchanges)
    if filters.source_file:
        name = f"instr('/' || {{}} || '//', '/' || {_TEXT} || '//')"
        result = result.and_(
            f"""d.source IN (SELECT id FROM sources WHERE {name.format("path")})
                OR d.anchor IN (SELECT message FROM notes WHERE {name.format("source_file")})""",
            *[raw(platform.slashed(filters.source_file).lstrip("/"))] * 2,
        )
    if filters.since is not None:
        result = result.and_("d.timestamp >= ?", filters.since)
    if filters.before is not None:
        result = result.and_("d.timestamp < ?", filters.before)
    return result


def check_role(role: str | None) -> None:
    if role and role not in _ROLES:
        raise PalaceError(f"There is no role {role!r}; choose from {', '.join(ROLES)}.")


def latest_exchanges(
    ledger: Ledger, condition: Where, limit: int, foremost: Iterable[int] = ()
) -> list[int]:
    """For each exchange, newest first, its first drawer of speech or else its first drawer."""
    query = f"""SELECT coalesce(min(d.id) FILTER (WHERE d.kind = 'speech'), min(d.id))
                FROM drawers d WHERE {condition.sql} GROUP BY coalesce(d.exchange, -d.id)
                ORDER BY coalesce(d.exchange, 0) {IN_LIST} DESC, min(d.timestamp) DESC, 1 DESC
                LIMIT ?"""
    given = (*condition.parameters, id_list(foremost), limit)
    return [row[0] for row in ledger.execute(query, given)]


def exchanges_touching(ledger: Ledger, file: str, edited: bool = False) -> set[int]:
    """A relative path matches at any depth, and a folder matches all that is in it."""
    path = platform.normpath(file).replace("\\", "/")
    needle = raw(f"/{path.strip('/')}/")
    found = "= 1" if is_absolute(path) else "> 0"
    query = f"""SELECT exchange FROM {"applied_edits" if edited else "call_files"}
                WHERE instr('/' || ltrim(replace(path, '\\', '/'), '/') || '/', {_TEXT}) {found}"""
    return {row[0] for row in ledger.execute(query, (needle,))}
