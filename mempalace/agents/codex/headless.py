"""Asks Codex one question, with no tools, no hooks and no saved session.

Codex has no one switch for that. Some tools come from its features, some from the user's MCP
servers, and the rest from the model's entry in its catalog.
"""

import json

from mempalace.agents import registry
from mempalace.agents.codex.settings import parse_toml
from mempalace.agents.headless import Question, Reply, failure, json_objects, run_program, total
from mempalace.agents.settings_edit import read_text
from mempalace.conversation.messages import Client
from mempalace.core import platform
from mempalace.core.config import Config
from mempalace.core.files import encode_json, write_atomically
from mempalace.core.json_lines import Record, member, objects, text

_SMALL_MODELS = ("-luna", "-mini")  # how their names end
_FEATURES_OFF = (
    "apps", "goals", "hooks", "image_generation", "memories", "multi_agent", "plugins",
    "shell_tool", "sleep_tool", "unbounded_connection_retries", "view_image",
)  # fmt: skip
_SETTINGS = (
    "approval_policy=never",
    "include_permissions_instructions=false",
    "notify=[]",
    "project_doc_max_bytes=0",
    "skills.include_instructions=false",
    "tools.experimental_request_user_input.enabled=false",
    "web_search=disabled",
)
_LEFT_OUT_OF_ENTRY = (
    "apply_patch_tool_type", "default_service_tier", "model_messages", "multi_agent_version",
    "tool_mode",
)  # fmt: skip


def ask(config: Config, question: Question) -> Reply:
    """Run `codex exec`, and return its answer."""
    folder = registry.live_agent(Client.CODEX).settings_folder(config)
    path = platform.join(folder, "config.toml")
    own = parse_toml(path, read_text(path))
    entry = _catalog_entry(question, own)
    catalog = platform.join(question.folder, "models.json")
    write_atomically(catalog, encode_json({"models": [entry]}), is_precious=False)
    servers = ",".join(f"{json.dumps(n)}={{enabled=false}}" for n in member(own, "mcp_servers"))
    # Codex refuses the name of a feature that its version lacks.
    features = _output_of(question, "features", "list").split()
    settings = [*_SETTINGS, f"model_catalog_json={catalog}", f"mcp_servers={{{servers}}}"]
    settings += (f"features.{name}=false" for name in _FEATURES_OFF if name in features)
    command = ["codex", "exec", "--ephemeral", "--skip-git-repo-check", "--json"]
    command += ["--sandbox", "read-only", "--model", entry["slug"]]
    command += (word for setting in settings for word in ("-c", setting))
    result = run_program([*command, "-"], question.prompt, question.folder, question.timeout)
    events = {text(each.get("type")): each for each in json_objects(result.stdout)}
    if result.returncode or "turn.completed" not in events:
        raise failure("Codex", result, text(events.get("error", {}).get("message")))
    answer = text(member(events.get("item.completed", {}), "item").get("text"))
    usage = member(events["turn.completed"], "usage")
    return Reply(answer, entry["slug"], total(usage, "input_tokens", "output_tokens"))


def _catalog_entry(question: Question, own: Record) -> Record:
    """Copy the chosen model's entry in Codex's catalog, with our instructions and no tools."""
    catalog = next(json_objects(_output_of(question, "debug", "models")), {})
    entries = objects(catalog.get("models"))
    name = question.model
    if not name and own.get("model_provider", "openai") != "openai":
        name = text(own.get("model"))  # another provider may have no other model
    named = [each for each in entries if each.get("slug") == name]
    small = [each for each in entries if text(each.get("slug")).endswith(_SMALL_MODELS)]
    entry = next(iter(named or small or entries), {})
    return {key: entry[key] for key in entry.keys() - _LEFT_OUT_OF_ENTRY} | {
        "slug": name or text(entry.get("slug")),
        "base_instructions": question.instructions,
        "shell_type": "disabled",
        "experimental_supported_tools": [],
        "supports_search_tool": False,
    }


def _output_of(question: Question, *arguments: str) -> str:
    """Run one of Codex's commands that asks no model, and return what it printed."""
    result = run_program(["codex", *arguments], "", question.folder, question.timeout)
    if result.returncode:
        raise failure("Codex", result)
    return result.stdout
