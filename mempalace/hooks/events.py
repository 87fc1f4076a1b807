"""What each hook does. An empty answer lets the agent go on.

What a plain Stop does not need is imported on use.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from mempalace import failure_log
from mempalace.agents.contract import History, HookAnswer, HookPayload
from mempalace.core import clock, platform
from mempalace.core.config import Config
from mempalace.core.errors import LedgerBusyError, describe
from mempalace.hooks import saving
from mempalace.screen import exclusions
from mempalace.screen.pauses import Pauses
from mempalace.store import features, sources
from mempalace.store.connection import Ledger

_SAVE_SECONDS = 5.0
_EXIT_SECONDS = 0.4  # SessionEnd may be killed after 1.5 s

_HANDED_BACK = "handed back your prompts, edits and commands from before the compaction"
_PAUSED = "saving is paused; `mempalace unpause` ends that."
_DIARY_REQUEST = (
    "mempalace has saved this conversation. Write a short diary entry about it now: what was "
    "decided and why, and what is still open. Use the mempalace_diary_write tool if you have it, "
    "or else put the entry in your reply, which is saved too. Then stop."
)


def stop(payload: HookPayload, history: History, config: Config) -> HookAnswer:
    if not config.stop_hook_disabled:
        saving.wait_for_reply(history, payload.last_reply)
    if not saving.is_wanted(history, config):
        return HookAnswer()
    with saving.open_briefly(config) as ledger:
        if config.stop_hook_disabled:
            saving.advance_watermark(ledger, history.path)
            return HookAnswer()
        saving.save(ledger, config, history, _SAVE_SECONDS)
        if sources.prompts_since_watermark(ledger, history.path) < config.save_interval:
            return HookAnswer()
        # Before the child runs, so that one that hangs is not tried again on every turn.
        saving.advance_watermark(ledger, history.path)
    from mempalace.hooks.checkpoint import checkpoint

    news = checkpoint(config, history.path)
    return (
        HookAnswer(notice=news or "") if config.silent_save else HookAnswer(request=_DIARY_REQUEST)
    )


def precompact(payload: HookPayload, history: History, config: Config) -> HookAnswer:
    """Says nothing: a request would cancel the compaction, and any text go into the summary."""
    from mempalace.hooks.checkpoint import checkpoint

    if saving.is_wanted(history, config):
        with saving.open_briefly(config) as ledger:
            saving.save(ledger, config, history, _SAVE_SECONDS)
            saving.advance_watermark(ledger, history.path)
        checkpoint(config, history.path)
    return HookAnswer()


def session_end(payload: HookPayload, history: History, config: Config) -> HookAnswer:
    from mempalace.core.processes import mine_in_background

    if saving.is_wanted(history, config):
        with suppress(LedgerBusyError), saving.open_briefly(config, _EXIT_SECONDS) as ledger:
            saving.save(ledger, config, history, _EXIT_SECONDS)
        mine_in_background(config, history.path)  # which also saves the agent's own notes
    return HookAnswer()


def session_start(payload: HookPayload, history: History | None, config: Config) -> HookAnswer:
    """It has a `history` after a compaction."""
    from mempalace.core.processes import EVERYTHING, mine_in_background

    with saving.open_briefly(config) as ledger:
        if history:
            _note_compaction(ledger, payload, history, config)
        with features.current_snapshot(ledger):
            answer = _context(ledger, payload, config)
    with _logging_failure():
        mine_in_background(config, EVERYTHING, _launch_unawaited)
    is_paused = not payload.follows_compaction and Pauses(config.home).paused_since
    answer.notice = _PAUSED if is_paused else answer.notice
    return answer


def _note_compaction(
    ledger: Ledger, payload: HookPayload, history: History, config: Config
) -> None:
    from mempalace.recall import recalls

    if saving.is_wanted(history, config):
        # At an automatic PreCompact, the pending prompt was not in the transcript yet.
        with suppress(LedgerBusyError):
            saving.save(ledger, config, history, _EXIT_SECONDS)
    ledger.write_derived_only()
    with suppress(LedgerBusyError), ledger.writing():
        recalls.add(ledger, (payload.session_id, ""), recalls.COMPACTION, clock.now())


def _launch_unawaited(launch: Callable[[], object]) -> None:
    """To import `subprocess` and launch the mine would add a tenth to the wait."""

    def logged() -> None:
        with _logging_failure():
            launch()

    platform.run_unawaited(logged)


@contextmanager
def _logging_failure() -> Iterator[None]:
    """A mine that cannot start is no reason to withhold the context."""
    try:
        yield
    except OSError as error:
        failure_log.log("session-start", describe(error))


def _context(ledger: Ledger, payload: HookPayload, config: Config) -> HookAnswer:
    from mempalace.store import lookup

    folder = config.project_folder or payload.folder
    if exclusions.is_excluded(folder, config, ledger=ledger):
        return HookAnswer()
    session, wing = lookup.find_session(ledger, payload.session_id)
    if session and payload.follows_compaction:
        from mempalace.recall.wakeup.after_compaction import after_compaction

        context = after_compaction(ledger, config, session, config.wake_up_chars)
        return HookAnswer(context=context, notice=_HANDED_BACK * bool(context))
    from mempalace.projects.wing_choice import find_wing_here
    from mempalace.recall.wakeup.briefing import Briefing

    wing = wing or (find_wing_here(ledger, config, folder) if folder else 0)
    told = Briefing(ledger, config, wing, config.wake_up_chars, session=session)
    return HookAnswer(context=told.text, notice=told.notice)


HANDLERS = {
    "stop": stop,
    "precompact": precompact,
    "session-start": session_start,
    "session-end": session_end,
}
