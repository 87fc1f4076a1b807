"""Derives commits, pull requests, tickets, worktrees and the task list from stored tool calls."""

import re
from collections.abc import Collection

from mempalace.agents import tasks
from mempalace.conversation.messages import Action, CallOutcome, Role
from mempalace.conversation.tool_input import argument
from mempalace.core import platform, recorded_paths
from mempalace.core.skipping import SkippedOnError
from mempalace.store import markers
from mempalace.store.connection import IN_LIST, Ledger, id_list, raw
from mempalace.store.features import Feature, MadeFrom, Table
from mempalace.store.texts import message_text
from mempalace.work import command_queries, forge_items
from mempalace.work.command_queries import StoredCall
from mempalace.work.fix import failures
from mempalace.work.forge_items import ItemKind, OpenedItem
from mempalace.work.shell import commits
from mempalace.work.shell.commits import MadeCommit
from mempalace.work.shell.folders import folder_of, is_unresolved
from mempalace.work.shell.git_commands import git_calls, worktree_named_by
from mempalace.work.shell.outcomes import Run, judge_command
from mempalace.work.shell.syntax import SimpleCommand

_TELLING_ACTIONS = (Action.RUN, Action.COMMIT, Action.TRACK, Action.OTHER)
_HOME = r"(?:\w:)?/(?:home|Users)/[^/]+|/root"


class WorkRecordFeature(Feature):
    """The tables behind `log`, `why` and the wake-up's account of the last session."""

    tables = (
        Table("commits", MadeFrom.MESSAGE, "call", ("subject", "branch", "folder")),
        Table("pull_requests", MadeFrom.MESSAGE, "message", ("url", "folder")),
        Table("tickets", MadeFrom.MESSAGE, "call", ("name",)),
        Table("worktrees", MadeFrom.MESSAGE, "call", ("path", "origin")),
        Table("task_changes", MadeFrom.MESSAGE, "call", ("subject",)),
        Table("failures", MadeFrom.MESSAGE, "message"),
        Table("wing_commands", MadeFrom.ANY_TEXT),
    )

    def derive(self, ledger: Ledger, messages: Collection[int]) -> None:
        """Record the commits, pull requests, tickets and task changes in these messages."""
        query = f"SELECT id FROM messages WHERE id {IN_LIST} AND role = '{Role.PULL_REQUEST}'"
        for (link,) in ledger.execute(query, (id_list(messages),)).fetchall():
            _add_pull_request(ledger, link, message_text(ledger, link), None)
        for call in command_queries.calls_among(ledger, messages, _TELLING_ACTIONS):
            with SkippedOnError(f"the work record of the call in row {call.id}"):
                _add_work(ledger, call)
        failures.record(ledger, messages)


def _add_work(ledger: Ledger, call: StoredCall) -> None:
    """Record what one call did."""
    if call.action == Action.TRACK:
        _add_task_changes(ledger, call)
    elif call.action == Action.COMMIT:
        sha, subject = argument(call.arguments, "sha"), argument(call.arguments, "subject")
        _add_commits(ledger, call, [MadeCommit(sha, subject, "", "", "")])
    elif call.action == Action.RUN and call.outcome != CallOutcome.REFUSED:
        _add_shell_work(ledger, call, call.command, call.outcome)
    elif call.tool == "exec":  # a script's output may be that of any of its commands
        commands = command_queries.unanswered_commands_of(ledger, call.id)
        _add_shell_work(ledger, call, "\n".join(commands), CallOutcome.UNKNOWN)
    elif call.outcome in (CallOutcome.PASSED, CallOutcome.UNKNOWN):
        _add_mcp_work(ledger, call)


def _add_shell_work(ledger: Ledger, call: StoredCall, command: str, outcome: str) -> None:
    """Record the commits, pull requests and tickets that a shell command made."""
    if commits.may_commit(command):
        _add_commits(ledger, call, commits.commits_made(command, call.whole_output(), outcome))
    if forge_items.may_open(command):
        _add_items(ledger, call, forge_items.opened_by_command(command, call.whole_output()))
    if re.search(r"worktree\W", command):  # spares the many commands with `worktrees/` in a path
        _add_worktrees(ledger, call, judge_command(command, outcome, call.output()))


def _add_mcp_work(ledger: Ledger, call: StoredCall) -> None:
    """Record the pull request or ticket that an MCP call opened, if it did."""
    if not re.search("(?i)create|write|save", call.tool):  # spares most calls from being read
        return
    if kind := forge_items.kind_opened_by_tool(call.tool, call.arguments):
        opened = forge_items.opened_by_tool(kind, call.arguments, call.whole_output())
        _add_items(ledger, call, opened)


def _add_commits(ledger: Ledger, call: StoredCall, made: list[MadeCommit]) -> None:
    """Store the commits that a call made."""
    query = (
        "INSERT INTO commits VALUES (?, ?, ?, CAST(? AS TEXT), CAST(? AS TEXT), CAST(? AS TEXT), ?)"
    )
    for number, each in enumerate(made):
        folder = _folder_of_work(ledger, call, each.folder)
        texts = raw(each.subject), raw(each.branch), folder and raw(folder)
        ledger.execute(query, (call.id, number, each.sha, *texts, each.rewrite))


def _add_items(ledger: Ledger, call: StoredCall, opened: list[OpenedItem]) -> None:
    """Store the pull requests and tickets that a call opened."""
    for kind, name, folder in opened:
        if kind == ItemKind.PULL_REQUEST:
            _add_pull_request(ledger, call.id, name, _folder_of_work(ledger, call, folder))
        else:
            query = "INSERT OR IGNORE INTO tickets VALUES (?, CAST(? AS TEXT))"
            ledger.execute(query, (call.id, raw(name)))


def _add_worktrees(ledger: Ledger, call: StoredCall, runs: list[Run]) -> None:
    """Store the worktrees that a call added or removed, each with the folder that git ran in."""
    query = "INSERT OR IGNORE INTO worktrees VALUES (?, CAST(? AS TEXT), CAST(? AS TEXT))"
    own = _session_folder(ledger, call)
    for run in runs:
        for git in git_calls([SimpleCommand(run.step.words, "")]):
            if run.outcome != CallOutcome.FAILED and (named := worktree_named_by(git)):
                origin = _full_path(own, call, folder_of(run.step, git.folders))
                path = _full_path(own, call, folder_of(run.step, [*git.folders, named]))
                ledger.execute(query, (call.id, raw(path), raw(origin)))


def _add_pull_request(ledger: Ledger, message: int, url: str, folder: str | None) -> None:
    """Store a pull request that a message opened or linked."""
    query = "INSERT OR IGNORE INTO pull_requests VALUES (?, CAST(? AS TEXT), CAST(? AS TEXT))"
    ledger.execute(query, (message, raw(url), folder and raw(folder)))
    markers.set_regroup(ledger, True)  # its address names the project's remote


def _folder_of_work(ledger: Ledger, call: StoredCall, moved_to: str) -> str | None:
    """Find the folder that a step of a call worked in, or None for the session's own."""
    own = _session_folder(ledger, call)
    folder = _full_path(own, call, moved_to)
    return folder if folder not in (own, "") else None


def _session_folder(ledger: Ledger, call: StoredCall) -> str:
    """Read the folder in which a call's session started, with forward slashes."""
    return recorded_paths.normalised(command_queries.session_folder(ledger, call.id))


def _full_path(own: str, call: StoredCall, path: str) -> str:
    """Resolve a path against the folder in which a call began, unless a variable starts it.

    `own` is the folder of the call's session.
    """
    home = found[0] if (found := re.match(_HOME, own)) else platform.expanduser("~")
    path = re.sub(r"^~(?=/|$)", lambda _: home, path)
    return path if is_unresolved(path) else recorded_paths.joined(call.folder or own, path)


def _add_task_changes(ledger: Ledger, call: StoredCall) -> None:
    """Record what a call did to the agent's task list. A change numbered 0 clears the list."""
    update = tasks.task_update(call.tool, call.arguments, call.whole_output())
    query = "INSERT INTO task_changes VALUES (?, ?, ?, ?, ?)"
    if update.replaces_list:
        ledger.execute(query, (call.id, 0, "", "", ""))
    for number, task in enumerate(update.tasks, 1):
        ledger.execute(query, (call.id, number, task.key, task.subject, task.status))


FEATURE = WorkRecordFeature()
