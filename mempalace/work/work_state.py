"""Finds where a session left its work, from what it did and not from what it said."""

import re

from mempalace.core import clock
from mempalace.core.files import is_within
from mempalace.core.recorded_paths import is_absolute
from mempalace.core.repositories import head_moved_at
from mempalace.core.skipping import SkippedOnError
from mempalace.store import lookup
from mempalace.store.connection import Ledger
from mempalace.store.scope import TEAM, Scope
from mempalace.work import work_queries
from mempalace.work.project_paths import ProjectPaths
from mempalace.work.rewritten_commits import listed_once
from mempalace.work.shell.git_commands import may_commit_or_discard
from mempalace.work.work_queries import EditedFile, StoredCommit, StoredTask

_LATER_SESSIONS = 10  # after more than these, nobody can say what became of unfinished work
_LATER_PROMPTS = 3  # after more than these, a task list that was not touched has been abandoned
_MOST_COMMANDS = 100
_NO_BRANCH = ("", "HEAD", "detached HEAD")
_FINISHED = ("completed", "cancelled")


class WorkState:
    """The state in which a session left its work: its branch, commits, files and open tasks.

    `branch` is that of its last commit or edit, or else the one that it ended on, or empty. `files`
    are those edited, the project's and the most edited first. `open_tasks`, and the files in
    `uncommitted`, are those that nothing is known to have closed since. Commits and pull
    requests that it made outside its project are kept apart.
    """

    def __init__(self, branch: str) -> None:
        self.branch = branch
        self.commits: list[StoredCommit] = []
        self.pull_requests: list[work_queries.PullRequest] = []
        self.commits_elsewhere: list[StoredCommit] = []
        self.pull_requests_elsewhere: list[work_queries.PullRequest] = []
        self.files: list[EditedFile] = []
        self.open_tasks: list[StoredTask] = []
        self.uncommitted: list[EditedFile] = []


def find_work_state(
    ledger: Ledger, session: int, scope: Scope, paths: ProjectPaths | None = None
) -> WorkState:
    """Find a session's branch, commits, pull requests, edited files and unfinished work."""
    wing, _, branch = lookup.session_place(ledger, session)
    paths = paths or ProjectPaths(ledger, wing)
    found = WorkState(branch)
    with SkippedOnError(f"the work of the session in row {session}"):
        _fill_in(found, ledger, session, scope, paths)
    return found


def _fill_in(
    found: WorkState, ledger: Ledger, session: int, scope: Scope, paths: ProjectPaths
) -> None:
    """Fill a WorkState with a session's commits, pull requests, files, branch and open work."""
    wing, folder, branch = lookup.session_place(ledger, session)
    for commit in listed_once(work_queries.commits(ledger, session, scope), paths):
        is_here = not commit.folder or paths.holds(commit.folder)
        (found.commits if is_here else found.commits_elsewhere).append(commit)
    for request in work_queries.pull_requests(ledger, session, scope):
        is_own = paths.is_remote_of(request.url)
        if is_own is None:
            is_own = not request.folder or paths.holds(request.folder)
        (found.pull_requests if is_own else found.pull_requests_elsewhere).append(request)
    found.files = paths.named(work_queries.edited_files(ledger, session, scope), folder)
    own = [file for file in found.files if file.time and not is_absolute(file.path)]
    steps = [(each.time, each.branch) for each in own] + [(c.time, c.branch) for c in found.commits]
    on_a_branch = [(time, name) for time, name in steps if name not in _NO_BRANCH]
    _, found.branch = max(on_a_branch, default=(0, branch))
    found.open_tasks = _open_tasks(ledger, session, wing, found, scope)
    committed = max((commit.time for commit in found.commits), default=0)
    if loose := [file for file in own if file.time > committed and file.branch not in _NO_BRANCH]:
        moves = [head_moved_at(top) for top in paths.tops if is_within(folder, top)]
        taken = max(
            [_when_edits_were_taken(ledger, wing, min(file.time for file in loose) - 1), *moves]
        )
        found.uncommitted = [file for file in loose if file.time > taken]


def _when_edits_were_taken(ledger: Ledger, wing: int, since: int) -> int:
    """Find the last time that a session of the wing may have committed, stashed or undone edits.

    Returns `since` if none did after that, and the end of time if too many sessions followed.
    """
    later = work_queries.sessions_after(ledger, wing, since, _LATER_SESSIONS + 1)
    if len(later) > _LATER_SESSIONS:
        return clock.LATEST
    for session in reversed(later):
        times = [commit.time for commit in work_queries.commits(ledger, session, TEAM)]
        start = max([since, *times])
        commands = work_queries.commands_between(
            ledger, session, start, clock.LATEST, _MOST_COMMANDS
        )
        # A failed command counts too: a git hook can fail after the commit is made.
        since = next((each.time for each in commands if may_commit_or_discard(each.text)), start)
    return since


def _open_tasks(
    ledger: Ledger, session: int, wing: int, found: WorkState, scope: Scope
) -> list[StoredTask]:
    """List the session's tasks that are still unfinished.

    A task is left out if a later session has the same one, or has committed on the same branch.
    """
    listed = work_queries.tasks(ledger, session, scope)
    left = [task for task in listed if task.status not in _FINISHED]
    left = [task for task in left if not _was_done(task, found)]
    if not left:
        return []
    since = max(task.time for task in listed)
    later = work_queries.sessions_after(ledger, wing, since, _LATER_SESSIONS + 1)
    is_abandoned = work_queries.prompts_after(ledger, session, since) > _LATER_PROMPTS
    if is_abandoned or len(later) > _LATER_SESSIONS:
        return []
    own = {commit.call for commit in found.commits}
    for other in later:
        if other == session:
            continue
        for commit in work_queries.commits(ledger, other, TEAM):
            if commit.time > since and commit.branch == found.branch and commit.call not in own:
                return []
        taken = {
            t.subject.lower() for t in work_queries.tasks(ledger, other, TEAM) if t.time > since
        }
        left = [task for task in left if task.subject.lower() not in taken]
    return left


def _was_done(task: StoredTask, found: WorkState) -> bool:
    """True if a later commit or pull request of the session completed this task.

    An agent that ends with one of those often does not tick the task off.
    """
    subject = task.subject.lower()
    if re.match(r"(?:commit and )?(?:open|create) (?:\w+ )?(?:pr|pull request)\b", subject):
        return any(each.time > task.time for each in found.pull_requests)
    is_covered = task.status == "in_progress"
    return any(
        commit.time > task.time
        and (is_covered or subject.startswith("commit") or subject == commit.subject.lower())
        for commit in found.commits
    )
