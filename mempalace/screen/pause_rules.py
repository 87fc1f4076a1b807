"""Decides which of a session's records belong to a pause, or may repeat what was said in one."""

from collections.abc import Callable
from itertools import compress
from typing import NamedTuple

from mempalace.agents import records
from mempalace.core import clock
from mempalace.core.json_lines import Record
from mempalace.screen.paused_talk import PausedTalk, fingerprint

_SUMMARY_REACH = 30 * clock.DAY
_MINUTE = 60_000


class WatchedPause(NamedTuple):
    """A pause's period, and what was written during it."""

    overlaps: Callable[[int, int], bool]  # takes the first and last time of another period
    talk: PausedTalk


class SessionPauses:
    """All pauses, as they apply to one session.

    `home` names the folder of its transcript. With None, the records were translated from another
    client's file, whose id is `file`.
    """

    def __init__(
        self,
        pauses: list[WatchedPause],
        nothing_before: int,
        session: str,
        home: str | None,
        file: str = "",
    ) -> None:
        self._file = file
        self._pauses = pauses
        self._nothing_before = nothing_before
        self._talk = [pause.talk for pause in pauses]
        self._session = session
        self.is_translated = home is None
        self._unwatched = [
            pause for pause in pauses if home is None or not pause.talk.has_watched(session, home)
        ]

    def was_written(self, record: Record, time: int | None) -> bool:
        """True if this record is among those noted as written while saving was paused."""
        time = time or records.original_time(record)
        if self.is_translated and time and any(each.has_time(time) for each in self._talk):
            return True
        if self.is_translated and any(each.has_turn(record) for each in self._talk):
            return True
        session = records.session_of(record) or self._session
        return any(each.has_record(record, session) for each in self._talk)

    def is_dated_in_pause(self, record: Record, time: int, following: int | None) -> bool:
        """True if a record's time falls in a pause. `following` is the next certain time."""
        if not self.is_translated or time < self._nothing_before:
            return self.overlap(time, time)
        last = time if time % _MINUTE else time + _MINUTE - 1  # some logs give only the minute
        is_dated = records.WRITTEN_BY not in record
        written_by = record.get(records.WRITTEN_BY, 0)
        if following and following <= written_by:
            written_by = 0  # it precedes a dated record, so the file's time does not apply
        for overlaps, talk in self._pauses:
            if talk.has_watched_log(self._file):
                if is_dated and overlaps(time, time) and overlaps(last, last):
                    return True
            elif overlaps(time, last) or (written_by and overlaps(written_by, written_by)):
                return True
        return False

    def overlap(self, first: int, last: int, watched_too: bool = False) -> bool:
        """True if a period overlaps a pause that did not track this session's transcript.

        With `watched_too`, any pause counts.
        """
        pauses = self._pauses if watched_too else self._unwatched
        return first < self._nothing_before or any(each.overlaps(first, last) for each in pauses)


def find_paused(
    pauses: SessionPauses, found: list[Record], state: Record, modified: int
) -> set[int]:
    """Return the indexes of the records that were written in a pause, or may quote one."""
    paused: set[int] = set()
    times = [records.timestamp(record) for record in found]
    next_timed = _next_true_indexes([bool(time) for time in times])
    next_dated = _next_true_indexes(
        [
            bool(time) and records.WRITTEN_BY not in each
            for each, time in zip(found, times, strict=True)
        ]
    )
    for index, (record, time) in enumerate(zip(found, times, strict=True)):
        is_paused = pauses.was_written(record, time)
        is_speech = records.is_speech(record)
        if time:
            following = times[next_dated[index]] if index in next_dated else None
            is_paused = is_paused or _is_paused_by_time(pauses, record, time, following, state)
            state["screened_to"] = time
        elif not is_paused:
            following = times[next_timed[index]] if index in next_timed else None
            is_paused = _is_undated_in_pause(pauses, record, following, state, modified)
            if following and records.TRANSLATED in record:  # it may be a prompt's context
                is_paused = is_paused or pauses.was_written(found[next_timed[index]], following)
        if time or (is_paused and is_speech):
            state["was_paused"] = is_paused or state.get("was_paused", False)
        if is_speech and (is_paused or "in_paused_turn" in state):
            state["in_paused_turn"] = is_paused
        # Titles, summaries and undated copies can quote paused talk long after the pause has ended.
        may_quote = (
            records.is_title(record) or records.is_summary(record) or not (time or is_speech)
        )
        if is_paused or (may_quote and state.get("was_paused")):
            paused.add(index)
        state["has_spoken"] = state.get("has_spoken") or is_speech
    return paused


def _next_true_indexes(wanted: list[bool]) -> dict[int, int]:
    """Map each index to the first later one whose value is true, if there is one."""
    places: dict[int, int] = {}
    for place in compress(range(len(wanted)), wanted):
        places |= dict.fromkeys(range(len(places), place), place)
    return places


def _is_paused_by_time(
    pauses: SessionPauses, record: Record, time: int, following: int | None, state: Record
) -> bool:
    """True if a record's time puts it in a pause, or it may sum up or finish paused talk."""
    if records.is_summary(record) and not state.get("has_spoken"):
        # A fork of a compacted session opens with a summary of talk that we cannot see.
        return pauses.overlap(time - _SUMMARY_REACH, time, watched_too=True)
    if state.get("in_paused_turn") and not records.is_prompt(record) and not pauses.is_translated:
        # The client writes late, so the end of a paused turn may reach the file after `unpause`.
        return pauses.overlap(time, time, watched_too=True)
    return pauses.is_dated_in_pause(record, time, following)


def _is_undated_in_pause(
    pauses: SessionPauses, record: Record, following: int | None, state: Record, modified: int
) -> bool:
    """True if a record without a time may be from a pause, going by its neighbours' times."""
    last = following or modified
    if not records.is_title(record):
        # The client writes some copies of a prompt just before the prompt itself.
        return pauses.overlap(following or state.get("screened_to", last), last)
    # A session may be renamed during a pause in which it says nothing, and repeat that name later.
    titles = state.get("paused_titles", [])
    title = fingerprint(record)
    if title not in titles and pauses.overlap(min(state.get("screened_to", last), last), last):
        titles = state["paused_titles"] = [*titles, title]
    return title in titles
