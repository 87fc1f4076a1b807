"""Decides which transcripts may be saved, by the user's exclusions and what `install` covered.

Every hook loads this, and most people exclude nothing, so the code that matches folders is imported
on use.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from mempalace.agents import records
from mempalace.agents.contract import History
from mempalace.agents.session_files import containing_file
from mempalace.conversation.cursor import SaveOutcome, SourceCursor, SourceKind
from mempalace.core import clock
from mempalace.core.config import Config
from mempalace.core.install_record import EVERY_PROJECT

if TYPE_CHECKING:
    from mempalace.store.connection import Ledger


def refusal(
    history: History, config: Config, scoped: bool = False, ledger: Ledger | None = None
) -> str | None:
    """Return why a transcript must not be saved, such as an exclusion, or None if it may be.

    A `scoped` save keeps to the projects and the times that `install` covered.
    """
    if (folder := history.starting_folder()) is None:
        return (
            SaveOutcome.FOREIGN
            if history.kind == SourceKind.TRANSCRIPT
            else SaveOutcome.NO_MESSAGES
        )
    if not folder and config.exclude and not history.has_messages():
        return SaveOutcome.UNCHANGED  # too early to tell which project it is

    def ended() -> int:
        """Return when the history was last written to, by its file or its last record."""
        modified = _modified_time(history.path)
        return min(modified, history.last_time() or modified)

    return refusal_in(folder, ended, config, scoped, lambda: _first_branch(history.path), ledger)


def refusal_in(
    folder: str,
    ended: Callable[[], int],
    config: Config,
    scoped: bool,
    branch: Callable[[], str] = str,
    ledger: Ledger | None = None,
) -> str | None:
    """Return why text from a folder must not be saved: excluded, out of scope or too old.

    Return None if it may be saved. `ended` gives the time of the text's last write.
    """
    if scoped and (config.scopes or config.other_scopes):
        if (since := _covered_since(folder, config)) is None:
            return SaveOutcome.OUT_OF_SCOPE
        if since and ended() < since:
            return SaveOutcome.BEFORE_INSTALL
    return SaveOutcome.EXCLUDED if is_excluded(folder, config, branch, ledger) else None


def quick_refusal(path: str, cursor: SourceCursor, config: Config) -> str | None:
    """Return why a file is outside what `install` covered, or None, without opening the file.

    A session that was saved on purpose, by a hook or by its path, is kept up to date until its
    project is uninstalled.
    """
    if not config.scopes:
        return None
    if cursor.is_new:
        return (
            SaveOutcome.BEFORE_INSTALL
            if _modified_time(path) < min(config.scopes.values())
            else None
        )
    was_left = config.other_scopes and _is_out_of_scope(cursor.state.get("folder", ""), config)
    return SaveOutcome.OUT_OF_SCOPE if was_left else None


def _modified_time(path: str) -> int:
    """Return a file's modification time, or now for a database, whose log may be newer."""
    return clock.modified(os.stat(path)) if containing_file(path) == path else clock.now()


def _first_branch(path: str) -> str:
    """Read the git branch on which a transcript began. A session in a database gives ""."""
    if containing_file(path) != path:
        return ""
    with open(path, "rb") as file:
        return records.first_branch(file)


def is_excluded(
    folder: str, config: Config, branch: Callable[[], str] = str, ledger: Ledger | None = None
) -> bool:
    """True if `exclude` covers a folder. With a `ledger`, an entry may also name its wing."""
    if not config.exclude:
        return False
    from mempalace.screen.excluded_folders import is_covered

    return is_covered(folder, config, branch, ledger)


def _covered_since(folder: str, config: Config) -> int | None:
    """Return the time from which the closest `install` covers a folder, or None if none does."""
    from mempalace.core.project_folders import closest_scope

    since = config.scopes.get(closest_scope(folder, config, config.scopes))
    if since is None or not config.other_scopes:
        return since
    closest = closest_scope(folder, config, config.scopes | config.other_scopes)
    if closest in config.other_scopes and closest in config.scope_palaces:
        return None  # it has a palace of its own
    return max(since, config.other_scopes.get(closest, 0))


def _is_out_of_scope(folder: str, config: Config) -> bool:
    """True if a folder was uninstalled or goes to another palace, and nothing else covers it."""
    from mempalace.core.project_folders import closest_scope

    is_other = closest_scope(folder, config, config.other_scopes) != EVERY_PROJECT
    return is_other and _covered_since(folder, config) is None
