"""Finds the notes about rules that go with a forgotten message."""

from __future__ import annotations

from collections.abc import Collection

from mempalace.core import clock
from mempalace.core.model import StatementKind
from mempalace.core.rules.vocabulary import plain
from mempalace.ledger.conversations.messages import message_text
from mempalace.ledger.conversations.statements import TYPIST
from mempalace.ledger.file.connection import IN_LIST, Ledger, id_list
from mempalace.ledger.sharing.origins import is_ours


def made_of(ledger: Ledger, messages: Collection[int]) -> set[int]:
    """Rules that an agent recorded in these prompts' words, and the marks on all their rules."""
    recorded = _recorded_from(ledger, messages)
    query = f"""SELECT mark.message FROM statements r JOIN statements mark USING (key)
                WHERE r.message {IN_LIST} AND r.kind NOT IN {StatementKind.MARKS}
                AND mark.kind IN {StatementKind.MARKS}"""
    marks = ledger.execute(query, (id_list({*messages, *recorded}),))
    return recorded | {mark for (mark,) in marks}


def _recorded_from(ledger: Ledger, messages: Collection[int]) -> set[int]:
    """An agent cannot cite the prompt that it is answering, so the words and the time tell."""
    query = f"""SELECT n.message, p.id FROM messages p
                JOIN statements r ON r.kind = ? AND r.timestamp - p.timestamp BETWEEN 0 AND ?
                JOIN notes n ON n.message = r.message JOIN messages m ON m.id = n.message
                WHERE p.id {IN_LIST} AND p.role IN ('user', 'command') AND n.author != ?
                AND {is_ours("m.uuid")}"""
    pairs = ledger.execute(query, (StatementKind.ADDED, clock.DAY, id_list(messages), TYPIST))
    return {
        note
        for note, prompt in pairs.fetchall()
        if f" {plain(message_text(ledger, note)) or '-'}"
        in f" {plain(message_text(ledger, prompt))}"
    }
