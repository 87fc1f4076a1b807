"""Registers the table of statements, and fills it from prompts and notes."""

from collections.abc import Collection

from mempalace.conversation.messages import Role
from mempalace.core import clock
from mempalace.core.skipping import SkippedOnError
from mempalace.rules import rule_notes, rule_queries, statements
from mempalace.rules.kinds import USER_AUTHOR
from mempalace.rules.rule_queries import StoredStatement
from mempalace.rules.topics import QuotingTopic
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
        """Find the notes that hold, pin, edit or retire a rule from these messages."""
        return rule_notes.dependent_notes(ledger, messages)

    def after_migration(self, ledger: Ledger) -> None:
        """Keep as notes the statements that an earlier format found in prompts, and we would not.

        They keep their keys, and with those their pins.
        """
        from mempalace.rules import quoting_notes  # which no hook needs at other times

        earlier = _found_in_prompts(ledger)
        messages = {each.message for each in earlier}
        ledger.execute(f"DELETE FROM statements WHERE message {IN_LIST}", (id_list(messages),))
        self.derive(ledger, messages)
        for each in earlier - _found_in_prompts(ledger):
            about = QuotingTopic(each.kind, each.key, everywhere=each.wing is None)
            with SkippedOnError(f"the rule in drawer {each.drawer_id}"):
                quoting_notes.add(ledger, each.message, each.text, each.text, USER_AUTHOR, about)


def _found_in_prompts(ledger: Ledger) -> set[StoredStatement]:
    """Read every rule and thing to remember that is a range of one of the user's prompts."""
    query = """SELECT DISTINCT r.wing, r.kind FROM statements r
               WHERE r.message NOT IN (SELECT message FROM notes)"""
    return {
        each
        for wing, kind in ledger.execute(query).fetchall()
        for each in rule_queries.latest(ledger, wing, kind, clock.LATEST, None)
        if not ledger.number("SELECT 1 FROM notes WHERE message = ?", each.message)
    }


FEATURE = RulesFeature()
