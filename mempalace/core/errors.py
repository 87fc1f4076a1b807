"""Errors meant for users. Each is one sentence that names the cause and the next step."""


class PalaceError(Exception):
    """The base of every error that mempalace raises on purpose."""


class ConfigError(PalaceError):
    """A configuration or settings file cannot be used."""


class LedgerBusyError(PalaceError):
    """Another process held the ledger's write lock for longer than the caller would wait."""


class LedgerDamagedError(PalaceError):
    """SQLite reports the ledger as corrupt."""


class DiskLowError(PalaceError):
    """Free space is under the floor at which writing stops."""


class IndexFailedError(PalaceError):
    """The approximate index crashed, hung, or gave a wrong answer."""


class ServerError(PalaceError):
    """The PostgreSQL server cannot be reached or used."""


class LanguageModelError(PalaceError):
    """The language model cannot be started, or gave no usable answer."""


class UnreadableError(PalaceError):
    """An input file is damaged, or past a limit."""


class NotFoundError(PalaceError):
    """No session, drawer or wing goes by the given name."""


class ModelUnavailableError(PalaceError):
    """The embedding model is not on this machine, or does not load."""


class EmbedderMismatchError(PalaceError):
    """The palace's vectors come from another model than the configured one."""


class GarbledError(Exception):
    """Stored bytes cannot be decoded. Users see this as a `LedgerDamagedError`."""


def describe(error: BaseException) -> str:
    """Describe any exception in one line, for the entry points that catch everything."""
    if isinstance(error, PalaceError):
        return str(error)
    if isinstance(error, OSError):
        place = f" ({error.filename})" if error.filename else ""
        return f"{error.strerror or error}{place}; check the path, its permissions and free space."
    return f"Unexpected {type(error).__name__}: {error}"
