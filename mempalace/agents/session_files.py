"""How a session's files lie beside each other. The archive goes by this for every agent.

ID.jsonl                 the conversation
ID/subagents/            its subagents' conversations
ID/tool-results/         output that was too large for it
"""

import os
import re
import stat
from collections.abc import Iterator

from mempalace.core import json_lines, platform
from mempalace.core.json_lines import Record, label

COMPRESSED = ".jsonl.zst"


def find_transcripts(folder: str, endings: tuple[str, ...] = (".jsonl",)) -> Iterator[str]:
    """Yield every file with such an ending below a folder, except a transcript's side files.

    A folder that cannot be listed is given too, so that whoever opens it reports why.
    """
    errors: list[OSError] = []
    for parent, folders, names in platform.walk(folder, onerror=errors.append):
        found = {name for name in names if name.lower().endswith(endings)}
        folders[:] = sorted(name for name in folders if f"{name}.jsonl" not in found)
        yield from (platform.join(parent, name) for name in sorted(found))
    yield from (error.filename for error in errors if why_unreadable(error.filename))


def paths_in(folder: str) -> list[str]:
    """List the paths in a folder, sorted, or none if it cannot be read."""
    try:
        return [platform.join(folder, name) for name in sorted(os.listdir(folder))]
    except OSError:
        return []


def why_unreadable(path: str) -> OSError | None:
    """Return the error from looking at a file or listing a folder, unless it is just gone."""
    try:
        if stat.S_ISDIR(os.stat(path).st_mode):
            os.listdir(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        return error
    return None


def containing_file(path: str) -> str:
    """Return the real file behind a history's path: for DATABASE/SESSION, the database."""
    above, name = os.path.split(path)
    return above if is_session_name(name) and os.path.isfile(above) else path


def is_session_name(name: str) -> bool:
    """True if a name looks like the id of a session in opencode's database."""
    return name.startswith("ses") and name.replace("_", "").replace("-", "").isalnum()


def exists(path: str) -> bool:
    """True if a history's file, or the database that holds it, is there."""
    return os.path.isfile(path) or containing_file(path) != path


def side_folder(transcript: str) -> str:
    """Return the folder with a transcript's subagents and large outputs."""
    return transcript.removesuffix(".jsonl") if transcript.endswith(".jsonl") else f"{transcript}.d"


def transcript_of(path: str) -> str:
    """Return the transcript that a side file's path belongs to. A transcript is its own."""
    for folder in ("/subagents/", "/tool-results/"):
        if folder in path:
            return path.rpartition(folder)[0] + ".jsonl"
    return os.path.dirname(path) + ".jsonl" if path.endswith(".json") else path


def session_of(path: str) -> str:
    """Return the id of the session that a file belongs to, going by its path."""
    return json_lines.label(os.path.basename(transcript_of(path)).removesuffix(".jsonl"))


def side_file_key(path: str) -> str:
    """Return "SESSION/NAME" for a file stored beside a transcript, a key that survives a move."""
    return f"{session_of(path)}/{label(os.path.basename(path))}"


def is_transcript_path(path: str, transcript: str) -> bool:
    """True if a file is the session's transcript or a subagent's, and not tool output or such."""
    return path == transcript or is_subagent_transcript(path)


def is_subagent_transcript(path: str) -> bool:
    """True if a file is named like a subagent's transcript: `agent-*.jsonl`."""
    name = os.path.basename(path)
    return name.startswith("agent-") and name.endswith(".jsonl")


def is_prompt_log(path: str) -> bool:
    """True for Gemini CLI's log of typed prompts, which release 0.1 took for a conversation."""
    return path.endswith("/logs.json")


def initial_state(transcript: str, modified: int) -> Record:
    """Make a reader's first state: a session, folder and time for records that give none."""
    parent, name = os.path.split(transcript)
    session = label(name.removesuffix(".jsonl"))
    home = label(os.path.basename(parent))
    return {"session": session, "folder": home, "home": home, "time": modified}


def folder_name(folder: str) -> str:
    """Return Claude Code's name for the folder that holds a project's transcripts."""
    return re.sub("[^A-Za-z0-9]", "-", folder)[:200]
