"""MemPalace 3.x kept no ids of messages, so a forgotten drawer of its is known again by digests of
its phrases. They do not overlap, or each would give away the word after it."""

from __future__ import annotations

import re
from collections.abc import Iterable

from mempalace.store import tombstones
from mempalace.store.connection import IN_LIST, Ledger, id_list
from mempalace.store.texts import message_text

_LONGEST = 5  # words
_SURE = 3  # phrases of full length, which no two messages share by chance


def remember(ledger: Ledger, messages: Iterable[int]) -> None:
    """Those that were imported, before they are erased."""
    query = f"""SELECT m.id, s.name FROM messages m JOIN entries e ON e.message = m.id
                JOIN threads t ON t.id = e.thread JOIN sessions s ON s.id = t.session
                WHERE m.id {IN_LIST} AND m.role = 'imported'"""
    for message, session in ledger.execute(query, (id_list(messages),)).fetchall():
        keys = [session]
        for words in map(_words, message_text(ledger, message).splitlines()):
            starts = range(0, len(words), _LONGEST)
            keys += (_key(session, words[start : start + _LONGEST]) for start in starts)
        tombstones.add(ledger, tombstones.PHRASE, keys)


def is_forgotten(ledger: Ledger, session: str, text: str) -> bool:
    """Whether most of a text is in such phrases, or several long ones are in it."""
    words, covered, long_ones = _words(text), set[int](), 0
    for start in range(len(words)):
        for stop in range(start + 1, min(start + _LONGEST, len(words)) + 1):
            if tombstones.has(ledger, tombstones.PHRASE, _key(session, words[start:stop])):
                covered.update(range(start, stop))
                long_ones += stop - start == _LONGEST
    return long_ones >= _SURE or (len(words) > 1 and 3 * len(covered) > 2 * len(words))


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", re.sub(r"^(?:USER|ASSISTANT): ", "", text).lower())


def _key(session: str, words: list[str]) -> str:
    return tombstones.text_key(" ".join([session, *words]))[:16]
