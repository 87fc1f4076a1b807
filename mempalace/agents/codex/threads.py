"""What lies beside a rollout: the other threads, and the names that the user gave them."""

import os
from contextlib import suppress
from functools import lru_cache

from mempalace.agents.session_files import find_transcripts
from mempalace.core import platform
from mempalace.core.files import change_signature
from mempalace.core.json_lines import Record, decode, label, member, read_line

FOLDERS = ("sessions", "archived_sessions")


def name_of(rollout: str, thread: str) -> str:
    """Look up the name that the user last gave a Codex session, or "" if there is none."""
    with suppress(OSError):
        index = platform.join(_codex_home(rollout), "session_index.jsonl")
        lines = _read_cached(index, change_signature(os.stat(index)))
        if thread and (at := lines.rfind(f'"{thread}"'.encode())) >= 0:
            entry = decode(lines[lines.rfind(b"\n", 0, at) + 1 :].partition(b"\n")[0])
            return label(entry.get("thread_name")) if isinstance(entry, dict) else ""
    return ""


def find(rollout: str, thread: str) -> tuple[str, Record]:
    """Find another Codex session's file and header by its id, or "" and {} if it is gone."""
    folders = [platform.join(_codex_home(rollout), name) for name in FOLDERS]
    named = (p for f in folders for p in find_transcripts(f, (f"{thread.lower()}.jsonl",)))
    with suppress(OSError):
        beside = os.path.dirname(rollout)
        for path in list(named) or (platform.join(beside, name) for name in os.listdir(beside)):
            if path.endswith(".jsonl") and os.path.isfile(path):
                with open(path, "rb") as file:
                    first = decode(read_line(file))
                if isinstance(first, dict) and member(first, "payload").get("id") == thread:
                    return path, first["payload"]
    return "", {}


def _codex_home(rollout: str) -> str:
    """Return the Codex home folder that a transcript lies in, or else the transcript's folder."""
    homes = (rollout.rpartition(f"/{name}/")[0] for name in FOLDERS)
    return max(homes, key=len) or os.path.dirname(rollout)


@lru_cache(1)
def _read_cached(path: str, version: str) -> bytes:
    """Read a file, from the cache while its `version` is the same."""
    with open(path, "rb") as file:
        return file.read()
