"""Runs a hook typed in a terminal. With no payload, it saves this project's latest session."""

import os
import sys

from mempalace.agents import registry, session_files
from mempalace.agents.contract import History
from mempalace.capture.save import Saver
from mempalace.conversation.cursor import SaveOutcome
from mempalace.core import platform, project_folders
from mempalace.core.commands import to_type
from mempalace.core.config import Config
from mempalace.core.errors import NotFoundError, PalaceError, describe
from mempalace.core.processes import mine_in_background
from mempalace.core.wording import counted, printable
from mempalace.failure_log import with_palace_named
from mempalace.hooks.events import HANDLERS
from mempalace.screen.pauses import Pauses
from mempalace.store.opening import open_for_writing


def run_by_hand(name: str, palace: str | None) -> int:
    """Save the current project's latest session, print the result and return the exit status."""
    try:
        if name in ("prompt", "tool", "subagent"):
            raise PalaceError("That hook needs the agent's payload; try `mempalace recall PROMPT`.")
        if name not in HANDLERS:
            raise PalaceError(f"Name a hook: {', '.join(HANDLERS)}.")
        print(printable(_save_latest(Config(palace))), flush=True)
    except (PalaceError, OSError) as error:
        print(f"Error: {printable(with_palace_named(describe(error), palace))}", file=sys.stderr)
        return 1
    return 0


def _save_latest(config: Config) -> str:
    """Save the current project's latest session, and return the text for the user."""
    history = _latest_history(config)
    session = session_files.session_of(history.path)
    with open_for_writing(config) as ledger:
        saver = Saver(ledger, config)
        if saver.save(history) == SaveOutcome.EXCLUDED:
            return f"Nothing saved: this project is excluded in {config.file}."
    mine_in_background(config)
    note = " Saving is paused." if Pauses(config.home).paused_since else ""
    if not saver.messages:
        return f"Nothing new in session {session}: it is already saved.{note}"
    return (
        f"Saved {counted(saver.messages, 'message')} of session {session}.{note}\n"
        f"Read it with: {to_type('show', session[:8], palace=config.named_palace)}"
    )


def _latest_history(config: Config) -> History:
    """Find the most recently written session that started in the current project."""
    root = project_folders.find_project(platform.getcwd(), config).root
    histories = [
        agent.history(platform.realpath(path))
        for agent in registry.all_live()
        for path in agent.find_histories(config)
        if os.path.isfile(path) and not session_files.is_subagent_transcript(path)
    ]
    for history in sorted(histories, key=lambda each: os.path.getmtime(each.path), reverse=True):
        folder = history.starting_folder()
        if folder and project_folders.find_project(folder, config).root == root:
            return history
    raise NotFoundError(
        f"Claude Code has no session for {root}; run this in a project where you have used it, "
        "or run `mempalace mine` to save every project."
    )
