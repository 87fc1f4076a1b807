"""Translates a text log's turns into records, and recognises a log that was mined before."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from mempalace.agents.chat_turns import LogTurn, time_in
from mempalace.agents.reading.json_line import UnreadableRecord
from mempalace.agents.reading.translator import Translator, block_fingerprint, derived_id, text_crc
from mempalace.agents.records import REVISES
from mempalace.conversation.messages import Client, Role
from mempalace.core.json_lines import Record, label
from mempalace.masking.private_spans import FROM_BEFORE, GOES_ON, unmatched_tags, without_tags

_SPEECH = (Role.USER, Role.ASSISTANT)
_OPENING_SIZE, _OPENING_TURNS = 200, 4  # so many characters and turns tell two logs apart
_COMPARED_TURNS, _COMPARED_SIZE = 2000, 8 << 20
_CHECKSUM_SIZE = 4  # hex digits in a turn's checksum
_LONGEST_SPAN = 64 << 20  # characters, past which a private span is taken for unclosed


def _take_opening(turns: Iterator[LogTurn]) -> list[LogTurn]:
    """Take as many turns from the start as it takes to tell two logs apart."""
    opening = []
    for turn in turns:
        opening.append(turn)
        sizes = [len(each.text) for each in opening if each.role in _SPEECH]
        if sum(sizes) >= _OPENING_SIZE and len(sizes) >= _OPENING_TURNS:
            break
    return opening


def _take_comparable(turns: Iterator[LogTurn]) -> Iterator[LogTurn]:
    """Yield a log's next turns, up to the most that are held in memory to compare two logs."""
    size = 0
    for turn in islice(turns, _COMPARED_TURNS):
        yield turn
        if (size := size + len(turn.text)) > _COMPARED_SIZE:
            return


def _mark_private_edges(turns: Iterator[LogTurn]) -> Iterator[LogTurn]:
    """Mark the turns whose start or end a `<private>` passage crosses.

    Turns are held back while a tag is open, since only its closing tag makes it cross.
    """
    held: list[LogTurn] = []
    opened: list[int] = []  # places in `held`
    ends: dict[int, int] = {}  # by the place where the span starts
    size = 0
    for turn in turns:
        closes, opens = unmatched_tags(turn.text)
        for _ in range(min(closes, len(opened))):
            ends[opened.pop()] = len(held)
        opened += [len(held)] * opens
        held.append(turn)
        if not opened or (size := size + len(turn.text)) > _LONGEST_SPAN:
            yield from _set_private_edges(held, ends)
            held, opened, ends, size = [], [], {}, 0
    yield from _set_private_edges(held, ends)


def _set_private_edges(turns: list[LogTurn], ends: dict[int, int]) -> Iterator[LogTurn]:
    """Yield turns, each marked if a `<private>` passage crosses its start or its end.

    `ends` maps the index of each passage's first turn to the index of its last.
    """
    end = -1
    for place, turn in enumerate(turns):
        edges = (FROM_BEFORE,) if place <= end else ()
        end = max(end, ends.get(place, -1))
        yield turn._replace(private_edges=(*edges, GOES_ON) if place < end else edges)


def _opening_checksums(texts: Iterable[str]) -> str:
    """Fingerprint a log's opening, with a short checksum for each text."""
    return " ".join(str(text_crc(text) >> 8) for text in texts)


def _turn_checksums(turns: list[LogTurn]) -> str:
    """Compute a short checksum of each turn's text, and join them into one string."""
    return "".join(f"{text_crc(turn.text) >> 16:0{_CHECKSUM_SIZE}x}" for turn in turns)


class ChatLog(Translator):
    """Translates a text log, which has no ids.

    Its session is known by its turns, under any file name, and a turn by its text alone, so that an
    edit of one leaves the others as they were.
    """

    client = Client.CHAT_LOG

    def translate(self, values: Iterable[object]) -> Iterator[Record]:
        """Translate a text log's turns into records, with ids that survive edits of the log."""
        rest = _mark_private_edges(self._readable(values))
        opening = _take_opening(rest)
        spoken = [each.text for each in opening if each.role in _SPEECH]
        marks, untagged = _opening_checksums(spoken), _opening_checksums(map(without_tags, spoken))
        ahead = [*opening, *_take_comparable(rest)]
        known = self._own_state(f"{marks} {untagged}") or self._state_of_copy(marks, ahead)
        # `grown` maps a changed turn's id to its first id. `tagged` has those that got tags.
        last, grown, tagged = known.get("last"), known.get("grown", {}), known.get("tagged", {})
        yield from self._start_session(known["session"], opening)
        self.state.update(opening=marks, grown=grown, tagged=tagged, turns=_turn_checksums(ahead))
        repeats: Counter[str] = Counter()
        for number, passage in enumerate(chain(ahead, rest)):
            self.set_time(passage.time)
            block = self.text_block(passage.role, passage.text)
            key = block_fingerprint(block)
            repeats[key] += 1
            uuid = derived_id(self.state["session"], key, str(repeats[key]))
            # What was the last turn may have been unfinished.
            if last and last["at"] == number and len(passage.text) > last["length"]:
                start = self.text_block(passage.role, passage.text[: last["length"]])
                if block_fingerprint(start) == last["key"]:
                    grown[uuid] = last["uuid"]
            # Tags that were put into a saved turn make a revision of it.
            if (bare := without_tags(passage.text)) != passage.text:
                former = known.get("turns", "")[number * _CHECKSUM_SIZE :][:_CHECKSUM_SIZE]
                if uuid in tagged or former == _turn_checksums([passage._replace(text=bare)]):
                    bare_key = block_fingerprint(self.text_block(passage.role, bare))
                    repeats[bare_key] += 1
                    first = derived_id(self.state["session"], bare_key, str(repeats[bare_key]))
                    grown[uuid] = tagged[uuid] = grown.get(first, first)
            record = self.turn(grown.get(uuid, uuid), [block], passage.label or None)
            record[REVISES] = uuid in grown
            record |= dict.fromkeys(passage.private_edges, True)
            place = {"at": number, "length": len(passage.text)}
            self.state["last"] = {**place, "key": key, "uuid": record["uuid"]}
            yield record

    def _readable(self, values: Iterable[object]) -> Iterator[LogTurn]:
        """Yield the turns among the values, and count the unreadable ones as skipped."""
        for value in values:
            if isinstance(value, UnreadableRecord):
                self.skipped[value.reason] += 1
            elif isinstance(value, LogTurn):
                yield value

    def _own_state(self, marks: str) -> Record:
        """Return the state of this file's last read if its first turns mostly match, else {}.

        A match of only half may be just a greeting, so it counts only in a log of one exchange.
        """
        before = self.state.get("opening", "").split()
        kept = sum(each in marks.split() for each in before)
        if 2 * kept > len(before) or (kept, len(before)) == (1, 2):
            return dict(self.state)
        return {}

    def _state_of_copy(self, marks: str, turns: list[LogTurn]) -> Record:
        """Return the state of a mined log that this one copies or extends, else a new state."""
        alike = self.surroundings.earlier(marks)
        for state in alike:
            last, ours = state.get("last"), _turn_checksums(turns)
            if last and last["at"] < len(turns):  # whose last turn may have been unfinished
                turn = turns[last["at"]]
                is_same = (
                    block_fingerprint(self.text_block(turn.role, turn.text[: last["length"]]))
                    == last["key"]
                )
                if is_same and ours.startswith(state.get("turns", "")[:-_CHECKSUM_SIZE]):
                    return state
            elif state.get("turns", ours).startswith(ours):
                return state
        return {
            "session": derived_id(marks, _turn_checksums(turns)) if alike else derived_id(marks)
        }

    def _start_session(self, session: str, opening: list[LogTurn]) -> Iterator[Record]:
        """Begin the session, with the time and the title from any text before the first turn."""
        preamble = opening[0].text if opening and opening[0].role not in _SPEECH else ""
        self.begin_session(
            session, label(os.path.dirname(self.surroundings.path)), time_in(preamble)
        )
        heading = re.search(r"(?m)^# (.+)", preamble)
        if heading and not unmatched_tags(preamble[: heading.end()])[1]:
            yield from self.title_records(heading[1])
