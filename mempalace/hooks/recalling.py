"""The handler of the hooks that recall. They answer nothing if anything goes wrong.

Most events recall nothing, so each step imports what it needs only once it is reached.
"""

import os
from importlib import import_module

from mempalace.agents.contract import HookAnswer, HookPayload
from mempalace.core import clock
from mempalace.core.config import Config, Moment
from mempalace.core.json_lines import Record

_LOCK_PATIENCE = 0.2
_MAX_PROMPT = 5_000  # characters
_MAX_OUTPUT = 12_000  # characters at each end
_FAILURE_SIGNS = ("FAIL", "fail", "rror", "ERROR", "panic", "xception", "fatal", "not ok")


def recall(name: str, payload: HookPayload, config: Config) -> HookAnswer:
    """Find the memories that bear on an event, and return them as context for the agent."""
    moment = _moment_of(name, payload)
    text = _trigger_text(moment, payload) if moment in config.recall_moments else None
    if text is None:
        return HookAnswer()
    request = {
        "moment": moment,
        "text": text,
        "folder": config.project_folder or payload.folder,
        "session": payload.session_id,
        "subagent": payload.subagent,
    }
    served = _ask_running_server(config, request) if moment == Moment.PROMPT else None
    if served and not served["items"]:
        return HookAnswer()
    from mempalace.recall.unasked import injection
    from mempalace.recall.unasked.state import Item, RecallTrigger
    from mempalace.store import features
    from mempalace.store.opening import damage_marker, ledger_path, open_for_writing

    palace = config.palace
    if not os.path.isfile(ledger_path(palace)) or os.path.exists(damage_marker(palace)):
        return HookAnswer()
    trigger = RecallTrigger(**request)
    with open_for_writing(config, _LOCK_PATIENCE, catch_up=False) as ledger:
        if served:
            items = [Item(*each) for each in served["items"]]
        else:
            # Only these two moments quote rules or commits.
            needs_derived = moment in (Moment.SUBAGENT, Moment.FAILURE)
            with features.current_snapshot(ledger) if needs_derived else ledger.snapshot():
                items = injection.find_items(ledger, config, trigger, clock.now())
        if not items or _is_paused(config):
            return HookAnswer()
        injected = injection.inject(ledger, trigger, items, clock.now())
    return HookAnswer(context=injected.context, notice=injected.notice)


def _ask_running_server(config: Config, request: Record) -> Record | None:
    """Ask a running MCP server, whose model is loaded, what to recall. None if none answers."""
    from mempalace.recall.unasked import prompt_client

    # What adds the server's items to the context is loaded while the server works.
    return prompt_client.ask(
        config, request, lambda: import_module("mempalace.recall.unasked.injection")
    )


def _moment_of(name: str, payload: HookPayload) -> str:
    """Classify a hook's event as a prompt, a subagent's start, a file read or a tool failure."""
    if name == "prompt":
        return Moment.PROMPT
    if name == "subagent" or payload.starts_subagent:
        return Moment.SUBAGENT
    return Moment.READ if payload.file_read else Moment.FAILURE


def _trigger_text(moment: str, payload: HookPayload) -> str | None:
    """Return the prompt, file path or failed output to find memories for, or None if none."""
    if moment == Moment.PROMPT:
        from mempalace.recall.unasked.subjects import search_text_of

        return payload.prompt[:_MAX_PROMPT] if search_text_of(payload.prompt) else None
    if moment == Moment.FAILURE:
        return payload.output if has_failed(payload) else None
    return payload.file_read


def has_failed(payload: HookPayload) -> bool:
    """True if a tool call failed with some output, even where a pipe hid its exit status."""
    output = payload.output[:_MAX_OUTPUT] + payload.output[-_MAX_OUTPUT:]
    if payload.has_failed or "|" not in payload.command:
        return payload.has_failed and bool(output)
    if not any(sign in output.replace("0 fail", "") for sign in _FAILURE_SIGNS):
        return False
    from mempalace.work.shell.outcomes import FAILED, PASSED, runs_of

    runs = runs_of(payload.command, PASSED, payload.output)
    return any(run.is_work and run.outcome == FAILED for run in runs)


def _is_paused(config: Config) -> bool:
    """True if the user has paused saving."""
    from mempalace.screen.pauses import Pauses

    return Pauses(config.home).paused_since is not None
