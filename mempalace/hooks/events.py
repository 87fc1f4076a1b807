"""The handlers of the hooks that save. An empty answer lets the agent go on.

What an ordinary Stop does not need is imported on use, to keep it fast.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from mempalace import failure_log
from mempalace.agents.contract import History, HookAnswer, HookPayload
from mempalace.core import clock, platform
from mempalace.core.config import Config
from mempalace.core.errors import LedgerBusyError, PalaceError, describe
from mempalace.hooks import saving
from mempalace.screen import exclusions
from mempalace.screen.pauses import Pauses
from mempalace.store import features, sources
from mempalace.store.connection import Ledger

_SAVE_SECONDS = 5.0
_EXIT_SECONDS = 0.4  # SessionEnd may be killed after 1.5 s
_NOTING_PATIENCE = 0.1

_HANDED_BACK = "handed back your prompts, edits and commands from before the compaction"
_PAUSED = "saving is paused; `mempalace unpause` ends that."
_DIARY_REQUEST = (
    "mempalace has saved this conversation. Write a short diary entry about it now: what was "
    "decided and why, and what is still open. Use the mempalace_diary_write tool if you have it, "
    "or else put the entry in your reply, which is saved too. Then stop."
)


def stop(payload: HookPayload, history: History, config: Config) -> HookAnswer:
    """Save the turn that just ended, and run a checkpoint if enough prompts have gone by."""
    if not config.stop_hook_disabled:
        saving.wait_for_reply(history, payload.last_reply)
    if not saving.should_save(history, config):
        return HookAnswer()
    with saving.open_ledger(config) as ledger:
        if config.stop_hook_disabled:
            saving.advance_watermark(ledger, history.path)
            return HookAnswer()
        saving.save(ledger, config, history, _SAVE_SECONDS)
        if sources.prompts_since_watermark(ledger, history.path) < config.save_interval:
            return HookAnswer()
        # This comes first, so that a checkpoint that hangs is not tried again on every turn.
        saving.advance_watermark(ledger, history.path)
    from mempalace.hooks.checkpoint import run_checkpoint

    notice = run_checkpoint(config, history.path)
    if config.silent_save:
        return HookAnswer(notice=notice or "")
    return HookAnswer(request=_DIARY_REQUEST)


def precompact(payload: HookPayload, history: History, config: Config) -> HookAnswer:
    """Save the session and run a checkpoint, before the agent compacts its context.

    The answer is empty: a request would cancel the compaction, and text would enter the summary.
    """
    from mempalace.hooks.checkpoint import run_checkpoint

    if saving.should_save(history, config):
        with saving.open_ledger(config) as ledger:
            saving.save(ledger, config, history, _SAVE_SECONDS)
            saving.advance_watermark(ledger, history.path)
        run_checkpoint(config, history.path)
    return HookAnswer()


def session_end(payload: HookPayload, history: History, config: Config) -> HookAnswer:
    """Save an ending session for at most a moment, and leave the rest to the background."""
    from mempalace.core.processes import learn_in_background, mine_in_background

    if saving.should_save(history, config):
        with suppress(LedgerBusyError), saving.open_ledger(config, _EXIT_SECONDS) as ledger:
            saving.save(ledger, config, history, _EXIT_SECONDS)
        mine_in_background(config, history.path)  # which also saves the agent's own notes
        if config.learn and payload.event != "StopFailure":  # after which the session goes on
            learn_in_background(config)
    return HookAnswer()


def session_start(payload: HookPayload, history: History | None, config: Config) -> HookAnswer:
    """Return a session's opening context, and start a mine for whatever the hooks missed."""
    from mempalace.core.processes import EVERYTHING, mine_in_background

    with saving.open_ledger(config) as ledger:
        if history:  # which is given only after a compaction
            _note_compaction(ledger, payload, history, config)
        with features.current_snapshot(ledger):
            answer, told = _session_context(ledger, payload, config)
    if told:
        _note_rules_told(config, payload, told)
    with _logging_failure():  # a mine that cannot start is no reason to withhold the context
        mine_in_background(config, EVERYTHING, _launch_without_waiting)
    if not payload.follows_compaction and Pauses(config.home).paused_since:
        answer.notice = _PAUSED
    return answer


def _note_compaction(
    ledger: Ledger, payload: HookPayload, history: History, config: Config
) -> None:
    """Save a session whose context was compacted, and note that memories may be given again."""
    from mempalace.recall import recalls

    if saving.should_save(history, config):
        # At an automatic PreCompact, the pending prompt was not in the transcript yet.
        with suppress(LedgerBusyError):
            saving.save(ledger, config, history, _EXIT_SECONDS)
    ledger.relax_durability()
    with suppress(LedgerBusyError), ledger.writing():
        recalls.add(ledger, (payload.session_id, ""), recalls.COMPACTION, clock.now())


def _note_rules_told(config: Config, payload: HookPayload, keys: list[str]) -> None:
    """Record which rules and facts a session has been told, so that no prompt recalls those."""
    from mempalace.recall import recalls

    # If this fails, the worst is that a rule is told twice.
    with suppress(PalaceError), saving.open_ledger(config, _NOTING_PATIENCE) as ledger:
        ledger.relax_durability()
        with ledger.writing():
            context = (payload.session_id, "")
            recalls.add(ledger, context, recalls.WAKE_UP, clock.now(), " ".join(keys))


def _launch_without_waiting(launch: Callable[[], object]) -> None:
    """Start the background mine without waiting, as that would slow the hook by a tenth."""

    def logged() -> None:
        """Start the background mine, and log an `OSError` instead of raising it."""
        with _logging_failure():
            launch()

    platform.run_unawaited(logged)


@contextmanager
def _logging_failure() -> Iterator[None]:
    """Log an `OSError` from the block, and do not raise it."""
    try:
        yield
    except OSError as error:
        failure_log.log("session-start", describe(error))


def _session_context(
    ledger: Ledger, payload: HookPayload, config: Config
) -> tuple[HookAnswer, list[str]]:
    """Build a new session's wake-up text or, after a compaction, a summary of its earlier work.

    With it come the keys of the rules and facts that it has.
    """
    from mempalace.store import lookup

    folder = config.project_folder or payload.folder
    if exclusions.is_excluded(folder, config, ledger=ledger):
        return HookAnswer(), []
    session, wing = lookup.find_session(ledger, payload.session_id)
    if session and payload.follows_compaction:
        from mempalace.recall.wakeup.after_compaction import after_compaction

        page = after_compaction(ledger, config, session, config.wake_up_chars)
        context = page.text()
        return HookAnswer(context=context, notice=_HANDED_BACK if context else ""), page.keys
    from mempalace.projects.wing_choice import find_wing_here
    from mempalace.recall.wakeup.briefing import Briefing

    wing = wing or (find_wing_here(ledger, config, folder) if folder else 0)
    briefing = Briefing(ledger, config, wing, config.wake_up_chars, folder, session=session)
    return HookAnswer(context=briefing.text, notice=briefing.notice), briefing.keys


HANDLERS = {
    "stop": stop,
    "precompact": precompact,
    "session-start": session_start,
    "session-end": session_end,
}
