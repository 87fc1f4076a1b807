"""Keeps recall from quoting the sessions of a folder that was excluded after they were saved."""

from mempalace.core.config import Config
from mempalace.recall import recall_queries
from mempalace.screen import exclusions
from mempalace.store import lookup
from mempalace.store.connection import Ledger


def is_excluded(ledger: Ledger, config: Config, drawer: str) -> bool:
    """True if a drawer comes from a folder or branch that the config excludes."""
    if not config.exclude:
        return False
    _, branch, folder, _ = recall_queries.origin(ledger, drawer)
    return bool(folder) and exclusions.is_excluded(folder, config, lambda: branch, ledger)


def is_session_excluded(ledger: Ledger, config: Config, session: int) -> bool:
    """True if a session ran in a folder or on a branch that the config excludes."""
    if not config.exclude:
        return False
    _, folder, branch = lookup.session_place(ledger, session)
    return bool(folder) and exclusions.is_excluded(folder, config, lambda: branch, ledger)
