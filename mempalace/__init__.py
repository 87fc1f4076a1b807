"""Saves every Claude Code conversation, verbatim, and gives it back when it matters."""

__version__ = "0.2.0"
__all__ = [
    "Call",
    "Change",
    "Commit",
    "Conversation",
    "Deletion",
    "Digest",
    "DigestLine",
    "Drawer",
    "Edit",
    "Fact",
    "FixAttempt",
    "Glimpse",
    "Hit",
    "Hits",
    "LastTest",
    "LearnReport",
    "LedgerBusyError",
    "LedgerDamagedError",
    "LogEntry",
    "Masking",
    "NotFoundError",
    "Note",
    "Palace",
    "PalaceError",
    "Passage",
    "Progress",
    "Quote",
    "Recalled",
    "Rule",
    "Said",
    "Session",
    "Span",
    "Status",
    "Stop",
    "Task",
    "Tunnel",
    "WakeUpLine",
    "Wing",
    "WorkRecord",
    "WorkingCommand",
    "__version__",
]

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mempalace.core.errors import (
        LedgerBusyError,
        LedgerDamagedError,
        NotFoundError,
        PalaceError,
    )
    from mempalace.core.progress import Progress
    from mempalace.digests.results import Digest, DigestLine
    from mempalace.facts.results import Fact, Stop, Tunnel
    from mempalace.forget.results import Deletion, Glimpse, Masking
    from mempalace.health.results import Status
    from mempalace.learning.results import LearnReport
    from mempalace.palace import Palace
    from mempalace.projects.results import Wing
    from mempalace.recall.results import Recalled, WakeUpLine
    from mempalace.rules.results import Rule
    from mempalace.store.results import (
        Conversation,
        Drawer,
        Hit,
        Hits,
        Note,
        Passage,
        Said,
        Session,
        Span,
    )
    from mempalace.work.results import (
        Call,
        Change,
        Commit,
        Edit,
        FixAttempt,
        LastTest,
        LogEntry,
        Quote,
        Task,
        WorkingCommand,
        WorkRecord,
    )

# The modules that define the names in `__all__`.
_MODULES = (
    "core.errors",
    "core.progress",
    "palace",
    "store.results",
    "digests.results",
    "facts.results",
    "forget.results",
    "health.results",
    "learning.results",
    "projects.results",
    "recall.results",
    "rules.results",
    "work.results",
)


def __getattr__(name: str) -> object:
    """Import a public name on first use, since every hook imports this package and needs none."""
    if name in __all__:
        from importlib import import_module

        for module in _MODULES:
            if found := getattr(import_module(f"{__name__}.{module}"), name, None):
                return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
