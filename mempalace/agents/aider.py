"""aider's `.aider.chat.history.md`, which has all of a project's sessions.

A dated heading starts each. The user's lines begin with `#### ` and aider's own with `> `. Both
end in two spaces, which tells them from a heading or a quotation in a reply. aider_output.py
has the second pass.
"""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from mempalace.agents import aider_output
from mempalace.agents.reading.translator import (
    CORRECTED,
    Translator,
    call_block,
    derived_id,
    outcome_field,
    result_block,
)
from mempalace.conversation.messages import CallOutcome, Client, Role
from mempalace.core import clock, platform
from mempalace.core.json_lines import Record, label

HEADING = "# aider chat started at "

_MARKS = {"####": Role.USER, ">": Role.NOTIFICATION}
_PROMPT_COMMANDS = ("/ask ", "/code ", "/architect ", "/context ")
_APPLIED = r"(?m)^Applied edit to (.+)"


class Aider(Translator):
    client = Client.AIDER

    @classmethod
    def retranslate(cls, record: Record, reader_state: Record) -> Record:
        """Find the output and the calls in an archived record, unless that is already done."""
        again = aider_output.corrected(record, reader_state.setdefault("output", {}))
        return record if CORRECTED in record else again

    def read(self, record: Record) -> Iterator[Record]:
        """Translate one passage of aider's history into turns, through both passes."""
        for turn in self._first_pass(record):
            state = self.state.setdefault("output", {})
            yield aider_output.corrected(turn, state, record.get("is_attached")) | {CORRECTED: True}

    def _first_pass(self, record: Record) -> Iterator[Record]:
        """Turn one passage into turns by its speaker, or begin a session at a heading."""
        role, words = record["role"], record["text"]
        if role == HEADING:
            folder = label(os.path.dirname(self.surroundings.path))
            opening = record["opening"]  # so that a copy or a move of the file changes no id
            self.begin_session(
                derived_id(self.client, words, opening), folder, clock.parse(words, True)
            )
            # The file's time tells only of its last session.
            self.written_by = self.surroundings.modified if record["is_last"] else 0
        elif role == Role.NOTIFICATION:
            yield from self._output_turns(words)
        elif role == Role.USER:
            yield from self._user_turns(words)
        else:
            yield self.turn("", [self.text_block(role, words)])

    def _user_turns(self, words: str) -> Iterator[Record]:
        """Yield a turn for each typed command, and one for the prompt, which `/ask` logs twice."""
        lines = words.split("\n")
        while (
            lines and lines[0].startswith(("/", "!")) and not lines[0].startswith(_PROMPT_COMMANDS)
        ):
            role = Role.SHELL if lines[0].startswith("!") else Role.COMMAND
            yield self.turn("", [self.text_block(role, lines.pop(0).removeprefix("!"))])
        words = "\n".join(lines)
        if words.startswith(_PROMPT_COMMANDS):
            asked = words.partition(" ")[2]
            half = asked[: len(asked) // 2]
            words = half if asked == f"{half}\n{half}" else asked
        if words.strip() and words != "<blank>":
            yield self.turn("", [self.text_block(Role.USER, words)])

    def _output_turns(self, words: str) -> Iterator[Record]:
        """Yield a record for each line that aider printed, as more lines may be appended later."""
        for line in filter(str.strip, words.split("\n")):
            if applied := re.match(_APPLIED, line):
                path = platform.join(self.state["folder"], applied[1])
                call_id = derived_id(self.state["chain"], line)
                edit = call_block("edit", {"path": path}, call_id)
                yield self.turn(
                    "", [edit, result_block(line, call_id) | outcome_field(CallOutcome.PASSED)]
                )
            elif self.state["chain"] == self.state["session"]:
                yield self.archive_only(line)  # the banner
            else:
                yield self.turn("", [result_block(line)])


def passages(lines: Iterable[str]) -> Iterator[Record]:
    """Split aider's history file into session headings and runs of lines by one speaker."""
    session: list[str] = []
    opening = ""
    for line in (*(each.removesuffix("\n") for each in lines), HEADING):
        is_heading = line == HEADING or (
            line.startswith(HEADING) and clock.parse(line.removeprefix(HEADING).strip())
        )
        if not is_heading:
            session.append(line)
            continue
        if session and session[0].startswith(HEADING):
            started = session.pop(0).removeprefix(HEADING).strip()
            opening = opening or started
            yield {"role": HEADING, "text": started, "opening": opening, "is_last": line == HEADING}
        yield from _speaker_runs(session)
        session = [line]


def _speaker_runs(lines: list[str]) -> Iterator[Record]:
    """Group a session's lines by speaker, and strip their `#### ` and `> ` prefixes."""
    is_trimmed = not any(line.endswith("  ") for line in lines)  # as an editor may have done

    def speaker(line: str) -> str:
        """Return the role of whoever wrote a line, going by the line's prefix."""
        is_marked = is_trimmed or line.endswith("  ")
        return (is_marked and _MARKS.get(line.partition(" ")[0])) or Role.ASSISTANT

    for role, run in groupby(lines, speaker):
        if role != Role.ASSISTANT:
            run = (line.partition(" ")[2].removesuffix("  ") for line in run)
        whole = "\n".join(run)
        if words := whole.strip("\n"):
            yield {"role": role, "text": words, "is_attached": not whole.startswith("\n")}
