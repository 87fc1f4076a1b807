"""What `log` and `why` tell."""

from __future__ import annotations

from dataclasses import dataclass

from mempalace.core.results.work import Commit, Task


@dataclass(frozen=True)
class LastTest:
    """`outcome` is passed, failed or unknown."""

    command: str
    outcome: str
    timestamp: str
    drawer_id: str


@dataclass(frozen=True)
class LogEntry:
    """A session's work. `files` were edited, and are relative if they are in the project.

    `open_tasks`, and the files in `uncommitted`, are those that nothing has closed since.
    """

    session_id: str
    wing: str
    title: str
    started: str
    ended: str
    branch: str | None
    commits: list[Commit]
    pull_requests: list[str]
    files: list[str]
    last_test: LastTest | None
    open_tasks: list[Task]
    uncommitted: list[str]
    saved_by: str | None


@dataclass(frozen=True)
class Quote:
    """Whole sentences. `role` is user, command, plan or assistant, or paste for pasted output."""

    text: str
    role: str
    drawer_id: str


@dataclass(frozen=True)
class Change:
    """An exchange that edited files. `drawer_id` and `timestamp` are its last edit's.

    `text` is the request and the reason, a line each. `found_by` is file, blame, text, position,
    patch or commit.
    """

    session_id: str
    drawer_id: str
    timestamp: str
    text: str
    wing: str
    title: str
    request: Quote | None
    reason: Quote | None
    files: list[str]
    edits: int
    commit: Commit | None
    pull_request: str | None
    found_by: str
    is_rewound: bool
    saved_by: str | None


@dataclass(frozen=True)
class Recalled:
    """Something that was given unasked. `moment` is prompt, read, failure or subagent.

    `drawer_ids` are those quoted, but for any forgotten since. `size` is in characters.
    """

    timestamp: str
    moment: str
    subagent: str | None
    drawer_ids: list[str]
    size: int


@dataclass(frozen=True)
class WakeUpLine:
    """`section` is identity, work, ending, rules, notes, facts, commands, sessions or room.

    `id` opens its source with `show`. Only the identity has none.
    """

    section: str
    heading: str
    text: str
    id: str | None
    timestamp: str | None
