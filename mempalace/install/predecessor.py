"""Finds what MemPalace 3.x left on this machine: its palace, its other files and its hooks."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from mempalace.agents.claude_code import hook_settings
from mempalace.core import platform
from mempalace.core.commands import to_type
from mempalace.core.config import Config
from mempalace.core.errors import PalaceError
from mempalace.core.files import read_json_object
from mempalace.store import markers
from mempalace.store.opening import open_for_reading

DATABASE_NAME = "chroma.sqlite3"  # the database of a 3.x palace

_HOOK = re.compile(r"mempalace\S* hook run\b|\bmempal[_-][\w-]*hook\.sh")
_PALACE_SUBFOLDERS = ("", "palace", "*/palace", ".mempalace/palace", ".config/mempalace/palace")


def palaces_in(path: str) -> list[str]:
    """Find the MemPalace 3.x palaces at a path, or in the usual subfolders below it."""
    folder = platform.realpath(path if os.path.isdir(path) else os.path.dirname(path) or ".")
    for below in _PALACE_SUBFOLDERS:
        if found := glob.glob(platform.join(glob.escape(folder), below, DATABASE_NAME)):
            return sorted(platform.slashed(os.path.dirname(each)) for each in found)
    return []


def side_folders(palace: str, given: str, extras: Sequence[str], config: Config) -> list[str]:
    """List the folders that may hold a 3.x palace's facts, tunnels and identity file.

    A fresh install of MemPalace 3.x spread these over three folders.
    """
    above = os.path.dirname(palace)
    folders = [*extras, palace, above]
    if above.endswith("/.config/mempalace"):
        folders.append(platform.join(above.removesuffix("/.config/mempalace"), ".mempalace"))
    if os.path.isdir(given):
        folders += sorted(glob.glob(platform.join(glob.escape(given), "*", "")))
    return list(dict.fromkeys(map(platform.realpath, [*folders, config.home])))


def _unimported_palaces(config: Config) -> list[str]:
    """List the 3.x palaces in the usual places that this palace has not imported."""
    found = []
    for folder in config.predecessor_folders:
        with suppress(PalaceError, OSError):
            named = read_json_object(platform.join(folder, "config.json")).get("palace_path")
            if isinstance(named, str):
                found.append(platform.expanduser(named))
        found.append(platform.join(folder, "palace"))
    palaces = dict.fromkeys(map(platform.realpath, [config.palace, *found]))
    present = [palace for palace in palaces if os.path.isfile(platform.join(palace, DATABASE_NAME))]
    with suppress(PalaceError), open_for_reading(config.palace) as ledger:
        return [palace for palace in present if not markers.is_imported(ledger, palace)]
    return present


def advice(config: Config) -> Iterator[tuple[str, str | None]]:
    """Yield a sentence about each leftover of 3.x, with the command that fixes it, if any."""
    for palace in _unimported_palaces(config):
        command = to_type("import", palace, palace=config.named_palace)
        yield f"a palace of MemPalace 3.x is in {palace}, and is not imported", command
    in_force = hook_settings.settings_in_force(config)
    for path, values in {platform.abspath(path): values for path, values in in_force}.items():
        commands = hook_settings.other_commands(values)
        if old := ", ".join(f"`{each}`" for each in commands if _HOOK.search(each)):
            problem = f"{path} still has hooks of MemPalace 3.x, which save everything"
            yield f"{problem} a second time; remove those that run {old}", None
