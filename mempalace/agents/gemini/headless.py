"""Asks Gemini CLI one question, with no tools, no hooks and no saved session.

It always saves its session, so it is given a home of its own that has only the user's login.
"""

import shutil
from contextlib import suppress

from mempalace.agents import registry
from mempalace.agents.headless import Question, Reply, failure, json_objects, run_program, total
from mempalace.agents.settings_edit import read_settings
from mempalace.conversation.messages import Client
from mempalace.core import platform
from mempalace.core.config import Config
from mempalace.core.files import encode_json, write_atomically
from mempalace.core.json_lines import member, text

_SMALL_MODEL = "flash-lite"
_LOGIN_FILES = (".env", "gemini-credentials.json", "google_accounts.json", "oauth_creds.json")
_KEPT_SETTINGS = ("privacy", "security")
_SETTINGS = {
    "context": {"includeDirectoryTree": False},
    "experimental": {"enableAgents": False},
    "general": {"enableAutoUpdate": False},
    "hooksConfig": {"enabled": False},
    "skills": {"enabled": False},
    "tools": {"core": []},
}


def ask(config: Config, question: Question) -> Reply:
    """Run `gemini` with the prompt on its input, and return its answer."""
    theirs = registry.live_agent(Client.GEMINI).settings_folder(config)
    ours = platform.join(question.folder, ".gemini")
    own = read_settings(platform.join(theirs, "settings.json"))
    settings = {key: own[key] for key in _KEPT_SETTINGS if key in own} | _SETTINGS
    write_atomically(platform.join(ours, "settings.json"), encode_json(settings), is_precious=False)
    for name in _LOGIN_FILES:
        with suppress(FileNotFoundError):
            shutil.copy(platform.join(theirs, name), ours)
    instructions = platform.join(ours, "system.md")
    write_atomically(instructions, question.instructions.encode(), is_precious=False)
    variables = {"GEMINI_CLI_HOME": question.folder, "GEMINI_SYSTEM_MD": instructions}
    command = ["gemini", "--skip-trust", "--output-format", "json"]
    command += ["--model", question.model or _SMALL_MODEL]
    result = run_program(command, question.prompt, question.folder, question.timeout, variables)
    outcome = next(json_objects(f"{result.stdout}\n{result.stderr}"), {})
    if result.returncode or "response" not in outcome:
        raise failure("Gemini CLI", result, text(member(outcome, "error").get("message")))
    models = member(member(outcome, "stats"), "models")
    tokens = sum(total(member(member(models, name), "tokens"), "total") for name in models)
    return Reply(text(outcome["response"]), next(iter(models), ""), tokens)
