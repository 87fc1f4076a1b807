"""The writers of every agent's history."""

from tests.support.agent_histories import ClaudeCode, Codex, Copilot, Gemini, Pi, Qwen
from tests.support.opencode_history import Opencode, Opencode2

WRITERS = (ClaudeCode, Codex, Gemini, Opencode, Opencode2, Copilot, Qwen, Pi)
