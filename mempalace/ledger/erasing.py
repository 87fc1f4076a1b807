"""Deletes messages with all that was derived from them, and clears their traces from the file."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from mempalace import rooms
from mempalace.chunking import SEPARATOR
from mempalace.errors import LedgerBusyError
from mempalace.ledger import keywords, markers, tombstones, vectors
from mempalace.ledger.connection import IN_LIST, Ledger, id_list, raw
from mempalace.ledger.drawers import TYPED_ROLES
from mempalace.model import Kind, Title

_MERGE_PAGES = 2000  # per transaction, so that hooks get in between


class _Drawer(NamedTuple):
    id: int
    name: str
    kind: str
    text: str
    prompt_length: int
    before: str


def messages_in(ledger: Ledger, drawers: Iterable[int]) -> set[int]:
    """Tombstones match a uuid, so the other blocks of each record come along."""
    return _column(
        ledger,
        f"""SELECT id FROM messages WHERE role != 'forgotten' AND uuid IN (
                SELECT m.uuid FROM spans s JOIN messages m ON m.id = s.message
                WHERE s.drawer {IN_LIST})""",
        drawers,
    )


def tool_results(ledger: Ledger, uuids: Iterable[str]) -> set[int]:
    query = "SELECT id FROM messages WHERE uuid = ? AND role = 'tool_result'"
    return {message for uuid in uuids for (message,) in ledger.execute(query, (uuid,))}


def messages_of(ledger: Ledger, session: int) -> set[int]:
    query = f"SELECT message FROM threads t JOIN entries ON thread = t.id WHERE t.session {IN_LIST}"
    return _column(ledger, query, [session])


def drawers_of(ledger: Ledger, messages: Iterable[int]) -> set[int]:
    return _column(ledger, f"SELECT drawer FROM spans WHERE message {IN_LIST}", messages)


def emptied_by(ledger: Ledger, sessions: Iterable[int], messages: Collection[int]) -> set[int]:
    """The sessions that have no message but these."""
    return {
        session for session in sessions if all(m in messages for m in messages_of(ledger, session))
    }


def owners_of(ledger: Ledger, drawers: Iterable[int]) -> set[int]:
    return _column(ledger, f"SELECT session FROM drawers WHERE id {IN_LIST}", drawers)


def sessions_of(ledger: Ledger, messages: Iterable[int]) -> dict[int, str]:
    query = f"""SELECT DISTINCT s.id, s.name FROM entries e JOIN threads t ON t.id = e.thread
                JOIN sessions s ON s.id = t.session WHERE e.message {IN_LIST}"""
    return dict(ledger.execute(query, (id_list(messages),)))


def erase(ledger: Ledger, messages: Collection[int]) -> None:
    """Within the caller's transaction. `purges` then holds a row until the traces are cleared."""
    listed = (id_list(messages),)
    sessions = sessions_of(ledger, messages)
    _bury(ledger, messages, sessions.values())
    drawers = sorted(drawers_of(ledger, messages))
    # A drawer's index entry holds the words before its cut, so the next one is redone too.
    followers = _column(
        ledger,
        f"""SELECT (SELECT min(n.id) FROM drawers n
                    WHERE n.thread = d.thread AND n.kind = d.kind AND n.id > d.id)
            FROM drawers d WHERE d.id {IN_LIST}""",
        drawers,
    )
    redone = sorted({*drawers, *filter(None, followers)})
    for drawer in filter(None, (_load(ledger, drawer) for drawer in redone)):
        keywords.unindex(ledger, drawer.id, drawer.text, drawer.prompt_length, drawer.before)
    vectors.remove(ledger, drawers)
    _untitle(ledger, sessions, messages)
    for table in ("spans", "entries", "notes"):
        ledger.execute(f"DELETE FROM {table} WHERE message {IN_LIST}", listed)
    _untouch(ledger, drawers)
    ledger.execute(
        f"UPDATE messages SET role = 'forgotten', call_id = NULL WHERE id {IN_LIST}", listed
    )
    for drawer in filter(None, (_load(ledger, drawer) for drawer in drawers)):
        _repack(ledger, drawer)
    _relink(ledger, redone)
    for drawer in filter(None, (_load(ledger, drawer) for drawer in redone)):
        keywords.index(ledger, drawer.id, drawer.text, drawer.prompt_length, drawer.before)
    _close_empty(ledger, sessions)
    markers.count_deletion(ledger)
    ledger.execute("INSERT INTO purges VALUES (NULL)")


def last_purge(ledger: Ledger) -> int:
    return ledger.number("SELECT max(id) FROM purges")


def rewrite(ledger: Ledger) -> None:
    """Deleted words linger in old index segments, in free space within pages, and in the WAL."""
    pages = -_MERGE_PAGES  # negative: start a merge of every segment
    while True:
        before = ledger.total_changes
        with ledger.writing():
            ledger.execute("INSERT INTO keywords (keywords, rank) VALUES ('merge', ?)", (pages,))
        if ledger.total_changes - before < 2:
            break
        pages = _MERGE_PAGES
    with ledger.writing():
        ledger.execute("INSERT INTO keywords (keywords) VALUES ('optimize')")
    ledger.insist("VACUUM")
    if ledger.number("PRAGMA wal_checkpoint(TRUNCATE)"):
        raise LedgerBusyError(
            "A reader keeps the ledger's WAL from being emptied, so it may hold traces of deleted "
            "text; run `mempalace compact` when that has ended."
        )


def end_purge(ledger: Ledger, purge: int) -> None:
    with ledger.writing():
        ledger.execute("DELETE FROM purges WHERE id <= ?", (purge,))


def _column(ledger: Ledger, query: str, ids: Iterable[int]) -> set[int]:
    return {row[0] for row in ledger.execute(query, (id_list(ids),))}


def _bury(ledger: Ledger, messages: Collection[int], sessions: Iterable[str]) -> None:
    tombstones.add(ledger, tombstones.SCARRED, sessions)
    keys = {
        tombstones.MESSAGE: f"uuid FROM messages WHERE id {IN_LIST}",
        tombstones.TEXT: f"digest FROM notes WHERE message {IN_LIST}",
        tombstones.DRAWER: f"name FROM spans JOIN drawers ON id = drawer WHERE message {IN_LIST}",
    }
    for kind, source in keys.items():
        query = f"INSERT OR IGNORE INTO tombstones SELECT ?, {source}"
        ledger.execute(query, (kind, id_list(messages)))


def _load(ledger: Ledger, drawer: int) -> _Drawer | None:
    row = ledger.execute(
        f"""SELECT d.id, d.name, d.kind, {keywords.INPUT} WHERE d.id = ?""",
        (drawer,),
    ).fetchone()
    return _Drawer(*row) if row else None


def _repack(ledger: Ledger, drawer: _Drawer) -> None:
    """Leave a drawer the spans that remain, or remove it if there are none."""
    spans = ledger.execute(
        """SELECT s.message, s.start, s.stop, m.role FROM spans s
           JOIN messages m ON m.id = s.message WHERE s.drawer = ? ORDER BY s.start""",
        (drawer.id,),
    ).fetchall()
    if not spans:
        for table in ("drawer_texts", "drawers"):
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
    ledger.execute(
        "UPDATE drawer_texts SET text = CAST(? AS TEXT) WHERE id = ?", (raw(text), drawer.id)
    )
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
    ledger.execute(query, (drawer.id, drawer.kind == Kind.SPEECH))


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


def _untitle(ledger: Ledger, sessions: Iterable[int], messages: Collection[int]) -> None:
    """A title that the user did not choose repeats the first prompt."""
    first = """SELECT e.message FROM threads t JOIN entries e ON e.thread = t.id
               JOIN messages m ON m.id = e.message
               WHERE t.session = ? AND m.role IN ('user', 'command') ORDER BY e.id LIMIT 5"""
    for session in sessions:
        if any(message in messages for (message,) in ledger.execute(first, (session,)).fetchall()):
            query = "UPDATE sessions SET title = '', title_rank = 0 WHERE id = ? AND title_rank < ?"
            ledger.execute(query, (session, Title.CHOSEN))


def _close_empty(ledger: Ledger, sessions: Iterable[int]) -> None:
    ledger.execute(
        f"""UPDATE sessions AS s SET wing = NULL, folder = NULL, title = '', title_rank = 0,
                started = NULL, ended = NULL
            WHERE s.id {IN_LIST} AND NOT EXISTS (
                SELECT 1 FROM threads t JOIN entries e ON e.thread = t.id
                WHERE t.session = s.id)""",
        (id_list(sessions),),
    )
