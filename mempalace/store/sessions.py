"""Reads sessions and their messages back."""

from collections.abc import Collection, Iterator
from heapq import merge

from mempalace.conversation.messages import Client
from mempalace.core import clock
from mempalace.store import lookup, threads
from mempalace.store.connection import IN_LIST, Ledger, as_limit, id_list
from mempalace.store.results import Conversation, Said, Session

_SESSIONS = """SELECT s.name, w.name, s.title, s.started, s.ended, s.folder, s.client,
                      o.person, o.machine, coalesce(g.gist, ''), g.model
               FROM sessions s JOIN wings w ON w.id = s.wing
               LEFT JOIN origins o ON o.key = s.name LEFT JOIN digests g ON g.session = s.id"""


def latest(
    ledger: Ledger,
    wing: int | None,
    limit: int | None,
    since: int | None,
    before: int | None,
    agent: str | None = None,
    guests: Collection[int] = (),
) -> list[Session]:
    """List sessions, the latest first, filtered by wing, agent and a period that they overlap.

    The sessions in `guests` pass for the wing's own.
    """
    client = lookup.client(ledger, agent) if agent else None
    rows = ledger.execute(
        f"""{_SESSIONS} WHERE (s.wing = coalesce(?, s.wing) OR s.id {IN_LIST})
            AND coalesce(s.ended >= ?, 1) AND coalesce(s.started < ?, 1)
            AND s.client IS coalesce(?, s.client)
            ORDER BY s.ended DESC, s.name LIMIT ?""",
        (wing, id_list(guests), since, before, client, as_limit(limit)),
    )
    return [_session(*row) for row in rows]


def read(ledger: Ledger, session_id: int) -> Session:
    """Read one session's title, times and other details, without its messages."""
    return _session(*ledger.execute(f"{_SESSIONS} WHERE s.id = ?", (session_id,)).fetchone())


def conversation(ledger: Ledger, session_id: int) -> Conversation:
    """Read a session with all of its messages."""
    messages = list(_messages(ledger, session_id))
    return Conversation(**vars(read(ledger, session_id)), messages=messages)


def uuids(ledger: Ledger, session_id: int) -> list[str]:
    """List the uuids of a session's messages by time, without its subagents' messages."""
    query = """SELECT m.uuid FROM threads t JOIN entries e ON e.thread = t.id
               JOIN messages m ON m.id = e.message
               WHERE t.session = ? AND t.agent = '' ORDER BY m.timestamp, e.id"""
    return [uuid for (uuid,) in ledger.execute(query, (session_id,))]


def _messages(ledger: Ledger, session_id: int) -> Iterator[Said]:
    """Read a session's messages in the order of its file, with subagents' merged in by time."""

    def said(thread: threads.Thread) -> Iterator[Said]:
        agent = None if thread.agent in ("", Client.LEGACY) else thread.agent
        for each in threads.entries(ledger, thread.id, 0):
            time = clock.to_iso(each.timestamp)
            yield Said(
                each.role,
                each.text,
                time,
                each.uuid,
                agent,
                each.drawers[0],
                each.outcome,
                bool(each.is_rewound),
            )

    ordered = sorted(threads.threads(ledger, session_id), key=lambda thread: thread.agent)
    return merge(*map(said, ordered), key=lambda each: each.timestamp)


def _session(name: str, wing: str, title: str, started: int, ended: int, *rest: str) -> Session:
    """Build a `Session` from a row of the sessions query."""
    return Session(name, wing, title, clock.to_iso(started), clock.to_iso(ended), *rest)
