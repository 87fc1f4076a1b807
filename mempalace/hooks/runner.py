"""Runs a hook. Whatever happens, the client gets exit status 0 and exactly one JSON object."""

from __future__ import annotations

import json
import os
import sys
from contextlib import suppress

from mempalace.core.config import Config
from mempalace.core.errors import LedgerBusyError, PalaceError, describe
from mempalace.core.files import read_json_object
from mempalace.hooks import saving
from mempalace.hooks.events import HANDLERS, Decision
from mempalace.hooks.payload import PayloadError, read_payload
from mempalace.install.marks import runs_hook
from mempalace.maintenance import failure_log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

# The client shows the user a `systemMessage` from these two only.
_CAN_SPEAK = ("stop", "session-start")
_OPTIONS = ("--hook", "--harness", "--palace")


def main(arguments: list[str]) -> NoReturn:
    """`arguments` are those after the word `hook`."""
    status = _run(arguments)
    # All files are closed by now, and the interpreter's own clean-up would add a tenth to a Stop.
    os._exit(status)


def _run(arguments: list[str]) -> int:
    name, options = _parse(arguments)
    if os.isatty(0):
        from mempalace.hooks.by_hand import run_by_hand

        return run_by_hand(name, options.get("--palace"))
    decision: Decision = {}
    try:
        decision = _decide(name, options)
    except (PayloadError, LedgerBusyError) as error:
        failure_log.log(name, str(error))  # the next save makes up for it
    except (Exception, KeyboardInterrupt) as error:  # noqa: BLE001
        decision = _report(name, error)
    with suppress(OSError):
        os.write(1, json.dumps(decision).encode() + b"\n")
    return 0


def _decide(name: str, options: dict[str, str]) -> Decision:
    payload = read_payload()
    if payload.stop_hook_active:
        return {}
    if name not in HANDLERS:
        raise PalaceError(f"There is no hook {name!r}; use one of {', '.join(HANDLERS)}.")
    if options.get("--harness", "claude-code") != "claude-code":
        raise PalaceError(f"There is no harness {options['--harness']!r}; use claude-code.")
    config = Config(options.get("--palace"))
    if "--plugin" in options and _is_in_settings(name, config):
        return {}
    decision = HANDLERS[name](payload, config)
    if name in _CAN_SPEAK and (notice := failure_log.untold()):
        decision["systemMessage"] = f"mempalace: {notice}"
    return decision


def _is_in_settings(name: str, config: Config) -> bool:
    """The client would run a hook twice, so the plugin's gives way to that of a settings file."""
    for path in config.settings_files:
        with suppress(PalaceError, OSError):
            if runs_hook(str(read_json_object(path).get("hooks")), name):
                return True
    return False


def _report(name: str, error: BaseException) -> Decision:
    text = f"could not save. {describe(error)}"
    if not isinstance(error, PalaceError | OSError):
        import traceback

        failure_log.log(name, "".join(traceback.format_exception(error)))
    if name not in HANDLERS:
        with suppress(OSError):
            print(f"mempalace: {describe(error)}", file=sys.stderr)
    if name not in _CAN_SPEAK:
        failure_log.tell_later(saving.STEP, text)
    elif notice := failure_log.tell_now(saving.STEP, text):
        return {"systemMessage": f"mempalace: {notice}"}
    return {}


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
