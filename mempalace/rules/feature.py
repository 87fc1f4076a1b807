"""Registers the table of statements, and fills it from prompts and notes."""

from collections.abc import Collection

from mempalace.conversation.messages import Role
from mempalace.core.skipping import SkippedOnError
from mempalace.rules import rule_notes, statements
from mempalace.store.connection import IN_LIST, Ledger, id_list
from mempalace.store.features import Feature, MadeFrom, Table
from mempalace.store.texts import first_drawer, message_text


class RulesFeature(Feature):
    """The table behind `rules`, and behind the rules and notes in a wake-up."""

    tables = (Table("statements", MadeFrom.MESSAGE, "message"),)

    def derive(self, ledger: Ledger, messages: Collection[int]) -> None:
        """Record each rule, and each thing to remember, in these prompts and notes."""
        query = f"""SELECT m.id, m.uuid, m.role, d.wing, n.author, n.topic FROM messages m
                    CROSS JOIN drawers d ON d.id = {first_drawer("m.id")}
                    LEFT JOIN notes n ON n.message = m.id
                    WHERE m.id {IN_LIST}
                    AND (m.role IN ('user', 'command') OR m.role = 'note' AND n.message)"""
        rows = ledger.execute(query, (id_list(messages),)).fetchall()
        for message, uuid, role, wing, author, topic in rows:
            text = message_text(ledger, message)
            with SkippedOnError(f"the rules in message {uuid}"):
                if role == Role.NOTE:
                    statements.add_note(ledger, message, text, author, topic, wing)
                else:
                    statements.add_typed(ledger, message, role, text, wing)

    def dependents(self, ledger: Ledger, messages: Collection[int]) -> set[int]:
        """Find the notes that record, pin or retire a rule from these messages."""
        return rule_notes.dependent_notes(ledger, messages)


FEATURE = RulesFeature()
