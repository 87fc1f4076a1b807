"""The handler of the hooks that recall. They answer nothing if anything goes wrong.

Most events recall nothing, so each step imports what it needs only once it is reached.
"""

import os
from importlib import import_module

from mempalace.agents.contract import HookAnswer, HookPayload
from mempalace.core import clock
from mempalace.core.config import Config, Moment
from mempalace.core.json_lines import Record
from mempalace.work.shell.printed import may_hide_failure

_LOCK_PATIENCE = 0.2
_MAX_PROMPT = 5_000  # characters


def recall(name: str, payload: HookPayload, config: Config) -> HookAnswer:
    """Find the memories that bear on an event, and return them as context for the agent."""
    moment = _moment_of(name, payload)
    text = _trigger_text(moment, payload, config) if moment in config.recall_moments else None
    if text is None:
        return HookAnswer()
    request: Record = {
        "moment": moment,
        "text": text,
        "folder": config.project_folder or payload.folder,
        "session": payload.session_id,
        "subagent": payload.subagent,
        "command": payload.command,
        "has_failed": payload.has_failed,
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
            # Only these two moments quote rules or failures.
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
    """Classify a hook's event as a prompt, a subagent's start or a command that may have failed."""
    if name == "prompt":
        return Moment.PROMPT
    return Moment.SUBAGENT if name == "subagent" or payload.starts_subagent else Moment.FAILURE


def _trigger_text(moment: str, payload: HookPayload, config: Config) -> str | None:
    """Return the prompt or the output to find memories for, or None if there can be none."""
    if moment == Moment.PROMPT:
        from mempalace.recall.unasked.subjects import search_text_of

        return payload.prompt[:_MAX_PROMPT] if search_text_of(payload.prompt) else None
    if moment == Moment.SUBAGENT:
        return ""
    if not payload.output or not (payload.has_failed or may_hide_failure(payload.command)):
        return None
    from mempalace.work.fix.failure_index import may_be_known

    return payload.output if may_be_known(config.palace, payload.output) else None


def _is_paused(config: Config) -> bool:
    """True if the user has paused saving."""
    from mempalace.screen.pauses import Pauses

    return Pauses(config.home).paused_since is not None
