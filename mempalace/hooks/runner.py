"""Runs a hook. Whatever happens, the client gets exit status 0 and exactly one JSON object.

Imports are late, so that the hooks that save and those that recall each load only their own code.
"""

from __future__ import annotations

import json
import os
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn

from mempalace.agents import registry
from mempalace.agents.contract import History, HookAnswer, HookPayload, LiveAgent
from mempalace.core import platform
from mempalace.core.config import Config
from mempalace.core.errors import LedgerBusyError, PalaceError, describe
from mempalace.core.json_lines import Record, decode

if TYPE_CHECKING:
    from threading import Lock

_SAVING_HOOKS = ("stop", "precompact", "session-start", "session-end")
_RECALLING_HOOKS = ("prompt", "tool", "subagent")
_ALL_HOOKS = _SAVING_HOOKS + _RECALLING_HOOKS

_RECALL_SECONDS = 2.0
_OPTIONS_WITH_VALUES = ("--hook", "--harness", "--palace")
_STDIN_PATIENCE = 0.8  # seconds; SessionEnd has 1.5 in all
_LONGEST_PAYLOAD = 64 << 20


class _Responder:
    """Writes a hook's one answer to stdout, in the form that its agent expects."""

    def __init__(self) -> None:
        self.agent = registry.DEFAULT
        self._lock: Lock | None = None  # only needed once there is a second thread

    def send(self, answer: HookAnswer) -> None:
        """Print the hook's answer as JSON, or block if the timeout thread has already answered."""
        if self._lock is not None:
            self._lock.acquire()  # never released: the process ends next
        with suppress(OSError):
            os.write(1, json.dumps(self.agent.format_answer(answer)).encode() + b"\n")

    def set_deadline(self, fallback: HookAnswer) -> None:
        """Start a timer that sends a fallback answer and ends the process if the hook is slow."""
        import threading  # a thread, since a signal would have to wait for SQLite

        def give_up() -> None:
            """Sleep until the deadline, then send the fallback answer and end the process."""
            time.sleep(_RECALL_SECONDS)
            self.send(fallback)
            os._exit(0)

        self._lock = threading.Lock()
        threading.Thread(target=give_up, daemon=True).start()


def main(arguments: list[str]) -> NoReturn:
    """Run the hook that the command line names, and end the process."""
    status = _run(arguments)
    # All files are closed by now, and the interpreter's own clean-up would add a tenth to a Stop.
    os._exit(status)


def _run(arguments: list[str]) -> int:
    """Read the agent's payload, run the hook, send its answer, and return the exit status."""
    name, options = _parse_arguments(arguments)
    if platform.is_terminal(0):
        from mempalace.hooks.by_hand import run_by_hand

        platform.prepare_streams()
        return run_by_hand(name, options.get("--palace"))
    responder = _Responder()
    answer = HookAnswer()
    try:
        fields = _read_stdin()
        responder.agent = registry.live_agent(options.get("--harness", registry.DEFAULT.name))
        payload = responder.agent.read_payload(fields)
        answer = _dispatch(name, options, responder, payload)
        answer.event = payload.event
    except (Exception, KeyboardInterrupt) as error:  # noqa: BLE001
        can_show = name in responder.agent.hooks_with_notices
        answer.notice = _report_failure(name, options, error, can_show) or ""
    responder.send(answer)
    return 0


def _dispatch(
    name: str, options: dict[str, str], responder: _Responder, payload: HookPayload
) -> HookAnswer:
    """Run the named hook's handler, and return its answer."""
    if payload.is_repeat or "--check" in options:
        return HookAnswer()
    if name not in _ALL_HOOKS:
        raise PalaceError(f"There is no hook {name!r}; use one of {', '.join(_ALL_HOOKS)}.")
    agent = responder.agent
    config = Config(options.get("--palace"))
    if "--plugin" in options and agent.runs_hook_named(config, name):
        return HookAnswer()  # the agent runs both, so the plugin's hook gives way
    if name in _SAVING_HOOKS:
        return _run_saving_hook(name, agent, payload, config)
    from mempalace.hooks import recalling

    if not payload.opens_session:
        responder.set_deadline(HookAnswer())
        return recalling.recall(name, payload, config)
    answer = _run_saving_hook("session-start", agent, payload, config)
    answer.event = payload.event
    responder.set_deadline(answer)
    try:
        recalled = recalling.recall(name, payload, config)
    except Exception as error:  # noqa: BLE001  (no reason to withhold the wake-up)
        _report_failure(name, options, error, can_show=False)
        return answer
    context = "\n\n".join(filter(None, (answer.context, recalled.context)))
    return HookAnswer(context=context, notice=answer.notice or recalled.notice)


def _run_saving_hook(
    name: str, agent: LiveAgent, payload: HookPayload, config: Config
) -> HookAnswer:
    """Run a hook that saves, and add any failure that the user has not been told of yet."""
    from mempalace import failure_log
    from mempalace.hooks import events

    if name == "session-start" and not payload.follows_compaction:
        answer = events.session_start(payload, None, config)  # with nothing to save yet
    else:
        answer = events.HANDLERS[name](payload, _find_history(name, agent, payload, config), config)
    if name in agent.hooks_with_notices:
        answer.notice = failure_log.take_pending_failure() or answer.notice
    return answer


def _find_history(name: str, agent: LiveAgent, payload: HookPayload, config: Config) -> History:
    """Find the transcript, or the database entry, of the session that a hook was called for."""
    from mempalace import failure_log
    from mempalace.hooks import saving

    path = payload.history_path
    if not os.path.isfile(path):
        path = agent.find_history(config, payload.session_id) or path
    if not path:
        failure_log.log(name, f"found no transcript of the session {payload.session_id[:80]!r}")
    return saving.detect_format(agent.history(path))


def _report_failure(
    name: str, options: dict[str, str], error: BaseException, can_show: bool
) -> str | None:
    """Log a failure, and return the line for the user if this hook is to show it."""
    from mempalace import failure_log
    from mempalace.hooks import saving

    palace = options.get("--palace")
    text = failure_log.with_palace_named(f"could not save. {describe(error)}", palace)
    if isinstance(error, _PayloadError | LedgerBusyError):
        failure_log.log(name, str(error))  # the next save makes up for it
        return None
    if not isinstance(error, PalaceError | OSError):
        import traceback

        failure_log.log(name, "".join(traceback.format_exception(error)))
    if name in _RECALLING_HOOKS:  # a lasting fault stops a save too, which tells the user
        return None
    if name not in _SAVING_HOOKS:
        with suppress(OSError):
            print(f"mempalace: {describe(error)}", file=sys.stderr)
    if can_show:
        return failure_log.tell_now(saving.STEP, text)
    failure_log.tell_later(saving.STEP, text)
    return None


def _parse_arguments(arguments: list[str]) -> tuple[str, dict[str, str]]:
    """Split a hook's arguments into its name and its options."""
    words = []
    options = {}
    remaining = iter(arguments)
    for argument in remaining:
        option, has_value, value = argument.partition("=")
        if option in _OPTIONS_WITH_VALUES:
            options[option] = value if has_value else next(remaining, "")
        elif argument.startswith("-"):  # accepted, as a usage error's exit 2 blocks the session
            options[option] = value
        else:
            words.append(argument)
    return options.get("--hook") or (words[0] if words else ""), options


class _PayloadError(Exception):
    """Stdin did not hold a JSON object."""


def _read_stdin() -> Record:
    """Read a JSON object from stdin, without waiting for stdin to close."""
    deadline = time.monotonic() + _STDIN_PATIENCE
    data = bytearray()
    while len(data) < _LONGEST_PAYLOAD and platform.is_readable(0, deadline - time.monotonic()):
        chunk = os.read(0, 1 << 20)
        data += chunk
        if chunk.rstrip().endswith(b"}") and isinstance(fields := decode(bytes(data)), dict):
            return fields
        if not chunk or time.monotonic() > deadline:
            break
    raise _PayloadError(
        f"expected a JSON object on stdin, but got {len(data)} bytes of other input"
    )
