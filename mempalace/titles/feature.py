"""Gives a title to each session that lacks one, and makes ours again after a deletion."""

from collections.abc import Collection

from mempalace.conversation.messages import Client, TitleRank
from mempalace.core.skipping import SkippedOnError
from mempalace.store import titles
from mempalace.store.connection import IN_LIST, Ledger, id_list
from mempalace.store.features import Feature
from mempalace.titles.naming import name_session


class TitlesFeature(Feature):
    """Our own titles. They have no table: they share a column with those that agents give."""

    def derive(self, ledger: Ledger, messages: Collection[int]) -> None:
        """Name the sessions of these messages, unless their agent or user has."""
        query = f"""SELECT DISTINCT s.id, s.name FROM entries e
                    CROSS JOIN threads t ON t.id = e.thread
                    CROSS JOIN sessions s ON s.id = t.session
                    WHERE e.message {IN_LIST} AND t.agent IN ('', '{Client.LEGACY}')"""
        for session, name in ledger.execute(query, (id_list(messages),)).fetchall():
            if titles.needs_title(ledger, session):
                with SkippedOnError(f"the title of session {name}"):
                    name_session(ledger, session)

    def after_deletion(self, ledger: Ledger, sessions: Collection[int]) -> None:
        """Rebuild the titles that mempalace gave these sessions, from the remaining messages."""
        query = "SELECT 1 FROM sessions WHERE id = ? AND title_rank <= ?"
        for session in sessions:
            if ledger.number(query, session, TitleRank.DERIVED):
                name_session(ledger, session)


FEATURE = TitlesFeature()
