"""Tells whether a call or a prompt shows a failure, and which of its steps may be at fault."""

import re
from collections.abc import Collection

from mempalace.conversation.messages import Action
from mempalace.core.skipping import SkippedOnError
from mempalace.store.connection import IN_LIST, Ledger, id_list
from mempalace.store.texts import text_ends
from mempalace.text import prose
from mempalace.work.command_queries import StoredCall, stored_call
from mempalace.work.fix import failure_index
from mempalace.work.fix.failure_index import Failure
from mempalace.work.fix.similarity import Wording, error_words, is_tally, words_in
from mempalace.work.shell.outcomes import FAILED, PASSED, UNKNOWN, Run, judge_command
from mempalace.work.shell.printed import has_error, may_hide_failure, own_output, plain_output
from mempalace.work.shell.purposes import CHECKS, is_inline_script, is_query, unwrapped_words

_SHORT = 12  # lines, up to which an output of unknown outcome may be an error
_FEW = 3  # lines
_SHELL_PROMPT = r"(?m)^(?:\S*[$❯%]|➜ +\S+(?: git:\S+)?(?: ✗)?) +((?:.*\\\n)*.+)"


def record(ledger: Ledger, messages: Collection[int]) -> None:
    """Store the failures that these messages show."""
    query = f"""SELECT m.id FROM messages m LEFT JOIN calls c ON c.message = m.id
                WHERE m.id {IN_LIST}
                AND (m.role = 'user' OR c.outcome = 'failed' OR c.action = 'run' AND c.result)"""
    for (message,) in ledger.execute(query, (id_list(messages),)).fetchall():
        with SkippedOnError(f"the failure in row {message}"):
            call = stored_call(ledger, message)
            if failure := _of_call(call) if call else _of_prompt(text_ends(ledger, message)):
                failure_index.add(ledger, message, failure)


def _of_call(call: StoredCall) -> Failure | None:
    """Describe the failure of a shell call or of another tool, if it has one."""
    if call.action != Action.RUN:
        words = error_words(call.output())
        return Failure(Wording(words), frozenset([call.tool])) if words else None
    if call.outcome == PASSED and not may_hide_failure(call.command):
        return None
    return of_command(call.command, call.outcome, call.output())


def of_command(command: str, outcome: str, output: str) -> Failure | None:
    """Describe the failure of a shell command, if it has one or may have hidden one."""
    runs = _suspects(command, outcome, output)
    if (command and not runs) or _is_report(runs, output) or not (words := error_words(output)):
        return None
    is_certain = outcome == FAILED or any(run.outcome == FAILED for run in runs)
    return Failure(_wording(words, runs), frozenset(map(name_of, runs)), is_certain)


def _of_prompt(prompt: str) -> Failure | None:
    """Describe the output that a prompt pastes, if it has any."""
    pasted = prose.pasted_text(prompt)
    if not (words := error_words(re.sub(_SHELL_PROMPT, "", pasted))):
        return None
    runs = _pasted_steps(prompt)
    return Failure(_wording(words, runs), frozenset(map(name_of, runs)), has_error(pasted))


def steps_at_fault(ledger: Ledger, message: int) -> list[Run]:
    """List the steps that may have caused the failure of a stored call or prompt."""
    if call := stored_call(ledger, message):
        return _suspects(call.command, call.outcome, call.output())
    return _pasted_steps(text_ends(ledger, message))


def _pasted_steps(prompt: str) -> list[Run]:
    """List the steps of the first command that a prompt shows behind a shell's prompt."""
    command = re.search(_SHELL_PROMPT, prompt)
    return [run for run in judge_command(command[1], UNKNOWN, "") if run.is_work] if command else []


def _suspects(command: str, outcome: str, output: str) -> list[Run]:
    """List the steps of a command that failed, or else those that may have."""
    runs = judge_command(command, outcome, output)
    if outcome not in (PASSED, FAILED, UNKNOWN) or _was_provoked(runs):
        return []
    if failed := [r for r in runs if r.outcome == FAILED and (r.is_work or outcome == FAILED)]:
        return failed
    printed = own_output(plain_output(output))
    if outcome == FAILED:
        unsure = [run for run in runs if run.outcome != PASSED] or runs
    elif printed.count("\n") < _SHORT:
        unsure = list(filter(is_in_doubt, runs))
    else:
        return []
    return _named_by(unsure, printed) if len(unsure) > 1 else unsure


def _named_by(runs: list[Run], error: str) -> list[Run]:
    """Pick the steps that an error names: by their program in its last line, or by other words."""
    last_words = set(words_in(error.rpartition("\n")[2]))
    named = [run for run in runs if last_words.intersection(words_in(program_of(run)))]
    runs = named or [run for run in runs if run.is_work] or runs
    words = error_words(error)
    shared = {run: len(words.intersection(words_in(" ".join(run.step.words[:4])))) for run in runs}
    return [run for run in runs if shared[run] == max(shared.values())]


def is_in_doubt(run: Run) -> bool:
    """True if a step may have failed although its call did not. `curl` passes at any status."""
    if program_of(run) == "curl":
        return True
    return run.outcome == UNKNOWN and (run.is_work or is_query(run.step))


def name_of(run: Run) -> str:
    """Name a step by its program and subcommand, or by its interpreter and script."""
    program = program_of(run)
    return f"{program} {run.name}" if is_inline_script(program) else run.name


def typed_form(run: Run) -> list[str]:
    """List a step's words, after the `cd` that led to its folder."""
    return [*(["cd", run.step.folder, "&&"] if run.step.folder else []), *run.step.typed_words]


def program_of(run: Run) -> str:
    """Return the program that a step runs, without any wrapper such as `uv run`."""
    return unwrapped_words(run.step)[0]


def _is_report(runs: list[Run], output: str) -> bool:
    """True if an output is what some steps were asked to show, whatever their exit code.

    A search prints its other matches, and a query for CI's checks prints a table.
    """
    lines = own_output(plain_output(output)).splitlines()
    if not runs or any(run.is_work for run in runs) or len(lines) <= _FEW:
        return False
    is_table = 2 * sum(map(is_tally, lines)) > len(lines)
    return is_table or not any(is_query(run.step) for run in runs)


def _wording(words: frozenset[str], runs: list[Run]) -> Wording:
    """Mark those words of an error that are arguments of its command, other than options.

    For a tool that reads files, the missing file is the whole error, so none is marked.
    """
    runs = [run for run in runs if run.is_work or is_query(run.step)]
    arguments = (word for run in runs for word in unwrapped_words(run.step)[1:] if word[:1] != "-")
    given = {word for argument in arguments for word in words_in(argument.replace("/", " "))}
    return Wording(words, frozenset() if words <= given else words & given)


def _was_provoked(runs: list[Run]) -> bool:
    """True if a check ran with the changes stashed, to see it fail without them."""
    stashes = [number for number, run in enumerate(runs) if run.name == "git stash"]
    between = runs[stashes[0] : stashes[-1]] if stashes else []
    return any(run.purpose in CHECKS for run in between)
