"""Reads a message's text back from its drawers, with none of the code that files it."""

from mempalace.ledger.file.connection import Ledger


def message_text(ledger: Ledger, message: int) -> str:
    pieces = ledger.execute(
        """SELECT t.text, s.start, s.stop FROM spans s JOIN drawer_texts t ON t.id = s.drawer
           WHERE s.message = ? ORDER BY s.drawer""",
        (message,),
    )
    return "".join(text[start:stop] for text, start, stop in pieces)
