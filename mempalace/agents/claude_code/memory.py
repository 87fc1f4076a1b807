"""Where Claude Code keeps its notes about a project, which `autoMemoryDirectory` can change."""

import os
from collections.abc import Iterable, Iterator

from mempalace.agents.claude_code.levels import Levels
from mempalace.agents.contract import MovedMemory
from mempalace.agents.session_files import find_transcripts
from mempalace.core import platform
from mempalace.core.config import Config
from mempalace.core.errors import ConfigError
from mempalace.core.files import is_within, read_json_object, resolved
from mempalace.core.json_lines import member, text
from mempalace.core.project_folders import find_project, is_home_or_above

_SETTING = "autoMemoryDirectory"
_INDEX = "MEMORY.md"


def notes_in(folder: str) -> list[str]:
    """List the notes in a memory folder, except links."""
    found = find_transcripts(folder, (".md", ".txt")) if os.path.isdir(folder) else ()
    return [path for path in found if not os.path.islink(path)]


def find_moved(config: Config, started_in: Iterable[str]) -> Iterator[MovedMemory]:
    """Yield each memory folder that the settings name for sessions in these folders."""
    for_all = _named_folder(config, None)
    projects: dict[str, set[str]] = {for_all: set()}
    for folder in started_in:
        root = find_project(folder, config).root
        for each in {folder, root}:
            projects.setdefault(_named_folder(config, each), set()).add(root)
    projects.pop("", None)
    for memory in projects:
        # Notes in a folder within another are listed with both.
        overlapping = [
            each for each in projects if is_within(each, memory) or is_within(memory, each)
        ]
        users = sorted({root for each in overlapping for root in projects[each]})
        is_shared = for_all in overlapping or len(users) > 1
        yield MovedMemory(notes_in(memory), users, is_shared)


def _named_folder(config: Config, project: str | None) -> str:
    """Find the memory folder that the strongest setting names, or "" if that is not to be read.

    The client ignores a relative path and the home folder, and does not then try a weaker setting.
    """
    for path, values in reversed(Levels(config, project).all):
        if _SETTING not in values:
            continue
        named = platform.expanduser(text(values[_SETTING]))
        folder = resolved(named) if platform.isabs(named) else ""
        if not folder or is_home_or_above(folder):
            return ""
        is_projects = path.startswith(f"{project}/.claude/") and not path.startswith(
            f"{config.claude_folder}/"
        )
        if project and is_projects and not _may_follow(config, project, path, folder):
            return ""
        return folder
    return ""


def _may_follow(config: Config, project: str, settings: str, folder: str) -> bool:
    """True if a folder that a project's settings name may be read.

    Those may have come with the repository. So the folder must have the index that the client
    writes, and must not be another project's. For the file that is meant to be checked in, it must
    also lie within the project, unless the user has trusted that.
    """
    if not os.path.isfile(platform.join(folder, _INDEX)):
        return False
    if any(is_within(folder, resolved(each)) for each in config.transcript_folders):
        return False
    if settings.endswith(".local.json") or is_within(folder, resolved(project)):
        return True
    try:
        known = member(read_json_object(config.claude_state_file), "projects")
    except (ConfigError, OSError):
        return False
    return any(
        is_within(project, each) and member(known, each).get("hasTrustDialogAccepted") is True
        for each in known
    )
