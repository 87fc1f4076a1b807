"""Writes a drawer's text. It is read through the view `drawer_texts`."""

from __future__ import annotations

from mempalace.core.model import Kind
from mempalace.ledger.file.compression import compress_drawer
from mempalace.ledger.file.connection import Ledger, raw

_WORTH_COMPRESSING = 200  # bytes


def add(ledger: Ledger, drawer: int, kind: str, text: str) -> None:
    """Also for a drawer that has grown, which the outbox knows of by its new message."""
    query = "REPLACE INTO texts VALUES (?, CAST(? AS TEXT), ?)"
    ledger.execute(query, (drawer, *_stored(kind, text)))


def change(ledger: Ledger, drawer: int, kind: str, text: str) -> None:
    query = "UPDATE texts SET plain = CAST(? AS TEXT), compressed = ? WHERE id = ?"
    ledger.execute(query, (*_stored(kind, text), drawer))


def _stored(kind: str, text: str) -> tuple[bytes | None, bytes | None]:
    """Tool traffic is most of all text and seldom read. The rest stays legible to any tool."""
    data = raw(text)
    if kind == Kind.TOOL and len(data) >= _WORTH_COMPRESSING:
        return None, compress_drawer(data)
    return data, None
