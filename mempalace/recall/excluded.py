"""A folder may be excluded after its sessions were saved. Nothing of them is given unasked."""

from __future__ import annotations

from mempalace.core.config import Config
from mempalace.recall import recall_queries
from mempalace.screen import exclusions
from mempalace.store import lookup
from mempalace.store.connection import Ledger


def is_excluded(ledger: Ledger, config: Config, drawer: str) -> bool:
    if not config.exclude:
        return False
    _, branch, folder, _ = recall_queries.origin(ledger, drawer)
    return bool(folder) and exclusions.is_excluded(folder, config, lambda: branch)


def is_session_excluded(ledger: Ledger, config: Config, session: int) -> bool:
    if not config.exclude:
        return False

    _, folder, branch = lookup.session_place(ledger, session)
    return bool(folder) and exclusions.is_excluded(folder, config, lambda: branch)
