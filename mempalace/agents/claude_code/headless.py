"""Asks Claude Code one question, with no tools, no hooks and no saved session."""

from mempalace.agents.headless import Question, Reply, failure, json_objects, run_program, total
from mempalace.core import platform
from mempalace.core.config import Config
from mempalace.core.files import write_atomically
from mempalace.core.json_lines import member, text

_SMALL_MODEL = "haiku"
# `--bare` would leave out the login of a subscription too.
_OPTIONS = ("--safe-mode", "--strict-mcp-config", "--no-session-persistence", "--tools", "")
_TOKENS = (
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
    "input_tokens",
    "output_tokens",
)


def ask(config: Config, question: Question) -> Reply:
    """Run `claude -p`, and return its answer."""
    instructions = platform.join(question.folder, "instructions.md")
    write_atomically(instructions, question.instructions.encode(), is_precious=False)
    command = ["claude", "-p", *_OPTIONS, "--system-prompt-file", instructions]
    # With "verbose" in the user's settings, the format `json` would change to a list.
    command += ["--output-format", "stream-json", "--verbose"]
    command += ["--model", question.model or _SMALL_MODEL]
    result = run_program(command, question.prompt, question.folder, question.timeout)
    events = {text(each.get("type")): each for each in json_objects(result.stdout)}
    outcome = events.get("result", {})
    if result.returncode or outcome.get("is_error", True):
        raise failure("Claude Code", result, text(outcome.get("result")))
    model = next(iter(member(outcome, "modelUsage")), "")
    return Reply(text(outcome.get("result")), model, total(member(outcome, "usage"), *_TOKENS))
