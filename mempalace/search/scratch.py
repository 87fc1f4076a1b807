"""Keyword indexes in memory, for text that the ledger's own index does not hold."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from mempalace.store import keywords, texts
from mempalace.store.connection import Ledger
from mempalace.store.migrations.format_1 import TOKENIZER
from mempalace.store.opening import blank_database
from mempalace.text import terms


def which_match(texts: Sequence[str], expressions: Iterable[str]) -> list[set[int]]:
    """Find, for each FTS5 expression, the positions in `texts` of the texts that match it."""
    folded = map(terms.fold, texts)
    with closing(
        _index_in_memory(f"{text} {terms.all_name_parts(text)}" for text in folded)
    ) as scratch:
        query = "SELECT rowid FROM words WHERE words MATCH ?"
        return [{row for (row,) in scratch.execute(query, (each,))} for each in expressions]


def stems(words: Iterable[str]) -> dict[str, str]:
    """Map each word to the stem that the index would store."""
    listed = list(set(words))
    return {word: found[-1] for word, found in zip(listed, tokens(listed), strict=True) if found}


def tokens(texts: Sequence[str]) -> list[list[str]]:
    """List the stems that the index would store for each text, in order."""
    found: list[list[str]] = [[] for _ in texts]
    for stem, row in _query_stems(texts, "SELECT term, doc FROM stems ORDER BY offset"):
        found[row].append(stem)
    return found


def distinct_tokens(texts: Sequence[str], longest: int) -> list[str]:
    """Join each text's distinct stems with commas, each cut to `longest` characters."""
    query = f"SELECT doc, group_concat(DISTINCT substr(term, 1, {longest})) FROM stems GROUP BY doc"
    found = dict(_query_stems(texts, query))
    return [found.get(row) or "" for row in range(len(texts))]


def full_index(entries: Iterable[keywords.Entry]) -> Ledger:
    """Create a database in memory with a table `keywords` of these drawers, like the ledger's."""
    scratch = blank_database()
    with scratch.snapshot():
        scratch.execute(
            f"""CREATE VIRTUAL TABLE keywords
                USING fts5 (prompt, rest, parts, seam, content = '', tokenize = '{TOKENIZER}')"""
        )
        scratch.executemany(
            "INSERT INTO keywords (rowid, prompt, rest, parts, seam) VALUES (?, ?, ?, ?, ?)",
            [(each.drawer, *keywords.columns(each)) for each in entries],
        )
    return scratch


def _query_stems(texts: Sequence[str], query: str) -> list[Any]:
    """Index texts in memory, and run an SQL query on a table of their word stems."""
    with closing(_index_in_memory(texts)) as scratch:
        scratch.execute("CREATE VIRTUAL TABLE stems USING fts5vocab (words, instance)")
        scratch.text_factory = lambda data: data.decode(errors="ignore")  # it may cut a long word
        return scratch.execute(query).fetchall()


def _index_in_memory(texts: Iterable[str]) -> Ledger:
    """Create a database in memory with an FTS5 table of these texts, numbered from 0."""
    scratch = blank_database()
    with scratch.snapshot():
        scratch.execute(
            f"""CREATE VIRTUAL TABLE words
                USING fts5 (word, content = '', columnsize = 0, tokenize = '{TOKENIZER}')"""
        )
        scratch.executemany("INSERT INTO words (rowid, word) VALUES (?, ?)", enumerate(texts))
    return scratch


class Candidate(NamedTuple):
    """A drawer from a shared server, with the fields that ranking needs."""

    name: str
    session: str | None
    previous: str | None
    text: str
    continues: bool
    prompt_length: int
    kind: str
    importance: int
    timestamp: int


def fill_ledger(ledger: Ledger, candidates: Sequence[Candidate]) -> None:
    """Fill a ledger in memory with a server's drawers, so that search can rank them.

    Their rows are numbered from 1 in the order given, which is that of time. Their names must
    differ. The server does not say where an exchange ends, so each prompt is taken to open one.
    """
    rows = {each.name: row for row, each in enumerate(candidates, 1)}
    exchanges: dict[str | None, int] = {}
    for each in candidates:
        opens = each.prompt_length and not each.continues
        continued = None if opens else exchanges.get(each.previous)
        exchanges[each.name] = continued or rows[each.name]
    with ledger.writing():
        query = "INSERT INTO sessions (name, wing) VALUES (?, 1)"
        names = {each.session for each in candidates} - {None}
        sessions = {name: ledger.insert(query, name) for name in names}
        ledger.executemany(
            """INSERT INTO drawers (name, session, previous, continues, prompt_length, kind,
                   importance, timestamp, exchange, wing, room, branch)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 1, '', '')""",
            [
                (
                    each.name,
                    sessions.get(each.session),
                    rows.get(each.previous or ""),
                    each.continues,
                    each.prompt_length,
                    each.kind,
                    each.importance,
                    each.timestamp,
                    exchanges[each.name],
                )
                for each in candidates
            ],
        )
        texts.fill(ledger, dict(enumerate((each.text for each in candidates), 1)))
        keywords.add(ledger, keywords.entries(ledger, rows.values()))
