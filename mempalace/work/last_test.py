"""Finds a session's last run of tests."""

import re
from typing import NamedTuple

from mempalace.core.skipping import SkippedOnError
from mempalace.store.connection import Ledger
from mempalace.store.scope import Scope
from mempalace.store.texts import drawer_id_of
from mempalace.work import command_queries
from mempalace.work.shell.outcomes import FAILED, UNKNOWN, overall_outcome, runs_of
from mempalace.work.shell.purposes import Purpose, is_test

_MOST_COMMANDS = 200  # how far back to look

# Output which shows that no test ran.
_MISTYPED = r"(?im)^usage: |command not found|(?:unrecognized|unknown) (?:sub)?(?:command|option)"


class JudgedTest(NamedTuple):
    """A run of tests: its command without pipes and other steps, and passed, failed or unknown."""

    command: str
    outcome: str
    time: int
    drawer: str


def last_test(ledger: Ledger, session: int, scope: Scope, after: int = 0) -> JudgedTest | None:
    """Find the last time that a session ran tests, if that was later than `after`."""
    for call in command_queries.session_commands(ledger, session, _MOST_COMMANDS, scope):
        if call.time <= after:
            break
        with SkippedOnError(f"the command in row {call.id}"):
            if is_test(call.command) and (test := _judge_tests(ledger, call)):
                return test
    return None


def _judge_tests(ledger: Ledger, call: command_queries.StoredCall) -> JudgedTest | None:
    """Return the command and outcome of the tests that a shell call ran, or None if it ran none."""
    runs = runs_of(call.command, call.outcome, call.output())
    if not (tests := [run for run in runs if run.purpose == Purpose.TEST]):
        return None
    command = " && ".join(dict.fromkeys(run.step.text for run in tests))
    outcome = overall_outcome(tests)
    if outcome == FAILED and re.search(_MISTYPED, call.output()[:400]):
        outcome = UNKNOWN
    return JudgedTest(command, outcome, call.time, drawer_id_of(ledger, call.id))
