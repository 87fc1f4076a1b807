"""Says which of the files behind a quotation have changed since."""

import os

from mempalace.core import clock, platform
from mempalace.recall import recall_queries
from mempalace.recall.unasked.state import RecallState

_NAMED = 3
_SETTLING = 120_000  # ms in which a formatter may still touch a file


def changed_since(state: RecallState, drawer: str, quoted: str) -> str:
    """Write a remark that names the files changed since a drawer's exchange, if there are any.

    It considers the files that the exchange edited and those that `quoted` names.
    """
    ledger = state.ledger
    exchange, _, folder, _ = recall_queries.origin(ledger, drawer)
    ended = recall_queries.end_of(ledger, exchange)
    touched = recall_queries.files_of(ledger, exchange)
    paths = [path for path, edited in touched if edited or os.path.basename(path) in quoted]
    changed = [
        os.path.basename(path)
        for path in paths[: 4 * _NAMED]
        if recall_queries.was_edited(ledger, path, ended, state.now)
        or _differs_on_disk(platform.join(folder, path), ended + _SETTLING, folder)
    ]
    names = list(dict.fromkeys(changed))
    more = " and more" if len(names) > _NAMED else ""
    return f" (Changed since: {', '.join(names[:_NAMED])}{more}.)" if names else ""


def _differs_on_disk(path: str, time: int, folder: str) -> bool:
    """True if a file was modified after a time, or is gone though its project's folder is here."""
    try:
        return clock.modified(os.stat(path)) > time
    except (OSError, ValueError):
        return os.path.isdir(folder)
