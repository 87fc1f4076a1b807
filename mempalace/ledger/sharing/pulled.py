"""Applies changes from a server to what is here already."""

from __future__ import annotations

from mempalace.ledger.conversations import archive
from mempalace.ledger.conversations.drawer_packer import first_name
from mempalace.ledger.conversations.messages import message_text
from mempalace.ledger.file.connection import Ledger, raw


def messages_of(ledger: Ledger, key: str, is_session: bool) -> dict[int, str]:
    """The rows and uuids of a session's messages, or of those with one uuid."""
    in_session = """id IN (SELECT e.message FROM sessions s JOIN threads t ON t.session = s.id
                           JOIN entries e ON e.thread = t.id WHERE s.name = ?)"""
    query = f"""SELECT id, uuid FROM messages
                WHERE role != 'forgotten' AND {in_session if is_session else "uuid = ?"}"""
    return dict(ledger.execute(query, (key,)))


def is_withdrawn(ledger: Ledger, message: int) -> bool:
    """Whether it has been moved to a wing that was never shared, which no other palace knows."""
    query = """SELECT 1 FROM spans s JOIN drawers d ON d.id = s.drawer WHERE s.message = ?
               AND d.room_is_chosen AND d.wing NOT IN (SELECT wing FROM shares)"""
    return bool(ledger.number(query, message))


def drawers_at(ledger: Ledger, name: str, note: str) -> list[tuple[int, str, str, int]]:
    """The row, id, first message and wing of a drawer, or of each of the note with this uuid."""
    query = f"""SELECT d.id, d.name, m.uuid, d.wing FROM drawers d JOIN spans s ON s.drawer = d.id
                JOIN messages m ON m.id = s.message
                WHERE s.start = 0 AND {"d.session IS NULL AND m.uuid" if note else "d.name"} = ?"""
    return ledger.execute(query, (note or name,)).fetchall()


def settle_name(ledger: Ledger, name: str, uuid: str, text: str) -> None:
    """Before a note is filed as `name`. If an edit elsewhere took that too, the one whose own id
    it is keeps it, or else the greater uuid; the other goes back to its own."""
    query = """SELECT m.id, m.uuid FROM drawers d JOIN messages m ON m.id = d.anchor
               WHERE d.name = ? AND d.session IS NULL AND d.previous IS NULL"""
    if holder := ledger.execute(query, (name,)).fetchone():
        own = first_name(holder[1], message_text(ledger, holder[0]))
        if (own == name, holder[1]) < (first_name(uuid, text) == name, uuid):
            ledger.execute("UPDATE OR IGNORE drawers SET name = ? WHERE name = ?", (own, name))


def put_chunk(ledger: Ledger, path: str, version: str, state: str, chunk: archive.Chunk) -> None:
    """It takes the place of those that it covers, which its saver has merged or scrubbed."""
    inode = f"pulled {version}"
    source = ledger.number(
        "SELECT id FROM sources WHERE inode = ? AND path = CAST(? AS TEXT)", inode, raw(path)
    ) or ledger.insert(
        "INSERT INTO sources (path, replaced, inode) VALUES (CAST(? AS TEXT), 1, ?)",
        raw(path),
        inode,
    )
    archive.drop_overlapping(ledger, source, chunk)
    archive.add(ledger, source, chunk)
    ledger.execute(
        "UPDATE sources SET offset = max(offset, ?), state = ? WHERE id = ?",
        (chunk.stop, state, source),
    )


def awaiting_vectors(
    ledger: Ledger, space: int, after: int, limit: int
) -> list[tuple[int, str, str]]:
    """The row, id and text of drawers that came from a server and have no current vector."""
    query = """SELECT d.id, d.name, t.text FROM pending p CROSS JOIN drawers d ON d.id = p.drawer
               JOIN drawer_texts t ON t.id = d.id WHERE p.space = ? AND p.drawer > ? AND EXISTS (
                   SELECT 1 FROM spans s JOIN messages m ON m.id = s.message
                   JOIN origins o ON o.key = m.uuid WHERE s.drawer = d.id)
               ORDER BY p.drawer LIMIT ?"""
    return ledger.execute(query, (space, after, limit)).fetchall()
