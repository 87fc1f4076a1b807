"""The work record: what an agent did in a session, and how it came out."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Call:
    """`outcome` is passed, failed, refused, interrupted or unknown.

    `action` is run, read, edit, delegate, track or other. `exchange_id` is the drawer in which
    its exchange opens. `agent` is the subagent that made it, and `subagent` the one it started.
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
    """One that was applied. `patch` is in unified form, with line numbers if the agent gave any."""

    path: str
    patch: str
    timestamp: str
    drawer_id: str


@dataclass(frozen=True)
class Commit:
    """`sha` is as git printed it, and None if it printed none."""

    sha: str | None
    subject: str
    branch: str
    timestamp: str
    drawer_id: str


@dataclass(frozen=True)
class Task:
    key: str
    subject: str
    status: str


@dataclass(frozen=True)
class WorkRecord:
    """In the order of time, subagents included. `tasks` is the main list as it was left."""

    session_id: str
    calls: list[Call]
    edits: list[Edit]
    commits: list[Commit]
    pull_requests: list[str]
    tasks: list[Task]
