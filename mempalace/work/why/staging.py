"""Tells from a session's `git add` commands which of its commits took an edit."""

from __future__ import annotations

import re
from functools import cached_property

from mempalace.store.connection import Ledger
from mempalace.store.scope import TEAM
from mempalace.store.texts import message_text
from mempalace.work import work_queries
from mempalace.work.work_queries import Commit

_COMMANDS = 50  # before a commit
_ADD = r"\bgit (?:-C \S+ )?(?:add|stage) ((?:[^;&|\n\\]|\\\s*.)+)"
_COMMITS_ALL = r"\bgit (?:-C \S+ )?commit (?:-\S+ )*(?:-[b-z]*a[a-z]*|--all)\b"


class Staging:
    def __init__(self, ledger: Ledger, session: int) -> None:
        self._ledger = ledger
        self._session = session
        self._named: dict[Commit, list[str]] = {}
        self.commits = work_queries.commits(ledger, session, TEAM)

    def commit_of(self, path: str, time: int) -> Commit | None:
        """The first after an edit that took its file, or all files."""
        later = (commit for commit in self.commits if commit.time > time)
        return next((commit for commit in later if self._takes(commit, path)), None)

    def named_by(self, commit: Commit) -> list[str]:
        """The files and folders that were added for it. None, if it may have taken any."""
        if commit not in self._named:
            text = self._commands_for(commit)
            words = [word.strip("\"'\\") for add in re.findall(_ADD, text) for word in add.split()]
            names = [word.removeprefix("./").rstrip("/") for word in words if word[:1] not in "-"]
            names = [name for name in names if ">" not in name]
            is_any = re.search(_COMMITS_ALL, text) or re.search(
                r"[*$]|(?<!\S)\.*(?!\S)", " ".join(names)
            )
            self._named[commit] = [] if is_any else names
        return self._named[commit]

    def pull_request_of(self, commit: Commit) -> str | None:
        """If the session has just one on the commit's branch."""
        urls = [each.url for each in self._pull_requests if each.branch == commit.branch]
        return urls[0] if len(urls) == 1 else None

    @cached_property
    def _pull_requests(self) -> list[work_queries.PullRequest]:
        return work_queries.pull_requests(self._ledger, self._session, TEAM)

    def _takes(self, commit: Commit, path: str) -> bool:
        names, within = self.named_by(commit), "/{}/".format(path.replace("\\", "/").lstrip("/"))
        return not names or any(
            f"/{name.lstrip('/').replace('../', '')}/" in within for name in names
        )

    def _commands_for(self, commit: Commit) -> str:
        """Since the commit before it. Of a call that made several, only its own part."""
        earlier = self.commits[: self.commits.index(commit)]
        own = message_text(self._ledger, commit.call)
        own = own.partition(commit.subject)[0] if commit.subject else own
        if earlier and earlier[-1].call == commit.call:
            return own.rpartition(earlier[-1].subject or "\0")[2]
        first = earlier[-1].time + 1 if earlier else 0
        rows = work_queries.commands_between(
            self._ledger, self._session, first, commit.time - 1, _COMMANDS
        )
        return "\n".join([*(message_text(self._ledger, row) for row, _ in rows), own])
