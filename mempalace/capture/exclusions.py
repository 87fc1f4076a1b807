"""Which transcripts may be saved at all: the user's exclusions, and what `install` covered."""

from __future__ import annotations

import os

from mempalace.agents.claude_code import transcripts
from mempalace.core import clock, projects
from mempalace.core.config import EVERY_PROJECT, Config
from mempalace.ledger.conversations import sources
from mempalace.ledger.file.connection import Ledger


class Outcome:
    SAVED = "saved"
    UNCHANGED = "unchanged"
    UNFINISHED = "unfinished"
    EXCLUDED = "excluded in config"
    BEFORE_INSTALL = "ended before `install --no-backfill`"
    OUT_OF_SCOPE = "outside the projects that mempalace is installed in"
    FOREIGN = "not a conversation in a known format"
    OWN_EXPORT = "written by mempalace; `mempalace import` reads its JSON Lines"
    OLD_PALACE = "a palace of MemPalace 3.x, which `mempalace import` reads"
    NO_MESSAGES = "without any message"
    EMPTY = "empty"
    FORGOTTEN = "forgotten"
    OVERTAKEN = "being saved by another mine"


def opted_out(ledger: Ledger, config: Config, transcript: str) -> str | None:
    """A session that was taken up on purpose, by a hook or by its path, is kept up to date until
    its project is uninstalled."""
    covers_all = config.scopes == {EVERY_PROJECT: 0} and not any(config.other_scopes.values())
    if covers_all or not config.scopes:
        return None
    cursor = sources.load_cursor(ledger, transcript)
    if cursor.offset or cursor.seen:
        was_left = config.other_scopes and projects.was_left(cursor.state.get("folder", ""), config)
        return Outcome.OUT_OF_SCOPE if was_left else None
    modified = clock.modified(os.stat(transcript))
    if modified < min(config.scopes.values()):
        return Outcome.BEFORE_INSTALL
    if (folder := transcripts.starting_folder(transcript)) is None:
        return None  # another client's, whose reader knows its folder
    ended = min(modified, transcripts.last_timestamp(transcript) or modified)
    return scope_refusal(config, folder, ended) or None


def scope_refusal(config: Config, folder: str, ended: int) -> str:
    since = projects.covered_since(folder, config) if config.scopes else 0
    if since is None:
        return Outcome.OUT_OF_SCOPE
    return Outcome.BEFORE_INSTALL if ended < since else ""


def refusal_of(transcript: str, config: Config) -> str | None:
    """The `Outcome` that keeps a file out of the palace, if there is one."""
    folder = transcripts.starting_folder(transcript)
    if folder is None:
        return Outcome.FOREIGN
    if not folder and config.exclude and not transcripts.has_messages(transcript):
        return Outcome.UNCHANGED  # too early to tell which project it is
    return Outcome.EXCLUDED if projects.is_excluded(folder, config) else None
