"""Finds what the user said after a passage.

A correction seldom shares a word with what it corrects, and may be in any language. So no attempt
is made to recognise one: every hit carries the user's next words, and the reader judges.
"""

from typing import NamedTuple

from mempalace.conversation import provenance
from mempalace.conversation.messages import Role
from mempalace.store.connection import Ledger
from mempalace.store.scope import TEAM, Scope, visible_from
from mempalace.store.texts import drawer_id_of, message_text, messages_held_by, quotations_of

_MOST_MESSAGES = 4  # that the user sends in a row

# Forks share a passage, so each conversation that has it may go on in its own way.
_NEXT = f"""
    SELECT n.thread, n.id FROM entries own
    JOIN threads t ON t.id = own.thread AND (t.session = :session OR NOT :session)
    JOIN entries n ON n.id = (
        SELECT e.id FROM entries e CROSS JOIN messages m ON m.id = e.message
        WHERE e.thread = own.thread AND e.id > own.id AND {visible_from("own.id")}
        AND m.role = 'user' ORDER BY e.id LIMIT 1)
    JOIN messages said ON said.id = n.message
    WHERE own.message = (SELECT max(message) FROM {messages_held_by(":drawer")})
    ORDER BY said.timestamp LIMIT 1"""
# The user answers a subagent in the conversation that started it.
_NEXT_IN_PARENT = f"""
    SELECT e.thread, e.id FROM drawers d JOIN threads own ON own.id = d.thread AND own.agent != ''
    JOIN threads t ON t.session = own.session AND t.agent = ''
    JOIN entries e ON e.thread = t.id AND {TEAM.entry()} JOIN messages m ON m.id = e.message
    WHERE d.id = ? AND m.role = 'user' AND m.timestamp > d.timestamp ORDER BY e.id LIMIT 1"""
_FROM_THERE = f"""
    SELECT m.id, iif({{}}, m.role, '') FROM entries e CROSS JOIN messages m ON m.id = e.message
    WHERE e.thread = ?1 AND e.id >= ?2 AND m.role IN ('user', 'assistant')
    AND {visible_from("?2")}
    ORDER BY e.id LIMIT {_MOST_MESSAGES}"""


class NextPrompt(NamedTuple):
    """The user's words after a passage, and the drawer and message in which they begin."""

    text: str = ""
    drawer_id: str = ""
    message: int = 0


def after(ledger: Ledger, drawer: int, session: int = 0, scope: Scope = TEAM) -> NextPrompt:
    """Read what the user typed after a drawer and before the next reply, in one or any session."""
    entry = ledger.execute(_NEXT, {"drawer": drawer, "session": session}).fetchone()
    entry = entry or ledger.execute(_NEXT_IN_PARENT, (drawer,)).fetchone()
    if not entry:
        return NextPrompt()
    messages = []
    for message, role in ledger.execute(_FROM_THERE.format(scope.message()), entry).fetchall():
        if role != Role.USER:
            break
        messages.append(message)
    if not messages:
        return NextPrompt()
    texts = (provenance.elided(message_text(ledger, m), quotations_of(ledger, m)) for m in messages)
    return NextPrompt("\n".join(texts), drawer_id_of(ledger, messages[0]), messages[0])
