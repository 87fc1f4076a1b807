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
LIVE = [agent.name for agent in AGENTS if agent.live or agent is DEFAULT]


def named(client: str | None) -> Agent:
    """Notes have no client, and a server may send sessions of one that we do not know."""
    return next((agent for agent in AGENTS if agent.name == client), Agent(client or "", "Claude"))


def live(name: str) -> LiveAgent:
    """Its code is imported now, so that a hook pays for no other agent's."""
    if name not in LIVE:
        raise PalaceError(f"There is no harness {name!r}; use one of {', '.join(LIVE)}.")
    if isinstance(row := named(name), LiveAgent):
        return row
    module, _, attribute = row.live.partition(":")
    make = getattr(__import__(f"mempalace.agents.{module}", fromlist=[attribute]), attribute)
    agent: LiveAgent = make(row.name, row.assistant, row.translator, row.resume, title=row.title)
    return agent


def all_live() -> list[LiveAgent]:
    """The default one first."""
    return [live(name) for name in sorted(LIVE, key=lambda name: name != DEFAULT.name)]
