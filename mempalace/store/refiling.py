"""Takes sessions' messages out so that they can be filed again by a newer reader.

It keeps what only the old rows knew: drawers' ids, rooms that were chosen by hand, and vectors.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from mempalace.conversation.messages import READER_VERSION, SUBPARTS, Client, TitleRank
from mempalace.core.json_lines import Record
from mempalace.store import (
    calls,
    editing,
    features,
    former_drawers,
    markers,
    message_records,
    notes,
    origins,
    shares,
    vectors,
)
from mempalace.store.connection import IN_LIST, Ledger, id_list
from mempalace.store.texts import drawer_texts, piece_lengths

_DUE = f"FROM sessions WHERE wing IS NOT NULL AND reader < {READER_VERSION}"
_THREADS = f"(SELECT id FROM threads WHERE session {IN_LIST} AND agent != '{Client.LEGACY}')"


class _Stretch(NamedTuple):
    """The part of a message that a drawer holds, by its positions in the message."""

    uuid: str
    part: int
    start: int
    stop: int


class _FiledDrawer(NamedTuple):
    """A drawer before or after refiling, with what is needed to match the two."""

    id: int
    name: str
    place: tuple[int, str] | None  # its wing and room, if they were chosen
    pieces: list[_Stretch]


def count_due(ledger: Ledger) -> int:
    """Count the sessions that must be read again from the archive."""
    return ledger.number(f"SELECT count(*) {_DUE}")


def due_sessions(ledger: Ledger) -> list[int]:
    """List the sessions that must be read again from the archive, in the order of saving."""
    return sorted(session for (session,) in ledger.execute(f"SELECT id {_DUE}"))


def is_due(ledger: Ledger, session: int) -> bool:
    """True if this session must be read again from the archive."""
    return bool(ledger.number(f"SELECT 1 {_DUE} AND id = ?", session))


def request(ledger: Ledger, session_name: str | None = None, *, from_text: bool = False) -> None:
    """Mark one session, or all, to be read again from the archive.

    With `from_text`, its stored structure is not to be trusted.
    """
    query = "UPDATE sessions SET reader = ? WHERE reader != 1 AND name = coalesce(?, name)"
    ledger.execute(query, (from_text, session_name))


def with_forks(ledger: Ledger, session: int) -> set[int]:
    """Find a session and all that share a message with it, directly or through others."""
    query = f"""SELECT DISTINCT t.session FROM entries e JOIN entries o ON o.message = e.message
                JOIN threads t ON t.id = o.thread WHERE e.thread IN {_THREADS}"""
    found: set[int] = set()
    fresh = {session}
    while fresh:
        found |= fresh
        fresh = {row for (row,) in ledger.execute(query, (id_list(fresh),))} - found
    return found


def stored_messages(ledger: Ledger, sessions: Collection[int]) -> Iterator[Record]:
    """Read these sessions' messages as export records, with their session's folder and client."""
    query = f"SELECT name, folder, client FROM sessions WHERE id {IN_LIST}"
    about = {name: rest for name, *rest in ledger.execute(query, (id_list(sessions),))}
    for record in message_records.messages_where(ledger, f"t.id IN {_THREADS}", id_list(sessions)):
        yield record | dict(zip(("folder", "client"), about[record["session_id"]], strict=True))


@contextmanager
def filing_again(ledger: Ledger, sessions: Collection[int]) -> Iterator[None]:
    """Delete these sessions' messages, around a block that must store all of them again.

    Afterwards it carries over ids, chosen rooms and vectors. It runs in the caller's transaction.
    """
    listed = (id_list(sessions),)
    with features.refiling(ledger, sessions), shares.not_queueing(ledger):
        old = _drawers(ledger, listed)
        kept_vectors = vectors.by_text(ledger, drawer_texts(ledger, (each.id for each in old)))
        _take_out(ledger, listed)
        yield
        new = _drawers(ledger, listed)
        _carry_over(ledger, old, new)
        for space, found in kept_vectors.items():
            waiting = vectors.pending_among(ledger, space, (each.id for each in new))
            reused = ((row, found.get(text)) for row, text in drawer_texts(ledger, waiting).items())
            vectors.store(ledger, space, [v._replace(drawer=row) for row, v in reused if v])
    ledger.execute(f"UPDATE sessions SET reader = {READER_VERSION} WHERE id {IN_LIST}", listed)
    if shares.exist(ledger):
        uuids = list(dict.fromkeys(uuid for _, uuid in _messages(ledger, listed)))
        origins.mark_foreign_drawers(ledger, uuids)
        shares.queue(ledger, shares.MESSAGE, uuids)
        shares.queue(ledger, shares.DRAWER, {d.name for d in old} - {d.name for d in new})
        shares.queue(ledger, shares.PLACE, (d.name for d in _drawers(ledger, listed) if d.place))
    elif origins.exist(ledger):
        origins.mark_foreign_drawers(ledger, (uuid for _, uuid in _messages(ledger, listed)))


def _messages(ledger: Ledger, listed: tuple[str]) -> list[tuple[int, str]]:
    """List the row and uuid of each message in the listed sessions, in order."""
    query = f"""SELECT m.id, m.uuid FROM entries e JOIN messages m ON m.id = e.message
                WHERE e.thread IN {_THREADS} ORDER BY e.id"""
    return ledger.execute(query, listed).fetchall()


def _drawers(ledger: Ledger, listed: tuple[str]) -> list[_FiledDrawer]:
    """Read some sessions' drawers, each with the character ranges of the messages in it."""
    query = f"""SELECT id, name, iif(room_is_chosen, wing, NULL), room FROM drawers
                WHERE thread IN {_THREADS} ORDER BY id"""
    found = {
        row: _FiledDrawer(row, name, (wing, room) if wing else None, [])
        for row, name, wing, room in ledger.execute(query, listed)
    }
    reached: dict[int, int] = {}
    for drawer, message, uuid, part, length in piece_lengths(ledger, found):
        start = reached.get(message, 0)
        reached[message] = start + length
        found[drawer].pieces.append(_Stretch(uuid, part, start, start + length))
    return list(found.values())


def _take_out(ledger: Ledger, listed: tuple[str]) -> None:
    """Delete the listed sessions' messages and drawers, and all that was derived from them."""
    messages = [row for row, _ in _messages(ledger, listed)]
    calls.remove(ledger, messages)
    features.delete_message_rows(ledger, messages)
    editing.delete_text(ledger, messages)
    ledger.execute(f"DELETE FROM entries WHERE message {IN_LIST}", (id_list(messages),))
    ledger.execute(f"DELETE FROM messages WHERE id {IN_LIST}", (id_list(messages),))
    for statement in (
        f"DELETE FROM threads WHERE id IN {_THREADS}",
        f"DELETE FROM borrowed WHERE session {IN_LIST}",
        f"""UPDATE sessions SET title = '', title_rank = 0
            WHERE id {IN_LIST} AND title_rank = {TitleRank.DERIVED}""",
    ):
        ledger.execute(statement, listed)
    markers.count_deletion(ledger)  # so that a digest or a save that is under way looks again
    markers.set_compared(ledger, 0)


def _carry_over(ledger: Ledger, old: list[_FiledDrawer], new: list[_FiledDrawer]) -> None:
    """Keep old drawers' ids working, and give new drawers the rooms chosen for the old ones."""
    names = {each.name for each in new}
    holders: dict[str, list[tuple[_Stretch, int]]] = {}
    for drawer in new:
        for piece in drawer.pieces:
            holders.setdefault(piece.uuid, []).append((piece, drawer.id))
    for drawer in old:
        if drawer.name not in names and drawer.pieces:
            first = drawer.pieces[0]
            former_drawers.add(ledger, drawer.name, first.uuid, first.part, first.start)
        if drawer.place:
            # Words that have left a message for one of their own go where it went.
            overlapping = {
                row
                for was in drawer.pieces
                for now, row in holders.get(was.uuid, ())
                if (
                    now.start < was.stop and was.start < now.stop
                    if now.part == was.part
                    else now.part >= SUBPARTS
                )
            }
            notes.move(ledger, overlapping, *drawer.place)
