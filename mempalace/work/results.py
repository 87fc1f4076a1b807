"""The types that `Palace.work`, `log`, `why`, `how` and `fix` return."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Call:
    """A tool call that an agent made.

    `outcome` is passed, failed, refused, interrupted or unknown. `action` is run, read, edit,
    delegate, track, commit or other. `exchange_id` is the drawer in which its exchange opens.
    `agent` is the subagent that made it, and `subagent` the one it started.
    """

    name: str
    action: str
    input: object
    outcome: str
    exit_code: int | None
    timestamp: str
    drawer_id: str
    exchange_id: str | None
    agent: str | None
    subagent: str | None
    is_rewound: bool


@dataclass(frozen=True)
class Edit:
    """An edit that was applied to a file.

    `patch` is in unified form, with line numbers if the agent gave any.
    """

    path: str
    patch: str
    timestamp: str
    drawer_id: str


@dataclass(frozen=True)
class Commit:
    """A git commit. `sha` is as git printed it, and None if it printed none.

    `folder` is where it was made, if that is outside the session's project.
    """

    sha: str | None
    subject: str
    branch: str
    timestamp: str
    drawer_id: str
    folder: str | None = None


@dataclass(frozen=True)
class Task:
    """An item of the agent's task list."""

    key: str
    subject: str
    status: str


@dataclass(frozen=True)
class WorkRecord:
    """All that a session and its subagents did, in the order of time.

    `tasks` is the main thread's list as it was left. `tickets` has the address or key of each.
    """

    session_id: str
    calls: list[Call]
    edits: list[Edit]
    commits: list[Commit]
    pull_requests: list[str]
    tasks: list[Task]
    tickets: list[str]


@dataclass(frozen=True)
class LastTest:
    """A session's last run of tests. `outcome` is passed, failed or unknown."""

    command: str
    outcome: str
    timestamp: str
    drawer_id: str


@dataclass(frozen=True)
class Quote:
    """Whole sentences quoted from a message.

    `role` is user, command, plan or assistant, or paste for pasted output.
    """

    text: str
    role: str
    drawer_id: str


@dataclass(frozen=True)
class LogEntry:
    """A session's work. `files` were edited, and are relative if they are in the project.

    `open_tasks`, and the files in `uncommitted`, are those that nothing has closed since.
    `conclusion` is the start and the end of the agent's last report.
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
    tickets: list[str]
    conclusion: Quote | None = None


@dataclass(frozen=True)
class Change:
    """An exchange that edited files. `drawer_id` and `timestamp` are its last edit's.

    `text` is the request and the reason, a line each. `found_by` is file, blame, text, position,
    patch or commit. For a commit of which no edit is known, it is the exchange that made the
    commit, with no `files`.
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
class WorkingCommand:
    """The usual form of a command, with the folder and variables that it needs.

    The counts are of exactly this form, pipes and redirections aside. They cover all of its wing's
    history, unless that has thousands of such runs: then `since` is the time at which they begin.
    `starts` counts the runs that were left running or were stopped, as a server's are, and
    `unknown` those of which nothing tells how they came out.
    `timestamp`, `drawer_id` and `description` are those of the last pass or start. `purpose` is
    test, lint, type check, build, format, install, look or other.
    """

    command: str
    passes: int
    failures: int
    timestamp: str
    drawer_id: str
    purpose: str
    description: str
    wing: str
    starts: int = 0
    since: str | None = None
    unknown: int = 0


@dataclass(frozen=True)
class FixAttempt:
    """An attempt to fix an error.

    `text` is what was changed or run, and `outcome` is held, failed or unknown. `drawer_id` opens
    the first step, and `error_drawer_id` the failure, of which `error` is a line. `remark` is what
    was said about the error, and is no part of the `evidence`. `remark_role` is user or assistant.
    """

    text: str
    outcome: str
    timestamp: str
    drawer_id: str
    evidence: str
    files: list[str]
    commands: list[str]
    remark: str
    error: str
    error_drawer_id: str
    session_id: str
    wing: str
    remark_role: str | None = None
    remark_drawer_id: str | None = None


@dataclass(frozen=True)
class RecurringError:
    """An error that a project has met more than once.

    `text` is a line of it. `timestamp` and `drawer_id` are those of the last time.
    """

    text: str
    times: int
    sessions: int
    timestamp: str
    drawer_id: str
    attempts: list[FixAttempt]
