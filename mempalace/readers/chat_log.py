"""Chats in plain text or Markdown, where a label or a quotation mark says who speaks."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import chain, islice
from typing import IO, NamedTuple

from mempalace import clock, limits
from mempalace.model import Client, Role
from mempalace.readers.claude_records import label
from mempalace.readers.streams import Unread
from mempalace.readers.translating import Record, Translator, derived_id, mark

_PEOPLE = "user|human|you|me|prompt|q"
_MODELS = "assistant|claude|chatgpt|gpt|ai|gemini|codex|copilot|bot|model|response|a"
_TIME = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?(?:Z| ?[+-]\d\d:?\d\d)?)?"
_SPEAKER = rf"(?:[^\x00-\u2000\w]{{1,3}} ?)?(?:(?P<person>{_PEOPLE})|{_MODELS})(?: said)?"
_WHEN = rf"(?: ?[-–—·(\[] ?{_TIME}[)\]]?)?"
_BOLD = r"(?:\*\*|__|_\*\*|\*\*_)"
_COLOUR = r"(?:\x1b\[[0-9;]{0,20}m){0,3}"  # in what was copied from a terminal
_LABELS = {
    "heading": re.compile(rf"#{{1,6}} {_BOLD}?{_SPEAKER}{_WHEN}:?{_BOLD}?{_WHEN}:?\s*\Z", re.I),
    "bold": re.compile(
        rf"(?:\[?{_TIME}\]? )?{_BOLD}{_SPEAKER}{_WHEN}(?::{_BOLD}|{_BOLD}{_WHEN}(?::|\s*\Z)) ?",
        re.I,
    ),
    "plain": re.compile(
        rf"{_COLOUR}(?:\[?{_TIME}\]? )?{_SPEAKER}{_WHEN}:{_COLOUR}(?: |\t|$)", re.I
    ),
}
_QUOTED = "quoted"
_SPEECH = (Role.USER, Role.ASSISTANT)
_FENCE = re.compile(r" {0,3}(`{3,}(?=[^`]*\Z)|~{3,})")
_RULES = ("---", "***", "___")

_PROBED_LINES, _PROBED_LINE = 2000, 1 << 16
_LONGEST_PREAMBLE = 20  # lines that are not blank
_LONGEST_LABEL = 200
_OPENING = 200  # characters, which tell one conversation from another


class Passage(NamedTuple):
    role: str
    text: str
    time: int | None


def style_of(file: IO[str], is_expected: bool) -> str | None:
    """How a log marks its speakers. Unless a log `is_expected`, it must look like nothing else."""
    probed = islice(iter(lambda: file.readline(_PROBED_LINE), ""), _PROBED_LINES)
    lines = [line[:_LONGEST_LABEL] for line in probed if line.strip()]
    opening = lines if is_expected else lines[:_LONGEST_PREAMBLE]
    styles = (style for line in opening for style in _LABELS if _label(line, style))
    for style in dict.fromkeys(styles):
        roles = {
            passage.role for passage in _labelled(lines, style) if isinstance(passage, Passage)
        }
        if {Role.USER, Role.ASSISTANT} <= roles:
            return style
    roles_in_turn = [p.role for p in _quoted(lines) if isinstance(p, Passage)]
    if is_expected:
        return _QUOTED if Role.ASSISTANT in roles_in_turn else None
    first = next((line for line in lines if not line.startswith("#")), "")
    is_log = first.startswith("> ") and roles_in_turn.count(Role.ASSISTANT) > 1
    return _QUOTED if is_log else None


def passages(file: IO[str], style: str) -> Iterator[Passage | Unread]:
    lines = iter(lambda: file.readline(limits.LONGEST_RECORD + 1), "")
    return _quoted(lines) if style == _QUOTED else _labelled(lines, style)


class _Gatherer:
    """Collects the lines of one passage, and knows whether the next is inside fenced code."""

    def __init__(self, role: str = Role.NOTIFICATION, time: int | None = None) -> None:
        self.role = role
        self.fence = ""
        self._time = time
        self._lines: list[str] = []
        self._size = 0

    def add(self, line: str) -> None:
        self._size += len(line)
        if self._size > limits.LONGEST_RECORD:
            self._lines.clear()
        else:
            self._lines.append(line)
        if match := _FENCE.match(line):
            closes = self.fence and match[1].startswith(self.fence) and line.strip() == match[1]
            self.fence = "" if closes else self.fence or match[1]

    def finish(self) -> Iterator[Passage | Unread]:
        """The blank lines and the rule between two speakers belong to neither."""
        lines = self._lines
        while lines and lines[-1].strip() in ("", *_RULES):
            lines.pop()
        first = next((number for number, line in enumerate(lines) if line.strip()), 0)
        if self._size > limits.LONGEST_RECORD:
            yield Unread(limits.TOO_LONG)
        elif lines:
            yield Passage(self.role, "".join(lines[first:]).removesuffix("\n"), self._time)


def _labelled(lines: Iterable[str], style: str) -> Iterator[Passage | Unread]:
    current = _Gatherer()
    for line in lines:
        if not current.fence and (match := _label(line, style)):
            yield from current.finish()
            current = _Gatherer(
                Role.USER if match["person"] else Role.ASSISTANT, _time_in(match[0])
            )
            line = line[match.end() :]
        current.add(line)
    yield from current.finish()


def _label(line: str, style: str) -> re.Match[str] | None:
    return _LABELS[style].match(line[:_LONGEST_LABEL].replace("\xa0", " "))


def _quoted(lines: Iterable[str]) -> Iterator[Passage | Unread]:
    current = _Gatherer()
    for line in lines:
        in_prompt = current.role == Role.USER
        is_quoted = line.startswith(("> ", ">\n")) and (in_prompt or not current.fence)
        if is_quoted != in_prompt and (is_quoted or line.strip()):
            yield from current.finish()
            current = _Gatherer(Role.USER if is_quoted else Role.ASSISTANT)
        current.add(line[1:].removeprefix(" ") if is_quoted else line)
    yield from current.finish()


def _time_in(words: str) -> int | None:
    match = re.search(_TIME, words)
    try:
        moment = clock.from_datetime(datetime.fromisoformat(match[0])) if match else None
    except (ValueError, OverflowError, OSError):
        return None
    return moment if moment and 0 < moment < clock.LATEST else None


class ChatLog(Translator):
    """A log has no ids, so its session is known by how it opens, under any file name."""

    client = Client.CHAT_LOG

    def translate(self, values: Iterable[object]) -> Iterator[Record]:
        rest = self._readable(values)
        opening: list[Passage] = []
        for passage in rest:
            opening.append(passage)
            if sum(len(each.text) for each in opening if each.role in _SPEECH) >= _OPENING:
                break
        yield from self._open(opening)
        for passage in chain(opening, rest):
            self.at(passage.time)
            block = self.said(passage.role, passage.text)
            if passage.role in _SPEECH:
                yield self.turn("", [block])
            else:
                yield self.turn(derived_id(self.state["chain"], "preamble"), [block])

    def _readable(self, values: Iterable[object]) -> Iterator[Passage]:
        for value in values:
            if isinstance(value, Unread):
                self.skipped[value.reason] += 1
            elif isinstance(value, Passage):
                yield value

    def _open(self, opening: list[Passage]) -> Iterator[Record]:
        """A log that was shorter than an opening keeps its session as it grows."""
        marks = [str(mark(each.text) >> 8) for each in opening if each.role in _SPEECH]
        earlier = self.state.get("opening")
        has_grown = earlier and marks[: len(earlier)] == earlier
        session = self.state["session"] if has_grown else derived_id(*marks)
        preamble = "".join(each.text for each in opening[:1] if each.role not in _SPEECH)
        self.begin(session, label(os.path.dirname(self.surroundings.path)), _time_in(preamble))
        # Should a copy of it get another session after all, the two share their messages.
        first_exchange = [each for each in opening if each.role in _SPEECH][:2]
        seed = derived_id(*marks[:2], *(str(each.time) for each in first_exchange))
        self.state.update(opening=marks, chain=seed)
        if heading := re.search(r"(?m)^# (.+)", preamble):
            yield from self.title(heading[1])
