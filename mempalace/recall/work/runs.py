"""A session's last run of tests."""

from __future__ import annotations

from collections import namedtuple

from mempalace.core.shell_commands import Purpose, is_test
from mempalace.core.shell_outcomes import overall, runs_of
from mempalace.ledger.conversations import run_queries
from mempalace.ledger.file.connection import Ledger

_COMMANDS = 200  # how far back to look

LastTest = namedtuple("LastTest", "command outcome time drawer")


def last_test(ledger: Ledger, session: int) -> LastTest | None:
    """`command` is without its pipes and neighbours, and `outcome` passed, failed or unknown."""
    for call in run_queries.session_commands(ledger, session, _COMMANDS):
        if is_test(call.command):
            runs = runs_of(call.command, call.outcome, call.output())
            tests = [run for run in runs if run.purpose == Purpose.TEST]
            command = " && ".join(dict.fromkeys(run.step.text for run in tests))
            drawer = run_queries.drawer_of(ledger, call.id)
            return LastTest(command, overall(tests), call.time, drawer)
    return None
