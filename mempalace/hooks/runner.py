"""Runs a hook. Whatever happens, the client gets exit status 0 and exactly one JSON object.

The hooks that save and those that recall each import their own code alone.
"""

from __future__ import annotations

import _thread
import json
import os
import sys
import time
from contextlib import suppress
from typing import NoReturn

from mempalace.agents import registry
from mempalace.agents.contract import History, HookAnswer, HookPayload, LiveAgent
from mempalace.core import platform
from mempalace.core.config import Config
from mempalace.core.errors import LedgerBusyError, PalaceError, describe
from mempalace.core.json_lines import Record, decode

SAVING = ("stop", "precompact", "session-start", "session-end")
RECALLING = ("prompt", "tool", "subagent")

_RECALL_SECONDS = 2.0
_OPTIONS = ("--hook", "--harness", "--palace")
_STDIN_PATIENCE = 0.8  # seconds; SessionEnd has 1.5 in all
_LONGEST_PAYLOAD = 64 << 20
_SPEAKING = _thread.allocate_lock()


def main(arguments: list[str]) -> NoReturn:
    """`arguments` are those after the word `hook`."""
    status = _run(arguments)
    # All files are closed by now, and the interpreter's own clean-up would add a tenth to a Stop.
    os._exit(status)


def _run(arguments: list[str]) -> int:
    name, options = _parse(arguments)
    if platform.is_terminal(0):
        from mempalace.hooks.by_hand import run_by_hand

        platform.prepare_streams()
        return run_by_hand(name, options.get("--palace"))
    agent, answer = registry.DEFAULT, HookAnswer()
    try:
        fields = _read_stdin()
        agent = registry.live(options.get("--harness", agent.name))
        payload = agent.read_payload(fields)
        answer = _answer(name, options, agent, payload)
        answer.event = payload.event
    except (Exception, KeyboardInterrupt) as error:  # noqa: BLE001
        answer.notice = _report(name, options, error, name in agent.hooks_with_notices) or ""
    _say(agent, answer)
    return 0


def _say(agent: LiveAgent, answer: HookAnswer) -> None:
    _SPEAKING.acquire()  # for good: the process ends next
    with suppress(OSError):
        os.write(1, json.dumps(agent.phrase(answer)).encode() + b"\n")


def _give_up_later(agent: LiveAgent, answer: HookAnswer) -> None:
    """In a thread, since a signal would have to wait for SQLite."""
    time.sleep(_RECALL_SECONDS)
    _say(agent, answer)
    os._exit(0)


def _answer(
    name: str, options: dict[str, str], agent: LiveAgent, payload: HookPayload
) -> HookAnswer:
    if payload.is_repeat or "--check" in options:
        return HookAnswer()
    if name not in SAVING + RECALLING:
        raise PalaceError(f"There is no hook {name!r}; use one of {', '.join(SAVING + RECALLING)}.")
    config = Config(options.get("--palace"))
    if "--plugin" in options and agent.has_hook(config, name):
        return HookAnswer()  # the agent runs both, so the plugin's hook gives way
    if name in SAVING:
        return _save(name, agent, payload, config)
    from mempalace.hooks import recalling

    if not payload.opens_session:
        _thread.start_new_thread(_give_up_later, (agent, HookAnswer()))
        return recalling.answer(name, payload, config)
    answer = _save("session-start", agent, payload, config)
    answer.event = payload.event
    _thread.start_new_thread(_give_up_later, (agent, answer))
    try:
        recalled = recalling.answer(name, payload, config)
    except Exception as error:  # noqa: BLE001  (no reason to withhold the wake-up)
        _report(name, options, error, can_speak=False)
        return answer
    context = "\n\n".join(filter(None, (answer.context, recalled.context)))
    return HookAnswer(context=context, notice=answer.notice or recalled.notice)


def _save(name: str, agent: LiveAgent, payload: HookPayload, config: Config) -> HookAnswer:
    from mempalace import failure_log
    from mempalace.hooks import events

    if name == "session-start" and not payload.follows_compaction:
        answer = events.session_start(payload, None, config)  # with nothing to save yet
    else:
        answer = events.HANDLERS[name](payload, _history(name, agent, payload, config), config)
    if name in agent.hooks_with_notices:
        answer.notice = failure_log.untold() or answer.notice
    return answer


def _history(name: str, agent: LiveAgent, payload: HookPayload, config: Config) -> History:
    from mempalace import failure_log
    from mempalace.hooks import saving

    if not os.path.isfile(path := payload.history_path):
        path = agent.find_history(config, payload.session_id) or path
    if not path:
        failure_log.log(name, f"found no transcript of the session {payload.session_id[:80]!r}")
    return saving.detect_format(agent.history(path))


def _report(
    name: str, options: dict[str, str], error: BaseException, can_speak: bool
) -> str | None:
    """Log a failure, and give the line for the user if this hook is to show it."""
    from mempalace import failure_log
    from mempalace.hooks import saving

    palace = options.get("--palace")
    text = failure_log.with_palace_named(f"could not save. {describe(error)}", palace)
    if isinstance(error, PayloadError | LedgerBusyError):
        failure_log.log(name, str(error))  # the next save makes up for it
        return None
    if not isinstance(error, PalaceError | OSError):
        import traceback

        failure_log.log(name, "".join(traceback.format_exception(error)))
    if name in RECALLING:  # a lasting fault stops a save too, which tells the user
        return None
    if name not in SAVING:
        with suppress(OSError):
            print(f"mempalace: {describe(error)}", file=sys.stderr)
    if can_speak:
        return failure_log.tell_now(saving.STEP, text)
    failure_log.tell_later(saving.STEP, text)
    return None


def _parse(arguments: list[str]) -> tuple[str, dict[str, str]]:
    """Unknown flags do no harm. A usage error would exit 2, which blocks the session."""
    words, options = [], {}
    remaining = iter(arguments)
    for argument in remaining:
        option, has_value, value = argument.partition("=")
        if option in _OPTIONS:
            options[option] = value if has_value else next(remaining, "")
        elif argument.startswith("-"):
            options[option] = value
        else:
            words.append(argument)
    return options.get("--hook") or (words[0] if words else ""), options


class PayloadError(Exception):
    """Stdin did not hold a JSON object."""


def _read_stdin() -> Record:
    deadline = time.monotonic() + _STDIN_PATIENCE
    data = bytearray()
    while len(data) < _LONGEST_PAYLOAD and platform.is_readable(0, deadline - time.monotonic()):
        chunk = os.read(0, 1 << 20)
        data += chunk
        if chunk.rstrip().endswith(b"}") and isinstance(fields := decode(bytes(data))[1], dict):
            return fields
        if not chunk or time.monotonic() > deadline:
            break
    raise PayloadError(f"expected a JSON object on stdin, but got {len(data)} bytes of other input")
