"""What each hook does. Each returns its decision; `{}` lets the client go on.

What a plain Stop does not need is imported on use.
"""

from __future__ import annotations

from contextlib import suppress

from mempalace.core import projects
from mempalace.core.config import Config
from mempalace.core.errors import LedgerBusyError, describe
from mempalace.core.pauses import Pauses
from mempalace.hooks import saving
from mempalace.hooks.payload import Payload
from mempalace.ledger.conversations import sources
from mempalace.ledger.file.connection import Ledger
from mempalace.maintenance import failure_log

Decision = dict[str, object]

_SAVE_SECONDS = 5.0
_EXIT_SECONDS = 0.4  # SessionEnd may be killed after 1.5 s

_DIARY_REQUEST = (
    "mempalace has saved this conversation. Write a short diary entry about it now: what was "
    "decided and why, and what is still open. Use the mempalace_diary_write tool if you have it, "
    "or else put the entry in your reply, which is saved too. Then stop."
)


def stop(payload: Payload, config: Config) -> Decision:
    transcript = payload.transcript
    if not config.stop_hook_disabled:
        saving.wait_for_reply(transcript, payload.last_reply)
    if not saving.is_wanted(transcript, config):
        return {}
    with saving.open_briefly(config) as ledger:
        if config.stop_hook_disabled:
            saving.advance_watermark(ledger, transcript)
            return {}
        saving.save(ledger, config, transcript, _SAVE_SECONDS)
        if sources.prompts_since_watermark(ledger, transcript) < config.save_interval:
            return {}
        # Before the child runs, so that one that hangs is not tried again on every turn.
        saving.advance_watermark(ledger, transcript)
    from mempalace.hooks.checkpoint import checkpoint

    news = checkpoint(config, transcript)
    if not config.silent_save:
        return {"decision": "block", "reason": _DIARY_REQUEST}
    return {"systemMessage": f"mempalace: {news}"} if news else {}


def precompact(payload: Payload, config: Config) -> Decision:
    """Always answers `{}`: a block cancels the compaction, and any text goes into the summary."""
    from mempalace.hooks.checkpoint import checkpoint

    if saving.is_wanted(payload.transcript, config):
        with saving.open_briefly(config) as ledger:
            saving.save(ledger, config, payload.transcript, _SAVE_SECONDS)
            saving.advance_watermark(ledger, payload.transcript)
        checkpoint(config, payload.transcript)
    return {}


def session_end(payload: Payload, config: Config) -> Decision:
    from mempalace.core.processes import mine_in_background

    if saving.is_wanted(payload.transcript, config):
        try:
            with saving.open_briefly(config, _EXIT_SECONDS) as ledger:
                saving.save(ledger, config, payload.transcript, _EXIT_SECONDS)
        except LedgerBusyError:
            mine_in_background(config, payload.transcript)
        else:
            mine_in_background(config)
    return {}


def session_start(payload: Payload, config: Config) -> Decision:
    from mempalace.core.processes import EVERYTHING, mine_in_background

    with saving.open_briefly(config) as ledger:
        if payload.source == "compact" and saving.is_wanted(payload.transcript, config):
            # At an automatic PreCompact, the pending prompt was not in the transcript yet.
            with suppress(LedgerBusyError):
                saving.save(ledger, config, payload.transcript, _EXIT_SECONDS)
        context = _context(ledger, payload, config)
    try:
        mine_in_background(config, EVERYTHING)
    except OSError as error:  # no reason to withhold the context
        failure_log.log("session-start", describe(error))
    output = {"hookEventName": "SessionStart", "additionalContext": context}
    decision: Decision = {"hookSpecificOutput": output} if context else {}
    if payload.source != "compact" and Pauses(config.home).paused_since:
        decision["systemMessage"] = "mempalace: saving is paused; `mempalace unpause` ends that."
    return decision


def _context(ledger: Ledger, payload: Payload, config: Config) -> str:
    from mempalace.capture.wings import wing_here
    from mempalace.ledger.conversations import wakeup_queries
    from mempalace.recall.wakeup.briefing import briefing

    folder = config.project_folder or payload.cwd
    if projects.is_excluded(folder, config):
        return ""
    session, wing = wakeup_queries.find_session(ledger, payload.session_id)
    if session and payload.source == "compact":
        from mempalace.recall.wakeup.after_compaction import after_compaction

        return after_compaction(ledger, config, session, config.wake_up_chars)
    wing = wing or (wing_here(ledger, config, folder) if folder else 0)
    return briefing(ledger, config, wing, config.wake_up_chars, session=session)


HANDLERS = {
    "stop": stop,
    "precompact": precompact,
    "session-start": session_start,
    "session-end": session_end,
}
