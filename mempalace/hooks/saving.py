"""How a hook saves: briefly, and never into a damaged ledger."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mempalace import failure_log
from mempalace.agents.contract import History
from mempalace.agents.session_files import exists
from mempalace.conversation.cursor import Outcome, SourceKind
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
def open_briefly(config: Config, patience: float = _LOCK_PATIENCE) -> Iterator[Ledger]:
    """Once a hook has met damage, hooks keep away until something else changes the file."""
    path, marker = ledger_path(config.palace), damage_marker(config.palace)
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
    """Save a wanted history for about so long. The detached mine gets any backlog."""
    from mempalace.capture.save import Saver  # a session's start, as a rule, saves nothing

    deadline = time.monotonic() + seconds
    saver = Saver(ledger, config, may_go_on=lambda reached: time.monotonic() <= deadline)
    saver.longest_line = _LONGEST_LINE
    if config.exclude and saver.refusal(history):  # by its wing's name, which only the ledger has
        return
    outcome = saver.save_files(history, saver.changed_files(history))
    for subagent in _changed_subagents(ledger, history):
        if saver.save(subagent) == Outcome.UNFINISHED:
            break  # the next save or catch-up goes on
    failure_log.resolved(STEP)
    if outcome == Outcome.UNFINISHED or ledger.was_upgraded or saver.needs_mine:
        from mempalace.core.processes import mine_in_background

        mine_in_background(config, history.path)


def _changed_subagents(ledger: Ledger, history: History) -> Iterator[History]:
    """With one query for each folder, since a long session has many."""
    seen: dict[str, dict[str, str]] = {}
    for subagent in history.subagents():
        if (folder := os.path.dirname(subagent.path)) not in seen:
            seen[folder] = sources.seen_below(ledger, folder)
        with suppress(FileNotFoundError):
            if subagent.change_signature() != seen[folder].get(subagent.path):
                yield subagent


def advance_watermark(ledger: Ledger, transcript: str) -> None:
    with ledger.writing():
        is_file, saved = os.path.isfile(transcript), sources.load_cursor(ledger, transcript).offset
        sources.set_watermark(ledger, transcript, os.path.getsize(transcript) if is_file else saved)


def detect_format(history: History) -> History:
    """Cursor and others run the hooks in Claude Code's settings too, on files of their own."""
    is_supposed = history.kind == SourceKind.TRANSCRIPT and os.path.isfile(history.path)
    if not (is_supposed and history.starting_folder() is None):
        return history
    from mempalace.agents.reading.translated import history_in

    return history_in(history.path) or history


def is_wanted(history: History, config: Config) -> bool:
    """Whether there is a transcript to save. Under --no-session-persistence there never is."""
    return exists(history.path) and not refusal(history, config)


def wait_for_reply(history: History, reply: str) -> None:
    """Claude Code in a terminal, and Copilot CLI, may write it some 100 ms after they fire Stop."""
    deadline = time.monotonic() + _REPLY_PATIENCE
    while history.path and history.is_behind(reply) and time.monotonic() < deadline:
        time.sleep(0.01)
