"""Saves every Claude Code conversation, verbatim, and gives it back when it matters."""

__version__ = "0.1.0"
__all__ = [
    "Conversation",
    "Deletion",
    "Digest",
    "DigestLine",
    "Drawer",
    "Fact",
    "Hit",
    "Hits",
    "LedgerBusyError",
    "LedgerDamagedError",
    "NotFoundError",
    "Note",
    "Palace",
    "PalaceError",
    "Passage",
    "Progress",
    "Proposal",
    "Said",
    "Session",
    "Span",
    "Status",
    "Stop",
    "Tunnel",
    "__version__",
]

# Modules on the hooks' path spell this out: importing `typing` costs a tenth of a Stop.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from mempalace.errors import LedgerBusyError, LedgerDamagedError, NotFoundError, PalaceError
    from mempalace.palace import Palace
    from mempalace.progress import Progress
    from mempalace.results.drawers import Drawer, Hit, Hits, Passage, Span
    from mempalace.results.knowledge import Fact, Note, Proposal, Stop, Tunnel
    from mempalace.results.sessions import Conversation, Digest, DigestLine, Said, Session
    from mempalace.results.upkeep import Deletion, Status

_MODULES = (
    "errors",
    "progress",
    "palace",
    "results.drawers",
    "results.sessions",
    "results.knowledge",
    "results.upkeep",
)


def __getattr__(name: str) -> object:
    # Every hook imports this package, so the API loads on first use.
    if name in __all__:
        from importlib import import_module

        for module in _MODULES:
            if found := getattr(import_module(f"{__name__}.{module}"), name, None):
                return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
