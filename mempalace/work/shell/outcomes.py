"""Judges how each step of a shell command came out.

`go test | tail` exits with 0 whatever the tests did. So an exit code speaks only for the steps that
could have set it. The others are judged by what they printed, or stay unknown. So are all the
steps of a call whose exit code was not recorded, which may not even have finished.
"""

import re
from itertools import zip_longest

from mempalace.conversation.messages import CallOutcome
from mempalace.core.skipping import SkippedOnError
from mempalace.work.shell import printed
from mempalace.work.shell.pipes import drops_lines, filters_of, has_only_cmdlets, would_show_failure
from mempalace.work.shell.printed import has_error, own_output, plain_output
from mempalace.work.shell.purposes import (
    CHECKS,
    EXIT_CODE,
    Purpose,
    describe,
    has_time_limit,
    unwrapped_words,
)
from mempalace.work.shell.syntax import Step, steps_of, unquoted

PASSED, FAILED, UNKNOWN = CallOutcome.PASSED, CallOutcome.FAILED, CallOutcome.UNKNOWN

_ENDING = 2_000  # characters read at each end, when only a closing summary can tell the outcome
_COMPILING_CHECKS = ("cargo check", "cargo clippy")  # they end as a build does


class Run:
    """A step of a command with its outcome, and the part of the output that may be its own."""

    def __init__(self, step: Step) -> None:
        self.step = step
        self.name, self.purpose = describe(step)
        self.outcome: str = UNKNOWN
        self.output = ""
        self.neighbours: list[Run] = []  # the other steps that may have printed `output`

    @property
    def is_work(self) -> bool:
        """True unless the step only reads, prints, moves files or steers the shell."""
        return self.purpose not in (Purpose.LOOK, Purpose.CHORE)


def runs_of(command: str, outcome: str, output: str) -> list[Run]:
    """Split a command into steps with outcomes, without trivial steps such as `ls` and `cd`."""
    return [run for run in judge_command(command, outcome, output) if run.is_work]


def judge_command(command: str, outcome: str, output: str) -> list[Run]:
    """Split a shell command into steps, and decide from its result whether each step passed."""
    runs = []
    with SkippedOnError("the steps of a command"):
        runs = [Run(step) for step in steps_of(command)]
    judge_runs(runs, outcome, output)
    return runs


def judge_runs(runs: list[Run], outcome: str, output: str) -> None:
    """Set the outcome of each step of a call, from the whole call's outcome and output."""
    with SkippedOnError("the outcome of a command"):
        if runs and outcome in (PASSED, FAILED):
            _judge_finished(runs, outcome, output)
        elif runs and outcome == UNKNOWN and output:
            _judge_without_exit_code(runs, plain_output(output, _ENDING))
    for run in runs:
        if run.step.is_background and run.outcome == PASSED:
            run.outcome = UNKNOWN


def _judge_finished(runs: list[Run], outcome: str, output: str) -> None:
    """Set the outcome of each step of a finished command, by its output and then by exit codes."""
    echoes = _divide_output(runs, plain_output(output))
    has_chain_passed = outcome == PASSED and all(run.step.after == "&&" for run in runs[:-1])
    for run in runs:
        is_exit_code_enough = has_chain_passed and not run.step.filters and not _is_wrapped(run)
        if run.is_work and not is_exit_code_enough:
            run.outcome = _outcome_from_output(run)
            if run.outcome == PASSED and has_time_limit(run.step) and not _ends_in_success(run):
                run.outcome = UNKNOWN
    _apply_exit_codes(runs, outcome, echoes, any("pipefail" in run.step.words for run in runs))


def _judge_without_exit_code(runs: list[Run], output: str) -> None:
    """Set the outcome of each check in a call that may still be running, by positive signs only."""
    echoes = _divide_output(runs, output)
    for run in runs:
        if run.purpose not in (*CHECKS, Purpose.INSTALL):
            continue
        outcome = _outcome_from_output(run)
        # An error in the middle of the output may be one that a passing test provokes.
        is_told = any(re.search(sign, run.output) for sign in printed.SUMMARIES_OF_FAILURE)
        if outcome == FAILED and (is_told or has_error(run.output.rpartition("\n")[2])):
            run.outcome = FAILED
        elif not is_told and not re.search(printed.STILL_RUNNING, output) and _ends_in_success(run):
            run.outcome = PASSED if would_show_failure(run.step, run.output) else UNKNOWN
    ended = PASSED if runs[-1].outcome == PASSED else UNKNOWN
    _apply_exit_codes(runs, ended, echoes, has_pipefail=False)


def _ends_in_success(run: Run) -> bool:
    """True if a step's output ends with its summary of success, and so was not cut short."""
    lines = own_output(run.output).splitlines()
    sign = _sign_of_success(run)
    rivals = [other for other in run.neighbours if not _is_quieter_than(other, run)]
    if any(_sign_of_success(other) == sign for other in rivals):
        return False
    if run.name == "go test" and "..." not in run.step.text:  # each package has its own summary
        sign = printed.PACKAGE_PASSED
    elif run.name == "cargo test" and re.search(printed.TESTS_PASSED, run.output):
        sign = printed.PACKAGE_PASSED  # the last of its binaries may have had no tests
    elif run.name.startswith("mise ") and not any(r.name.startswith("mise ") for r in rivals):
        sign += r"|^Finished in \d"  # it names any task that failed right after this
    for line in reversed(lines):
        if re.search(sign, line):
            return True
        if not re.match(printed.TRAILER, line):
            break
    return False


def _sign_of_success(run: Run) -> str:
    """Return the pattern for what a step of its purpose prints when all is well."""
    if run.purpose == Purpose.TEST:
        return printed.TESTS_PASSED
    if run.purpose in (Purpose.BUILD, Purpose.INSTALL) or run.name in _COMPILING_CHECKS:
        return printed.BUILT
    return printed.CHECK_PASSED if run.purpose in CHECKS else r"(?!)"


def overall_outcome(runs: list[Run]) -> str:
    """Combine the outcomes of runs: failed if any failed, passed if all passed, or else unknown."""
    outcomes = {run.outcome for run in runs}
    if FAILED in outcomes:
        return FAILED
    return PASSED if outcomes == {PASSED} else UNKNOWN


def _divide_output(runs: list[Run], output: str) -> dict[Run, str]:
    """Give each step of a command its part of the output, cutting at lines that `echo` printed.

    Returns, for each `echo` that was found, the rest of its line, such as the value of `$?`.
    """
    echoes: dict[Run, str] = {}
    waiting: list[Run] = []
    rest = f"\n{output}\n"
    for run in [*runs, None]:
        mark = _echoed_text(run) if run else ""
        before, found, after = rest.partition(f"\n{mark}") if mark else (rest, "", "")
        if run and not found:
            if run.purpose != Purpose.CHORE and run.name != "echo":
                waiting.append(run)
            continue
        for each in waiting:
            each.output = before.strip("\n")
            each.neighbours = [other for other in waiting if other is not each]
        if run:
            echoes[run], _, after = after.partition("\n")
        waiting = []
        rest = f"\n{after}"
    return echoes


def _echoed_text(run: Run) -> str:
    """Return the text that an `echo` step prints before its first variable, or an empty string."""
    if run.name != "echo" or run.step.filters or run.step.redirects:
        return ""
    words = run.step.words[1:] or run.step.words
    return " ".join(map(unquoted, words)).partition("$")[0] if words != ["echo"] else ""


def _outcome_from_output(run: Run) -> str:
    """Decide from its output alone whether a step of a command passed or failed.

    The outcome is unknown if another step may have printed that output.
    """
    text = own_output(run.output)
    rivals = [
        other for other in run.neighbours if other.is_work and not _is_quieter_than(other, run)
    ]
    has_twin = any(other.purpose == run.purpose for other in run.neighbours)
    is_test = run.purpose == Purpose.TEST
    sign_of_failure = printed.TESTS_FAILED if is_test else printed.CHECK_FAILED
    if run.purpose in CHECKS and re.search(sign_of_failure, text):
        is_its_own = not has_twin and (is_test or run.purpose == Purpose.LINT or not rivals)
        return FAILED if is_its_own else UNKNOWN
    if runner_failure := re.search(printed.RUNNER_FAILED, text):
        is_named = run.name.rpartition(" ")[2] in re.findall(printed.TASK_NAME, runner_failure[0])
        return FAILED if is_named or not rivals else UNKNOWN
    is_whole = would_show_failure(run.step, run.output)
    has_error_line = re.search(printed.ERROR, text)
    if is_test and re.search(printed.TESTS_PASSED, text) and not has_twin:
        return PASSED if is_whole or re.search(r"\b0 fail|\d passed.* in \d", text) else UNKNOWN
    if is_test and is_whole and re.search(printed.PACKAGE_PASSED, text):
        return UNKNOWN if has_error_line and not rivals else PASSED
    if has_error_line:
        is_quoted = any(other.purpose == Purpose.LOOK for other in run.neighbours)
        return UNKNOWN if rivals or is_quoted else FAILED
    if not text:
        return PASSED if is_whole and _is_silence_success(run) else UNKNOWN
    is_told = not is_test and re.search(_sign_of_success(run), text)
    return PASSED if is_told and is_whole and not has_twin else UNKNOWN


def _is_quieter_than(first: Run, second: Run) -> bool:
    """True if only the first of two steps is a formatter, and so less likely to print an error."""
    return first.purpose == Purpose.FORMAT and second.purpose != Purpose.FORMAT


def _is_silence_success(run: Run) -> bool:
    """True if a step's empty output means that the step succeeded, and not that it never ran."""
    step = run.step
    greps = [drops_lines(words) for words in filters_of(step) if words[0] == "grep"]
    is_quiet = bool(greps) if run.purpose == Purpose.TEST else run.purpose != Purpose.OTHER
    return is_quiet and all(greps) and not step.may_be_skipped


def _apply_exit_codes(
    runs: list[Run], outcome: str, echoes: dict[Run, str], has_pipefail: bool
) -> None:
    """Correct the outcomes of a command's steps by the exit code of each `&&` chain.

    That code is the whole command's, or one that `echo $?` shows, or unknown.
    """
    chain: list[Run] = []
    for run, following in zip_longest(runs, runs[1:]):
        chain.append(run)
        if run.step.after == "&&" and following:
            continue
        ended = UNKNOWN if following else outcome
        if following and run.step.after == ";":
            is_last = following is runs[-1]
            ended = _shown_outcome(run, following, echoes, outcome if is_last else UNKNOWN)
        elif run.step.after == "||" and following in echoes:
            ended = FAILED
        may_not_have_run = run.step.is_in_block and not following and ended == PASSED
        if chain[0].step.before == "||" or run.step.after == "&" or may_not_have_run:
            ended = UNKNOWN
        is_past_filters = following and "$lastexitcode" in following.step.text.lower()
        has_own_code = has_pipefail or bool(is_past_filters and has_only_cmdlets(run.step))
        _apply_chain_outcome(chain, ended, echoes, has_own_code)
        chain = []


def _shown_outcome(run: Run, following: Run, echoes: dict[Run, str], outcome: str) -> str:
    """Return the outcome that the next step gives away, as `echo $?` and `exit $?` do.

    `outcome` is the call's if that step is its last, and otherwise unknown.
    """
    if not re.search(EXIT_CODE, following.step.text):
        return UNKNOWN
    if following.name == "exit":
        return outcome
    shown = echoes.get(following, "")
    if following.name == "echo" and not _echoed_text(following) and outcome != UNKNOWN:
        shown = run.output.rpartition("\n")[2]
    if code := re.match(r"-?\d+\b|True|False", shown):
        return PASSED if code[0] in ("0", "True") else FAILED
    return UNKNOWN


def _apply_chain_outcome(
    chain: list[Run], ended: str, echoes: dict[Run, str], has_pipefail: bool
) -> None:
    """Mark the steps of one `&&` chain as passed or failed, given how the chain ended.

    A step has passed if a later one in its chain was reached.
    """
    reached = (
        n for n, run in enumerate(chain) if n and (run in echoes or _has_printed_test_result(run))
    )
    passed = len(chain) if ended == PASSED else max(reached, default=0)
    for run in chain[:passed]:
        if has_pipefail or not run.step.filters:
            is_denied = (
                run.outcome == FAILED
                and _is_wrapped(run)
                and re.search(printed.RUNNER_FAILED, run.output)
            )
            run.outcome = FAILED if is_denied else PASSED
    if ended != FAILED:
        return
    suspects = [
        run
        for run in chain[passed:]
        if (has_pipefail or not run.step.filters)
        and run.name != "echo"
        and (run.purpose != Purpose.CHORE or any(f"{run.name}:" in r.output for r in chain))
    ]
    if len(suspects) == 1:
        suspects[0].outcome = FAILED
    never_ran = len(suspects) > 1 and suspects[0].purpose == Purpose.CHORE
    for run in chain[passed:]:
        if never_ran or (
            run.outcome == PASSED and (run in suspects or not _has_printed_test_result(run))
        ):
            run.outcome = UNKNOWN


def _is_wrapped(run: Run) -> bool:
    """True if a step starts with `VAR=…` or a wrapper like `npx`, which may lose its exit code."""
    return len(unwrapped_words(run.step)) < len(run.step.words)


def _has_printed_test_result(run: Run) -> bool:
    """True if a test run's own result is in the output, which proves that it ran."""
    if run.purpose != Purpose.TEST or any(other.purpose == run.purpose for other in run.neighbours):
        return False
    signs = printed.TESTS_FAILED, printed.TESTS_PASSED, printed.PACKAGE_PASSED
    return any(re.search(sign, run.output) for sign in signs)
