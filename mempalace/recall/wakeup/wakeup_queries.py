"""The queries behind a wake-up. Each reads a few rows by an index, at any size of palace."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from mempalace.conversation.provenance import elided
from mempalace.conversation.tool_input import command_of, from_text
from mempalace.recall.recall_queries import follows_a_stop
from mempalace.rules.rule_queries import has_rule
from mempalace.store.connection import Ledger, raw
from mempalace.store.scope import Scope
from mempalace.store.texts import (
    drawer_id_of,
    first_drawer_id,
    message_text,
    own_piece_text,
    pieces_in,
    quotations_of,
)

_MAIN_THREAD = "(SELECT id FROM threads WHERE session = ? AND agent = '')"


class RoomText(NamedTuple):
    """The part of one message that a drawer in a room holds."""

    drawer: str
    time: int
    role: str
    text: str
    is_cut: bool  # it begins in the middle of its message


class Prompt(NamedTuple):
    """A prompt's text, without its quotations, and the id of its first drawer."""

    drawer: str
    text: str
    steers: bool  # it states a rule, or the user stopped the agent to say it


class CommandRun(NamedTuple):
    """A shell command that was run. `result` is the row of its output, or 0."""

    drawer: str
    command: str
    outcome: str
    result: int


def has_commands(ledger: Ledger, session: int) -> bool:
    """True if a session's main agent, as opposed to a subagent, ran any shell command."""
    query = f"""SELECT 1 FROM entries e CROSS JOIN calls c ON c.message = e.message
                WHERE e.thread = {_MAIN_THREAD} AND c.action = 'run' ORDER BY e.id DESC LIMIT 1"""
    return bool(ledger.number(query, session))


def room_texts(ledger: Ledger, wing: int, room: str, scope: Scope, limit: int) -> list[RoomText]:
    """Read what is said in a room's latest drawers, the latest first."""
    query = f"""SELECT d.id, d.timestamp, d.continues
                FROM drawers d WHERE wing = ? AND room = CAST(? AS TEXT)
                AND kind = 'speech' AND {scope.drawer()}
                ORDER BY d.timestamp DESC, d.id DESC LIMIT ?"""
    found = []
    for drawer, time, continues in ledger.execute(query, (wing, raw(room), limit)):
        for piece in pieces_in(ledger, drawer):
            is_cut = bool(continues) and piece.start == 0
            text = own_piece_text(ledger, piece)
            found.append(RoomText(piece.drawer_id, time, piece.role, text, is_cut))
    return found


def prompts(ledger: Ledger, session: int, scope: Scope, limit: int) -> list[Prompt]:
    """Read a session's first prompt and its latest ones, in order."""
    query = f"""SELECT e.id, m.id, m.uuid FROM entries e JOIN messages m ON m.id = e.message
                WHERE e.thread = {_MAIN_THREAD} AND m.role IN ('user', 'command')
                AND {scope.message()} AND {scope.entry()} ORDER BY e.id {{}} LIMIT ?"""
    rows = set(ledger.execute(query.format("ASC"), (session, 1)))
    rows.update(ledger.execute(query.format("DESC"), (session, limit)))
    found = []
    for _, message, uuid in sorted(rows):
        text = elided(message_text(ledger, message), quotations_of(ledger, message))
        steers = has_rule(ledger, uuid) or follows_a_stop(ledger, message)
        found.append(Prompt(drawer_id_of(ledger, message), text, steers))
    return found


def edited_files(ledger: Ledger, session: int, scope: Scope, limit: int) -> list[str]:
    """List the files that a session and its subagents edited, the latest first."""
    query = f"""SELECT f.path FROM threads t JOIN entries e ON e.thread = t.id
               JOIN applied_edits f ON f.call = e.message JOIN messages m ON m.id = e.message
               WHERE t.session = ? AND {scope.message()}
               GROUP BY f.path ORDER BY max(e.id) DESC LIMIT ?"""
    return [path for (path,) in ledger.execute(query, (session, limit))]


def commands(ledger: Ledger, session: int, scope: Scope, limit: int) -> Iterator[CommandRun]:
    """Read a session's latest shell commands, the latest first, without those of subagents."""
    rows = ledger.execute(
        f"""SELECT m.id, c.shape, coalesce(c.outcome, 'unknown'), coalesce(c.result, 0),
                   {first_drawer_id("m.id")}
            FROM entries e JOIN messages m ON m.id = e.message LEFT JOIN calls c ON c.message = m.id
            WHERE e.thread = {_MAIN_THREAD} AND (c.action = 'run' OR m.role = 'shell')
            AND {scope.message()} ORDER BY e.id DESC LIMIT ?""",
        (session, limit),
    )
    for message, shape, outcome, result, drawer in rows.fetchall():
        text = message_text(ledger, message)
        command = command_of(from_text(text, json.loads(shape))) if shape else text
        yield CommandRun(drawer, command, outcome, result)
