"""Derives commits, pull requests and changes to the task list from stored tool calls."""

from collections.abc import Collection

from mempalace.agents import tasks
from mempalace.conversation.messages import Action, CallOutcome, Role
from mempalace.conversation.tool_input import argument
from mempalace.core.skipping import SkippedOnError
from mempalace.store import markers
from mempalace.store.connection import IN_LIST, Ledger, id_list, raw
from mempalace.store.features import Feature, MadeFrom, Table
from mempalace.store.texts import message_text
from mempalace.work.command_queries import StoredCall, calls_among
from mempalace.work.shell import git_commands


class WorkRecordFeature(Feature):
    """The tables behind `log`, `why` and the wake-up's account of the last session."""

    tables = (
        Table("commits", MadeFrom.MESSAGE, "call", ("subject", "branch")),
        Table("pull_requests", MadeFrom.MESSAGE, "message", ("url",)),
        Table("tickets", MadeFrom.MESSAGE, "call", ("name",)),
        Table("task_changes", MadeFrom.MESSAGE, "call", ("subject",)),
        Table("wing_commands", MadeFrom.ANY_TEXT),
    )

    def derive(self, ledger: Ledger, messages: Collection[int]) -> None:
        """Record the commits, pull requests and task changes in these messages."""
        query = f"SELECT id FROM messages WHERE id {IN_LIST} AND role = '{Role.PULL_REQUEST}'"
        for (link,) in ledger.execute(query, (id_list(messages),)).fetchall():
            _add_pull_requests(ledger, link, [message_text(ledger, link)])
        for call in calls_among(ledger, messages, Action.RUN):
            with SkippedOnError(f"the work record of the call in row {call.id}"):
                _add_git_work(ledger, call)
        for call in calls_among(ledger, messages, Action.COMMIT):
            sha, subject = argument(call.arguments, "sha"), argument(call.arguments, "subject")
            ledger.execute(
                "INSERT INTO commits VALUES (?, 0, ?, CAST(? AS TEXT), '', NULL, '')",
                (call.id, sha, raw(subject)),
            )
        for call in calls_among(ledger, messages, Action.TRACK):
            with SkippedOnError(f"the tasks of the call in row {call.id}"):
                _add_task_changes(ledger, call)


def _add_git_work(ledger: Ledger, call: StoredCall) -> None:
    """Record the commits and pull requests that a shell command made."""
    if call.outcome == CallOutcome.REFUSED:
        return
    command = call.command
    # These two quick tests spare most commands from being parsed, and their output from being read.
    if "git " in command and any(word in command for word in git_commands.COMMITTING):
        made = git_commands.commits_made(command, message_text(ledger, call.result), call.outcome)
        for number, (sha, subject, branch) in enumerate(made):
            ledger.execute(
                "INSERT INTO commits VALUES (?, ?, ?, CAST(? AS TEXT), CAST(? AS TEXT), NULL, '')",
                (call.id, number, sha, raw(subject), raw(branch)),
            )
    if "r create" in command:  # `gh pr create` or `glab mr create`
        opened = git_commands.pull_requests_opened(command, message_text(ledger, call.result))
        _add_pull_requests(ledger, call.id, opened)


def _add_pull_requests(ledger: Ledger, message: int, urls: list[str]) -> None:
    """Record the pull requests that a message opened or linked."""
    query = "INSERT OR IGNORE INTO pull_requests VALUES (?, CAST(? AS TEXT), NULL)"
    for url in urls:
        ledger.execute(query, (message, raw(url)))
        markers.set_regroup(ledger, True)  # its address names the project's remote


def _add_task_changes(ledger: Ledger, call: StoredCall) -> None:
    """Record what a call did to the agent's task list. A change numbered 0 clears the list."""
    update = tasks.task_update(call.tool, call.arguments, message_text(ledger, call.result))
    query = "INSERT INTO task_changes VALUES (?, ?, ?, ?, ?)"
    if update.replaces_list:
        ledger.execute(query, (call.id, 0, "", "", ""))
    for number, task in enumerate(update.tasks, 1):
        ledger.execute(query, (call.id, number, task.key, task.subject, task.status))


FEATURE = WorkRecordFeature()
