"""Takes messages out of their drawers, and keeps all that is derived from those in step."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from mempalace.core import rooms
from mempalace.core.chunking import SEPARATOR
from mempalace.core.model import Kind
from mempalace.ledger.conversations import texts
from mempalace.ledger.conversations.drawer_packer import TYPED_ROLES
from mempalace.ledger.file.connection import IN_LIST, Ledger, id_list
from mempalace.ledger.knowledge import digests
from mempalace.ledger.search import keywords, vectors


class _IndexedDrawer(NamedTuple):
    id: int
    name: str
    kind: str
    text: str
    prompt_length: int
    before: str


def drawers_of(ledger: Ledger, messages: Iterable[int]) -> set[int]:
    query = f"SELECT drawer FROM spans WHERE message {IN_LIST}"
    return {drawer for (drawer,) in ledger.execute(query, (id_list(messages),))}


def unpack(ledger: Ledger, messages: Collection[int]) -> None:
    """Within the caller's transaction. The messages keep their rows, and have no text."""
    drawers = sorted(drawers_of(ledger, messages))
    # A drawer's index entry holds the words before its cut, so the next one is redone too.
    followers = ledger.execute(
        f"""SELECT (SELECT min(n.id) FROM drawers n
                    WHERE n.thread = d.thread AND n.kind = d.kind AND n.id > d.id)
            FROM drawers d WHERE d.id {IN_LIST}""",
        (id_list(drawers),),
    )
    redone = sorted({*drawers, *(drawer for (drawer,) in followers if drawer)})
    for drawer in filter(None, (_load(ledger, drawer) for drawer in redone)):
        keywords.unindex(ledger, drawer.id, drawer.text, drawer.prompt_length, drawer.before)
    vectors.remove(ledger, drawers)
    digests.drop_of(ledger, messages)
    ledger.execute(f"DELETE FROM spans WHERE message {IN_LIST}", (id_list(messages),))
    _untouch(ledger, drawers)
    for drawer in filter(None, (_load(ledger, drawer) for drawer in drawers)):
        _repack(ledger, drawer)
    _relink(ledger, redone)
    for drawer in filter(None, (_load(ledger, drawer) for drawer in redone)):
        keywords.index(ledger, drawer.id, drawer.text, drawer.prompt_length, drawer.before)


def _load(ledger: Ledger, drawer: int) -> _IndexedDrawer | None:
    row = ledger.execute(
        f"""SELECT d.id, d.name, d.kind, {keywords.INPUT} WHERE d.id = ?""",
        (drawer,),
    ).fetchone()
    return _IndexedDrawer(*row) if row else None


def _repack(ledger: Ledger, drawer: _IndexedDrawer) -> None:
    """Leave a drawer the spans that remain, or remove it if there are none."""
    spans = ledger.execute(
        """SELECT s.message, s.start, s.stop, m.role FROM spans s
           JOIN messages m ON m.id = s.message WHERE s.drawer = ? ORDER BY s.start""",
        (drawer.id,),
    ).fetchall()
    if not spans:
        for table in ("texts", "drawers"):
            ledger.execute(f"DELETE FROM {table} WHERE id = ?", (drawer.id,))
        return
    text, prompt_length = "", 0
    for message, start, stop, role in spans:
        is_prompt = role in TYPED_ROLES and prompt_length == len(text)
        text += SEPARATOR * bool(text) + drawer.text[start:stop]
        prompt_length = len(text) if is_prompt else prompt_length
        ledger.execute(
            "UPDATE spans SET start = ?, stop = ? WHERE message = ? AND drawer = ?",
            (len(text) - (stop - start), len(text), message, drawer.id),
        )
    texts.change(ledger, drawer.id, drawer.kind, text)
    ledger.execute(
        "UPDATE drawers SET prompt_length = ?, continues = continues AND ? WHERE id = ?",
        (prompt_length, spans[0][1] == 0, drawer.id),
    )
    if drawer.kind != Kind.TOOL:
        query = (
            "UPDATE drawers SET room = iif(room_is_chosen, room, ?), importance = ? WHERE id = ?"
        )
        ledger.execute(query, (*rooms.classify(text, drawer.kind, prompt_length), drawer.id))
    query = "INSERT OR IGNORE INTO pending SELECT id, ? FROM spaces WHERE every_kind OR ?"
    ledger.execute(query, (drawer.id, drawer.kind in Kind.EMBEDDED))


def _relink(ledger: Ledger, drawers: Sequence[int]) -> None:
    ledger.execute("DELETE FROM borrowed WHERE drawer NOT IN (SELECT id FROM drawers)")
    ledger.execute(
        f"""UPDATE drawers AS d SET previous = (
                SELECT max(p.id) FROM drawers p
                WHERE p.thread = d.thread AND p.kind = d.kind AND p.id < d.id)
            WHERE d.id {IN_LIST}""",
        (id_list(drawers),),
    )


def _untouch(ledger: Ledger, drawers: Sequence[int]) -> None:
    """Drop each touched path that no remaining tool call of its exchange names."""
    ledger.execute(
        f"""DELETE FROM touches WHERE exchange IN (SELECT exchange FROM drawers WHERE id {IN_LIST})
            AND NOT EXISTS (
                SELECT 1 FROM drawers d JOIN drawer_texts t ON t.id = d.id
                JOIN spans s ON s.drawer = d.id AND s.message = d.anchor
                WHERE d.exchange = touches.exchange AND d.kind = 'tool'
                AND instr(t.text, touches.path))""",
        (id_list(drawers),),
    )
