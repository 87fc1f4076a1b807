"""The table of agents and chat formats. A file is offered to each translator in this order."""

from mempalace.agents.claude_code.agent import ClaudeCode
from mempalace.agents.contract import Agent, LiveAgent, load_class
from mempalace.conversation.messages import Client
from mempalace.core.errors import PalaceError

DEFAULT: LiveAgent = ClaudeCode()
AGENTS = (
    Agent(Client.CODEX, "Codex", "codex.rollout:Codex", "codex resume"),
    Agent(Client.GEMINI, "Gemini", "gemini.chat:Gemini", "gemini --resume", "Gemini CLI"),
    Agent(Client.OPENCODE, "opencode", "", "opencode -s"),  # a database, and no file to offer
    Agent(Client.COPILOT, "Copilot", "copilot.events:Copilot", "copilot --resume=", "Copilot CLI"),
    Agent(Client.QWEN, "Qwen", "qwen.chat:Qwen", "qwen --resume", "Qwen Code"),
    Agent(Client.PI, "pi", "pi.session:Pi", "pi --session"),
    Agent(Client.CURSOR, "Cursor", "cursor:Cursor"),
    Agent(Client.AIDER, "aider", "aider:Aider"),
    Agent(Client.CHATGPT, "ChatGPT", "chatgpt:ChatGPT"),
    Agent(Client.CLAUDE_AI, "Claude", "claude_ai:ClaudeAi"),
    DEFAULT,
    Agent(Client.CHAT_LOG, "AI"),  # plain text, which is tried last
)
# The agents that hooks save. Each has a `LiveAgent` in its folder: codex/agent.py has `CodexAgent`.
LIVE = [
    DEFAULT.name,
    Client.CODEX,
    Client.GEMINI,
    Client.OPENCODE,
    Client.COPILOT,
    Client.QWEN,
    Client.PI,
]
# The agents that can be asked one question. Each has a function that does so, for `load_class`.
HEADLESS: dict[str, str] = {
    Client.CLAUDE_CODE: "claude_code.headless:ask",
    Client.CODEX: "codex.headless:ask",
    Client.GEMINI: "gemini.headless:ask",
}


def agent_named(client: str | None) -> Agent:
    """Look up an agent by its client's name, or make a stand-in for a missing or unknown name.

    Notes have no client, and a server may send one that this version does not know.
    """
    return next((agent for agent in AGENTS if agent.name == client), Agent(client or "", "Claude"))


def title_of(client: str) -> str:
    """Return a client's product name, or else the name that it is stored under."""
    titles: dict[str, str] = {Client.CHAT_LOG: "Chat log", Client.LEGACY: "MemPalace 3"}
    return titles.get(client) or next((a.title for a in AGENTS if a.name == client), client)


def live_agent(name: str) -> LiveAgent:
    """Import and return the agent of this name that hooks can save, or raise if there is none."""
    if name not in LIVE:
        raise PalaceError(f"There is no harness {name!r}; use one of {', '.join(LIVE)}.")
    if isinstance(row := agent_named(name), LiveAgent):
        return row
    make = load_class(f"{name}.agent:{name.title()}Agent")
    agent: LiveAgent = make(row.name, row.assistant, row.translator, row.resume, row.title)
    return agent


def all_live() -> list[LiveAgent]:
    """Load every agent that hooks can save, the default one first."""
    return list(map(live_agent, LIVE))
