"""Keeps the id of a drawer working after its messages have been cut into other drawers."""

from mempalace.conversation.messages import Message
from mempalace.store.connection import Ledger, raw
from mempalace.store.texts import messages_at, piece_at, pieces_of


def add(ledger: Ledger, name: str, uuid: str, part: int, position: int) -> None:
    """Record that a drawer with this id once began at this position in this message."""
    query = "INSERT OR IGNORE INTO former_drawers VALUES (?, ?, ?, ?)"
    ledger.execute(query, (name, uuid, part, position))


def add_layout(ledger: Ledger, message: Message) -> None:
    """Record the id of each drawer that a message had in the palace that it came from."""
    position = 0
    for name, length in message.layout:
        add(ledger, name, message.uuid, message.part, position)
        position += length


def starting_with(ledger: Ledger, prefix: str, limit: int) -> list[tuple[int, str]]:
    """Find the former ids that start with `prefix`, each with the drawer that now holds its
    beginning.
    """
    query = """SELECT * FROM former_drawers f WHERE name >= CAST(? AS TEXT)
               AND name < CAST(? AS TEXT) AND NOT EXISTS (SELECT 1 FROM drawers WHERE name = f.name)
               ORDER BY name LIMIT ?"""
    rows = ledger.execute(query, (raw(prefix), raw(f"{prefix}\U0010ffff"), limit)).fetchall()
    return [(drawer, name) for name, *place in rows if (drawer := _holding(ledger, *place))]


def _holding(ledger: Ledger, uuid: str, part: int, position: int) -> int:
    """Find the drawer that now holds a character of a message, or 0 if the message is gone."""
    messages = messages_at(ledger, uuid, part)
    pieces = [piece for message in messages for piece in pieces_of(ledger, message)]
    return piece_at(pieces, position).drawer if pieces else 0
