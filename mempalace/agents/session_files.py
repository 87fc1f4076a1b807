"""How a session's files lie beside each other. The archive goes by this for every agent.

ID.jsonl                 the conversation
ID/subagents/            its subagents' conversations
ID/tool-results/         output that was too large for it
"""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterator

from mempalace.core import json_lines, platform
from mempalace.core.json_lines import Record, label

COMPRESSED = ".jsonl.zst"


def find_transcripts(folder: str, endings: tuple[str, ...] = (".jsonl",)) -> Iterator[str]:
    """Every file with such an ending below a folder, except the side files of a transcript.

    A folder that cannot be listed is given too, so that whoever opens it reports why.
    """
    errors: list[OSError] = []
    for parent, folders, names in platform.walk(folder, onerror=errors.append):
        found = {name for name in names if name.lower().endswith(endings)}
        folders[:] = sorted(name for name in folders if f"{name}.jsonl" not in found)
        yield from (platform.join(parent, name) for name in sorted(found))
    yield from (error.filename for error in errors if why_unreadable(error.filename))


def inner_folders(folder: str) -> list[str]:
    """Where an agent keeps one folder for each project."""
    try:
        return [platform.join(folder, name) for name in sorted(os.listdir(folder))]
    except OSError:
        return []


def why_unreadable(path: str) -> OSError | None:
    """Why a file cannot be looked at or a folder listed, unless that is because it is gone."""
    try:
        if stat.S_ISDIR(os.stat(path).st_mode):
            os.listdir(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        return error
    return None


def holder(path: str) -> str:
    """The file that has a history. One in a database has the path DATABASE/SESSION."""
    above, name = os.path.split(path)
    return above if is_session_name(name) and os.path.isfile(above) else path


def is_session_name(name: str) -> bool:
    return name.startswith("ses") and name.replace("_", "").replace("-", "").isalnum()


def exists(path: str) -> bool:
    return os.path.isfile(path) or holder(path) != path


def side_folder(transcript: str) -> str:
    return transcript.removesuffix(".jsonl") if transcript.endswith(".jsonl") else f"{transcript}.d"


def transcript_of(path: str) -> str:
    """The transcript that a side file belongs to, going by its path; a transcript is its own."""
    for folder in ("/subagents/", "/tool-results/"):
        if folder in path:
            return path.rpartition(folder)[0] + ".jsonl"
    return os.path.dirname(path) + ".jsonl" if path.endswith(".json") else path


def session_of(path: str) -> str:
    """The id of the session that a file belongs to, going by its path."""
    return json_lines.label(os.path.basename(transcript_of(path)).removesuffix(".jsonl"))


def side_file_key(path: str) -> str:
    """SESSION/NAME, by which a side file is known wherever its session lies."""
    return f"{session_of(path)}/{label(os.path.basename(path))}"


def has_records(path: str, transcript: str) -> bool:
    """Whether one of a session's files is a conversation, and not a side file."""
    return path == transcript or is_subagent_transcript(path)


def is_subagent_transcript(path: str) -> bool:
    name = os.path.basename(path)
    return name.startswith("agent-") and name.endswith(".jsonl")


def is_prompt_log(path: str) -> bool:
    """Gemini CLI's copy of what was typed, which release 0.1 took for a conversation."""
    return path.endswith("/logs.json")


def first_state(transcript: str, modified: int) -> Record:
    """What stands in for a session, folder or time that the records do not give."""
    parent, name = os.path.split(transcript)
    session = label(name.removesuffix(".jsonl"))
    home = label(os.path.basename(parent))
    return {"session": session, "folder": home, "home": home, "time": modified}


def folder_name(folder: str) -> str:
    """What Claude Code calls the folder that holds a project's transcripts."""
    return re.sub("[^A-Za-z0-9]", "-", folder)[:200]
