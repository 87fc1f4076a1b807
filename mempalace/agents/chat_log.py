"""Chats in plain text or Markdown, where a label or a quotation mark says who speaks."""

from __future__ import annotations

import os
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice, takewhile
from typing import IO, NamedTuple

from mempalace.agents.reading.json_line import Unread
from mempalace.agents.reading.translator import Translator, derived_id, mark, outline
from mempalace.agents.records import REVISES
from mempalace.conversation.messages import Client, Role
from mempalace.core import clock, limits
from mempalace.core.json_lines import Record, label
from mempalace.masking.private_spans import FROM_BEFORE, GOES_ON, unmatched_tags, without_tags

_PEOPLE = "user|human|you|me|prompt|q"
_MODELS = "assistant|claude|chatgpt|gpt|ai|gemini|codex|copilot|bot|model|response|a"
_TIME = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?(?:Z| ?[+-]\d\d:?\d\d)?)?"
_SPEAKER = (
    rf"(?:[^\x00-\u2000\w]{{1,3}} ?)?(?:(?P<person>{_PEOPLE})|(?P<model>{_MODELS}))(?: said)?"
)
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
STYLES = (*_LABELS, _QUOTED)
# Ordinary text has these too, so they are labels only for a speaker who has no better one.
_WEAK: dict[str, set[str]] = {
    Role.USER: {"prompt", "q"},
    Role.ASSISTANT: {"model", "response", "a"},
}
_SECTION_NAMES = {"user", "assistant", "ai", "bot", "model", "prompt", "response"}
_SPEECH = (Role.USER, Role.ASSISTANT)
_FENCE = re.compile(r" {0,3}(`{3,}(?=[^`]*\Z)|~{3,})")
_RULES = ("---", "***", "___")

_PROBED_LINES, _PROBED_LINE = 2000, 1 << 16
_LONGEST_PREAMBLE = 20  # lines that are not blank
_LONGEST_LABEL = 200
_OPENING, _OPENING_TURNS = 200, 4  # so many characters and turns tell two logs apart
_COMPARED_TURNS, _COMPARED_SIZE, _MARK_SIZE = 2000, 8 << 20, 4
_LONGEST_FENCE = 2000  # lines after a label in it, past which it is taken for unclosed
_LONGEST_SPAN = 64 << 20  # characters, past which a private span is taken for unclosed


class LogTurn(NamedTuple):
    role: str
    text: str
    time: int | None
    label: str
    span_edges: tuple[str, ...] = ()  # which of its ends a private span crosses


def style_of(file: IO[str], is_expected: bool) -> str | None:
    """How a log marks its speakers, and then the names that are no labels in it.

    Unless a log `is_expected`, it must look like nothing else.
    """
    probed = islice(iter(lambda: file.readline(_PROBED_LINE), ""), _PROBED_LINES)
    lines = [line[:_LONGEST_LABEL] for line in probed if line.strip()]
    opening = lines if is_expected else lines[:_LONGEST_PREAMBLE]
    styles = (style for line in opening for style in _LABELS if _label(line, style))
    for style in dict.fromkeys(styles):
        names: dict[str, set[str]] = {}
        for _, match in _with_labels(lines, style):
            if match:
                names.setdefault(_role(match), set()).add(_name(match))
        unused = [weak for role, weak in _WEAK.items() if names.get(role, set()) - weak]
        is_chat = style == "heading" and not _is_document(lines, names)
        if len(names) == 2 and (is_expected or is_chat or (unused and style != "heading")):
            return " ".join([style, *sorted(set[str]().union(*unused))])
    roles_in_turn = [p.role for p in _quoted(lines) if isinstance(p, LogTurn)]
    if is_expected:
        return _QUOTED if Role.ASSISTANT in roles_in_turn else None
    first = next((line for line in lines if not line.startswith("#")), "")
    is_log = first.startswith("> ") and roles_in_turn.count(Role.ASSISTANT) > 1
    return _QUOTED if is_log else None


def _is_document(lines: list[str], names: dict[str, set[str]]) -> bool:
    """A schema or a manual may have sections called User and Model. A chat has them again and
    again, or has no other section, or calls someone by a name that no section has."""
    labelled = [*_with_labels(lines, "heading")]
    found = [match for _, match in labelled if match]
    if len(names) < 2:
        return False
    marker = found[0][0].partition(" ")[0] + " "
    others = [line for line, match in labelled[1:] if line.startswith(marker) and not match]
    before = takewhile(lambda each: not each[1], labelled[1:] if not labelled[0][1] else ())
    opens_otherwise = any(line.startswith(marker) for line, _ in before)
    if not set[str]().union(*names.values()) <= _SECTION_NAMES:
        return opens_otherwise and len(found) == 2 and len(others) > 1
    repeats = 4 if opens_otherwise else 2
    is_repeated = len(found) - len({_name(match) for match in found}) >= repeats
    is_weak = any(said <= _WEAK[role] for role, said in names.items())
    return not is_repeated and (bool(others) or is_weak or _role(found[0]) != Role.USER)


def passages(file: IO[str], style: str) -> Iterator[LogTurn | Unread]:
    lines = iter(lambda: file.readline(limits.LONGEST_RECORD + 1), "")
    return _quoted(lines) if style == _QUOTED else _labelled(lines, style)


class _Gatherer:
    """Collects the lines of one passage."""

    def __init__(self, role: str = Role.NOTIFICATION, label: str = "") -> None:
        self.role = role
        self._label = label
        self._lines: list[str] = []
        self._size = 0

    def add(self, line: str) -> None:
        self._size += len(line)
        if self._size > limits.LONGEST_RECORD:
            self._lines.clear()
        else:
            self._lines.append(line)

    def finish(self) -> Iterator[LogTurn | Unread]:
        """The blank lines and the rule between two speakers belong to neither."""
        lines = self._lines
        while lines and lines[-1].strip() in ("", *_RULES):
            lines.pop()
        first = next((number for number, line in enumerate(lines) if line.strip()), 0)
        if self._size > limits.LONGEST_RECORD:
            yield Unread(limits.TOO_LONG)
        elif lines:
            text = "".join(lines[first:]).removesuffix("\n")
            yield LogTurn(self.role, text, _time_in(self._label), self._label)


class _Cast:
    """The labels that a log has used. A new one must fit in with them, or it is just text."""

    def __init__(self) -> None:
        self._known: dict[str, list[tuple[int, str]]] = {}

    def admits(self, label: re.Match[str], speaking: str) -> bool:
        role, level = _role(label), len(label[0]) - len(label[0].lstrip("#"))
        name, known = label["person"] or label["model"], self._known.setdefault(role, [])
        if (level, name) in known:
            return True
        if known:
            usual_level, usual_name = known[0]
            if role == speaking or level != usual_level or name.islower() > usual_name.islower():
                return False
        known.append((level, name))
        return True


def _labelled(lines: Iterable[str], style: str) -> Iterator[LogTurn | Unread]:
    current, cast = _Gatherer(), _Cast()
    for line, found in _with_labels(lines, *style.split()):
        match = found if found and cast.admits(found, current.role) else None
        if match:
            yield from current.finish()
            current = _Gatherer(_role(match), match[0])
        current.add(line[match.end() :] if match else line)
    yield from current.finish()


def _with_labels(
    lines: Iterable[str], style: str, *unused: str
) -> Iterator[tuple[str, re.Match[str] | None]]:
    """Each line and its label. One in fenced code counts only if the fence is never closed."""
    rest, again, held, fence = iter(lines), deque[str](), list[str](), ""
    while (line := again.popleft() if again else next(rest, "")) or held:
        opens_another = line.startswith(fence) and line.strip().strip(fence[:1]).isalnum()
        if held and (not line or opens_another or len(held) > _LONGEST_FENCE):
            again.extendleft(reversed([*held, line] if line else held))
            held, fence = [], ""
            continue
        match = _label(line, style)
        match = match if match and _name(match) not in unused else None
        if held or (fence and match):
            held.append(line)
        else:
            yield line, match
        if not (fence := _fence_after(line[match.end() :] if match and not fence else line, fence)):
            yield from ((each, None) for each in held)
            held = []


def _fence_after(line: str, fence: str) -> str:
    match = _FENCE.match(line)
    closes = match and fence and match[1].startswith(fence) and line.strip() == match[1]
    return "" if closes else fence or (match[1] if match else "")


def _role(label: re.Match[str]) -> str:
    return Role.USER if label["person"] else Role.ASSISTANT


def _name(label: re.Match[str]) -> str:
    return (label["person"] or label["model"]).lower()


def _label(line: str, style: str) -> re.Match[str] | None:
    return _LABELS[style].match(line[:_LONGEST_LABEL].replace("\xa0", " "))


def _quoted(lines: Iterable[str]) -> Iterator[LogTurn | Unread]:
    current, fence = _Gatherer(), ""
    for line in lines:
        in_prompt = current.role == Role.USER
        is_quoted = line.startswith(("> ", ">\n")) and (in_prompt or not fence)
        if is_quoted != in_prompt and (is_quoted or line.strip()):
            yield from current.finish()
            current = _Gatherer(Role.USER if is_quoted else Role.ASSISTANT)
        current.add(line[1:].removeprefix(" ") if is_quoted else line)
        fence = "" if is_quoted else _fence_after(line, fence)
    yield from current.finish()


def _time_in(words: str) -> int | None:
    match = re.search(_TIME, words)
    return clock.parse(match and match[0], local=True) or None


def _bounded(turns: Iterator[LogTurn]) -> Iterator[LogTurn]:
    """As many as are worth holding to compare two logs."""
    size = 0
    for turn in islice(turns, _COMPARED_TURNS):
        yield turn
        if (size := size + len(turn.text)) > _COMPARED_SIZE:
            return


def _with_span_edges(turns: Iterator[LogTurn]) -> Iterator[LogTurn]:
    """Holds turns back while a `<private>` is open, since only its closing tag makes it cross."""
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
            yield from _marked(held, ends)
            held, opened, ends, size = [], [], {}, 0
    yield from _marked(held, ends)


def _marked(turns: list[LogTurn], ends: dict[int, int]) -> Iterator[LogTurn]:
    end = -1
    for place, turn in enumerate(turns):
        edges = (FROM_BEFORE,) * (place <= end)
        end = max(end, ends.get(place, -1))
        yield turn._replace(span_edges=edges + (GOES_ON,) * (place < end))


def _opening_marks(texts: Iterable[str]) -> str:
    return " ".join(str(mark(text) >> 8) for text in texts)


def _turn_marks(turns: list[LogTurn]) -> str:
    return "".join(f"{mark(turn.text) >> 16:0{_MARK_SIZE}x}" for turn in turns)


class ChatLog(Translator):
    """A log has no ids. Its session is known by its turns, under any file name, and a turn by
    its text alone, so that an edit of one leaves the others as they were."""

    client = Client.CHAT_LOG

    def translate(self, values: Iterable[object]) -> Iterator[Record]:
        rest = _with_span_edges(self._readable(values))
        opening: list[LogTurn] = []
        for passage in rest:
            opening.append(passage)
            sizes = [len(each.text) for each in opening if each.role in _SPEECH]
            if sum(sizes) >= _OPENING and len(sizes) >= _OPENING_TURNS:
                break
        spoken = [each.text for each in opening if each.role in _SPEECH]
        marks, untagged = _opening_marks(spoken), _opening_marks(map(without_tags, spoken))
        ahead = [*opening, *_bounded(rest)]
        known = self._own_state(f"{marks} {untagged}") or self._state_of_copy(marks, ahead)
        last, grown, tagged = known.get("last"), known.get("grown", {}), known.get("tagged", {})
        yield from self._open(known["session"], opening)
        self.state.update(opening=marks, grown=grown, tagged=tagged, turns=_turn_marks(ahead))
        repeats = Counter[str]()
        for number, passage in enumerate(chain(ahead, rest)):
            self.at(passage.time)
            block = self.said(passage.role, passage.text)
            repeats[key := outline(block)] += 1
            uuid = derived_id(self.state["session"], key, str(repeats[key]))
            # What was the last turn may have been unfinished.
            if last and last["at"] == number and len(passage.text) > last["length"]:
                start = self.said(passage.role, passage.text[: last["length"]])
                grown |= {uuid: last["uuid"]} if outline(start) == last["key"] else {}
            # Tags that were put into a saved turn make a revision of it.
            if (bare := without_tags(passage.text)) != passage.text:
                former = known.get("turns", "")[number * _MARK_SIZE :][:_MARK_SIZE]
                if uuid in tagged or former == _turn_marks([passage._replace(text=bare)]):
                    repeats[bare_key := outline(self.said(passage.role, bare))] += 1
                    first = derived_id(self.state["session"], bare_key, str(repeats[bare_key]))
                    grown[uuid] = tagged[uuid] = grown.get(first, first)
            record = self.turn(grown.get(uuid, uuid), [block], passage.label or None)
            record[REVISES] = uuid in grown
            record |= dict.fromkeys(passage.span_edges, True)
            place = {"at": number, "length": len(passage.text)}
            self.state["last"] = {**place, "key": key, "uuid": record["uuid"]}
            yield record

    def _readable(self, values: Iterable[object]) -> Iterator[LogTurn]:
        for value in values:
            if isinstance(value, Unread):
                self.skipped[value.reason] += 1
            elif isinstance(value, LogTurn):
                yield value

    def _own_state(self, marks: str) -> Record:
        """A file keeps its session as it grows or is edited, while most of its opening stays.

        Half of it may be no more than a greeting, unless there was only one exchange.
        """
        before = self.state.get("opening", "").split()
        kept = sum(each in marks.split() for each in before)
        if 2 * kept > len(before) or (kept, len(before)) == (1, 2):
            return dict(self.state)
        return {}

    def _state_of_copy(self, marks: str, turns: list[LogTurn]) -> Record:
        """That of another file, if one of the two goes on where the other ends. Else a new one."""
        alike = self.surroundings.earlier(marks)
        for state in alike:
            last, ours = state.get("last"), _turn_marks(turns)
            if last and last["at"] < len(turns):  # whose last turn may have been unfinished
                turn = turns[last["at"]]
                is_same = outline(self.said(turn.role, turn.text[: last["length"]])) == last["key"]
                if is_same and ours.startswith(state.get("turns", "")[:-_MARK_SIZE]):
                    return state
            elif state.get("turns", ours).startswith(ours):
                return state
        return {"session": derived_id(marks, _turn_marks(turns)) if alike else derived_id(marks)}

    def _open(self, session: str, opening: list[LogTurn]) -> Iterator[Record]:
        preamble = "".join(each.text for each in opening[:1] if each.role not in _SPEECH)
        self.begin(session, label(os.path.dirname(self.surroundings.path)), _time_in(preamble))
        heading = re.search(r"(?m)^# (.+)", preamble)
        if heading and not unmatched_tags(preamble[: heading.end()])[1]:
            yield from self.title(heading[1])
