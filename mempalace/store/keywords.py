"""Keeps the two keyword indexes in step with the drawers.

`keywords` has the position of each word, so it matches phrases and gives BM25 scores. Tool traffic
is in `tool_keywords`, which is a third as large because it knows only which words a drawer has.
There, a phrase matches any drawer with all of its words, and the caller checks the text.
"""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from mempalace.conversation.messages import Kind
from mempalace.store.connection import IN_LIST, Ledger, id_list
from mempalace.store.texts import drawer_texts
from mempalace.text import terms

TABLES = ("keywords", "tool_keywords")
NOTHING = '""'  # an FTS5 expression that no drawer matches

_UPDATED_AT_ONCE = 2_000
_SEAM_WORDS = 6
_CUT_WORD = 200  # characters kept on each side of a cut inside a word


class Entry(NamedTuple):
    """All that a drawer's keywords are computed from.

    `before` is the previous drawer's text if a message runs on from it, or else empty.
    """

    drawer: int
    kind: str
    text: str
    prompt_length: int
    before: str


def entries(ledger: Ledger, drawers: Iterable[int]) -> list[Entry]:
    """Read the entries of these drawers, in the order of their rows."""
    query = f"""SELECT id, kind, prompt_length, iif(continues, previous, NULL) FROM drawers
                WHERE id {IN_LIST} ORDER BY id"""
    rows = ledger.execute(query, (id_list(drawers),)).fetchall()
    texts = drawer_texts(ledger, {each for row in rows for each in (row[0], row[3]) if each})
    return [
        Entry(drawer, kind, texts.get(drawer, ""), prompt_length, texts.get(previous, ""))
        for drawer, kind, prompt_length, previous in rows
    ]


def add(ledger: Ledger, added: Sequence[Entry]) -> None:
    """Add drawers to the indexes. Give them in order: FTS5 writes a segment at each lower row."""
    ledger.executemany(
        "INSERT INTO keywords (rowid, prompt, rest, parts, seam) VALUES (?, ?, ?, ?, ?)",
        [(each.drawer, *_columns_of(ledger, each)) for each in added if each.kind != Kind.TOOL],
    )
    ledger.executemany(
        "INSERT INTO tool_keywords (rowid, words) VALUES (?, ?)",
        [(each.drawer, _tool_words(each)) for each in added if each.kind == Kind.TOOL],
    )


def remove(ledger: Ledger, removed: Sequence[Entry]) -> None:
    """Remove drawers from the indexes. Each entry must be exactly what `add` was given."""
    # Earlier formats had tool traffic in `keywords` too, where it stays until it is filed again.
    full = _in_full_index(ledger, [each.drawer for each in removed])
    ledger.executemany(
        """INSERT INTO keywords (keywords, rowid, prompt, rest, parts, seam)
           VALUES ('delete', ?, ?, ?, ?, ?)""",
        [(each.drawer, *_columns_of(ledger, each)) for each in removed if each.drawer in full],
    )
    ledger.executemany(
        "INSERT INTO tool_keywords (tool_keywords, rowid, words) VALUES ('delete', ?, ?)",
        [(each.drawer, _tool_words(each)) for each in removed if each.drawer not in full],
    )


def matching(weight: str = "1", expressions: tuple[str, str] = ("?", "?")) -> str:
    """Build a subquery for the `id` and `weight` of the drawers that may match an expression.

    `expressions` are the SQL parameters for that, and for what `for_tool_traffic` makes of it.
    `weight` is SQL on `keywords`. Tool traffic has the weight 1.
    """
    full, light = expressions
    return f"""(SELECT rowid AS id, {weight} AS weight FROM keywords WHERE keywords MATCH {full}
                UNION ALL SELECT rowid, 1 FROM tool_keywords WHERE tool_keywords MATCH {light})"""


def for_tool_traffic(expression: str) -> str:
    """Rewrite an FTS5 expression for `tool_keywords`: each phrase asks for all of its words.

    An expression that names a column is about a speaker, and so matches no tool traffic.
    """

    def all_words(phrase: re.Match[str]) -> str:
        words = re.findall(terms.WORD, phrase[1])
        quoted = " AND ".join(f'"{word}"' for word in words)
        return f"({quoted}{phrase[2]})" if words else NOTHING

    loosened = re.sub(r'"((?:[^"]|"")*)"(\*?)', all_words, expression)
    return NOTHING if ":" in loosened else loosened


def drawers_containing(ledger: Ledger, words: str) -> list[int]:
    """Find the drawers that have these whole words of ASCII, exactly as they are written."""
    expression = f'"{words}"'
    rows = ledger.execute(
        f"SELECT id FROM {matching()}", (expression, for_tool_traffic(expression))
    )
    texts = drawer_texts(ledger, [drawer for (drawer,) in rows])
    return [drawer for drawer, text in texts.items() if words in text]


def is_in_light_index(ledger: Ledger, entry: Entry) -> bool:
    """True if `tool_keywords` finds a drawer by all of its plain words of ASCII."""
    words = {word for word in _tool_words(entry).split() if word.isascii() and word.isalnum()}
    query = "SELECT 1 FROM tool_keywords WHERE tool_keywords MATCH ? AND rowid = ?"
    expression = " AND ".join(f'"{word}"' for word in words)
    return not words or bool(ledger.number(query, expression, entry.drawer))


def last_of_format_1(ledger: Ledger) -> int:
    """Read the last drawer whose keywords still follow the first ledger format's rules, or 0."""
    return ledger.number("SELECT value FROM markers WHERE name = 'format 1 keywords'")


def bring_up_to_date(ledger: Ledger) -> None:
    """Reindex one batch of the drawers whose keywords follow the first ledger format's rules.

    It runs in the caller's transaction.
    """
    last = last_of_format_1(ledger)
    first = max(0, last - _UPDATED_AT_ONCE)
    changed = list(filter(_has_changed, entries(ledger, range(first + 1, last + 1))))
    remove(ledger, changed)
    ledger.execute("UPDATE markers SET value = ? WHERE name = 'format 1 keywords'", (first,))
    add(ledger, changed)


def clear(ledger: Ledger) -> None:
    """Empty the keyword indexes."""
    for table in TABLES:
        ledger.execute(f"INSERT INTO {table} ({table}) VALUES ('delete-all')")
    ledger.execute("DELETE FROM markers WHERE name = 'format 1 keywords'")


def columns(entry: Entry, fold: Callable[[str], str] = terms.fold) -> tuple[str, str, str, str]:
    """Compute a drawer's four columns in `keywords`.

    They are what the user typed, the rest, the parts of camel-case names, and the words around the
    cut from the previous drawer.
    """
    prompt, rest = fold(entry.text[: entry.prompt_length]), fold(entry.text[entry.prompt_length :])
    cut_word, seam = map(fold, _around_cut(entry))
    parts = terms.all_name_parts(f"{prompt} {rest} {cut_word}")
    return prompt, rest, f"{cut_word} {parts}", seam


def _tool_words(entry: Entry) -> str:
    """Compute a drawer's one column in `tool_keywords`."""
    text = terms.fold(" ".join((entry.text, *_around_cut(entry))))
    return f"{text} {terms.all_name_parts(text)}"


def _around_cut(entry: Entry) -> tuple[str, str]:
    """Return the word that the cut before a drawer divides, and the words around a cut between.

    At least one of the two is empty.
    """
    if not entry.before or entry.before.endswith("\n"):
        return "", ""
    tail, head = entry.before[-_CUT_WORD:], entry.text[:_CUT_WORD]
    if tail[-1].isspace() or not head or head[0].isspace():
        return "", " ".join([*tail.split()[-_SEAM_WORDS:], *head.split()[:_SEAM_WORDS]])
    return tail.split()[-1] + head.split()[0], ""


def _in_full_index(ledger: Ledger, drawers: Collection[int]) -> set[int]:
    """Find which of these drawers are in `keywords`."""
    query = f"SELECT id FROM keywords_docsize WHERE id {IN_LIST}"
    return {drawer for (drawer,) in ledger.execute(query, (id_list(drawers),))}


def _has_changed(entry: Entry) -> bool:
    """True if the first ledger format's rules give a drawer other keywords than today's."""
    text = entry.before + entry.text
    return terms.fold(text) != terms.fold_as_format_1(text)


def _columns_of(ledger: Ledger, entry: Entry) -> tuple[str, str, str, str]:
    """Compute a drawer's columns in `keywords`, by the old rules if it is not reindexed yet."""
    is_ascii = entry.text.isascii() and entry.before.isascii()
    is_old = not is_ascii and entry.drawer <= last_of_format_1(ledger)
    return columns(entry, terms.fold_as_format_1 if is_old else terms.fold)
