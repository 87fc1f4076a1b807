"""Reads a message's text back from its drawers, with none of the code that files it."""

import json
from collections.abc import Sequence

from mempalace.conversation import provenance
from mempalace.conversation.messages import Quotation
from mempalace.store.connection import Ledger


def message_text(ledger: Ledger, message: int) -> str:
    pieces = ledger.execute(
        """SELECT t.text, s.start, s.stop FROM spans s JOIN drawer_texts t ON t.id = s.drawer
           WHERE s.message = ? ORDER BY s.drawer""",
        (message,),
    )
    return "".join(text[start:stop] for text, start, stop in pieces)


def messages_at(ledger: Ledger, uuid: str, part: int) -> list[int]:
    """The stored messages that came from one part of a record, unless they are forgotten."""
    query = "SELECT id FROM messages WHERE uuid = ? AND part = ? AND role != 'forgotten'"
    return [row for (row,) in ledger.execute(query, (uuid, part)).fetchall()]


def texts_with_uuid(ledger: Ledger, uuid: str) -> list[str]:
    """The texts of the messages that one record gave."""
    query = "SELECT id FROM messages WHERE uuid = ? AND role != 'forgotten' ORDER BY part"
    return [message_text(ledger, row) for (row,) in ledger.execute(query, (uuid,)).fetchall()]


def quotations_of(ledger: Ledger, message: int) -> list[Quotation]:
    row = ledger.execute("SELECT quotations FROM messages WHERE id = ?", (message,)).fetchone()
    return parsed_quotations(row and row[0])


def parsed_quotations(stored: str | None) -> list[Quotation]:
    return [(start, stop, source) for start, stop, source in json.loads(stored or "[]")]


def set_quotations(ledger: Ledger, message: int, quotations: Sequence[Quotation]) -> None:
    stored = json.dumps(quotations) if quotations else None
    ledger.execute("UPDATE messages SET quotations = ? WHERE id = ?", (stored, message))


def own_text(ledger: Ledger, message: int) -> str:
    """A message's text, blank wherever neither the user nor the agent wrote it."""
    row = ledger.execute("SELECT role FROM messages WHERE id = ?", (message,)).fetchone()
    if not (row and provenance.is_own(row[0])):
        return ""
    return provenance.blanked(message_text(ledger, message), quotations_of(ledger, message))


def own_part(ledger: Ledger, message: int, drawer: int, part: str) -> str:
    """The `part` of a message that one drawer holds, blank wherever it has a quotation."""
    if not quotations_of(ledger, message):
        return part
    query = "SELECT sum(stop - start) FROM spans WHERE message = ? AND drawer < ?"
    start = ledger.number(query, message, drawer)
    return own_text(ledger, message)[start : start + len(part)]


def has_written(ledger: Ledger, call: int, words: str) -> bool:
    """Whether the agent wrote these words in a tool call, a shell's quoting aside."""

    def letters(text: str) -> str:
        return "".join(filter(str.isalnum, text))

    return letters(words) in letters(message_text(ledger, call))


def place_of(ledger: Ledger, message: int, position: int = 0) -> tuple[str, int]:
    """The id and time of the drawer that holds a character of a message."""
    query = """SELECT name, timestamp FROM (
                   SELECT name, timestamp, sum(stop - start) OVER (ORDER BY drawer) AS reach
                   FROM spans JOIN drawers ON id = drawer WHERE message = ?)
               ORDER BY reach <= ?, reach LIMIT 1"""
    name, time = ledger.execute(query, (message, position)).fetchone()
    return name, time
