"""Where a session left its work, from what it did and not from what it said."""

from __future__ import annotations

import re

from mempalace.core import clock
from mempalace.core.files import is_within
from mempalace.core.repositories import last_move
from mempalace.core.skipping import SkippedOnError
from mempalace.store import lookup
from mempalace.store.connection import Ledger
from mempalace.store.scope import TEAM, Scope
from mempalace.store.texts import message_text
from mempalace.work import work_queries
from mempalace.work.project_paths import ProjectPaths, is_absolute
from mempalace.work.work_queries import Commit, EditedFile, Task

_LATER_SESSIONS = 10  # after more than these, nobody can say what became of a loose end
_COMMANDS = 100
_NO_BRANCH = ("", "HEAD", "detached HEAD")
_FINISHED = ("completed", "cancelled")
# Even one that failed may have taken the edits along: a hook can fail after the commit is made.
_MAY_TAKE_EDITS = (
    r"\bgit\b(?:(?!\bgit\b)[^\n;&|])* "
    r"(?:commit|stash|restore|reset --hard|checkout (?:\S+ )?(?:-- |\.))"
    r"|\b(?:jj|hg|sl|gt) (?:commit|new|describe|create|modify)\b"
)


class Standing:
    """`branch` is that of its last commit or edit, or else the one that it ended on, or empty.

    `files` are those edited, the project's and the most edited first. `open_tasks`, and the files
    in `uncommitted`, are those that nothing is known to have closed since.
    """

    def __init__(self, branch: str) -> None:
        self.branch = branch
        self.commits: list[Commit] = []
        self.pull_requests: list[work_queries.PullRequest] = []
        self.files: list[EditedFile] = []
        self.open_tasks: list[Task] = []
        self.uncommitted: list[EditedFile] = []


def standing(
    ledger: Ledger, session: int, scope: Scope, paths: ProjectPaths | None = None
) -> Standing:
    """Find where a session left its work. `paths` are its wing's, if they are at hand."""
    wing, _, branch = lookup.session_place(ledger, session)
    paths = paths or ProjectPaths(ledger, wing)
    found = Standing(branch)
    with SkippedOnError(f"the work of the session in row {session}"):
        _fill_in(found, ledger, session, scope, paths)
    return found


def _fill_in(
    found: Standing, ledger: Ledger, session: int, scope: Scope, paths: ProjectPaths
) -> None:
    wing, folder, branch = lookup.session_place(ledger, session)
    found.commits = work_queries.commits(ledger, session, scope)
    found.pull_requests = work_queries.pull_requests(ledger, session, scope)
    found.files = paths.named(work_queries.edited_files(ledger, session, scope), folder)
    own = [file for file in found.files if file.time and not is_absolute(file.path)]
    steps = [(each.time, each.branch) for each in own] + [(c.time, c.branch) for c in found.commits]
    found.branch = max((each for each in steps if each[1] not in _NO_BRANCH), default=(0, branch))[
        1
    ]
    found.open_tasks = _open_tasks(ledger, session, wing, found, scope)
    committed = max((commit.time for commit in found.commits), default=0)
    if loose := [file for file in own if file.time > committed and file.branch not in _NO_BRANCH]:
        moves = [last_move(top) for top in paths.tops if is_within(folder, top)]
        taken = max([_last_taking(ledger, wing, min(file.time for file in loose) - 1), *moves])
        found.uncommitted = [file for file in loose if file.time > taken]


def _last_taking(ledger: Ledger, wing: int, since: int) -> int:
    """When any session may last have committed, stashed or undone edits, or else `since`."""
    later = work_queries.sessions_after(ledger, wing, since, _LATER_SESSIONS + 1)
    if len(later) > _LATER_SESSIONS:
        return clock.LATEST
    for session in reversed(later):
        times = [commit.time for commit in work_queries.commits(ledger, session, TEAM)]
        start = max([since, *times])
        commands = work_queries.commands_between(ledger, session, start, clock.LATEST, _COMMANDS)
        takings = (
            time for row, time in commands if re.search(_MAY_TAKE_EDITS, message_text(ledger, row))
        )
        since = next(takings, start)
    return since


def _open_tasks(
    ledger: Ledger, session: int, wing: int, found: Standing, scope: Scope
) -> list[Task]:
    """Not if a later session has the same task, or has committed on the same branch."""
    listed = work_queries.tasks(ledger, session, scope)
    left = [task for task in listed if task.status not in _FINISHED]
    left = [task for task in left if not _was_done(task, found)]
    if not left:
        return []
    since = max(task.time for task in listed)
    later = work_queries.sessions_after(ledger, wing, since, _LATER_SESSIONS + 1)
    if len(later) > _LATER_SESSIONS:
        return []
    own = {commit.call for commit in found.commits}
    for other in (other for other in later if other != session):
        for commit in work_queries.commits(ledger, other, TEAM):
            if commit.time > since and commit.branch == found.branch and commit.call not in own:
                return []
        taken = {
            t.subject.lower() for t in work_queries.tasks(ledger, other, TEAM) if t.time > since
        }
        left = [task for task in left if task.subject.lower() not in taken]
    return left


def _was_done(task: Task, found: Standing) -> bool:
    """An agent that ends with a commit or a pull request often does not tick that off."""
    subject = task.subject.lower()
    if re.match(r"(?:commit and )?(?:open|create) (?:\w+ )?(?:pr|pull request)\b", subject):
        return any(each.time > task.time for each in found.pull_requests)
    is_covered = task.status == "in_progress" and "commit" in subject
    return any(
        commit.time > task.time
        and (is_covered or subject.startswith("commit") or subject == commit.subject.lower())
        for commit in found.commits
    )
