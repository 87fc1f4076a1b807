"""Deletes messages with all that was derived from them, and leaves tombstones."""

from collections.abc import Collection, Iterable
from typing import Any

from mempalace.conversation.messages import Client
from mempalace.core import clock
from mempalace.forget import copies, mentions
from mempalace.store import (
    editing,
    features,
    legacy_copies,
    markers,
    shares,
    titles,
    tombstones,
)
from mempalace.store.connection import IN_LIST, LISTED, Ledger, id_list
from mempalace.store.texts import drawers_holding, message_text, messages_held_by

_PROMPTS_IN_TITLE = 5  # a generated title may sum up this many of a session's first prompts


def messages_in(ledger: Ledger, drawers: Iterable[int]) -> set[int]:
    """Find the messages in these drawers, and the other messages of the same records.

    Those come along because a tombstone covers a whole record, by its uuid.
    """
    return _select_set(
        ledger,
        f"""SELECT id FROM messages WHERE role != 'forgotten' AND uuid IN (
                SELECT uuid FROM messages WHERE id IN {messages_held_by(LISTED)})""",
        drawers,
    )


def dependent_messages(ledger: Ledger, messages: Collection[int]) -> set[int]:
    """Find what must be deleted with these messages: 3.x copies, a file's versions, and rules."""
    versions = _select_set(
        ledger,
        f"""SELECT n.message FROM notes n JOIN messages m ON m.id = n.message
            WHERE m.role = 'file' AND n.source_file IN (
                SELECT source_file FROM notes JOIN messages ON id = message
                WHERE message {IN_LIST} AND role = 'file')""",
        messages,
    )
    checkpoints = legacy_copies.checkpoints_of(ledger, sessions_of(ledger, messages).values())
    found = versions | checkpoints | legacy_copies.copies_of(ledger, messages)
    return found | features.dependents(ledger, messages)


def project_files(ledger: Ledger, messages: Collection[int]) -> list[str]:
    """List the paths of the project files that these messages were mined from."""
    query = f"""SELECT DISTINCT source_file FROM notes JOIN messages ON id = message
                WHERE message {IN_LIST} AND role = 'file' AND source_file NOT NULL ORDER BY 1"""
    return [path for (path,) in ledger.execute(query, (id_list(messages),))]


def imported_sessions(ledger: Ledger, sessions: Iterable[int]) -> set[int]:
    """Pick those of these sessions that came from MemPalace 3.x."""
    query = f"SELECT id FROM sessions WHERE id {IN_LIST} AND client = '{Client.LEGACY}'"
    return _select_set(ledger, query, sessions)


def messages_of(ledger: Ledger, session: int) -> set[int]:
    """Find all the messages of a session, its subagents' included."""
    query = f"SELECT message FROM threads t JOIN entries ON thread = t.id WHERE t.session {IN_LIST}"
    return _select_set(ledger, query, [session])


def emptied_by(ledger: Ledger, sessions: Iterable[int], messages: Collection[int]) -> set[int]:
    """Pick the sessions that would have no message left without these messages."""
    return {
        session for session in sessions if all(m in messages for m in messages_of(ledger, session))
    }


def sessions_owning(ledger: Ledger, drawers: Iterable[int]) -> set[int]:
    """Find the sessions under which these drawers are filed."""
    return _select_set(
        ledger, f"SELECT session FROM drawers WHERE session AND id {IN_LIST}", drawers
    )


def sessions_of(ledger: Ledger, messages: Iterable[int]) -> dict[int, str]:
    """Map the row to the name of each session that has any of these messages."""
    query = f"""SELECT DISTINCT s.id, s.name FROM entries e JOIN threads t ON t.id = e.thread
                JOIN sessions s ON s.id = t.session WHERE e.message {IN_LIST}"""
    return dict(ledger.execute(query, (id_list(messages),)))


def erase(
    ledger: Ledger, messages: Collection[int], repeating: dict[int, copies.Ranges] | None = None
) -> None:
    """Delete messages, mask their copies, leave tombstones and queue a purge of their traces.

    It runs in the caller's transaction. `repeating` is the result of `copies_of`, if the caller has
    that already.
    """
    listed = (id_list(messages),)
    if repeating is None:
        repeating = copies.copies_of(ledger, messages)
    sessions = sessions_of(ledger, {*messages, *repeating})
    _add_tombstones(ledger, messages, sessions.values())
    _clear_titles(ledger, sessions, {*messages, *repeating})
    for copy, ranges in repeating.items():
        copies.mask(ledger, copy, ranges)
    query = f"SELECT uuid FROM messages WHERE id {IN_LIST}"
    tombstones.add(ledger, tombstones.COPY, list(_select_set(ledger, query, repeating)))
    if messages:
        earliest = ledger.number(f"SELECT min(timestamp) FROM messages WHERE id {IN_LIST}", *listed)
        markers.note_loss(ledger, earliest, clock.now())
    shares.queue_results_of(ledger, messages)
    editing.delete_messages(ledger, messages)
    uuids = f"(SELECT uuid FROM messages WHERE id {IN_LIST})"
    ledger.execute(f"DELETE FROM loose_titles WHERE leaf_uuid IN {uuids}", listed)
    _blank_empty_sessions(ledger, sessions)
    _update_end_times(ledger, sessions)
    for feature in features.all_features():
        feature.after_deletion(ledger, sessions)
    markers.count_deletion(ledger)
    markers.set_compared(ledger, 0)  # the ids of the entries that are gone will be used again


def _select_set(ledger: Ledger, query: str, ids: Iterable[int]) -> set[Any]:
    """Run a query that takes a list of ids, and return the values of its one column."""
    return {value for (value,) in ledger.execute(query, (id_list(ids),))}


def _add_tombstones(ledger: Ledger, messages: Collection[int], sessions: Iterable[str]) -> None:
    """Add a tombstone for each key by which these messages could return, and queue a purge."""
    chosen = f"""FROM messages m JOIN entries e ON e.message = m.id
                 JOIN threads t ON t.id = e.thread JOIN sessions s ON s.id = t.session
                 WHERE m.id {IN_LIST}"""
    found: dict[str, list[str]] = {}
    for kind, query in (
        (tombstones.MESSAGE, f"uuid FROM messages WHERE id {IN_LIST}"),
        (tombstones.CALL, f"call_id FROM messages WHERE id {IN_LIST} AND call_id NOT NULL"),
        (tombstones.TEXT, f"digest FROM notes WHERE message {IN_LIST}"),
        (tombstones.DRAWER, f"name FROM drawers WHERE id IN {drawers_holding(LISTED)}"),
        (
            tombstones.DRAWER,
            f"name FROM former_drawers JOIN messages USING (uuid) WHERE id {IN_LIST}",
        ),
        (
            tombstones.SPILL,
            f"s.name || '/agent-' || t.agent || '.meta.json' {chosen} AND agent != ''",
        ),
    ):
        rows = ledger.execute(f"SELECT {query}", (id_list(messages),))
        found.setdefault(kind, []).extend(key for (key,) in rows)
    found[tombstones.PARTLY_FORGOTTEN] = [*sessions, *legacy_copies.files_of(ledger, messages)]
    # A message whose record has no id goes by its offset, which masking shifts in the archive.
    query = f"SELECT m.id, m.timestamp {chosen} AND m.uuid GLOB s.name || ':[0-9]*'"
    for message, time in ledger.execute(query, (id_list(messages),)).fetchall():
        found[tombstones.MESSAGE].append(tombstones.moment_key(time, message_text(ledger, message)))
    for kind, keys in found.items():
        tombstones.add(ledger, kind, keys)
        if kind in tombstones.EXPORTED:
            tombstones.note_wings(ledger, keys, messages)
    mentions.request_purge(ledger, (key for keys in found.values() for key in keys))


def _clear_titles(ledger: Ledger, sessions: Iterable[int], messages: Collection[int]) -> None:
    """Clear each generated title that repeats one of these prompts, or may sum one up."""
    typed = """SELECT e.message FROM threads t JOIN entries e ON e.thread = t.id
               JOIN messages m ON m.id = e.message
               WHERE t.session = ? AND m.role IN ('user', 'command', 'imported', 'plan')
               ORDER BY e.id"""
    for session in sessions:
        prompts = [message for (message,) in ledger.execute(typed, (session,))]
        lost = [message for message in prompts if message in messages]
        if not set(lost).isdisjoint(prompts[:_PROMPTS_IN_TITLE]) or any(
            titles.is_title_of(ledger, session, message_text(ledger, message)) for message in lost
        ):
            titles.clear_unless_chosen(ledger, session)


def _blank_empty_sessions(ledger: Ledger, sessions: Iterable[int]) -> None:
    """Clear the wing, folder, title and times of each of these sessions that has no message."""
    ledger.execute(
        f"""UPDATE sessions AS s SET wing = NULL, folder = NULL, title = '', title_rank = 0,
                started = NULL, ended = NULL
            WHERE s.id {IN_LIST} AND NOT EXISTS (
                SELECT 1 FROM threads t JOIN entries e ON e.thread = t.id
                WHERE t.session = s.id)""",
        (id_list(sessions),),
    )


def _update_end_times(ledger: Ledger, sessions: Iterable[int]) -> None:
    """Set each session's end to the time of the last message that it has left."""
    ledger.execute(
        f"""UPDATE sessions AS s SET ended = max(started, (
                SELECT max(m.timestamp) FROM threads t JOIN entries e ON e.thread = t.id
                JOIN messages m ON m.id = e.message WHERE t.session = s.id))
            WHERE s.id {IN_LIST}""",
        (id_list(sessions),),
    )


def messages_with_uuids(ledger: Ledger, uuids: Iterable[str]) -> set[int]:
    """Find the messages that have these uuids, unless they are forgotten."""
    query = "SELECT id FROM messages WHERE uuid = ? AND role != 'forgotten'"
    return {message for uuid in uuids for (message,) in ledger.execute(query, (uuid,))}


def exchange_drawers(ledger: Ledger, drawer: int) -> set[int]:
    """Find the drawers of a drawer's exchange, and of every subagent that was started in it."""
    query = """WITH RECURSIVE found (exchange) AS (
                   SELECT exchange FROM drawers WHERE id = ?
                   UNION SELECT run.exchange FROM found f
                   CROSS JOIN drawers d ON d.exchange = f.exchange
                   CROSS JOIN calls c ON c.message = d.anchor AND c.subagent != ''
                   CROSS JOIN threads t ON t.session = d.session AND t.agent = c.subagent
                   CROSS JOIN drawers run ON run.thread = t.id)
               SELECT id FROM found CROSS JOIN drawers USING (exchange)"""
    return {drawer, *(row for (row,) in ledger.execute(query, (drawer,)))}


def fingerprint(ledger: Ledger, messages: Iterable[int]) -> str:
    """Hash which messages are in a set, to tell if a deletion has changed since its preview."""
    query = f"SELECT uuid, part FROM messages WHERE id {IN_LIST} ORDER BY 1, 2"
    return tombstones.text_key(str(ledger.execute(query, (id_list(messages),)).fetchall()))[:12]
