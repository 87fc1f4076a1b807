"""The SQL behind search. Words reach FTS5 only through `phrase`, so none is read as syntax."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from math import log
from typing import NamedTuple

from mempalace.conversation.messages import Role
from mempalace.store import keywords
from mempalace.store.connection import IN_LIST, Ledger, id_list, sql_list
from mempalace.store.scope import Scope
from mempalace.store.selection import Where
from mempalace.store.texts import (
    drawer_texts,
    first_drawer,
    messages_held_by,
    own_piece_text,
    pieces_in,
)

_COLUMN_OF_ROLE = {"user": "prompt", "assistant": "rest"}
_OPENERS = (Role.USER, Role.COMMAND, Role.PLAN, Role.SUBAGENT_PROMPT)
_EXCHANGE = "coalesce(d.exchange, -d.id)"
_READ_AT_ONCE = 200  # drawers


class RankedDrawer(NamedTuple):
    """The fields of a drawer that ranking needs."""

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
    """A drawer that matches an FTS5 expression, with the expression's weight in it."""

    drawer: int
    weight: float
    wing: int
    exchange: int
    is_speech: bool
    timestamp: int


class Landmarks(NamedTuple):
    """The first drawer of an exchange's speech, and that in which its last message begins."""

    opening: int
    conclusion: int


def phrase(words: Sequence[str], prefix: bool = False) -> str:
    """Quote words as one FTS5 phrase, optionally matching the last word as a prefix."""
    text = " ".join(words).replace('"', '""')
    return f'"{text}"*' if prefix else f'"{text}"'


def all_of(expressions: Iterable[str]) -> str:
    """Join FTS5 expressions with AND."""
    return " AND ".join(f"({expression})" for expression in expressions)


def any_of(expressions: Iterable[str]) -> str:
    """Join FTS5 expressions with OR."""
    return " OR ".join(f"({expression})" for expression in expressions)


def said_by(role: str | None, expression: str) -> str:
    """Restrict an FTS5 expression to one speaker's words, as a prompt and reply share drawers."""
    column = _COLUMN_OF_ROLE.get(role or "")
    return f"{column} : ({expression})" if column else expression


def frequency(ledger: Ledger, expression: str) -> int:
    """Count the drawers in the full index that match an FTS5 expression."""
    return ledger.number("SELECT count(*) FROM keywords WHERE keywords MATCH ?", expression)


def frequency_in_tool_traffic(ledger: Ledger, expression: str) -> int:
    """Count the drawers of tool traffic that have the words of an FTS5 expression."""
    query = "SELECT count(*) FROM tool_keywords WHERE tool_keywords MATCH ?"
    return ledger.number(query, keywords.for_tool_traffic(expression))


def occurs(ledger: Ledger, expression: str) -> bool:
    """True if any drawer may match an FTS5 expression."""
    query = f"SELECT 1 FROM {keywords.matching()} LIMIT 1"
    return bool(ledger.number(query, expression, keywords.for_tool_traffic(expression)))


def weight_sql(expression: str, found_in: int, total: int) -> str:
    """Build SQL that gives only the term-frequency part of a phrase's BM25 score in a drawer.

    FTS5's own inverse frequency is divided out: it is zero for a word in half of all drawers, as
    most words of a new palace are. The words around a cut between drawers count for phrases only.
    """
    rarity = log((total - found_in + 0.5) / (found_in + 0.5))
    seam = int(" " in expression.partition('"')[2])
    return f"bm25(keywords, 1, 1, 0.8, {seam}) / {-(rarity if rarity > 0 else 1e-6)!r}"


def matches(ledger: Ledger, expression: str, weight: str, where: Where, limit: int) -> list[Match]:
    """Read the newest drawers that may match an FTS5 expression, each with its keyword score."""
    light = keywords.for_tool_traffic(expression) if where.has_tool_traffic else keywords.NOTHING
    query = f"""SELECT d.id, k.weight, d.wing, {_EXCHANGE}, d.kind = 'speech', d.timestamp
                FROM {keywords.matching(weight)} k CROSS JOIN drawers d ON d.id = k.id
                WHERE {where.sql} ORDER BY d.timestamp DESC, d.id DESC LIMIT ?"""
    found = ledger.execute(query, (expression, light, *where.parameters, limit))
    return list(map(Match._make, found))


def weights_among(
    ledger: Ledger, expression: str, weight: str, ids: Iterable[int]
) -> dict[int, float]:
    """Compute the keyword score of an FTS5 expression in each given drawer of the full index."""
    # The + makes this one pass. A look-up by rowid would count the phrase again for each.
    query = f"SELECT rowid, {weight} FROM keywords WHERE keywords MATCH ? AND +rowid {IN_LIST}"
    return dict(ledger.execute(query, (expression, id_list(ids))))


def newest(ledger: Ledger, expression: str, where: Where, limit: int) -> list[int]:
    """List the rows of the newest drawers that may match an expression, or all for -1."""
    return [match.drawer for match in matches(ledger, expression, "0", where, limit)]


def containing(ledger: Ledger, drawers: Sequence[int], literal: str) -> Iterator[tuple[int, str]]:
    """Yield those of some drawers that contain a string in any case, each with its text."""
    wanted = literal.lower()
    for first in range(0, len(drawers), _READ_AT_ONCE):
        batch = drawers[first : first + _READ_AT_ONCE]
        texts = drawer_texts(ledger, batch)
        yield from ((row, texts[row]) for row in batch if wanted in texts[row].lower())


def rows(ledger: Ledger, ids: Collection[int]) -> dict[int, RankedDrawer]:
    """Read the text and other fields that ranking needs of the given drawers, keyed by row."""
    query = f"""SELECT d.id, wing, session, {_EXCHANGE}, kind, timestamp, importance, previous,
                       continues, prompt_length FROM drawers d WHERE d.id {IN_LIST}"""
    texts = drawer_texts(ledger, ids)
    found = ledger.execute(query, (id_list(ids),))
    return {row[0]: RankedDrawer._make([*row, texts[row[0]]]) for row in found}


def adjacent(ledger: Ledger, ids: Iterable[int]) -> set[int]:
    """Find the drawers that come just before and just after the given drawers in their sessions."""
    query = f"""SELECT d.previous, (SELECT min(n.id) FROM drawers n
                                    WHERE n.thread = d.thread AND n.kind = d.kind AND n.id > d.id)
                FROM drawers d WHERE d.id {IN_LIST}"""
    return {drawer for pair in ledger.execute(query, (id_list(ids),)) for drawer in pair if drawer}


def landmarks(ledger: Ledger, exchanges: Iterable[int]) -> dict[int, Landmarks]:
    """Find the drawers in which each exchange's first and last prompt or reply begin."""
    speech = "SELECT id FROM drawers WHERE exchange = j.value AND kind = 'speech' ORDER BY id"
    last_message = f"(SELECT max(message) FROM {messages_held_by(f'{speech} DESC LIMIT 1')})"
    query = (
        f"""SELECT j.value, ({speech} LIMIT 1), {first_drawer(last_message)} FROM json_each(?) j"""
    )
    found = ledger.execute(query, (id_list(exchanges),))
    return {exchange: Landmarks(first, last) for exchange, first, last in found if first}


def opening_text(ledger: Ledger, drawer: int, scope: Scope) -> str:
    """Read the start of the prompt or plan that opened a drawer's exchange, without quotations."""
    query = f"""SELECT m.id, {first_drawer("m.id")} FROM drawers d
                JOIN messages m ON m.id = d.exchange AND m.role IN {sql_list(_OPENERS)}
                WHERE d.id = ? AND {scope.message()}"""
    if not (row := ledger.execute(query, (drawer,)).fetchone()):
        return ""
    opener, its_drawer = row
    pieces = (piece for piece in pieces_in(ledger, its_drawer) if piece.message == opener)
    return "".join(own_piece_text(ledger, piece) for piece in pieces).strip("\n")
