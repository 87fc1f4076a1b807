"""Where and when a recall takes place, and what it may quote."""

from __future__ import annotations

from mempalace.core.config import Config
from mempalace.recall import recall_queries
from mempalace.recall.excluded import is_excluded
from mempalace.recall.recalls import Account
from mempalace.store.connection import Ledger


class RecallTrigger:
    """A moment in a session. `text` is the prompt, the file's path, or the failure's output."""

    def __init__(
        self, moment: str, text: str, folder: str, session: str = "", subagent: str = ""
    ) -> None:
        self.moment = moment
        self.text = text
        self.folder = folder
        self.session = session
        self.subagent = subagent


class Item:
    """A line that may be given, and the ids of the drawers that it quotes."""

    def __init__(self, text: str, *drawers: str) -> None:
        self.text = text
        self.drawers = drawers


class RecallState:
    """`session` is a row, or 0 if it is not saved yet. Only what precedes `now` is known."""

    def __init__(
        self, ledger: Ledger, config: Config, wing: int, session: int, account: Account, now: int
    ) -> None:
        self.ledger = ledger
        self.config = config
        self.wing = wing
        self.session = session
        self.account = account
        self.now = now

    @property
    def in_context(self) -> str:
        """SQL for whether the agent has the drawer `d` before it already."""
        return recall_queries.in_context(self.session, self.account.since)

    def may_quote(self, drawer: str) -> bool:
        if drawer in self.account.given:
            return False
        if recall_queries.is_in_context(self.ledger, drawer, self.session, self.account.since):
            return False
        return not is_excluded(self.ledger, self.config, drawer)
