"""Asks the keyword index. Words reach FTS5 only through `phrase`, so none is ever syntax."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import log
from typing import NamedTuple

from mempalace.conversation.messages import Role
from mempalace.store.connection import IN_LIST, Ledger, id_list, raw, sql_list
from mempalace.store.scope import Scope
from mempalace.store.selection import Where
from mempalace.store.texts import first_drawer, messages_held_by, own_part, pieces_in

_COLUMN_OF_ROLE = {"user": "prompt", "assistant": "rest"}
_OPENERS = (Role.USER, Role.COMMAND, Role.PLAN, Role.SUBAGENT_PROMPT)
_EXCHANGE = "coalesce(d.exchange, -d.id)"
_MATCHES = "FROM keywords CROSS JOIN drawers d ON d.id = keywords.rowid WHERE keywords MATCH ?"


class RankedDrawer(NamedTuple):
    """What the ranking needs to know of a drawer."""

    id: int
    wing: int
    session: int | None
    exchange: int
    kind: str
    timestamp: int
    importance: int
    previous: int | None
    continues: bool
    prompt_length: int
    text: str


class Match(NamedTuple):
    wing: int
    session: int | None
    exchange: int
    is_speech: bool
    timestamp: int


def phrase(words: Sequence[str], prefix: bool = False) -> str:
    text = " ".join(words).replace('"', '""')
    return f'"{text}"{"*" * prefix}'


def all_of(expressions: Iterable[str]) -> str:
    return " AND ".join(f"({expression})" for expression in expressions)


def any_of(expressions: Iterable[str]) -> str:
    return " OR ".join(f"({expression})" for expression in expressions)


def said_by(role: str | None, expression: str) -> str:
    """A prompt and its reply share a drawer, so only the index can tell who said a word."""
    column = _COLUMN_OF_ROLE.get(role or "")
    return f"{column} : ({expression})" if column else expression


def frequency(ledger: Ledger, expression: str) -> int:
    return ledger.number("SELECT count(*) FROM keywords WHERE keywords MATCH ?", expression)


def occurs(ledger: Ledger, expression: str) -> bool:
    return bool(ledger.number("SELECT 1 FROM keywords WHERE keywords MATCH ? LIMIT 1", expression))


def weigh(expression: str, found_in: int, total: int) -> str:
    """SQL for BM25's term-frequency part alone, for one phrase.

    FTS5's own inverse frequency is divided out: it is nothing for a word in half of all drawers,
    as most words of a new palace are. The words around a cut count for phrases only.
    """
    rarity = log((total - found_in + 0.5) / (found_in + 0.5))
    seam = int(" " in expression.partition('"')[2])
    return f"bm25(keywords, 1, 1, 0.8, {seam}) / {-(rarity if rarity > 0 else 1e-6)!r}"


def matches(
    ledger: Ledger, expression: str, weight: str, where: Where, limit: int
) -> list[tuple[int, float, int, int | None, int, bool, int]]:
    """The newest matches: the drawer, its weight, and the fields of a `Match`."""
    query = f"""SELECT d.id, {weight}, d.wing, d.session, {_EXCHANGE}, d.kind = 'speech',
                       d.timestamp
                {_MATCHES} AND {where.sql} ORDER BY keywords.rowid DESC LIMIT ?"""
    return ledger.execute(query, (expression, *where.parameters, limit)).fetchall()


def weights_among(
    ledger: Ledger, expression: str, weight: str, ids: Iterable[int]
) -> dict[int, float]:
    # The + makes this one pass. A look-up by rowid would count the phrase again for each.
    query = f"SELECT rowid, {weight} FROM keywords WHERE keywords MATCH ? AND +rowid {IN_LIST}"
    return dict(ledger.execute(query, (expression, id_list(ids))))


def newest(ledger: Ledger, expression: str, where: Where, limit: int) -> list[int]:
    return [row[0] for row in matches(ledger, expression, "0", where, limit)]


def containing(
    ledger: Ledger, expression: str, literal: str, where: Where, scan: int
) -> list[tuple[int, str]]:
    """Of the newest `scan` matches, those whose text has `literal` in either case."""
    return ledger.execute(
        f"""SELECT t.id, t.text FROM (
                SELECT d.id {_MATCHES} AND {where.sql} ORDER BY keywords.rowid DESC LIMIT ?
            ) m CROSS JOIN drawer_texts t ON t.id = m.id
            WHERE instr(lower(t.text), lower(CAST(? AS TEXT)))""",
        (expression, *where.parameters, scan, raw(literal)),
    ).fetchall()


def rows(ledger: Ledger, ids: Iterable[int]) -> dict[int, RankedDrawer]:
    query = f"""SELECT d.id, wing, session, {_EXCHANGE}, kind, timestamp, importance, previous,
                       continues, prompt_length, text
                FROM drawers d JOIN drawer_texts t ON t.id = d.id WHERE d.id {IN_LIST}"""
    return {row[0]: RankedDrawer(*row) for row in ledger.execute(query, (id_list(ids),))}


def adjacent(ledger: Ledger, ids: Iterable[int]) -> set[int]:
    query = f"""SELECT d.previous, (SELECT min(n.id) FROM drawers n
                                    WHERE n.thread = d.thread AND n.kind = d.kind AND n.id > d.id)
                FROM drawers d WHERE d.id {IN_LIST}"""
    return {drawer for pair in ledger.execute(query, (id_list(ids),)) for drawer in pair if drawer}


def landmarks(ledger: Ledger, exchanges: Iterable[int]) -> dict[int, tuple[int, int]]:
    """Of each exchange's speech, the first drawer and that in which the last message begins."""
    speech = "SELECT id FROM drawers WHERE exchange = j.value AND kind = 'speech' ORDER BY id"
    last_message = f"(SELECT max(message) FROM {messages_held_by(f'{speech} DESC LIMIT 1')})"
    query = (
        f"""SELECT j.value, ({speech} LIMIT 1), {first_drawer(last_message)} FROM json_each(?) j"""
    )
    found = ledger.execute(query, (id_list(exchanges),))
    return {exchange: (first, last) for exchange, first, last in found if first}


def opening_text(ledger: Ledger, drawer: int, scope: Scope) -> str:
    """Read the start of the prompt or plan that opened a drawer's exchange, without quotations."""
    query = f"""SELECT m.id, {first_drawer("m.id")} FROM drawers d
                JOIN messages m ON m.id = d.exchange AND m.role IN {sql_list(_OPENERS)}
                WHERE d.id = ? AND {scope.message()}"""
    if not (row := ledger.execute(query, (drawer,)).fetchone()):
        return ""
    opener, its_drawer = row
    pieces = (piece for piece in pieces_in(ledger, its_drawer) if piece.message == opener)
    return "".join(own_part(ledger, piece) for piece in pieces).strip("\n")
