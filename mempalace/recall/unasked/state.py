"""The types that describe one recall: its trigger, its state, and the items that it finds."""

from typing import NamedTuple

from mempalace.core.config import Config
from mempalace.recall import recall_queries
from mempalace.recall.excluded import is_excluded
from mempalace.recall.recalls import ContextUsage
from mempalace.store.connection import Ledger


class RecallTrigger(NamedTuple):
    """An event that may cause a recall. `text` is the prompt, or what a command printed."""

    moment: str
    text: str
    folder: str
    session: str = ""
    subagent: str = ""
    command: str = ""
    has_failed: bool = False


class Item(NamedTuple):
    """A line that may be recalled, and the id of the drawer that it quotes."""

    text: str
    drawer: str
    key: str = ""  # of a rule or learned fact, since one drawer may hold several


class RecallState(NamedTuple):
    """What a recall works with: the ledger, the project, and what the session already has."""

    ledger: Ledger
    config: Config
    wing: int
    session: int  # its row, or 0 if it is not saved yet
    usage: ContextUsage
    now: int  # only what precedes this time may be recalled
    folder: str

    def may_quote(self, drawer: str) -> bool:
        """True if a drawer is not excluded, not recalled before, and not in the agent's context."""
        if drawer in self.usage.given:
            return False
        if recall_queries.is_in_context(self.ledger, drawer, self.session, self.usage.since):
            return False
        return not is_excluded(self.ledger, self.config, drawer)
