"""Saves every Claude Code conversation, verbatim, and gives it back when it matters."""

import sys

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
    "Proposal",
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

# Modules on the hooks' path spell this out: importing `typing` costs a tenth of a Stop.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec

    from mempalace.core.errors import (
        LedgerBusyError,
        LedgerDamagedError,
        NotFoundError,
        PalaceError,
    )
    from mempalace.core.progress import Progress
    from mempalace.core.results.drawers import Drawer, Hit, Hits, Passage, Span
    from mempalace.core.results.history import (
        Change,
        LastTest,
        LogEntry,
        Quote,
        Recalled,
        WakeUpLine,
    )
    from mempalace.core.results.knowledge import Fact, Note, Proposal, Rule, Stop, Tunnel
    from mempalace.core.results.maintenance import Deletion, Glimpse, Masking, Status
    from mempalace.core.results.runs import FixAttempt, WorkingCommand
    from mempalace.core.results.sessions import (
        Conversation,
        Digest,
        DigestLine,
        Said,
        Session,
        Wing,
    )
    from mempalace.core.results.work import Call, Commit, Edit, Task, WorkRecord
    from mempalace.palace import Palace

_MODULES = (
    "core.errors",
    "core.progress",
    "palace",
    "core.results.drawers",
    "core.results.sessions",
    "core.results.history",
    "core.results.knowledge",
    "core.results.maintenance",
    "core.results.runs",
    "core.results.work",
)


def __getattr__(name: str) -> object:
    # Every hook imports this package, so the API loads on first use.
    if name in __all__:
        from importlib import import_module

        for module in _MODULES:
            if found := getattr(import_module(f"{__name__}.{module}"), name, None):
                return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


class _OldPathFinder:
    """Python asks this last, and so only about a module that is not where its name says."""

    @staticmethod
    def find_spec(name: str, *_: object) -> "ModuleSpec | None":
        if not name.startswith(f"{__name__}."):
            return None
        from mempalace.old_paths import spec_for

        return spec_for(name)


sys.meta_path.append(_OldPathFinder())
