"""Which of a session's records belong to a pause, or may repeat what was said in one."""

from __future__ import annotations

from collections.abc import Callable
from itertools import compress

from mempalace.agents import records
from mempalace.core import clock
from mempalace.core.json_lines import Record
from mempalace.screen.paused_talk import PausedTalk, fingerprint

_SUMMARY_REACH = 30 * clock.DAY
_MINUTE = 60_000

# Whether a pause overlaps a span of time, and what was written during it.
Watched = tuple[Callable[[int, int], bool], PausedTalk]


class SessionPauses:
    """The pauses as they bear on one session, which lies in a folder called `home`."""

    def __init__(
        self,
        pauses: list[Watched],
        nothing_before: int,
        session: str,
        home: str | None,
        file: str = "",
    ) -> None:
        """With no `home`, its records were translated, from the `file` with this id."""
        self._file = file
        self._pauses = pauses
        self._nothing_before = nothing_before
        self._talk = [talk for _, talk in pauses]
        self._session = session
        self.is_translated = home is None
        self._unwatched = [
            (overlaps, talk)
            for overlaps, talk in pauses
            if home is None or not talk.has_watched(session, home)
        ]

    def was_written(self, record: Record, time: int | None) -> bool:
        """Whether a pause saw this very record being written."""
        time = time or records.original_time(record)
        if self.is_translated and time and any(each.has_moment(time) for each in self._talk):
            return True
        if self.is_translated and any(each.has_turn(record) for each in self._talk):
            return True
        session = records.session_of(record) or self._session
        return any(each.has(record, session) for each in self._talk)

    def has_time_of(self, record: Record, time: int, following: int | None) -> bool:
        """Whether the clock puts it in a pause. `following` is the next time that is no guess."""
        if not self.is_translated or time < self._nothing_before:
            return self.overlap(time, time)
        last = time if time % _MINUTE else time + _MINUTE - 1  # some give only the minute
        is_dated, written_by = records.WRITTEN_BY not in record, record.get(records.WRITTEN_BY, 0)
        if following and following <= written_by:
            written_by = 0  # it came before that, so the file's time says nothing of it
        for overlaps, talk in self._pauses:
            if talk.has_watched_log(self._file):
                if is_dated and overlaps(time, time) and overlaps(last, last):
                    return True
            elif overlaps(time, last) or (written_by and overlaps(written_by, written_by)):
                return True
        return False

    def overlap(self, first: int, last: int, watched_too: bool = False) -> bool:
        """By the clock, which as a rule counts only for pauses that did not watch the session."""
        pauses = self._pauses if watched_too else self._unwatched
        return first < self._nothing_before or any(overlaps(first, last) for overlaps, _ in pauses)


def paused_among(own: SessionPauses, found: list[Record], state: Record, modified: int) -> set[int]:
    paused: set[int] = set()
    times = [records.timestamp(record) for record in found]
    next_timed = _next_places([bool(time) for time in times])
    next_dated = _next_places(
        [
            bool(time) and records.WRITTEN_BY not in each
            for each, time in zip(found, times, strict=True)
        ]
    )
    for index, (record, time) in enumerate(zip(found, times, strict=True)):
        is_paused, is_title = own.was_written(record, time), records.is_title(record)
        if time:
            following = times[next_dated[index]] if index in next_dated else None
            is_paused = is_paused or _is_dated_in_pause(own, record, time, following, state)
            state["screened_to"] = time
        elif not is_paused:
            following = times[next_timed[index]] if index in next_timed else None
            is_paused = _is_between_paused(own, record, following, state, modified)
            if following and records.TRANSLATED in record:  # it may be a prompt's context
                is_paused = is_paused or own.was_written(found[next_timed[index]], following)
        if time or (is_paused and records.is_speech(record)):
            state["was_paused"] = is_paused or state.get("was_paused", False)
        if records.is_speech(record) and (is_paused or "in_paused_turn" in state):
            state["in_paused_turn"] = is_paused
        # Titles, summaries and undated copies can quote paused talk long after the pause has ended.
        may_quote = (
            is_title or records.is_summary(record) or not (time or records.is_speech(record))
        )
        if is_paused or (may_quote and state.get("was_paused")):
            paused.add(index)
        state["has_spoken"] = state.get("has_spoken") or records.is_speech(record)
    return paused


def _next_places(wanted: list[bool]) -> dict[int, int]:
    """For each place, the first later one that is wanted."""
    places: dict[int, int] = {}
    for place in compress(range(len(wanted)), wanted):
        places |= dict.fromkeys(range(len(places), place), place)
    return places


def _is_dated_in_pause(
    own: SessionPauses, record: Record, time: int, following: int | None, state: Record
) -> bool:
    if records.is_summary(record) and not state.get("has_spoken"):
        # A fork of a compacted session opens with a summary of talk that we cannot see.
        return own.overlap(time - _SUMMARY_REACH, time, watched_too=True)
    if state.get("in_paused_turn") and not records.is_prompt(record) and not own.is_translated:
        # The client writes late, so the end of a paused turn may reach the file after `unpause`.
        return own.overlap(time, time, watched_too=True)
    return own.has_time_of(record, time, following)


def _is_between_paused(
    own: SessionPauses, record: Record, following: int | None, state: Record, modified: int
) -> bool:
    """For a record with no time of its own."""
    last = following or modified
    if not records.is_title(record):
        # The client writes some copies of a prompt just before the prompt itself.
        return own.overlap(following or state.get("screened_to", last), last)
    # A session may be renamed during a pause in which it says nothing, and repeat that name later.
    titles, title = state.get("paused_titles", []), fingerprint(record)
    if title not in titles and own.overlap(min(state.get("screened_to", last), last), last):
        titles = state["paused_titles"] = [*titles, title]
    return title in titles
