"""The types that `Palace.learn` returns, and its part of `status`."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class ModelRequest:
    """All that one call would send, to which agent, program or server, and its estimated cost."""

    session_id: str
    recipient: str
    text: str
    tokens: int


@dataclass
class LearnReport:
    """What a run of `learn` did or, in a dry run, would do."""

    sessions: list[str] = field(default_factory=list)
    rules: int = 0  # that are new
    tentative: int = 0  # further rules, which may have been meant for one task only
    facts: int = 0
    repeats: int = 0  # known rules and facts that were said again
    rejected: int = 0  # rules and facts whose quotation is not in the session
    tokens: int = 0  # as the model's agent reported them, or else estimated
    waiting: int = 0  # sessions that are left for a later run
    without_model: int = 0  # sessions of agents that cannot be asked
    failed: dict[str, str] = field(default_factory=dict)  # the reason, by session
    requests: list[ModelRequest] = field(default_factory=list)  # only in a dry run


@dataclass(frozen=True)
class LearningStatus:
    """Whether learning runs in the background, and what it has read and spent."""

    is_on: bool
    sessions: int
    tokens: int
    tokens_today: int  # in the last 24 hours
    daily_tokens: int  # the most that the background may spend in that time
    failed: int  # sessions that are to be tried again
    last_error: str | None
