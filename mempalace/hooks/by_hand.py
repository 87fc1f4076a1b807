"""A hook typed in a terminal has no payload, so it saves this project's latest session."""

from __future__ import annotations

import os
import sys

from mempalace.agents.claude_code import transcripts
from mempalace.capture.exclusions import Outcome
from mempalace.capture.save import Saver
from mempalace.core import projects
from mempalace.core.config import Config
from mempalace.core.errors import NotFoundError, PalaceError, describe
from mempalace.core.pauses import Pauses
from mempalace.core.processes import mine_in_background
from mempalace.core.wording import counted, printable
from mempalace.hooks.events import HANDLERS
from mempalace.ledger.file.connection import open_for_writing


def run_by_hand(name: str, palace: str | None) -> int:
    try:
        if name not in HANDLERS:
            raise PalaceError(f"Name a hook: {', '.join(HANDLERS)}.")
        print(printable(_save_latest(Config(palace))), flush=True)
    except (PalaceError, OSError) as error:
        print(f"Error: {printable(describe(error))}", file=sys.stderr)
        return 1
    return 0


def _save_latest(config: Config) -> str:
    transcript = _latest_transcript(config)
    session = os.path.basename(transcript).removesuffix(".jsonl")
    with open_for_writing(config) as ledger:
        saver = Saver(ledger, config)
        if saver.save(transcript) == Outcome.EXCLUDED:
            return f"Nothing saved: this project is excluded in {config.file}."
    mine_in_background(config)
    note = " Saving is paused." if Pauses(config.home).paused_since else ""
    if not saver.messages:
        return f"Nothing new in session {session}: it is already saved.{note}"
    return (
        f"Saved {counted(saver.messages, 'message')} of session {session}.{note}\n"
        f"Read it with: mempalace show {session[:8]}"
    )


def _latest_transcript(config: Config) -> str:
    root = projects.find_project(os.getcwd(), config).root
    paths = [
        path
        for folder in config.transcript_folders
        for path in transcripts.find_in_projects(folder)
        if os.path.isfile(path) and not transcripts.is_subagent_transcript(path)
    ]
    for path in sorted(paths, key=os.path.getmtime, reverse=True):
        folder = transcripts.starting_folder(path)
        if folder and projects.find_project(folder, config).root == root:
            return path
    raise NotFoundError(
        f"Claude Code has no session for {root}; run this in a project where you have used it, "
        "or run `mempalace mine` to save every project."
    )
