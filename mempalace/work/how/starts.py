"""Tells if a command that did not exit by itself, such as a server, was started."""

import re

from mempalace.conversation.messages import CallOutcome
from mempalace.conversation.tool_input import starts_in_background
from mempalace.work.command_queries import StoredCall
from mempalace.work.shell.outcomes import FAILED, PASSED, Run
from mempalace.work.shell.printed import LEFT_RUNNING, has_error, plain_output
from mempalace.work.shell.purposes import Purpose, has_time_limit

# Programs and tasks that serve until they are stopped.
SERVERS = (
    "dev", "serve", "server", "start", "runserver", "preview", "uvicorn", "gunicorn", "hypercorn",
    "daphne", "flask", "streamlit", "vite", "nodemon", "air", "puma",
)  # fmt: skip

_NEVER_RAN = ("<tool_use_error>", "[Tool call skipped")  # it was cancelled with the call beside it
# What a client, `timeout` or a task runner says of a command that a signal stopped.
_STOPPED = (
    r"(?im)^.*(?:\b(?:code|status):? (?:124|130|137|143)\b|\bSIG(?:TERM|INT)\b|\] Terminated"
    r"|command timed out|exceeded (?:the )?timeout).*"
)
_COULD_NOT_LISTEN = r"(?i)EADDRINUSE|already in use|failed to (?:start|listen|bind)"


def is_server(run: Run) -> bool:
    """True if a step's name is that of a server, as `npm run dev` is."""
    words = re.findall(r"[a-z]+", run.name)
    is_plain = run.purpose == Purpose.OTHER and words[:1] not in (["git"], ["gh"])
    return is_plain and any(word in SERVERS for word in words)


def was_started(run: Run, call: StoredCall, is_last: bool) -> bool:
    """True if a step was left running or was stopped, and printed no error until then.

    A check that did not finish has proved nothing, so it counts only if it watches for changes.
    `is_last` says that no other work follows the step in its call.
    """
    if run.purpose != Purpose.OTHER and not (run.is_work and "watch" in run.step.text):
        return False
    if run.name.startswith(("git ", "gh ")):
        return False
    if run.outcome == PASSED and not (is_server(run) and has_time_limit(run.step)):
        return False
    output = plain_output(call.output())
    if output.startswith(_NEVER_RAN) or not _did_not_exit(run, call, output, is_last):
        return False
    printed = re.sub(_STOPPED, "", output)
    return not has_error(printed) and not re.search(_COULD_NOT_LISTEN, printed)


def _did_not_exit(run: Run, call: StoredCall, output: str, is_last: bool) -> bool:
    """True if a step was sent to the background, or still ran when something stopped it."""
    is_stopped = call.outcome == CallOutcome.INTERRUPTED or re.search(_STOPPED, output)
    if run.step.is_background:
        # A call that then failed has most likely probed the server in vain.
        return call.outcome != FAILED or bool(is_stopped)
    if is_server(run) and run.outcome != FAILED and call.outcome != FAILED and output.strip():
        return is_last or has_time_limit(run.step)
    if call.outcome == CallOutcome.UNKNOWN:
        is_asked = bool(call.result) and starts_in_background(call.arguments)
        return is_last and (is_asked or bool(re.search(LEFT_RUNNING, output)))
    return bool(is_stopped) and (has_time_limit(run.step) or (is_last and call.outcome != PASSED))
