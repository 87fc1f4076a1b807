"""The command with which a client takes a session up again."""

from __future__ import annotations

import shlex

from mempalace.core.model import Client

_RESUME = {
    Client.CLAUDE_CODE: ("claude", "--resume"),
    Client.CODEX: ("codex", "resume"),
    Client.GEMINI: ("gemini", "--resume"),
}


def resume_command(client: str, session_id: str, folder: str) -> str | None:
    if client not in _RESUME or session_id.startswith("-"):
        return None
    resume = shlex.join([*_RESUME[client], session_id])
    return f"cd {shlex.quote(folder)} && {resume}" if folder.startswith("/") else resume
