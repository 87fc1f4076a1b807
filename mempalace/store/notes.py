"""Stores and reads notes: messages with no session, which were filed by hand or read from files."""

from collections.abc import Collection, Iterable
from typing import NamedTuple
from uuid import uuid4

from mempalace.conversation.messages import Message, Origin, Role
from mempalace.core import clock
from mempalace.store import features, tombstones
from mempalace.store.connection import IN_LIST, Ledger, as_limit, id_list, raw
from mempalace.store.drawer_packer import NOTE_IMPORTANCE, DrawerPacker, OpenThread, first_name
from mempalace.store.results import Note
from mempalace.store.texts import drawers_holding, first_drawer, message_text, pieces_of

_FIRST_DRAWER = f"d.id = {first_drawer('n.message')}"


class NoteLabel(NamedTuple):
    """Everything about a note except its text: where it is filed, by whom and when."""

    wing: int
    room: str
    author: str
    timestamp: int
    role: str = Role.NOTE
    topic: str = ""
    source_file: str | None = None
    line: int | None = None  # of a project's file, at which the text begins


def add(
    ledger: Ledger,
    text: str,
    label: NoteLabel,
    name: str | None = None,
    *,
    uuid: str = "",
    layout: Iterable[tuple[str, int]] = (),
) -> int:
    """Store a note and return its message's row. `name` is the id for its first drawer."""
    origin = Origin("", "", "", "", label.timestamp, 0)
    message = Message(uuid or str(uuid4()), 0, label.role, text, origin)
    message.layout = list(layout)
    message_id = ledger.insert(
        "INSERT INTO messages (uuid, part, role, timestamp) VALUES (?, 0, ?, ?)",
        message.uuid,
        label.role,
        label.timestamp,
    )
    ledger.execute(
        "INSERT INTO notes VALUES (?, ?, ?, ?, ?, NULL)",
        (message_id, label.author, label.topic, label.source_file, tombstones.text_key(text)),
    )
    thread = ledger.insert("INSERT INTO threads (agent, exchange) VALUES ('', ?)", message_id)
    packer = DrawerPacker(ledger, None)
    packer.pack(OpenThread(thread, None, label.wing, message_id), message, message_id, message_id)
    packer.flush()
    ledger.execute(
        """UPDATE drawers SET room = ?, room_is_chosen = 1, importance = max(importance, ?),
               name = iif(previous IS NULL, coalesce(?, name), name) WHERE thread = ?""",
        (label.room, 0 if label.role == Role.FILE else NOTE_IMPORTANCE, name, thread),
    )
    if label.line:
        _number_lines(ledger, message_id, label.line)
    features.derive(ledger, [message_id])
    return message_id


def _number_lines(ledger: Ledger, message: int, line: int) -> None:
    """Record the line of the project's file at which each of a note's drawers begins."""
    for piece in pieces_of(ledger, message):
        ledger.execute("UPDATE drawers SET line = ? WHERE id = ?", (line, piece.drawer))
        line += piece.text.count("\n")


def set_folder(ledger: Ledger, message: int, folder: str | None) -> None:
    """Record the folder that a note belongs to, which it follows if its wing is split."""
    ledger.execute("UPDATE notes SET folder = ? WHERE message = ?", (folder, message))


def find_version(ledger: Ledger, uuid: str, text: str) -> tuple[int, bool]:
    """Find the note with this uuid and exactly this text, or 0, and whether it is superseded."""
    query = f"""SELECT n.message, d.superseded FROM messages m JOIN notes n ON n.message = m.id
                JOIN drawers d ON {_FIRST_DRAWER} WHERE m.uuid = ? AND +n.digest = ?"""
    return ledger.execute(query, (uuid, tombstones.text_key(text))).fetchone() or (0, False)


def find_same(ledger: Ledger, text: str, label: NoteLabel) -> int:
    """Find the user's own note with this text in the same wing and room, or 0."""
    query = f"""SELECT n.message FROM notes n JOIN drawers d ON {_FIRST_DRAWER}
                WHERE n.digest = ? AND d.wing = ? AND d.room = ? AND NOT d.is_foreign"""
    return ledger.number(query, tombstones.text_key(text), label.wing, label.room)


def note_of_drawer(ledger: Ledger, drawer: int) -> int:
    """Find the note that a drawer is part of, or 0."""
    query = "SELECT message FROM drawers d JOIN notes ON message = d.anchor WHERE d.id = ?"
    return ledger.number(query, drawer)


def read(ledger: Ledger, message: int) -> Note:
    """Read a whole note, with its text, wing, room, author and time."""
    name, wing, room, timestamp, *rest = ledger.execute(
        f"""SELECT d.name, w.name, d.room, d.timestamp, n.author, n.topic, n.source_file,
                   (SELECT count(*) FROM {drawers_holding("n.message")})
            FROM notes n JOIN drawers d ON {_FIRST_DRAWER} JOIN wings w ON w.id = d.wing
            WHERE n.message = ?""",
        (message,),
    ).fetchone()
    return Note(name, message_text(ledger, message), wing, room, clock.to_iso(timestamp), *rest)


def diary(ledger: Ledger, author: str, wing: int | None, limit: int, offset: int) -> list[Note]:
    """Read a page of one author's diary entries, the latest first."""
    rows = ledger.execute(
        f"""SELECT n.message FROM notes n JOIN messages m ON m.id = n.message
            JOIN drawers d ON {_FIRST_DRAWER}
            WHERE n.author = CAST(? AS TEXT) AND m.role = 'diary' AND d.wing = coalesce(?, d.wing)
            ORDER BY m.timestamp DESC, m.id DESC LIMIT ? OFFSET ?""",
        (raw(author), wing, as_limit(limit), offset),
    )
    return [read(ledger, message) for (message,) in rows.fetchall()]


def label_of(ledger: Ledger, drawer: int) -> NoteLabel:
    """Read the wing, room, author and other details of the note that a drawer is part of.

    For a drawer of a conversation, they are the details for a note that takes its place.
    """
    return NoteLabel(
        *ledger.execute(
            """SELECT d.wing, d.room, coalesce(n.author, 'edited'), d.timestamp,
                      iif(n.message, m.role, 'note'), coalesce(n.topic, ''), n.source_file,
                      (SELECT min(line) FROM drawers WHERE thread = d.thread)
               FROM drawers d JOIN messages m ON m.id = d.anchor
               LEFT JOIN notes n ON n.message = m.id WHERE d.id = ?""",
            (drawer,),
        ).fetchone()
    )


def move(ledger: Ledger, drawers: Collection[int], wing: int, room: str) -> None:
    """Put these drawers in a wing and room that the user chose."""
    ledger.execute(
        f"UPDATE drawers SET wing = ?, room = ?, room_is_chosen = 1 WHERE id {IN_LIST}",
        (wing, room, id_list(drawers)),
    )


def text_around(ledger: Ledger, drawer: int, messages: Collection[int]) -> tuple[str, str]:
    """Read what these messages say before a drawer, and what they say after it."""
    pieces = [piece for message in sorted(messages) for piece in pieces_of(ledger, message)]
    before = "".join(piece.text for piece in pieces if piece.drawer < drawer)
    after = "".join(piece.text for piece in pieces if piece.drawer > drawer)
    return before, after


def free_name(ledger: Ledger, name: str) -> None:
    """Give a drawer a random id, so that its edited replacement can take the old id."""
    ledger.execute("UPDATE drawers SET name = lower(hex(randomblob(8))) WHERE name = ?", (name,))


def settle_name(ledger: Ledger, name: str, uuid: str, text: str) -> None:
    """Resolve a clash between a synced note and a stored note that want the same drawer id.

    The note whose text gave that id keeps it, or else the one with the greater uuid. The other goes
    back to its own id.
    """
    query = """SELECT m.id, m.uuid FROM drawers d JOIN messages m ON m.id = d.anchor
               WHERE d.name = ? AND d.session IS NULL AND d.previous IS NULL"""
    if holder := ledger.execute(query, (name,)).fetchone():
        own = first_name(holder[1], message_text(ledger, holder[0]))
        if (own == name, holder[1]) < (first_name(uuid, text) == name, uuid):
            ledger.execute("UPDATE OR IGNORE drawers SET name = ? WHERE name = ?", (own, name))
