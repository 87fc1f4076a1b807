"""A hook typed in a terminal has no payload, so it saves this project's latest session."""

from __future__ import annotations

import os
import sys

from mempalace import projects
from mempalace.admission import Outcome
from mempalace.config import Config
from mempalace.errors import NotFoundError, PalaceError, describe
from mempalace.hooks.events import HANDLERS
from mempalace.ingest import Saver
from mempalace.ledger.connection import open_for_writing
from mempalace.pauses import Pauses
from mempalace.processes import mine_in_background
from mempalace.readers import claude_files
from mempalace.wording import counted, printable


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
    transcripts = [
        path
        for folder in config.transcript_folders
        for path in claude_files.find_in_projects(folder)
        if os.path.isfile(path) and not claude_files.is_subagent_transcript(path)
    ]
    for path in sorted(transcripts, key=os.path.getmtime, reverse=True):
        folder = claude_files.starting_folder(path)
        if folder and projects.find_project(folder, config).root == root:
            return path
    raise NotFoundError(
        f"Claude Code has no session for {root}; run this in a project where you have used it, "
        "or run `mempalace mine` to save every project."
    )
