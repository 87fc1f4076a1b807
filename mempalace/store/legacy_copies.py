"""Relates conversations that came from MemPalace 3.x to the same ones as they were mined.

3.x kept no ids of messages and reworded their text, so the two are compared by their words.
"""

import re
from collections.abc import Collection, Iterable, Iterator

from mempalace.conversation.messages import Client
from mempalace.conversation.provenance import MASK
from mempalace.core.hashing import digest
from mempalace.store import markers, superseding
from mempalace.store.connection import IN_LIST, Ledger, id_list, raw
from mempalace.store.texts import message_text

CHECKPOINT = "CHECKPOINT:"  # how the diary entries of its hooks begin

_COVERED = 0.5  # the share of a drawer's phrases that must have been mined for it to be a copy
_QUOTES = 0.1
_PHRASE = 3  # words

# Each imported thread, and each mined one of the same session or from the same file.
_PAIRS = f"""
    WITH old AS (
        SELECT t.id, t.session, f.path FROM threads t
        JOIN entries e ON e.id = (SELECT min(id) FROM entries WHERE thread = t.id)
        JOIN sources f ON f.id = e.source WHERE t.agent = '{Client.LEGACY}'),
    pairs (old, new) AS (
        SELECT old.id, t.id FROM old JOIN threads t ON t.session = old.session AND t.id != old.id
        UNION SELECT old.id, t.id FROM old JOIN sources f ON f.path = old.path
        JOIN entries e ON e.source = f.id AND e.is_prompt JOIN threads t ON t.id = e.thread)"""

_Phrase = tuple[str, ...]


def session_of_file(path: str) -> str:
    """Make a session id from the path of a file that MemPalace 3.x mined as one conversation."""
    return digest(raw(path), 16).hex()


def supersede_copies(ledger: Ledger) -> None:
    """Hide from search each drawer imported from 3.x whose text has been mined too."""
    if not ledger.number("SELECT 1 FROM threads WHERE agent = ? LIMIT 1", Client.LEGACY):
        return
    done, latest = markers.last_compared_entry(ledger), ledger.number("SELECT max(id) FROM entries")
    changed = f"""{_PAIRS} SELECT old, group_concat(new) FROM pairs GROUP BY old HAVING
                  max(EXISTS (SELECT 1 FROM entries WHERE thread IN (old, new) AND id > ?))"""
    for old, new in ledger.execute(changed, (done,)).fetchall():
        mined = f"SELECT DISTINCT message FROM entries WHERE thread {IN_LIST}"
        messages = [message for (message,) in ledger.execute(mined, (f"[{new}]",))]
        copies = list(_repeating(ledger, old, messages, _COVERED))
        with ledger.writing():
            for message in copies:
                superseding.supersede_message(ledger, message)
    if latest != done:
        with ledger.writing():
            markers.set_compared(ledger, latest)


def copies_of(ledger: Ledger, messages: Collection[int]) -> set[int]:
    """Find the messages imported from MemPalace 3.x that may repeat the given messages.

    Imported text that the same session's own transcript has since replaced always counts.
    """
    if not ledger.number("SELECT 1 FROM threads WHERE agent = ? LIMIT 1", Client.LEGACY):
        return set()
    related = f"""{_PAIRS} SELECT DISTINCT old FROM pairs
                  WHERE new IN (SELECT thread FROM entries WHERE message {IN_LIST})"""
    copies: set[int] = set()
    for (old,) in ledger.execute(related, (id_list(messages),)).fetchall():
        superseded = "SELECT exchange FROM drawers WHERE thread = ? AND superseded"
        copies.update(message for (message,) in ledger.execute(superseded, (old,)))
        copies.update(_repeating(ledger, old, messages, _QUOTES))
    return copies


def checkpoints_of(ledger: Ledger, sessions: Iterable[str]) -> set[int]:
    """Find the diary entries in which 3.x's hooks repeated these sessions' prompts."""
    names = set(sessions)
    query = "SELECT exchange FROM drawers WHERE superseded AND session IS NULL AND kind = 'speech'"
    notes = {note for (note,) in ledger.execute(query)}
    return {note for note in notes if checkpoint_session(message_text(ledger, note)) in names}


def checkpoint_session(text: str) -> str:
    """Read the session id out of a diary entry by 3.x's hooks, or return an empty string."""
    found = re.match(rf"{CHECKPOINT}[^|]*\|session:([^|]+)", text)
    return found[1] if found else ""


def files_of(ledger: Ledger, messages: Collection[int]) -> list[str]:
    """List the path-based session ids that MemPalace 3.x imports of these messages would have."""
    query = f"""SELECT DISTINCT f.path FROM entries e JOIN sources f ON f.id = e.source
                JOIN threads t ON t.id = e.thread JOIN sessions s ON s.id = t.session
                WHERE e.message {IN_LIST} AND NOT instr(f.path, s.name)"""
    return [session_of_file(path) for (path,) in ledger.execute(query, (id_list(messages),))]


def _repeating(ledger: Ledger, old: int, messages: Iterable[int], share: float) -> Iterator[int]:
    """Find the messages imported from 3.x that have `share` of their phrases in `messages`."""
    query = """SELECT exchange FROM drawers WHERE thread = ? AND NOT superseded
               GROUP BY exchange ORDER BY exchange"""
    phrases = {
        message: _phrases(message_text(ledger, message))
        for (message,) in ledger.execute(query, (old,)).fetchall()
    }
    unseen = {phrase for own in phrases.values() for phrase in own}
    for message in messages:
        if not unseen:
            break
        unseen -= _phrases(message_text(ledger, message))
    repeats = False
    for message, own in phrases.items():
        if own:  # a word or two are the tail of the drawer before
            repeats = len(own - unseen) >= share * len(own)
        if repeats:
            yield message


def _phrases(text: str) -> set[_Phrase]:
    """Split a text into its overlapping runs of three words, in lower case and without masks."""
    words = re.findall(r"\w+", re.sub(MASK, " ", text).lower())
    return set(zip(*(words[start:] for start in range(_PHRASE)), strict=False))
