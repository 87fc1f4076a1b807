"""The detached job that learns from sessions, once the user has agreed to that."""

from contextlib import suppress

from mempalace import failure_log
from mempalace.core.config import Config
from mempalace.core.errors import describe
from mempalace.core.progress import Progress
from mempalace.learning.learn import LearnAlreadyRunningError, learn

_STEP = "learn"


def run(palace: str) -> int:
    """Learn until nothing is left or the budget is spent, and return the exit status."""
    try:
        with suppress(LearnAlreadyRunningError):
            _learn_until_done(palace)
    except Exception as error:  # noqa: BLE001
        _report_failure(palace, describe(error))
        return 1
    return 0


def _learn_until_done(palace: str) -> None:
    """Learn again and again, since a session that ends meanwhile leaves its work to this job."""
    while (config := Config(palace)).learn:
        report = learn(config, Progress(), in_background=True)
        if report.failed:
            reason = next(iter(report.failed.values()))
            _report_failure(palace, f"{reason}. It is tried again later, or by `mempalace learn`.")
        if report.failed or not report.sessions:
            return
        failure_log.clear_notices(_STEP)


def _report_failure(palace: str, reason: str) -> None:
    """Log a failure, for the next hook that can show it to the user."""
    text = failure_log.with_palace_named(f"could not learn from a session: {reason}", palace)
    failure_log.tell_later(_STEP, text)
