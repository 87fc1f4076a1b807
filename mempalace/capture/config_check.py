"""Finds what in `config.json` cannot work as meant, for `mine` and `doctor` to report."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from glob import glob

from mempalace.agents import registry, session_files
from mempalace.core import config_keys, platform
from mempalace.core.config import Config
from mempalace.core.errors import PalaceError
from mempalace.core.files import is_absolute
from mempalace.screen import excluded_folders
from mempalace.screen.exclusion_entries import Entry

# A negation, an address, a list in one string, quotes, a regular expression, or no name at all.
_NO_NAME = r"""^[!^~"']|://|,\s|,[~/]|\||\.\*$|^\.?$"""


def problems(config: Config, transcripts: Iterable[str] = ()) -> list[str]:
    """A sentence for each. `transcripts` are any that lie outside the agents' own folders."""
    found = [*_repeated_keys(config), *(_unknown(key, config) for key in config.unknown_keys)]
    found += [
        f'"also_mine" in {config.file} names {folder}, which is not a folder; check its spelling.'
        for folder in config.also_mine
        if not os.path.isdir(folder)
    ]
    folders: set[str] | None = None
    for entry in excluded_folders.entries(config):
        about = f'"exclude" in {config.file} has "{entry.text}"'
        if entry.unset:
            effect = "nothing is saved" if entry.is_unbounded else "it stands for any folder"
            found.append(
                f"{about}, but {entry.unset[0]} is not set here, so {effect}; write the folder out."
            )
        elif not _is_on_disk(entry):
            folders = _session_folders(config, transcripts) if folders is None else folders
            if _matches_nothing(entry, folders, config):
                found.append(f"{about}, which matches no folder or session; check its spelling.")
    return found


def _unknown(key: str, config: Config) -> str:
    about, meant = f'"{key}" in {config.file} is not a setting', config_keys.likely_meant(key)
    if meant == "exclude":
        return f'{about}, and was taken for "exclude"; rename it.'
    advice = f'rename it if you meant "{meant}"' if meant else "correct or remove it"
    return f"{about}, and has no effect; {advice}."


def _repeated_keys(config: Config) -> Iterator[str]:
    keys: list[str] = []
    with suppress(OSError, ValueError), open(config.file, "rb") as file:
        keys = [key for key, _ in json.loads(file.read(), object_pairs_hook=list)]
    for key in sorted(config_keys.OURS):
        if keys.count(key) > 1:
            yield f'"{key}" is in {config.file} more than once and only the last counts; join them.'


def _is_on_disk(entry: Entry) -> bool:
    """For a glob, it is enough that the folder in which it looks is there."""
    for path in filter(platform.isabs, entry.paths):
        fixed = re.sub(r"/[^/]*[*?\[].*", "/", path)
        if os.path.isdir(path) or os.path.isdir(fixed) or any(map(os.path.isdir, glob(path))):
            return True
    return False


def _matches_nothing(entry: Entry, folders: set[str], config: Config) -> bool:
    if any(excluded_folders.covered_by([entry], folder, config, str) for folder in folders):
        return False
    # A name may be that of a project to come, unless it differs from a known one only in case.
    return (
        any(map(is_absolute, entry.paths))
        or bool(re.search(_NO_NAME, entry.text))
        or any(entry.covers(folder, ignoring_case=True) for folder in folders)
    )


def _session_folders(config: Config, others: Iterable[str]) -> set[str]:
    """An agent keeps each project's transcripts together, so one of them speaks for all."""
    own = {
        os.path.dirname(path) if os.path.isfile(path) else path: agent.history(path)
        for agent in registry.all_live()
        for path in agent.find_histories(config)
    }
    folders = set()
    for history in (*own.values(), *map(registry.DEFAULT.history, others)):
        with suppress(OSError, PalaceError):
            if session_files.exists(history.path):
                folders.add(history.starting_folder() or "")
    return folders - {""}
