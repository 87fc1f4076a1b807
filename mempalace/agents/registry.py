"""The table of agents and chat formats. A file is offered to each translator in this order."""

from __future__ import annotations

from mempalace.agents.claude_code.agent import ClaudeCode
from mempalace.agents.contract import Agent, LiveAgent
from mempalace.core.errors import PalaceError
from mempalace.core.model import Client

DEFAULT: LiveAgent = ClaudeCode()
AGENTS = (
    Agent(Client.CODEX, "Codex", "codex:Codex", resume="codex resume"),
    Agent(Client.GEMINI, "Gemini", "gemini:Gemini", resume="gemini --resume"),
    Agent(Client.CHATGPT, "ChatGPT", "chatgpt:ChatGPT"),
    Agent(Client.CLAUDE_AI, "Claude", "claude_ai:ClaudeAi"),
    DEFAULT,
    Agent(Client.CHAT_LOG, "AI"),  # plain text, which is tried last
)
LIVE = {agent.name: agent for agent in AGENTS if isinstance(agent, LiveAgent)}


def named(client: str | None) -> Agent:
    """Notes have no client, and a server may send sessions of one that we do not know."""
    return next((agent for agent in AGENTS if agent.name == client), Agent(client or "", "Claude"))


def live(name: str) -> LiveAgent:
    if name not in LIVE:
        raise PalaceError(f"There is no harness {name!r}; use {' or '.join(LIVE)}.")
    return LIVE[name]
