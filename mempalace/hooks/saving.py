"""Saves for a hook: within a time limit, and never into a damaged ledger.

Some hooks save nothing, and few saves start a mine or translate, so those parts load on use.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mempalace import failure_log
from mempalace.agents.contract import History
from mempalace.agents.session_files import exists
from mempalace.conversation.cursor import SaveOutcome, SourceKind
from mempalace.core.config import Config
from mempalace.core.errors import LedgerDamagedError
from mempalace.core.files import change_signature, encode_json, read_json_object, write_atomically
from mempalace.screen.exclusions import refusal
from mempalace.store import sources
from mempalace.store.connection import Ledger
from mempalace.store.opening import damage_marker, ledger_path, open_for_writing

STEP = "save"

_LOCK_PATIENCE = 1.0
_REPLY_PATIENCE = 0.3
_LONGEST_LINE = 8_000_000  # bytes; a longer one would hold the session for seconds


@contextmanager
def open_ledger(config: Config, patience: float = _LOCK_PATIENCE) -> Iterator[Ledger]:
    """Open the ledger for a hook to write, waiting only briefly for its lock.

    Once a hook has met damage, hooks refuse the file until something else changes it.
    """
    path = ledger_path(config.palace)
    marker = damage_marker(config.palace)
    if noted := read_json_object(marker):
        if os.path.exists(path) and noted.get("ledger") == change_signature(os.stat(path)):
            raise LedgerDamagedError(noted.get("error"))
        os.unlink(marker)
    try:
        with open_for_writing(config, patience, catch_up=False) as ledger:
            yield ledger
    except LedgerDamagedError as error:
        with suppress(OSError):
            noted = {"ledger": change_signature(os.stat(path)), "error": str(error)}
            write_atomically(marker, encode_json(noted))
        raise


def save(ledger: Ledger, config: Config, history: History, seconds: float) -> None:
    """Save a session and its subagents within a time limit. A background mine does the rest."""
    from mempalace.capture.save import Saver

    deadline = time.monotonic() + seconds
    saver = Saver(ledger, config, may_go_on=lambda reached: time.monotonic() <= deadline)
    saver.longest_line = _LONGEST_LINE
    # An exclusion may name a wing, and only the ledger knows a session's wing.
    if config.exclude and saver.reason_to_skip(history):
        return
    outcome = saver.save_files(history, saver.changed_files(history))
    for subagent in _changed_subagents(ledger, history):
        if saver.save(subagent) == SaveOutcome.UNFINISHED:
            break  # the next save or catch-up goes on
    failure_log.clear_notices(STEP)
    if outcome == SaveOutcome.UNFINISHED or ledger.was_upgraded or saver.needs_mine:
        from mempalace.core.processes import mine_in_background

        mine_in_background(config, history.path)


def _changed_subagents(ledger: Ledger, history: History) -> Iterator[History]:
    """Yield a session's changed subagent transcripts, querying once a folder as they are many."""
    seen: dict[str, dict[str, str]] = {}
    for subagent in history.subagents():
        if (folder := os.path.dirname(subagent.path)) not in seen:
            seen[folder] = sources.signatures_below(ledger, folder)
        with suppress(FileNotFoundError):
            if subagent.change_signature() != seen[folder].get(subagent.path):
                yield subagent


def advance_watermark(ledger: Ledger, transcript: str) -> None:
    """Mark a transcript's end as the point from which prompts count toward a checkpoint."""
    with ledger.writing():
        saved = sources.load_cursor(ledger, transcript).offset
        end = os.path.getsize(transcript) if os.path.isfile(transcript) else saved
        sources.set_watermark(ledger, transcript, end)


def detect_format(history: History) -> History:
    """Return a reader for a transcript's real format, in case that is not Claude Code's.

    Cursor and others run the hooks in Claude Code's settings too, on files of their own.
    """
    is_transcript = history.kind == SourceKind.TRANSCRIPT and os.path.isfile(history.path)
    if not is_transcript or history.starting_folder() is not None:
        return history
    from mempalace.agents.reading.translated import history_in

    return history_in(history.path) or history


def should_save(history: History, config: Config) -> bool:
    """True if a transcript exists and is not excluded. --no-session-persistence writes none."""
    return exists(history.path) and not refusal(history, config)


def wait_for_reply(history: History, reply: str) -> None:
    """Wait a moment for the turn's reply to reach the transcript.

    Claude Code in a terminal, and Copilot CLI, may write it some 100 ms after they fire Stop.
    """
    deadline = time.monotonic() + _REPLY_PATIENCE
    while history.path and history.is_turn_unwritten(reply) and time.monotonic() < deadline:
        time.sleep(0.01)
