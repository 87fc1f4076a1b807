"""Recognises the text of forgotten MemPalace 3.x drawers, by digests of their phrases.

That version kept no ids of messages. The phrases do not overlap, or each digest would give away the
word after it.
"""

import re
from collections.abc import Iterable

from mempalace.store import tombstones
from mempalace.store.connection import IN_LIST, Ledger, id_list
from mempalace.store.texts import message_text

_PHRASE_WORDS = 5
_ENOUGH_PHRASES = 3  # phrases of full length, which no two messages share by chance


def remember(ledger: Ledger, messages: Iterable[int]) -> None:
    """Store tombstones of hashed phrases for messages from MemPalace 3.x, before their erasure."""
    query = f"""SELECT m.id, s.name FROM messages m JOIN entries e ON e.message = m.id
                JOIN threads t ON t.id = e.thread JOIN sessions s ON s.id = t.session
                WHERE m.id {IN_LIST} AND m.role = 'imported'"""
    for message, session in ledger.execute(query, (id_list(messages),)).fetchall():
        keys = [session]
        for words in map(_words, message_text(ledger, message).splitlines()):
            starts = range(0, len(words), _PHRASE_WORDS)
            keys += (_phrase_key(session, words[start : start + _PHRASE_WORDS]) for start in starts)
        tombstones.add(ledger, tombstones.PHRASE, keys)


def is_forgotten(ledger: Ledger, session: str, text: str) -> bool:
    """True if a text repeats a forgotten MemPalace 3.x drawer, going by hashes of its phrases."""
    words = _words(text)
    covered: set[int] = set()
    full_phrases = 0
    for start in range(len(words)):
        for stop in range(start + 1, min(start + _PHRASE_WORDS, len(words)) + 1):
            if tombstones.has(ledger, tombstones.PHRASE, _phrase_key(session, words[start:stop])):
                covered.update(range(start, stop))
                if stop - start == _PHRASE_WORDS:
                    full_phrases += 1
    return full_phrases >= _ENOUGH_PHRASES or (len(words) > 1 and 3 * len(covered) > 2 * len(words))


def _words(text: str) -> list[str]:
    """Split a text into lower-case words, without the speaker's label that 3.x put first."""
    return re.findall(r"\w+", re.sub(r"^(?:USER|ASSISTANT): ", "", text).lower())


def _phrase_key(session: str, words: list[str]) -> str:
    """Digest a phrase of one session into a tombstone's key."""
    return tombstones.text_key(" ".join([session, *words]))[:16]
