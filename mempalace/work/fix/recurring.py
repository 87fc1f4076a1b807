"""Finds the errors that a project has met more than once."""

from typing import NamedTuple

from mempalace.store import threads
from mempalace.store.connection import Ledger
from mempalace.store.texts import text_ends
from mempalace.work import command_queries
from mempalace.work.fix import error_lines
from mempalace.work.fix.error_lines import Line
from mempalace.work.shell.outcomes import FAILED, PASSED, runs_of
from mempalace.work.shell.printed import plain_output
from mempalace.work.shell.purposes import Purpose

_READ = 2_000  # commands and prompts, the latest first


class Occurrence(NamedTuple):
    """One time that an error's line appeared."""

    time: int
    text: str
    message: int
    session: int
    exchange: int


class _Output(NamedTuple):
    """A message's error lines: those that came with a failure, and those from passing tests."""

    message: int
    failures: list[Line]
    survived: list[Line]


def recurring(ledger: Ledger, wing: int, limit: int) -> list[list[Occurrence]]:
    """List a wing's recurring errors, each as its occurrences, the latest first.

    The error in the most sessions leads. Lines that fail together are one error, which the first of
    them stands for. A line that passing tests have printed too is left out, since tests log the
    errors that they provoke.
    """
    by_line: dict[tuple[str, ...], list[Occurrence]] = {}
    harmless: set[tuple[str, ...]] = set()
    for message, time, session, exchange, is_call in threads.latest_outputs(ledger, wing, _READ):
        shown_in, lines, survived = (_printed if is_call else _pasted)(ledger, message)
        harmless.update(line.words for line in survived)
        for line in lines:
            occurrence = Occurrence(time, line.text, shown_in, session, exchange)
            by_line.setdefault(line.words, []).append(occurrence)
    found: list[list[Occurrence]] = []
    told: set[int] = set()
    errors = [each for words, each in by_line.items() if words not in harmless]
    for each in sorted(errors, key=_spread, reverse=True):
        messages = {occurrence.message for occurrence in each}
        if len(messages - told) > max(1, len(messages) / 2):
            found.append(each)
            told |= messages
    return found[:limit]


def _spread(found: list[Occurrence]) -> tuple[int, ...]:
    """Return a sort key for an error: how many sessions, exchanges and occurrences it has."""
    sessions, exchanges = {each.session for each in found}, {each.exchange for each in found}
    return len(sessions), len(exchanges), len(found)


def _printed(ledger: Ledger, message: int) -> _Output:
    """Collect the error lines in a command's output.

    A pipe may have hidden the exit code, so the output of a call that passed counts too.
    """
    call = command_queries.stored_call(ledger, message)
    runs = runs_of(call.command, call.outcome, call.output())
    failed = "\n".join(run.output for run in runs if run.outcome == FAILED)
    tests = [run for run in runs if run.outcome == PASSED and run.purpose == Purpose.TEST]
    passed = "" if failed else "\n".join(run.output for run in tests)
    return _Output(call.result, error_lines.signature(failed), _errors_in(passed))


def _pasted(ledger: Ledger, message: int) -> _Output:
    """Collect the error lines that the user pasted into a prompt."""
    return _Output(message, _errors_in(plain_output(text_ends(ledger, message))), [])


def _errors_in(text: str) -> list[Line]:
    """Pick the distinct lines of a text that report a specific error."""
    return error_lines.telling_lines([*filter(error_lines.says_error, text.split("\n"))])
