"""Reads the text of messages and drawers, and gives a scratch ledger text to read.

A message's text lies in blocks. A span gives a stretch of it a place in a drawer, and a drawer's
text is its spans with blank lines between. Other modules reach spans through the functions here.
"""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from mempalace.conversation import provenance
from mempalace.conversation.messages import Quotation
from mempalace.store import blocks
from mempalace.store.connection import IN_LIST, Ledger, id_list
from mempalace.text.chunking import SEPARATOR

_EDGE = 8  # drawers that `text_ends` reads at each end of a long message
_PLACE = "s.block, s.offset, s.stop - s.start"
_FIELDS = "s.message, m.role, s.drawer, d.name, d.kind, s.start, s.stop"
_JOINS = "CROSS JOIN messages m ON m.id = s.message CROSS JOIN drawers d ON d.id = s.drawer"
_PIECES = f"SELECT {_PLACE}, {_FIELDS} FROM spans s {_JOINS}"


class Piece(NamedTuple):
    """The part of one message that one drawer holds, from `start` to `stop` in that drawer."""

    message: int
    role: str
    drawer: int
    drawer_id: str  # the id that users see
    kind: str  # of the drawer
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
    return pieces_in_all(ledger, [drawer])


def pieces_in_all(ledger: Ledger, drawers: Iterable[int]) -> list[Piece]:
    """Read the pieces of several drawers, in the order of the drawers' rows."""
    query = f"{_PIECES} WHERE s.drawer {IN_LIST} ORDER BY s.drawer, s.start"
    return _pieces(ledger, query, id_list(drawers))


def pieces_stored_in(ledger: Ledger, rows: Iterable[int]) -> list[Piece]:
    """Read the pieces whose text is in these blocks, in the order in which it lies there."""
    query = f"""SELECT {_PLACE}, {_FIELDS} FROM blocks b
                CROSS JOIN spans s ON s.drawer BETWEEN b.first_drawer AND b.last_drawer {_JOINS}
                WHERE b.id {IN_LIST} AND s.block = b.id ORDER BY s.block, s.offset"""
    return _pieces(ledger, query, id_list(rows))


def drawer_texts(ledger: Ledger, drawers: Iterable[int]) -> dict[int, str]:
    """Read the text of these drawers, by their rows. Those that do not exist are left out."""
    query = f"SELECT {_PLACE}, drawer FROM spans s WHERE drawer {IN_LIST} ORDER BY drawer, start"
    found: dict[int, str] = {}
    for (drawer,), text in _with_texts(ledger, query, id_list(drawers)):
        found[drawer] = found[drawer] + SEPARATOR + text if drawer in found else text
    return found


def piece_lengths(ledger: Ledger, drawers: Iterable[int]) -> list[tuple[int, int, str, int, int]]:
    """List the drawer, message, uuid, part and length of these drawers' pieces, in order."""
    query = f"""SELECT s.drawer, m.id, m.uuid, m.part, s.stop - s.start FROM spans s
                CROSS JOIN messages m ON m.id = s.message WHERE s.drawer {IN_LIST}
                ORDER BY s.drawer, s.start"""
    return ledger.execute(query, (id_list(drawers),)).fetchall()


def piece_at(pieces: Sequence[Piece], position: int) -> Piece:
    """Pick the piece of a message that holds a character position, or else the last piece."""
    for piece in pieces:
        position -= len(piece.text)
        if position < 0:
            return piece
    return pieces[-1]


def _pieces(ledger: Ledger, query: str, parameter: object) -> list[Piece]:
    """Run a query for `_PLACE` and `_FIELDS`, and read those pieces."""
    return [Piece._make([*fields, text]) for fields, text in _with_texts(ledger, query, parameter)]


def _with_texts(ledger: Ledger, query: str, *parameters: object) -> list[tuple[list[Any], str]]:
    """Run a query whose columns begin with `_PLACE`, and pair the others with the span's text."""
    if not ledger.in_transaction:
        with ledger.snapshot():  # or another process might replace a block meanwhile
            return _with_texts(ledger, query, *parameters)
    found = []
    last_block, text = None, ""
    for block, offset, length, *others in ledger.execute(query, parameters).fetchall():
        if block != last_block:
            last_block, text = block, blocks.read(ledger, block)
        found.append((others, text[offset : offset + length]))
    return found


def drawer_id_of(ledger: Ledger, message: int) -> str:
    """Find the id of the drawer in which a message begins. It is empty for a forgotten one."""
    (name,) = ledger.execute(f"SELECT {first_drawer_id('?')}", (message,)).fetchone()
    return name or ""


def text_ends(ledger: Ledger, message: int, also: Collection[int] = ()) -> str:
    """Read a message, leaving out the middle of a long one except for the drawers in `also`."""
    query = "SELECT drawer FROM spans WHERE message = ? ORDER BY drawer"
    drawers = [drawer for (drawer,) in ledger.execute(query, (message,))]
    if len(drawers) <= 2 * _EDGE:
        return message_text(ledger, message)
    wanted = {*drawers[:_EDGE], *drawers[-_EDGE:], *also}
    query = f"SELECT {_PLACE}, drawer FROM spans s WHERE message = ? AND drawer {IN_LIST}"
    texts = {row: text for (row,), text in _with_texts(ledger, query, message, id_list(wanted))}
    return "".join(
        "".join(texts[drawer] for drawer in run) if is_wanted else "\n…\n"
        for is_wanted, run in groupby(drawers, texts.__contains__)
    )


def message_text(ledger: Ledger, message: int) -> str:
    """Read a message's whole text."""
    query = f"SELECT {_PLACE} FROM spans s WHERE message = ? ORDER BY drawer"
    return "".join(text for _, text in _with_texts(ledger, query, message))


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


def fill(ledger: Ledger, texts: Mapping[int, str]) -> None:
    """Give drawers these texts, by their rows, in a scratch ledger that has no messages."""
    writer = blocks.BlockWriter(ledger)
    for row, text in texts.items():
        place = writer.add(row, row, text, is_compressed=False)
        ledger.execute("INSERT INTO spans VALUES (?, ?, 0, ?, ?, ?)", (row, row, len(text), *place))
    writer.flush()
