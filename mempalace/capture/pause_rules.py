"""Which of a session's records belong to a pause, or may repeat what was said in one."""

from __future__ import annotations

from collections.abc import Callable

from mempalace.agents import records
from mempalace.capture.paused_talk import TITLES, PausedTalk, fingerprint
from mempalace.core import clock
from mempalace.core.json_lines import Record, label, member

_SUMMARY_REACH = 30 * clock.DAY

# Whether a pause overlaps a span of time, and what was written during it.
Watched = tuple[Callable[[int, int], bool], PausedTalk]


class SessionPauses:
    """The pauses as they bear on one session, which lies in a folder called `home`."""

    def __init__(
        self, pauses: list[Watched], nothing_before: int, session: str, home: str | None
    ) -> None:
        """With no `home`, its records were translated."""
        self._pauses = pauses
        self._nothing_before = nothing_before
        self._talk = [talk for _, talk in pauses]
        self._session = session
        self._is_translated = home is None
        self._unwatched = [
            (overlaps, talk)
            for overlaps, talk in pauses
            if home is None or not talk.has_watched(session, home)
        ]

    def was_written(self, record: Record, time: int | None) -> bool:
        """Whether a pause saw this very record being written."""
        time = time or records.timestamp(member(record, "original"))
        if self._is_translated and time and any(each.has_moment(time) for each in self._talk):
            return True
        session = label(record.get("sessionId")) or self._session
        return any(each.has(record, session) for each in self._talk)

    def overlap(self, first: int, last: int, watched_too: bool = False) -> bool:
        """By the clock, which as a rule counts only for pauses that did not watch the session."""
        pauses = self._pauses if watched_too else self._unwatched
        return first < self._nothing_before or any(overlaps(first, last) for overlaps, _ in pauses)


def paused_among(own: SessionPauses, found: list[Record], state: Record, modified: int) -> set[int]:
    paused: set[int] = set()
    times = [records.timestamp(record) for record in found]
    for index, (record, time) in enumerate(zip(found, times, strict=True)):
        is_paused, is_title = own.was_written(record, time), record.get("type") in TITLES
        if time:
            is_paused = is_paused or _is_dated_in_pause(own, record, time, state)
            state["screened_to"] = time
        elif not is_paused:
            following = next(filter(None, (times[n] for n in range(index, len(times)))), None)
            is_paused = _is_between_paused(own, record, following, state, modified)
        if time or (is_paused and _is_speech(record)):
            state["was_paused"] = is_paused or state.get("was_paused", False)
        if _is_speech(record) and (is_paused or "in_paused_turn" in state):
            state["in_paused_turn"] = is_paused
        # Titles, summaries and undated copies can quote paused talk long after the pause has ended.
        may_quote = is_title or records.is_summary(record) or not (time or _is_speech(record))
        if is_paused or (may_quote and state.get("was_paused")):
            paused.add(index)
        state["has_spoken"] = state.get("has_spoken") or _is_speech(record)
    return paused


def _is_dated_in_pause(own: SessionPauses, record: Record, time: int, state: Record) -> bool:
    if records.is_summary(record) and not state.get("has_spoken"):
        # A fork of a compacted session opens with a summary of talk that we cannot see.
        return own.overlap(time - _SUMMARY_REACH, time, watched_too=True)
    if state.get("in_paused_turn") and not _is_prompt(record):
        # The client writes late, so the end of a paused turn may reach the file after `unpause`.
        return own.overlap(time, time, watched_too=True)
    return own.overlap(time, time)


def _is_between_paused(
    own: SessionPauses, record: Record, following: int | None, state: Record, modified: int
) -> bool:
    """For a record with no time of its own."""
    last = following or modified
    if record.get("type") not in TITLES:
        # The client writes some copies of a prompt just before the prompt itself.
        return own.overlap(following or state.get("screened_to", last), last)
    # A session may be renamed during a pause in which it says nothing, and repeat that name later.
    titles, title = state.get("paused_titles", []), fingerprint(record)
    if title not in titles and own.overlap(min(state.get("screened_to", last), last), last):
        titles = state["paused_titles"] = [*titles, title]
    return title in titles


def _is_speech(record: Record) -> bool:
    return record.get("type") in ("user", "assistant")


def _is_prompt(record: Record) -> bool:
    kinds = (block.get("type") for block in records.message_blocks(record))
    return record.get("type") == "user" and "tool_result" not in kinds
