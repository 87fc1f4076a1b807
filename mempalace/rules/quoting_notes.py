"""Stores a rule or fact that cannot be derived again, as a note that quotes its source.

Being a note, it is masked, exported, synced and salvaged as any other. Its first line is the
statement, and the rest is the quotation. Its topic holds the other fields.
"""

from mempalace.core.hashing import digest
from mempalace.rules.topics import QuotingTopic
from mempalace.store import notes, superseding, tombstones
from mempalace.store.connection import Ledger, raw
from mempalace.store.texts import first_drawer

ROOM = "rules"


def add(
    ledger: Ledger, source: int, text: str, quote: str, author: str, about: QuotingTopic
) -> bool:
    """Store a statement with its quotation from the message `source`. False if it is known."""
    query = f"""SELECT m.uuid, m.timestamp, d.wing, s.folder FROM messages m
                JOIN drawers d ON d.id = {first_drawer("m.id")}
                LEFT JOIN sessions s ON s.id = d.session WHERE m.id = ?"""
    source_uuid, timestamp, wing, folder = ledger.execute(query, (source,)).fetchone()
    content = f"{' '.join(text.split())}\n{quote}"
    # The same on every machine, so that two which learn the same thing store it once.
    uuid = digest(raw(f"{about.kind}\0{source_uuid}\0{content}"), 16).hex()
    if notes.find_version(ledger, uuid, content)[0]:
        return False
    if tombstones.has(ledger, tombstones.MESSAGE, uuid):
        return False
    topic = about._replace(key=about.key or uuid[:16], source=source_uuid).encoded()
    label = notes.NoteLabel(wing, ROOM, author, timestamp, topic=topic)
    note = notes.add(ledger, content, label, uuid=uuid)
    notes.set_folder(ledger, note, folder)
    superseding.supersede_message(ledger, note)  # a search is to find the source itself
    return True
