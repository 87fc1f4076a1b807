"""Checks salvaged rows, and reads messages and notes back from them once they are set aside."""

from collections.abc import Iterator
from typing import NamedTuple

from mempalace.conversation.messages import Message, Origin, Role
from mempalace.core.errors import GarbledError
from mempalace.store import blocks, features, tombstones
from mempalace.store.connection import Ledger, raw
from mempalace.store.notes import NoteLabel
from mempalace.store.texts import parsed_quotations

# The tables that the archive can give again.
FILED = (
    "threads", "messages", "entries", "drawers", "blocks", "spans", "notes", "borrowed", "calls",
    "call_files", "prompt_parents", "spills", "early_results", "earlier_results",
)  # fmt: skip


class OldNote(NamedTuple):
    """A note as far as a damaged ledger still has it."""

    name: str
    text: str
    label: NoteLabel
    is_whole: bool
    uuid: str
    layout: list[tuple[str, int]]


def set_aside(ledger: Ledger) -> None:
    """Move salvaged messages, drawers and calls to temporary tables, before they are rebuilt."""
    for table in set(FILED) - {"blocks"}:
        ledger.execute(f"CREATE TEMP TABLE old_{table} AS SELECT * FROM main.{table}")
    # The row of a lost session may go to another one as the archive is read again.
    ledger.execute("CREATE TEMP TABLE old_sessions AS SELECT * FROM sessions")
    ledger.execute("CREATE TEMP TABLE old_blocks (id INTEGER PRIMARY KEY, text TEXT)")
    for (block,) in ledger.execute("SELECT id FROM blocks").fetchall():
        query = "INSERT INTO old_blocks VALUES (?, CAST(? AS TEXT))"
        ledger.execute(query, (block, raw(blocks.read(ledger, block))))
    for table in FILED:
        ledger.execute(f"DELETE FROM main.{table}")
    for table in ("messages", "drawers", "threads", "sessions"):
        ledger.execute(f"CREATE INDEX temp.old_{table}_by_id ON old_{table} (id)")
    for table in ("spans", "notes"):
        ledger.execute(f"CREATE INDEX temp.old_{table}_by_message ON old_{table} (message)")
    for table in ("vector_blocks", "pending"):  # they go by the old drawers' rows
        ledger.execute(f"DELETE FROM {table}")


def garbled_blocks(ledger: Ledger) -> list[int]:
    """List the blocks of text that cannot be read."""
    garbled = []
    for (block,) in ledger.execute("SELECT id FROM blocks").fetchall():
        try:
            blocks.read(ledger, block)
        except GarbledError:
            garbled.append(block)
    return garbled


def has_dangling_rows(ledger: Ledger) -> bool:
    """True if a salvaged drawer lacks its text, or a salvaged row refers to a missing row."""
    lacks_text = "SELECT 1 FROM drawers WHERE id NOT IN (SELECT drawer FROM spans)"
    return bool(ledger.number(lacks_text)) or any(
        row[0] in FILED for row in ledger.execute("PRAGMA foreign_key_check")
    )


def adopt_orphans(ledger: Ledger) -> None:
    """Create a stand-in for each source and wing whose row is lost.

    Rows that a new source or session with a lost id would inherit are deleted.
    """
    ledger.execute(
        """INSERT INTO sources (id, path, replaced, offset)
           SELECT source, '/lost/' || source || '.jsonl', 1, max(stop) FROM archive
           WHERE source NOT IN (SELECT id FROM sources) GROUP BY source"""
    )
    ledger.execute(
        """INSERT OR IGNORE INTO wings (id, name) SELECT wing, 'lost-' || wing FROM (
               SELECT wing FROM sessions UNION SELECT wing FROM wing_roots
               UNION SELECT wing FROM drawers UNION SELECT source_wing FROM tunnels
               UNION SELECT target_wing FROM tunnels UNION SELECT wing FROM facts
               UNION SELECT wing FROM shares UNION SELECT wing FROM former_wings)
           WHERE wing IS NOT NULL"""
    )
    ledger.execute("DELETE FROM unknown_records WHERE source NOT IN (SELECT id FROM sources)")
    for table in features.tables(features.MadeFrom.SESSION):
        ledger.execute(
            f"DELETE FROM {table.name} WHERE {table.key} NOT IN (SELECT id FROM sessions)"
        )


def notes(ledger: Ledger) -> Iterator[OldNote]:
    """Read each note of which any drawer was salvaged from a damaged ledger."""
    rows = ledger.execute(
        """SELECT d.anchor, d.name, d.wing, d.room, d.timestamp, min(d.id), n.author, n.topic,
                  n.source_file, n.digest, m.role, m.uuid
           FROM old_drawers d LEFT JOIN old_notes n ON n.message = d.anchor
           LEFT JOIN old_messages m ON m.id = d.anchor WHERE d.session IS NULL GROUP BY d.anchor"""
    ).fetchall()
    for message, name, wing, room, time, _, author, topic, file, digest, role, uuid in rows:
        text, layout = _remains_of(ledger, message)
        label = NoteLabel(
            wing, room, author or "unknown", time, role or Role.NOTE, topic or "", file
        )
        is_whole = bool(text) and digest in (None, tombstones.text_key(text))
        yield OldNote(name, text, label, is_whole, uuid or "", layout)


def count_vanished_notes(ledger: Ledger) -> int:
    """Count the notes of which no drawer could be salvaged."""
    return ledger.number(
        "SELECT count(*) FROM old_notes WHERE message NOT IN (SELECT anchor FROM old_drawers)"
    )


def missing_messages(ledger: Ledger) -> Iterator[tuple[int, Message]]:
    """Yield each salvaged message that rereading the archive did not restore, with its source.

    Its text is what remains of it, which may be nothing. If its session's row is lost too, it goes
    to a new session called lost-N.
    """
    rows = ledger.execute(
        """SELECT e.source, m.id, m.uuid, m.part, m.role, m.timestamp, e.offset, e.is_prompt,
                  coalesce(s.name, 'lost-' || t.session), t.agent, coalesce(s.folder, ''),
                  coalesce(s.client, '')
           FROM old_entries e JOIN old_messages m ON m.id = e.message
           JOIN old_threads t ON t.id = e.thread LEFT JOIN old_sessions s ON s.id = t.session
           WHERE NOT EXISTS (
               SELECT 1 FROM messages n JOIN entries ON message = n.id
               JOIN threads h ON h.id = thread
               WHERE n.uuid = m.uuid AND n.part = m.part AND (h.session = s.id OR s.id IS NULL))
           ORDER BY e.id"""
    ).fetchall()
    for source, row, uuid, part, role, time, offset, opens, session, agent, folder, client in rows:
        text, layout = _remains_of(ledger, row)
        message = Message(uuid, part, role, text, Origin(session, agent, folder, "", time, offset))
        message.opens = bool(opens) or role == Role.IMPORTED
        message.origin.client = client
        stored = ledger.execute("SELECT quotations FROM old_messages WHERE id = ?", (row,))
        message.quotations = parsed_quotations(stored.fetchone()[0])
        message.layout = layout
        yield source, message


def _remains_of(ledger: Ledger, message: int) -> tuple[str, list[tuple[str, int]]]:
    """Read what was salvaged of a message's text, and the id and length of each piece's drawer."""
    query = """SELECT b.text, s.offset, s.stop - s.start, coalesce(d.name, '') FROM old_spans s
               JOIN old_blocks b ON b.id = s.block LEFT JOIN old_drawers d ON d.id = s.drawer
               WHERE s.message = ? ORDER BY s.drawer"""
    found = ledger.execute(query, (message,)).fetchall()
    text = "".join(block[offset : offset + length] for block, offset, length, _ in found)
    return text, [(name, length) for _, _, length, name in found]


def restore_places(ledger: Ledger) -> None:
    """Give rebuilt drawers the chosen rooms, line numbers and hidden state of salvaged ones.

    They are matched by id, which comes out the same.
    """
    ledger.execute(
        """UPDATE drawers SET wing = old.wing, room = old.room, room_is_chosen = 1
           FROM old_drawers old WHERE old.name = drawers.name AND old.room_is_chosen"""
    )
    ledger.execute(
        """UPDATE drawers SET superseded = old.superseded, line = old.line
           FROM old_drawers old WHERE old.name = drawers.name AND (old.superseded OR old.line)"""
    )
