"""Reads messages back from their drawers.

A message is stored in pieces, each a stretch of one drawer. Other modules reach those through the
functions here, and never by the table's name, so that the way text is cut can change.
"""

import json
from collections.abc import Collection, Sequence
from typing import NamedTuple

from mempalace.conversation import provenance
from mempalace.conversation.messages import Quotation
from mempalace.store.connection import Ledger

_EDGE = 8  # drawers that `text_ends` reads at each end of a long message
_PIECES = """SELECT s.message, m.role, s.drawer, d.name, s.start, s.stop, t.text FROM spans s
             CROSS JOIN messages m ON m.id = s.message CROSS JOIN drawers d ON d.id = s.drawer
             CROSS JOIN drawer_texts t ON t.id = s.drawer"""


class Piece(NamedTuple):
    """The part of one message that one drawer holds, from `start` to `stop` in that drawer."""

    message: int
    role: str
    drawer: int
    drawer_id: str  # the id that users see
    start: int
    stop: int
    text: str


def first_drawer(message: str) -> str:
    """Build SQL for the row of the drawer in which a message begins. `message` is SQL too."""
    return f"(SELECT min(drawer) FROM spans WHERE message = {message})"


def first_drawer_id(message: str) -> str:
    """Build SQL for the id, as users see it, of the drawer in which a message begins."""
    return f"(SELECT name FROM drawers WHERE id = {first_drawer(message)})"


def drawers_holding(messages: str) -> str:
    """Build a subquery for the drawers of some messages, given as one SQL value or a SELECT."""
    return f"(SELECT drawer FROM spans WHERE message IN ({messages}))"


def messages_held_by(drawers: str) -> str:
    """Build a subquery for the messages in some drawers, given as one SQL value or a SELECT."""
    return f"(SELECT message FROM spans WHERE drawer IN ({drawers}))"


def opening_message(drawer: str) -> str:
    """Build SQL for the row of the message with which a drawer's text begins."""
    return f"(SELECT message FROM spans WHERE drawer = {drawer} AND start = 0)"


def drawer_length(drawer: str) -> str:
    """Build SQL for the number of characters in a drawer, without reading its text."""
    return f"(SELECT max(stop) FROM spans WHERE drawer = {drawer})"


def pieces_of(ledger: Ledger, message: int) -> list[Piece]:
    """Read a message as its pieces, one for each drawer that holds part of it, in order."""
    return _pieces(ledger, f"{_PIECES} WHERE s.message = ? ORDER BY s.drawer", message)


def pieces_in(ledger: Ledger, drawer: int) -> list[Piece]:
    """Read a drawer as its pieces, one for each message that it holds part of, in order."""
    return _pieces(ledger, f"{_PIECES} WHERE s.drawer = ? ORDER BY s.start", drawer)


def piece_at(pieces: Sequence[Piece], position: int) -> Piece:
    """Pick the piece of a message that holds a character position, or else the last piece."""
    for piece in pieces:
        position -= len(piece.text)
        if position < 0:
            return piece
    return pieces[-1]


def _pieces(ledger: Ledger, query: str, row: int) -> list[Piece]:
    """Run a query for the pieces of messages in drawers, and cut out each piece's text."""
    return [
        Piece(message, role, drawer, name, start, stop, text[start:stop])
        for message, role, drawer, name, start, stop, text in ledger.execute(query, (row,))
    ]


def drawer_id_of(ledger: Ledger, message: int) -> str:
    """Find the id of the drawer in which a message begins. It is empty for a forgotten one."""
    (name,) = ledger.execute(f"SELECT {first_drawer_id('?')}", (message,)).fetchone()
    return name or ""


def text_ends(ledger: Ledger, message: int, also: Collection[int] = ()) -> str:
    """Read a message, leaving out the middle of a long one except for the drawers in `also`."""
    query = "SELECT drawer, start, stop FROM spans WHERE message = ? ORDER BY drawer"
    places = ledger.execute(query, (message,)).fetchall()
    query, parts = "SELECT text FROM drawer_texts WHERE id = ?", [""]
    for number, (drawer, start, stop) in enumerate(places):
        if drawer in also or not _EDGE <= number < len(places) - _EDGE:
            parts.append(ledger.execute(query, (drawer,)).fetchone()[0][start:stop])
        elif parts[-1] != "\n…\n":
            parts.append("\n…\n")
    return "".join(parts)


def message_text(ledger: Ledger, message: int) -> str:
    """Read a message's whole text."""
    pieces = ledger.execute(
        """SELECT t.text, s.start, s.stop FROM spans s JOIN drawer_texts t ON t.id = s.drawer
           WHERE s.message = ? ORDER BY s.drawer""",
        (message,),
    )
    return "".join(text[start:stop] for text, start, stop in pieces)


def messages_at(ledger: Ledger, uuid: str, part: int) -> list[int]:
    """Find the stored messages with this record's uuid and part number, unless forgotten."""
    query = "SELECT id FROM messages WHERE uuid = ? AND part = ? AND role != 'forgotten'"
    return [row for (row,) in ledger.execute(query, (uuid, part)).fetchall()]


def texts_with_uuid(ledger: Ledger, uuid: str) -> list[str]:
    """Read the texts of the messages that one record gave."""
    query = "SELECT id FROM messages WHERE uuid = ? AND role != 'forgotten' ORDER BY part"
    return [message_text(ledger, row) for (row,) in ledger.execute(query, (uuid,)).fetchall()]


def quotations_of(ledger: Ledger, message: int) -> list[Quotation]:
    """Read the stretches of a prompt that the user did not type."""
    row = ledger.execute("SELECT quotations FROM messages WHERE id = ?", (message,)).fetchone()
    return parsed_quotations(row and row[0])


def parsed_quotations(stored: str | None) -> list[Quotation]:
    """Decode the stored JSON that lists the stretches of a prompt that the user did not type."""
    return [(start, stop, source) for start, stop, source in json.loads(stored or "[]")]


def set_quotations(ledger: Ledger, message: int, quotations: Sequence[Quotation]) -> None:
    """Store the stretches of a prompt that the user did not type."""
    stored = json.dumps(quotations) if quotations else None
    ledger.execute("UPDATE messages SET quotations = ? WHERE id = ?", (stored, message))


def own_text(ledger: Ledger, message: int) -> str:
    """Read a message's text, blank wherever neither the user nor the agent wrote it."""
    row = ledger.execute("SELECT role FROM messages WHERE id = ?", (message,)).fetchone()
    if not (row and provenance.is_own(row[0])):
        return ""
    return provenance.blanked(message_text(ledger, message), quotations_of(ledger, message))


def own_piece_text(ledger: Ledger, piece: Piece) -> str:
    """Return the text of a piece of a message, with what the user did not type blanked out."""
    if not quotations_of(ledger, piece.message):
        return piece.text
    query = "SELECT sum(stop - start) FROM spans WHERE message = ? AND drawer < ?"
    start = ledger.number(query, piece.message, piece.drawer)
    return own_text(ledger, piece.message)[start : start + len(piece.text)]


def has_written(ledger: Ledger, call: int, words: str) -> bool:
    """True if the agent wrote these words in a tool call, ignoring punctuation and spaces."""

    def letters(text: str) -> str:
        return "".join(filter(str.isalnum, text))

    return letters(words) in letters(message_text(ledger, call))


def place_of(ledger: Ledger, message: int, position: int = 0) -> tuple[str, int]:
    """Find the id and time of the drawer that holds a character of a message."""
    query = """SELECT name, timestamp FROM (
                   SELECT name, timestamp, sum(stop - start) OVER (ORDER BY drawer) AS reach
                   FROM spans JOIN drawers ON id = drawer WHERE message = ?)
               ORDER BY reach <= ?, reach LIMIT 1"""
    name, time = ledger.execute(query, (message, position)).fetchone()
    return name, time
