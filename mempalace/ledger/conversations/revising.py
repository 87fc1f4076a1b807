"""Gives a message new text, for formats that write a message again. The archive has both."""

from __future__ import annotations

from mempalace.core.model import Message
from mempalace.ledger.conversations.drawer_packer import DrawerPacker, OpenThread
from mempalace.ledger.conversations.messages import find_message, message_text
from mempalace.ledger.deletion import unpacking
from mempalace.ledger.file.connection import Ledger


def revise(ledger: Ledger, message: Message, source: int, only_longer: bool = False) -> bool:
    """Within the caller's transaction. False if the message is yet to be filed.

    With `only_longer`, text is replaced only by one that begins with it.
    """
    row = ledger.execute(
        """SELECT m.id, d.anchor, d.thread, d.session, d.wing, d.exchange
           FROM messages m JOIN spans s ON s.message = m.id JOIN drawers d ON d.id = s.drawer
           WHERE m.uuid = ? AND m.part = ? AND m.role = ? LIMIT 1""",
        (message.uuid, message.part, message.role),
    ).fetchone()
    if not row or find_message(ledger, message):
        return False
    stored, anchor, *thread = row
    # An older copy of the file may have only the start of a reply.
    if (text := message_text(ledger, stored)).startswith(message.text):
        return True
    if only_longer and not message.text.startswith(text):
        return False
    unpacking.unpack(ledger, [stored])
    packer = DrawerPacker(ledger, source)
    packer.pack(OpenThread(*thread), message, stored, anchor)
    packer.flush()
    return True
