"""Cleans a command's output, and has the patterns of what tools print on success or failure."""

import re
from functools import lru_cache

from mempalace.core.wording import TERMINAL_CODE

_EDGE = 6_000  # characters read at each end of a long output
# The client's own remarks, and a task runner's echo of what it starts.
_NOISE = (
    r"(?m)^(?:Exit code \d+|\(\w+ completed with no output\)|Shell cwd was reset.*|[$>] (?!Task).*"
    r"|go: downloading .*|(?:Chunk ID|Wall time|Exit [Cc]ode|Original token count): .*"
    r"|Process (?:exited with code|running with session ID) \d+|Output:"
    r"|(?:Signal|Background PIDs|Process Group PGID): .*|\(no output\)|<[\w: ]+ exit code:? \d+>"
    r"|Script (?:completed|running with .*))$"
)
TESTS_FAILED = (
    r"(?m)^[^\w\n]*(?:FAIL(?:ED|URES!)?(?:\s|$)|not ok \d|\(fail\)|test result: FAILED"
    r"|Failed! |fail [1-9]|TEST FAILED)|\b(?:Failures|Errors): [1-9]"
    r"|(?:^[^\w\n]*|, |Tests?:? +|Suites: +|Files +)[1-9]\d* (?:tests? )?"
    r"fail(?:ed|ing|ures?)?\b(?!:)|\b[1-9]\d* errors? in [\d.]+s"
)
TESTS_PASSED = (
    r"(?m)^[^\w\n]*(?:0 fail$|fail 0$|OK(?: \(|$)|Passed! |\d+ passing\b|TEST SUCCEEDED)"
    r"|\b[1-9]\d* passed\b|\b0 failures\b|Failures: 0, Errors: 0|(?i:all tests passed)"
    r"|100% tests passed"
)
PACKAGE_PASSED = r"(?m)^(?:ok\s+\S+\s+(?:[\d.]+s|\(cached\))(?! \[no tests)|test result: ok)"
CHECK_FAILED = (
    r"(?m)^[1-9]\d* issues?[:.]|\bFound [1-9]\d* errors?\b(?! \(\d+ fixed, 0 rem)"
    r"|\([1-9]\d* errors?,|\b[1-9]\d* offenses? detected|Code style issues found"
    r"|would be reformatted"
)
CHECK_PASSED = (
    r"(?m)(?:^|\] )0 issues\.|All checks passed|no issues found|\b0 errors\b|no offenses detected"
    r"|^Checked \d+ files? in |No ESLint warnings|All matched files use|files? already formatted"
    r"|files? left unchanged"
)
BUILT = (
    r"(?mi)^[^\w\n]*(?:BUILD SUCCE|Build complete|compiled successfully|built in \d"
    r"|Finished\b.*target)|\] BUILD SUCCESS|^Successfully (?:built|installed)"
    r"|^(?:added|up to date,) .*packages? in "
)
# A task runner's report that what it started has failed.
RUNNER_FAILED = (
    r"(?m)^(?:.*(?:exited with|failed with exit) (?:code|status):? [1-9].*|exit status [1-9]\d*"
    r"|g?make\S*: \*\*\* .*|npm (?:ERR!|error) .*|.*ELIFECYCLE.*|.*BUILD FAIL.*"
    r"|.*ERROR task failed|error: could not compile .*|Failed to compile.*)"
)
SUMMARIES_OF_FAILURE = (TESTS_FAILED, CHECK_FAILED, RUNNER_FAILED)
TASK_NAME = r"(?<=[\"\[ ])[^\"\[\] ]+(?=[\"\]])"
ERROR = (
    r"(?m)^[^\w\n]*+(?:[\w.-]+: )?(?:(?i:error|fatal|panic)(?:\[\w+\]| \w+\d)?:|ERROR\b"
    r"|Traceback \(most)|: No such file or dir"
    r"|^(?:[\w.]+\.)?[A-Z]\w*(?:Error|Exception)\b[:\s\[]|command not found"
    r"|is not recognized as (?:an internal|the name|a name)"
    r"|^(?:vet: )?\S+\.\w+(?::\d+:\d+:|:\d+: error|\(\d+,\d+\): error) (?!warning|note|info)"
)
# What may follow a tool's summary, when it prints nothing more.
TRAILER = (
    r"[^\w]*(?:$|Time:|Snapshots:|Tests:|Ran |Start at|Duration|duration_ms|Done in "
    r"|\d+ (?:expect|pending|actionable)|(?:cancelled|skipped|todo) \d"
    r"|Total (?:Test )?time|Finished at)"
)
# What a client answers in place of the output of a command that it has not waited for.
LEFT_RUNNING = r"(?i)\b(?:running|started|moved) (?:in|to)(?: the)? background|running with session"
# Codex says that a process runs on in the last of its headers, or in a script's last line.
STILL_RUNNING = (
    r"(?s)\A(?>.*Process (?=running with session|exited with code))running"
    r"|Script running with cell ID \d++\s*+\Z"
)


def may_hide_failure(command: str) -> bool:
    """True if a command may seem to pass after an error: it has several steps, or `curl`."""
    return any(sign in command for sign in ("|", ";", "&", "\n", "curl"))


def has_error(output: str) -> bool:
    """True if an output has an error message, or a task runner's report of a failure."""
    return bool(re.search(ERROR, output) or re.search(RUNNER_FAILED, output))


def plain_output(output: str, edge: int = _EDGE) -> str:
    """Strip colours from an output, and keep no more than `edge` characters of each end."""
    if len(output) > 2 * edge:
        head, tail = output[:edge].rpartition("\n")[0], output[-edge:].partition("\n")[2]
        output = f"{head}\n…\n{tail}"
    if "\x1b" in output:
        output = re.sub(TERMINAL_CODE, "", output)
    return output.replace("\r\n", "\n")


@lru_cache(maxsize=8)  # one output is judged in several ways
def own_output(output: str) -> str:
    """Strip the client's remarks from an output, which leaves what the command itself printed."""
    return re.sub(_NOISE, "", output).strip()
