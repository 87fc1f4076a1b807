"""The hooks that recall. They say nothing if anything goes wrong, and most often in any case."""

from __future__ import annotations

import os

from mempalace.agents.contract import HookAnswer, HookPayload
from mempalace.core import clock
from mempalace.core.config import Config, Moment
from mempalace.core.json_lines import Record

_LOCK_PATIENCE = 0.2
_READ_PROMPT = 5_000  # characters
_READ_OUTPUT = 12_000  # characters at each end
_SIGNS = ("FAIL", "fail", "rror", "ERROR", "panic", "xception", "fatal", "not ok")


def answer(name: str, payload: HookPayload, config: Config) -> HookAnswer:
    moment = _moment(name, payload)
    if moment not in config.recall_moments or (text := _text(moment, payload)) is None:
        return HookAnswer()
    asked = {
        "moment": moment,
        "text": text,
        "folder": config.project_folder or payload.folder,
        "session": payload.session_id,
        "subagent": payload.subagent,
    }
    served = _ask_a_server(config, asked) if moment == Moment.PROMPT else None
    if served and not served["items"]:
        return HookAnswer()
    from mempalace.recall.unasked import giving
    from mempalace.recall.unasked.situation import Item, RecallTrigger
    from mempalace.store import features
    from mempalace.store.opening import damage_marker, ledger_path, open_for_writing

    palace = config.palace
    if not os.path.isfile(ledger_path(palace)) or os.path.exists(damage_marker(palace)):
        return HookAnswer()
    occasion = RecallTrigger(**asked)
    with open_for_writing(config, _LOCK_PATIENCE, catch_up=False) as ledger:
        if served:
            items = [Item(*each) for each in served["items"]]
        else:
            # Only these two moments quote rules or commits.
            needs_derived = moment in (Moment.SUBAGENT, Moment.FAILURE)
            with features.current_snapshot(ledger) if needs_derived else ledger.snapshot():
                items = giving.find(ledger, config, occasion, clock.now())
        if not items or _is_paused(config):
            return HookAnswer()
        injected = giving.give(ledger, occasion, items, clock.now())
    return HookAnswer(context=injected.context, notice=injected.notice)


def _ask_a_server(config: Config, asked: Record) -> Record | None:
    from mempalace.recall.unasked import warm

    return warm.ask(config, asked, lambda: __import__("mempalace.recall.unasked.giving"))


def _moment(name: str, payload: HookPayload) -> str:
    if name == "prompt":
        return Moment.PROMPT
    if name == "subagent" or payload.starts_subagent:
        return Moment.SUBAGENT
    return Moment.READ if payload.file_read else Moment.FAILURE


def _text(moment: str, payload: HookPayload) -> str | None:
    """What there is to recall for; None if nothing."""
    if moment == Moment.PROMPT:
        from mempalace.recall.unasked.subjects import subject_of

        return payload.prompt[:_READ_PROMPT] if subject_of(payload.prompt) else None
    if moment == Moment.FAILURE:
        return payload.output if has_failed(payload) else None
    return payload.file_read


def has_failed(payload: HookPayload) -> bool:
    """`pytest | tail` exits with 0, so there the output has to tell."""
    output = payload.output[:_READ_OUTPUT] + payload.output[-_READ_OUTPUT:]
    if payload.has_failed or "|" not in payload.command:
        return payload.has_failed and bool(output)
    if not any(sign in output.replace("0 fail", "") for sign in _SIGNS):
        return False
    from mempalace.work.shell.outcomes import FAILED, PASSED, runs_of

    runs = runs_of(payload.command, PASSED, payload.output)
    return any(run.is_work and run.outcome == FAILED for run in runs)


def _is_paused(config: Config) -> bool:
    from mempalace.screen.pauses import Pauses

    return Pauses(config.home).paused_since is not None
