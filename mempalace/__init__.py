"""Saves every Claude Code conversation, verbatim, and gives it back when it matters."""

__version__ = "0.1.0"
__all__ = ["Palace", "PalaceError", "__version__"]

# Modules on the hooks' path spell this out: importing `typing` costs a tenth of a Stop.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from mempalace.errors import PalaceError
    from mempalace.palace import Palace


def __getattr__(name: str) -> object:
    # Every hook imports this package, so the API loads on first use.
    if name in ("Palace", "PalaceError"):
        from mempalace import errors, palace

        return palace.Palace if name == "Palace" else errors.PalaceError
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
