"""Tells from a session's `git add` commands which of its commits took an edit."""

from functools import cached_property

from mempalace.core.files import is_within
from mempalace.core.recorded_paths import joined, normalised
from mempalace.store import lookup
from mempalace.store.connection import Ledger
from mempalace.store.scope import Scope
from mempalace.work import command_queries, work_queries
from mempalace.work.project_paths import ProjectPaths
from mempalace.work.rewritten_commits import final_forms
from mempalace.work.shell.git_commands import added_paths, commits_all
from mempalace.work.shell.syntax import SimpleCommand, is_expanded, simple_commands
from mempalace.work.why.change_queries import AppliedEdit
from mempalace.work.work_queries import StoredCommit

_MOST_COMMANDS = 50  # that are read before a commit


class Staging:
    """One session's commits, with the files that were staged for each."""

    def __init__(self, ledger: Ledger, session: int, scope: Scope, paths: ProjectPaths) -> None:
        self._paths = paths
        self._folder = lookup.session_place(ledger, session).folder
        self._ledger = ledger
        self._session = session
        self._scope = scope
        self._staged: dict[StoredCommit, list[str]] = {}
        self.commits = work_queries.commits(ledger, session, scope)
        self.final_forms = final_forms(self.commits, paths)

    def commit_for(self, edit: AppliedEdit) -> StoredCommit | None:
        """Find the commit that took an edit, in the last form that the session gave it."""
        if not edit.id:
            made = next((each for each in self.commits if each.time == edit.time), None)
        else:
            made = None if edit.is_rewound else self.commit_of(edit.path, edit.time)
        return self.final_forms[made] if made else None

    def commit_of(self, path: str, time: int) -> StoredCommit | None:
        """Find the session's first commit after an edit that included the file, or may have."""
        later = (commit for commit in self.commits if commit.time >= time)
        return next((commit for commit in later if self._takes(commit, path)), None)

    def staged_for(self, commit: StoredCommit) -> list[str]:
        """List the paths given to `git add` for a commit; empty if it may include any file."""
        if commit not in self._staged:
            commands = self._commands_for(commit)
            names = [path.removeprefix("./").rstrip("/") for path in added_paths(commands)]
            is_vague = any(is_expanded(name) or not name.strip(".") for name in names)
            self._staged[commit] = [] if is_vague or commits_all(commands) else names
        return self._staged[commit]

    def pull_request_of(self, commit: StoredCommit) -> str | None:
        """Return the URL of the session's only pull request on a commit's branch, or None."""
        checkout = self._checkout_at(commit.folder)
        found = [each for each in self._pull_requests if self._checkout_at(each.folder) == checkout]
        if checkout == self._checkout_at(None):  # only there is a pull request's branch known
            found = [each for each in found if each.branch == commit.branch]
            found = [each for each in found if self._paths.is_remote_of(each.url) is not False]
        elif len({each.branch for each in self.commits if each.folder == commit.folder}) > 1:
            return None
        return found[0].url if len(found) == 1 else None

    def _checkout_at(self, folder: str | None) -> str:
        """Name the clone or worktree that a folder is in. None stands for the session's folder."""
        folder = folder or normalised(self._folder)
        return self._paths.repository_at(folder) or self._paths.top_of(folder)

    @cached_property
    def _pull_requests(self) -> list[work_queries.PullRequest]:
        """The pull requests that the session opened or linked."""
        return work_queries.pull_requests(self._ledger, self._session, self._scope)

    def _takes(self, commit: StoredCommit, path: str) -> bool:
        """True if a file, or a folder above it, was staged for a commit, or may have been."""
        if not self._is_in_repository_of(commit, joined(self._folder, path)):
            return False
        names = self.staged_for(commit)
        enclosed = "/{}/".format(path.replace("\\", "/").lstrip("/"))
        return not names or any(
            f"/{name.lstrip('/').replace('../', '')}/" in enclosed for name in names
        )

    def _is_in_repository_of(self, commit: StoredCommit, path: str) -> bool:
        """True if a file is in the repository that a commit was made in, as far as is known."""
        paths, folder = self._paths, commit.folder or normalised(self._folder)
        repository = paths.other_repository_at(folder)
        if repository != paths.other_repository_at(path):
            return False
        is_in_project = paths.top_of(folder) and paths.top_of(path)
        return bool(repository or is_in_project or is_within(path, folder))

    def _commands_for(self, commit: StoredCommit) -> list[SimpleCommand]:
        """List the commands that ran after the previous commit, up to this one.

        A call that made several commits is divided at the commands that hold their subjects.
        """
        index = self.commits.index(commit)
        previous = self.commits[index - 1] if index else None
        call = command_queries.stored_call(self._ledger, commit.call)
        own = simple_commands(call.command if call else "")
        if ends := _indexes_holding(own, commit.subject):
            own = own[: ends[0] + 1]
        if previous and previous.call == commit.call:
            starts = _indexes_holding(own[:-1], previous.subject)
            return own[starts[-1] + 1 :] if starts else own
        first = previous.time + 1 if previous else 0
        between = work_queries.commands_between(
            self._ledger, self._session, first, commit.time - 1, _MOST_COMMANDS
        )
        return [each for line in between for each in simple_commands(line.text)] + own


def _indexes_holding(commands: list[SimpleCommand], subject: str) -> list[int]:
    """List the positions of the shell commands whose text contains a commit's subject line."""
    return [
        index
        for index, command in enumerate(commands)
        if subject and any(subject in text for text in (*command.words, command.here_document))
    ]
