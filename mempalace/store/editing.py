"""Changes stored messages: deletes them, revises them, or masks their text.

All three go through `change_text`, which keeps blocks, drawers and indexes in step.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import groupby

from mempalace.conversation import provenance
from mempalace.conversation.messages import TYPED_ROLES, Kind, Message
from mempalace.store import (
    aliases,
    blocks,
    calls,
    drawer_packer,
    features,
    keywords,
    markers,
    shares,
    tombstones,
    vectors,
)
from mempalace.store.compression import ZSTD
from mempalace.store.connection import IN_LIST, Ledger, id_list
from mempalace.store.drawer_packer import DrawerPacker, OpenThread
from mempalace.store.filing import find_message
from mempalace.store.texts import (
    message_text,
    pieces_in_all,
    pieces_stored_in,
    quotations_of,
    set_quotations,
)
from mempalace.text.chunking import SEPARATOR

_MESSAGES_AT_ONCE = 2_000  # whose text is in memory while they are deleted


def drawers_of(ledger: Ledger, messages: Iterable[int]) -> set[int]:
    """Find the drawers that hold any part of these messages."""
    query = f"SELECT drawer FROM spans WHERE message {IN_LIST}"
    return {drawer for (drawer,) in ledger.execute(query, (id_list(messages),))}


def delete_messages(ledger: Ledger, messages: Collection[int]) -> None:
    """Delete these messages' text and all that was made from it. Their uuids and times stay."""
    listed = (id_list(messages),)
    with features.changing(ledger, messages):
        calls.remove(ledger, messages)
        delete_text(ledger, messages)
        for table in ("entries", "notes"):
            ledger.execute(f"DELETE FROM {table} WHERE message {IN_LIST}", listed)
        ledger.execute(
            f"""UPDATE messages SET role = 'forgotten', call_id = NULL, quotations = NULL
                WHERE id {IN_LIST}""",
            listed,
        )


def delete_text(ledger: Ledger, messages: Collection[int]) -> None:
    """Delete these messages' text, and the drawers that have no other. Their rows stay."""
    ordered = sorted(messages)
    for first in range(0, len(ordered), _MESSAGES_AT_ONCE):
        change_text(ledger, {each: {} for each in ordered[first : first + _MESSAGES_AT_ONCE]})


def change_text(ledger: Ledger, changes: Mapping[int, Mapping[int, str]]) -> list[int]:
    """Give messages new text, and return the drawers that were indexed again.

    `changes` has each message's new text by drawer. A message leaves the drawers that are not named
    there. A drawer keeps its id and its order, unless it is left with nothing.
    """
    drawers = sorted(drawers_of(ledger, changes))
    # A drawer's keywords have the words before its cut, so the next one is indexed again too.
    redone = sorted({*drawers, *_next_drawers(ledger, drawers)})
    keywords.remove(ledger, keywords.entries(ledger, redone))
    vectors.remove(ledger, drawers)
    _replace_blocks(ledger, changes)
    _close_gaps(ledger, drawers)
    _relink(ledger, redone)
    changed = keywords.entries(ledger, drawers)
    drawer_packer.relabel(ledger, changed)
    drawer_packer.queue_for_vectors(ledger, changed)
    keywords.add(ledger, keywords.entries(ledger, redone))
    return redone


def _next_drawers(ledger: Ledger, drawers: Iterable[int]) -> list[int]:
    """Find the drawer that follows each of these, of the same thread and kind."""
    query = f"""SELECT (SELECT min(n.id) FROM drawers n
                        WHERE n.thread = d.thread AND n.kind = d.kind AND n.id > d.id)
                FROM drawers d WHERE d.id {IN_LIST}"""
    return [drawer for (drawer,) in ledger.execute(query, (id_list(drawers),)) if drawer]


def _replace_blocks(ledger: Ledger, changes: Mapping[int, Mapping[int, str]]) -> None:
    """Delete the blocks that have these messages' old text, and write what stays to new ones."""
    query = f"SELECT DISTINCT block FROM spans WHERE message {IN_LIST}"
    old = [block for (block,) in ledger.execute(query, (id_list(changes),))]
    ledger.executemany(
        f"DELETE FROM spans WHERE message = ? AND drawer NOT {IN_LIST}",
        [(message, id_list(texts)) for message, texts in changes.items()],
    )
    writer = blocks.BlockWriter(ledger, ZSTD)
    moved = []
    for piece in pieces_stored_in(ledger, old):
        text = changes[piece.message][piece.drawer] if piece.message in changes else piece.text
        place = writer.add(piece.message, piece.drawer, text, is_compressed=piece.kind == Kind.TOOL)
        moved.append((*place, len(text), piece.message, piece.drawer))
    writer.flush()
    query = """UPDATE spans SET block = ?, offset = ?, stop = start + ?
               WHERE message = ? AND drawer = ?"""
    ledger.executemany(query, moved)
    blocks.delete(ledger, old)


def _close_gaps(ledger: Ledger, drawers: Sequence[int]) -> None:
    """Place each drawer's spans end to end again, and delete the drawers that have none."""
    listed = (id_list(drawers),)
    is_empty = "NOT EXISTS (SELECT 1 FROM spans WHERE drawer = d.id)"
    ledger.execute(f"DELETE FROM drawers AS d WHERE id {IN_LIST} AND {is_empty}", listed)
    for drawer, group in groupby(pieces_in_all(ledger, drawers), lambda piece: piece.drawer):
        pieces = list(group)
        start = prompt_length = 0
        is_prompt = pieces[0].kind != Kind.TOOL
        for piece in pieces:
            stop = start + len(piece.text)
            query = "UPDATE spans SET start = ?, stop = ? WHERE message = ? AND drawer = ?"
            ledger.execute(query, (start, stop, piece.message, drawer))
            if is_prompt := is_prompt and piece.role in TYPED_ROLES:
                prompt_length = stop
            start = stop + len(SEPARATOR)
        # If its first piece is gone, nothing runs on into it from the drawer before.
        query = "UPDATE drawers SET prompt_length = ?, continues = continues AND ? WHERE id = ?"
        ledger.execute(query, (prompt_length, pieces[0].start == 0, drawer))
        shares.queue_if_sharing(ledger, shares.DRAWER, pieces[0].drawer_id)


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
        delete_text(ledger, [stored])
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
        redone = change_text(ledger, {message: pieces})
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
    markers.count_deletion(ledger)  # so that work under way on the old text is dropped
