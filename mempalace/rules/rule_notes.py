"""Finds the notes about rules that go with a forgotten message."""

import re
from collections.abc import Collection
from functools import cache

from mempalace.conversation.messages import TYPED_ROLES
from mempalace.core import clock
from mempalace.rules.kinds import MARKS, USER_AUTHOR, StatementKind
from mempalace.store.connection import IN_LIST, Ledger, id_list, sql_list
from mempalace.store.scope import OWN
from mempalace.store.texts import message_text


def dependent_notes(ledger: Ledger, messages: Collection[int]) -> set[int]:
    """Find the notes about rules that must be forgotten together with the given messages.

    They are what was learned from the messages, the rules that an agent recorded in their words,
    and the notes that pin, edit or retire any of those.
    """
    query = f"""SELECT message FROM statements
                WHERE source IN (SELECT uuid FROM messages WHERE id {IN_LIST})"""
    recorded = {note for (note,) in ledger.execute(query, (id_list(messages),))}
    recorded |= _recorded_from(ledger, messages)
    query = f"""SELECT mark.message FROM statements r JOIN statements mark USING (key)
                WHERE r.message {IN_LIST} AND r.kind NOT IN {sql_list(MARKS)}
                AND mark.kind IN {sql_list(MARKS)}"""
    marks = ledger.execute(query, (id_list({*messages, *recorded}),))
    return recorded | {mark for (mark,) in marks}


def _recorded_from(ledger: Ledger, messages: Collection[int]) -> set[int]:
    """Find the rules that an agent recorded from these prompts.

    An agent cannot cite the prompt that it is answering, so a rule is matched by its words, within
    a day.
    """
    query = f"""SELECT m.id, m.timestamp FROM statements r CROSS JOIN notes n USING (message)
                CROSS JOIN messages m ON m.id = n.message
                WHERE r.kind = ? AND n.author != ? AND {OWN.message()}"""
    if not (recorded := ledger.execute(query, (StatementKind.ADDED, USER_AUTHOR)).fetchall()):
        return set()
    query = (
        f"SELECT id, timestamp FROM messages WHERE id {IN_LIST} AND role IN {sql_list(TYPED_ROLES)}"
    )
    prompts = ledger.execute(query, (id_list(messages),)).fetchall()

    @cache
    def words(message: int) -> str:
        """Join a message's words in lower case, with a space before and after each."""
        found = re.findall(r"\w+", message_text(ledger, message).lower())
        return f" {' '.join(found)} "

    return {
        note
        for note, time in recorded
        for prompt, earlier in prompts
        if 0 <= time - earlier <= clock.DAY and words(note).strip() and words(note) in words(prompt)
    }
