"""Asks the keyword index. Words reach FTS5 only through `phrase`, so none is ever syntax."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from math import log
from typing import NamedTuple

from mempalace.ledger.file.connection import IN_LIST, Ledger, id_list, raw
from mempalace.ledger.file.schema import TOKENIZER
from mempalace.ledger.search import keywords
from mempalace.ledger.search.selection import Where

_COLUMN_OF_ROLE = {"user": "prompt", "assistant": "rest"}
_MATCHES = "FROM keywords CROSS JOIN drawers d ON d.id = keywords.rowid WHERE keywords MATCH ?"


class RankedDrawer(NamedTuple):
    """What the ranking needs to know of a drawer."""

    id: int
    session: int | None
    kind: str
    timestamp: int
    importance: int
    previous: int | None
    continues: bool
    text: str


def phrase(words: Sequence[str], prefix: bool = False) -> str:
    text = " ".join(words).replace('"', '""')
    return f'"{text}"{"*" * prefix}'


def near(first: str, second: str) -> str:
    return f"NEAR({first} {second}, 2)"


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
) -> list[tuple[int, float, int, bool, int]]:
    """The newest matches: drawer, weight, session, whether it is speech, and time."""
    query = f"""SELECT d.id, {weight}, d.session, d.kind = 'speech', d.timestamp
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
    query = f"""SELECT d.id, session, kind, timestamp, importance, previous, continues, text
                FROM drawers d JOIN drawer_texts t ON t.id = d.id WHERE d.id {IN_LIST}"""
    return {row[0]: RankedDrawer(*row) for row in ledger.execute(query, (id_list(ids),))}


def adjacent(ledger: Ledger, ids: Iterable[int]) -> set[int]:
    query = f"""SELECT d.previous, (SELECT min(n.id) FROM drawers n
                                    WHERE n.thread = d.thread AND n.kind = d.kind AND n.id > d.id)
                FROM drawers d WHERE d.id {IN_LIST}"""
    return {drawer for pair in ledger.execute(query, (id_list(ids),)) for drawer in pair if drawer}


def stems(words: Iterable[str]) -> dict[str, str]:
    """Each word as the index would store it."""
    listed = list(set(words))
    return {word: found[-1] for word, found in zip(listed, tokens(listed), strict=True) if found}


def tokens(texts: Sequence[str]) -> list[list[str]]:
    """The words that the index would store for each text, in order."""
    found: list[list[str]] = [[] for _ in texts]
    with closing(sqlite3.connect(":memory:")) as scratch:
        scratch.execute(f"CREATE VIRTUAL TABLE words USING fts5 (word, tokenize = '{TOKENIZER}')")
        scratch.execute("CREATE VIRTUAL TABLE stems USING fts5vocab (words, instance)")
        scratch.executemany("INSERT INTO words (rowid, word) VALUES (?, ?)", enumerate(texts))
        scratch.text_factory = lambda data: data.decode(errors="ignore")  # it may cut a long word
        for stem, row in scratch.execute("SELECT term, doc FROM stems ORDER BY offset"):
            found[row].append(stem)
    return found


class Candidate(NamedTuple):
    name: str
    session: str | None
    previous: str | None
    text: str
    continues: bool
    prompt_length: int
    kind: str
    importance: int
    timestamp: int


def fill_scratch(ledger: Ledger, candidates: Sequence[Candidate]) -> None:
    """Fill a ledger in memory with a server's drawers, so that search can rank them.

    Their rows are numbered from 1, in this order, and their names must differ.
    """
    rows = {each.name: row for row, each in enumerate(candidates, 1)}
    with ledger.writing():
        query = "INSERT INTO sessions (name, wing) VALUES (?, 1)"
        names = {each.session for each in candidates} - {None}
        sessions = {name: ledger.insert(query, name) for name in names}
        ledger.executemany(
            """INSERT INTO drawers (name, session, previous, continues, prompt_length, kind,
                   importance, timestamp, wing, room, branch)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, 1, '', '')""",
            [
                (each.name, sessions.get(each.session), rows.get(each.previous or ""), *each[4:])
                for each in candidates
            ],
        )
        query = "INSERT INTO texts (plain) VALUES (CAST(? AS TEXT))"
        ledger.executemany(query, [(raw(each.text),) for each in candidates])
        for row, each in enumerate(candidates, 1):
            before = rows.get(each.previous or "") if each.continues else None
            lead = candidates[before - 1].text if before else ""
            keywords.index(ledger, row, each.text, each.prompt_length, lead)
