"""Turns filters into SQL conditions on drawers, and selects the drawers that meet them."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mempalace.conversation.messages import Client
from mempalace.core import platform
from mempalace.core.errors import PalaceError
from mempalace.core.files import is_absolute
from mempalace.store import lookup
from mempalace.store.connection import IN_LIST, Ledger, id_list, raw
from mempalace.store.scope import Scope
from mempalace.store.texts import messages_held_by

_TEXT = "CAST(? AS TEXT)"
_HAS_ROLE = f"""EXISTS (SELECT 1 FROM {messages_held_by("d.id")} JOIN messages m ON m.id = message
                        WHERE m.role = '{{}}')"""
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


class Where(NamedTuple):
    """An SQL condition on the drawer `d`, with its parameters.

    It is false if it lets every drawer through.
    """

    sql: str = "1"
    parameters: tuple[object, ...] = ()
    is_selective: bool = False
    has_tool_traffic: bool = True  # false if it is known to let none through

    def __bool__(self) -> bool:
        return self.sql != "1"

    def and_(self, sql: str, *parameters: object) -> Where:
        """Return this condition with another added to it."""
        return self._replace(
            sql=f"{self.sql} AND ({sql})",
            parameters=self.parameters + parameters,
            is_selective=True,
        )

    def during(self, periods: Sequence[tuple[int, int]]) -> Where:
        """Narrow this SQL condition to the drawers from any of these periods."""
        either = " OR ".join(["d.timestamp >= ? AND d.timestamp < ?"] * len(periods))
        return self.and_(either, *(bound for period in periods for bound in period))

    def in_wing(self, wing: int) -> Where:
        """Narrow this SQL condition to a wing's drawers, with those that its forks share."""
        return self.and_(
            """d.wing = ? OR NOT d.room_is_chosen AND d.id IN (SELECT drawer FROM sessions s
               JOIN borrowed b ON b.session = s.id WHERE s.wing = ?)""",
            wing,
            wing,
        )

    def within(self, scope: Scope) -> Where:
        """Narrow this SQL condition to the drawers that a scope shows.

        That hides too few to count as selective.
        """
        if scope.drawer() == "1":
            return self
        return self.and_(scope.drawer())._replace(is_selective=self.is_selective)

    def speech_only(self) -> Where:
        """Narrow this SQL condition to the drawers of prompts, replies and notes."""
        return self.and_("d.kind = 'speech'")._replace(has_tool_traffic=False)


def all_ids(ledger: Ledger, condition: Where) -> list[int]:
    """List the rows of all drawers that meet a condition."""
    query = f"SELECT json_group_array(d.id) FROM drawers d WHERE {condition.sql}"
    ids: list[int] = json.loads(ledger.execute(query, condition.parameters).fetchone()[0])
    return ids


def keep(ledger: Ledger, ids: Iterable[int], condition: Where) -> list[int]:
    """Filter these drawers by a condition, keeping their order."""
    query = f"""SELECT d.id FROM json_each(?) j CROSS JOIN drawers d ON d.id = j.value
                WHERE {condition.sql} ORDER BY j.key"""
    return [row[0] for row in ledger.execute(query, (id_list(ids), *condition.parameters))]


def most_important(ledger: Ledger, condition: Where, limit: int) -> list[int]:
    """List the best drawers that meet a condition: speech first, then by importance and time."""
    query = f"""SELECT d.id FROM drawers d WHERE {condition.sql}
                ORDER BY d.kind = 'speech' DESC, d.importance DESC, d.timestamp DESC LIMIT ?"""
    return [row[0] for row in ledger.execute(query, (*condition.parameters, limit))]


class Filters(NamedTuple):
    """What a user narrowed a search, a deletion or an export to. None means any."""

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


def where(ledger: Ledger, filters: Filters, scope: Scope) -> Where:
    """Turn a search's filters and its scope into a condition on drawers."""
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
        client = lookup.client(ledger, filters.agent)
        held = "SELECT id FROM sessions WHERE client = ?"
        result = result.and_(
            f"""d.session IN ({held})
                OR d.id IN (SELECT drawer FROM borrowed WHERE session IN ({held}))""",
            client,
            client,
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
        wanted = raw(platform.slashed(filters.source_file).lstrip("/"))
        name = f"instr('/' || {{}} || '//', '/' || {_TEXT} || '//')"
        result = result.and_(
            f"""d.source IN (SELECT id FROM sources WHERE {name.format("path")})
                OR d.anchor IN (SELECT message FROM notes WHERE {name.format("source_file")})""",
            wanted,
            wanted,
        )
    if filters.since is not None:
        result = result.and_("d.timestamp >= ?", filters.since)
    if filters.before is not None:
        result = result.and_("d.timestamp < ?", filters.before)
    return result.within(scope)


def check_role(role: str | None) -> None:
    """Raise an error if a search cannot be filtered by this role."""
    if role and role not in _ROLES:
        raise PalaceError(f"There is no role {role!r}; choose from {', '.join(_ROLES)}.")


def latest_exchanges(
    ledger: Ledger, condition: Where, limit: int, foremost: Iterable[int] = ()
) -> list[int]:
    """Pick one drawer for each exchange that meets a condition, newest first.

    It is the first drawer of speech, or else the first. Exchanges in `foremost` come before the
    others.
    """
    query = f"""SELECT coalesce(min(d.id) FILTER (WHERE d.kind = 'speech'), min(d.id))
                FROM drawers d WHERE {condition.sql} GROUP BY coalesce(d.exchange, -d.id)
                ORDER BY coalesce(d.exchange, 0) {IN_LIST} DESC, min(d.timestamp) DESC, 1 DESC
                LIMIT ?"""
    given = (*condition.parameters, id_list(foremost), limit)
    return [row[0] for row in ledger.execute(query, given)]


def exchanges_touching(ledger: Ledger, file: str, edited: bool = False) -> set[int]:
    """Find the exchanges that read or edited a file, or only those that `edited` it.

    A relative path matches at any depth, and a folder matches all that is in it.
    """
    path = platform.normpath(file).replace("\\", "/")
    needle = raw(f"/{path.strip('/')}/")
    found = "= 1" if is_absolute(path) else "> 0"
    query = f"""SELECT exchange FROM {"applied_edits" if edited else "call_files"}
                WHERE instr('/' || ltrim(replace(path, '\\', '/'), '/') || '/', {_TEXT}) {found}"""
    return {row[0] for row in ledger.execute(query, (needle,))}
