"""Commands that passed, and what was tried against an error."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class WorkingCommand:
    """The usual form of a command. The counts take in its forms with other arguments.

    `timestamp`, `drawer_id` and `description` are those of the last time that this form passed.
    `purpose` is test, lint, type check, build, format, install or other.
    """

    command: str
    passes: int
    failures: int
    timestamp: str
    drawer_id: str
    purpose: str
    description: str
    wing: str


@dataclass(frozen=True)
class FixAttempt:
    """`text` is what was changed or run after an error. `outcome` is held, failed or unknown.

    `drawer_id` opens the first step, and `error_drawer_id` the failure, of which `error` is a line.
    `remark` is what the agent said before that step, and is no part of the `evidence`.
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


@dataclass(frozen=True)
class RecurringError:
    """`text` is a line of it. `timestamp` and `drawer_id` are those of the last time."""

    text: str
    times: int
    sessions: int
    timestamp: str
    drawer_id: str
    attempts: list[FixAttempt]
