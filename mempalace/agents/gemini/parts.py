"""Messages as the Gemini API has them, which Gemini CLI and its offspring Qwen Code both store."""

import json

from mempalace.agents.reading.translator import enclosing_tag
from mempalace.conversation.messages import CallOutcome
from mempalace.core.json_lines import Record, member, objects, text

_HOOK_START, _HOOK_END = "<hook_context>", "</hook_context>"
_CONTEXT_TAGS = ("hook_context", "session_context", "system-reminder")
_CONTEXT = (
    "Here is the user's editor context",
    "Here is the user's current editor context",
    "Here is a summary of changes in the user's ",
    "System: Please continue.",
)
_ATTACHED = "--- Content from referenced files ---"
_CANCELLED = "[Operation Cancelled]"
_REFUSALS = ("User denied", "User did not allow", "denied by policy")
_STARTED = ("Command moved to background", "Command is running in background")


def parts_of(content: object) -> list[Record]:
    """Turn content into a list of parts, whether it is a string, one part or several."""
    items = content if isinstance(content, list) else [content]
    return objects([{"text": item} if isinstance(item, str) else item for item in items])


def words_in(parts: list[Record]) -> str:
    """Join the text of some parts, without the model's thoughts."""
    return "".join(text(part.get("text")) for part in parts if not part.get("thought"))


def typed_text(content: object) -> str:
    """Extract what the user typed from the context that hooks, an editor and the client add.

    A part wholly within a tag is context, unless the tag is unknown and there is nothing else.
    """
    plain: list[str] = []
    tagged: list[str] = []
    for part in parts_of(content):
        words = without_hooks(text(part.get("text")))
        tag = enclosing_tag(words)
        if words.strip() == _ATTACHED:
            break
        if words and tag not in _CONTEXT_TAGS and not words.startswith(_CONTEXT):
            found = tagged if tag else plain
            found.append(words)
    return "".join(plain or tagged[:1])


def without_hooks(words: str) -> str:
    """Strip the context that hooks put in front of a prompt."""
    while words.startswith(_HOOK_START) and _HOOK_END in words:
        words = words.partition(_HOOK_END)[2].removeprefix("\n\n")
    return words


def output_of(part: Record) -> str:
    """Extract the text of a tool's response, or else give the response as JSON."""
    response = member(member(part, "functionResponse"), "response")
    plain = text(part.get("text") or response.get("output") or response.get("error"))
    return plain or (json.dumps(response, ensure_ascii=False) if any(response.values()) else "")


def outcome_of(status: object, output: str) -> str:
    """Tell how a tool call came out, from the client's status and the tool's output.

    The client reports success for any command that ran, whatever its exit code.
    """
    if status == "cancelled" or output.startswith(_CANCELLED):
        is_refused = any(words in output[:200] for words in _REFUSALS)
        return CallOutcome.REFUSED if is_refused else CallOutcome.INTERRUPTED
    if status == "error":
        return CallOutcome.REFUSED if _REFUSALS[-1] in output[:200] else CallOutcome.FAILED
    if output.startswith(("Command was cancelled", "Command was automatically cancelled")):
        return CallOutcome.INTERRUPTED
    is_done = status == "success" and not output.startswith(_STARTED)
    return CallOutcome.PASSED if is_done else CallOutcome.UNKNOWN


def is_logged(log: str, session: str, prompt: str) -> bool:
    """True if a session or its prompt is in `logs.json`, which only interactive runs write."""
    try:
        with open(log, encoding="utf-8", errors="replace") as file:
            logged = file.read()
    except OSError:
        return False
    return session in logged or json.dumps(prompt.strip(), ensure_ascii=False) in logged
