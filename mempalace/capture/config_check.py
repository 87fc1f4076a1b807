"""Finds mistakes in `config.json`, for `mine` and `doctor` to report."""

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
_NOT_A_NAME = r"""^[!^~"']|://|,\s|,[~/]|\||\.\*$|^\.?$"""


def find_problems(config: Config, transcripts: Iterable[str] = ()) -> list[str]:
    """Describe each mistake in the config file in one sentence.

    `transcripts` are any that lie outside the agents' own folders, which exclusions may match.
    """
    found = list(_describe_repeated_keys(config))
    found += [_describe_unknown_key(key, config) for key in config.unknown_keys]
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
            if _looks_misspelt(entry, folders, config):
                found.append(f"{about}, which matches no folder or session; check its spelling.")
    return found


def _describe_unknown_key(key: str, config: Config) -> str:
    """Say that a key is not a setting, and which setting it may have meant."""
    about = f'"{key}" in {config.file} is not a setting'
    meant = config_keys.likely_meant(key)
    if meant == "exclude":
        return f'{about}, and was taken for "exclude"; rename it.'
    advice = f'rename it if you meant "{meant}"' if meant else "correct or remove it"
    return f"{about}, and has no effect; {advice}."


def _describe_repeated_keys(config: Config) -> Iterator[str]:
    """Yield a warning for each setting that the config file has more than once."""
    keys: list[str] = []
    with suppress(OSError, ValueError), open(config.file, "rb") as file:
        keys = [key for key, _ in json.loads(file.read(), object_pairs_hook=list)]
    for key in sorted(config_keys.OURS):
        if keys.count(key) > 1:
            yield f'"{key}" is in {config.file} more than once and only the last counts; join them.'


def _is_on_disk(entry: Entry) -> bool:
    """True if an exclusion's folder exists. For a glob, the folder it looks in is enough."""
    for path in filter(platform.isabs, entry.paths):
        fixed = re.sub(r"/[^/]*[*?\[].*", "/", path)
        if os.path.isdir(path) or os.path.isdir(fixed) or any(map(os.path.isdir, glob(path))):
            return True
    return False


def _looks_misspelt(entry: Entry, folders: set[str], config: Config) -> bool:
    """True if an exclusion matches no session's folder, and cannot name a future project."""
    if any(excluded_folders.covered_by([entry], folder, config, str) for folder in folders):
        return False
    # A name may be that of a project to come, unless it differs from a known one only in case.
    return (
        any(map(is_absolute, entry.paths))
        or bool(re.search(_NOT_A_NAME, entry.text))
        or any(entry.covers(folder, ignoring_case=True) for folder in folders)
    )


def _session_folders(config: Config, others: Iterable[str]) -> set[str]:
    """Find the folders in which sessions started. One transcript of a project is enough."""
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
