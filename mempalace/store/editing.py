"""Changes stored messages: deletes them, revises them, or rewrites their text in place."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from mempalace.conversation import provenance
from mempalace.conversation.messages import TYPED_ROLES, Message
from mempalace.store import (
    aliases,
    calls,
    drawer_packer,
    features,
    keywords,
    shares,
    tombstones,
    vectors,
)
from mempalace.store.connection import IN_LIST, Ledger, id_list
from mempalace.store.drawer_packer import DrawerPacker, OpenThread
from mempalace.store.filing import find_message
from mempalace.store.texts import message_text, quotations_of, set_quotations
from mempalace.text.chunking import SEPARATOR


class _IndexedDrawer(NamedTuple):
    """A drawer, with the values under which the keyword index has it."""

    id: int
    name: str
    kind: str
    text: str
    prompt_length: int
    before: str


def drawers_of(ledger: Ledger, messages: Iterable[int]) -> set[int]:
    """Find the drawers that hold any part of these messages."""
    query = f"SELECT drawer FROM spans WHERE message {IN_LIST}"
    return {drawer for (drawer,) in ledger.execute(query, (id_list(messages),))}


def delete_messages(ledger: Ledger, messages: Collection[int]) -> None:
    """Delete these messages' text and all that was made from it. Their uuids and times stay."""
    listed = (id_list(messages),)
    with features.changing(ledger, messages):
        calls.remove(ledger, messages)
        _unpack(ledger, messages)
        for table in ("entries", "notes"):
            ledger.execute(f"DELETE FROM {table} WHERE message {IN_LIST}", listed)
        ledger.execute(
            f"""UPDATE messages SET role = 'forgotten', call_id = NULL, quotations = NULL
                WHERE id {IN_LIST}""",
            listed,
        )


def _unpack(ledger: Ledger, messages: Collection[int]) -> None:
    """Take these messages' text out of their drawers. The messages keep their rows."""
    drawers = sorted(drawers_of(ledger, messages))
    with reindexed(ledger, drawers) as redone:
        delete_pieces(ledger, messages)
        for drawer in filter(None, (_load(ledger, drawer) for drawer in drawers)):
            _repack(ledger, drawer)
        _relink(ledger, redone)


def delete_pieces(ledger: Ledger, messages: Collection[int]) -> None:
    """Unlink these messages from their drawers. The caller rebuilds or deletes the drawers."""
    ledger.execute(f"DELETE FROM spans WHERE message {IN_LIST}", (id_list(messages),))


@contextmanager
def reindexed(ledger: Ledger, drawers: Sequence[int]) -> Iterator[list[int]]:
    """Wrap a block that changes or removes these drawers, and index them again afterwards.

    It gives the drawers whose index entries are redone. Their vectors are removed.
    """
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
    yield redone
    for drawer in filter(None, (_load(ledger, drawer) for drawer in redone)):
        keywords.index(ledger, drawer.id, drawer.text, drawer.prompt_length, drawer.before)


def _load(ledger: Ledger, drawer: int) -> _IndexedDrawer | None:
    """Read a drawer with the values that were given to the keyword index, or None if gone."""
    row = ledger.execute(
        f"""SELECT d.id, d.name, d.kind, {keywords.INPUT} WHERE d.id = ?""",
        (drawer,),
    ).fetchone()
    return _IndexedDrawer(*row) if row else None


def _repack(ledger: Ledger, drawer: _IndexedDrawer) -> None:
    """Rebuild a drawer's text from the messages left in it, or delete it if there are none."""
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
        if text:
            text += SEPARATOR
        text += drawer.text[start:stop]
        if is_prompt:
            prompt_length = len(text)
        ledger.execute(
            "UPDATE spans SET start = ?, stop = ? WHERE message = ? AND drawer = ?",
            (len(text) - (stop - start), len(text), message, drawer.id),
        )
    drawer_packer.write_text(ledger, drawer.id, drawer.kind, text, prompt_length)
    shares.queue_if_sharing(ledger, shares.DRAWER, drawer.name)
    first_start = spans[0][1]
    if first_start > 0:  # the piece that ran on from the drawer before is gone
        ledger.execute("UPDATE drawers SET continues = 0 WHERE id = ?", (drawer.id,))


def _relink(ledger: Ledger, drawers: Sequence[int]) -> None:
    """Point these drawers at the drawers now before them, and drop links to deleted drawers."""
    gone = "NOT EXISTS (SELECT 1 FROM drawers WHERE id = drawer)"
    ledger.execute(f"DELETE FROM borrowed WHERE drawer {IN_LIST} AND {gone}", (id_list(drawers),))
    ledger.execute(
        f"""UPDATE drawers AS d SET previous = (
                SELECT max(p.id) FROM drawers p
                WHERE p.thread = d.thread AND p.kind = d.kind AND p.id < d.id)
            WHERE d.id {IN_LIST}""",
        (id_list(drawers),),
    )


def revise(ledger: Ledger, message: Message, source: int, only_longer: bool = False) -> bool:
    """Replace a stored message's text with a newer version that the agent wrote later.

    False if the message still has to be stored. With `only_longer`, text is replaced only by text
    that begins with it.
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
    with features.changing(ledger, [stored]):
        _unpack(ledger, [stored])
        packer = DrawerPacker(ledger, source)
        packer.pack(OpenThread(*thread), message, stored, anchor)
        packer.flush()
        set_quotations(ledger, stored, message.quotations)
    return True


def rewrite_message(
    ledger: Ledger, message: int, pieces: dict[int, str], patches: dict[int, str]
) -> None:
    """Replace a message's text in each of its drawers, which keep their ids and their order.

    `pieces` has the new text by drawer. A call's `patches` are compressed against its text, so
    they are written again with it.
    """
    old, text = message_text(ledger, message), "".join(pieces.values())
    with features.changing(ledger, [message]):
        with reindexed(ledger, list(pieces)) as redone:
            for drawer, piece in pieces.items():
                _put_piece(ledger, message, drawer, piece)
        moved = provenance.after_masking(quotations_of(ledger, message), old, text)
        set_quotations(ledger, message, moved)
    for row, patch in patches.items():
        packed = calls.compress_patch(patch, text)
        ledger.execute("UPDATE call_files SET patch = ? WHERE id = ?", (packed, row))
    query = "UPDATE notes SET digest = ? WHERE message = ?"
    ledger.execute(query, (tombstones.text_key(text), message))
    # New text has its importance judged again, and a note must not fall below its least.
    query = """UPDATE drawers SET importance = max(importance, ?) WHERE exchange = ?
               AND kind != 'file' AND exchange IN (SELECT message FROM notes)"""
    ledger.execute(query, (drawer_packer.NOTE_IMPORTANCE, message))
    aliases.add(ledger, message)
    shares.queue_rewritten(ledger, redone)
    shares.queue_results_of(ledger, [message])


def _put_piece(ledger: Ledger, message: int, drawer: int, piece: str) -> None:
    """Replace one message's text in one drawer, and shift the pieces that follow it."""
    kind, text, typed, start, stop = ledger.execute(
        """SELECT d.kind, t.text, d.prompt_length, s.start, s.stop FROM spans s
           JOIN drawers d ON d.id = s.drawer JOIN drawer_texts t ON t.id = d.id
           WHERE s.message = ? AND s.drawer = ?""",
        (message, drawer),
    ).fetchone()
    growth = len(piece) - (stop - start)
    ledger.execute(
        """UPDATE spans SET start = start + iif(start > :start, :growth, 0), stop = stop + :growth
           WHERE drawer = :drawer AND start >= :start""",
        {"start": start, "growth": growth, "drawer": drawer},
    )
    if typed >= stop:
        typed += growth
    drawer_packer.write_text(ledger, drawer, kind, text[:start] + piece + text[stop:], typed)
