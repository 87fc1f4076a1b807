"""Splits a chat in plain text or Markdown into turns, by its speakers' labels or `>` marks."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO, NamedTuple

from mempalace.agents.reading.json_line import UnreadableRecord
from mempalace.conversation.messages import Role
from mempalace.core import clock, limits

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
_WEAK_LABELS: dict[str, set[str]] = {
    Role.USER: {"prompt", "q"},
    Role.ASSISTANT: {"model", "response", "a"},
}
_SECTION_NAMES = {"user", "assistant", "ai", "bot", "model", "prompt", "response"}
_FENCE = re.compile(r" {0,3}(`{3,}(?=[^`]*\Z)|~{3,})")
_HORIZONTAL_RULES = ("---", "***", "___")

_PROBED_LINES = 2000
_PROBED_LINE_LENGTH = 1 << 16
_LONGEST_PREAMBLE = 20  # lines that are not blank
_LONGEST_LABEL = 200
_LONGEST_FENCE = 2000  # lines after a label in it, past which it is taken for unclosed


class LogTurn(NamedTuple):
    """What one speaker said in a text log, and the label that stood before it."""

    role: str
    text: str
    time: int | None
    label: str
    private_edges: tuple[str, ...] = ()  # which of its ends a private span crosses


def detect_style(file: IO[str], is_expected: bool) -> str | None:
    """Detect how a text log marks its speakers, or return None if the text is not a chat.

    The result is a style, such as "bold", followed by any speaker names to ignore in this log.
    Unless a chat `is_expected`, the text must be unmistakably a chat.
    """
    probed = islice(iter(lambda: file.readline(_PROBED_LINE_LENGTH), ""), _PROBED_LINES)
    lines = [line[:_LONGEST_LABEL] for line in probed if line.strip()]
    opening = lines if is_expected else lines[:_LONGEST_PREAMBLE]
    styles = (style for line in opening for style in _LABELS if _label(line, style))
    for style in dict.fromkeys(styles):
        names: dict[str, set[str]] = {}
        for _, match in _with_labels(lines, style):
            if match:
                names.setdefault(_role_of(match), set()).add(_speaker_name(match))
        unused = [weak for role, weak in _WEAK_LABELS.items() if names.get(role, set()) - weak]
        is_chat = style == "heading" and not _is_document(lines, names)
        if len(names) == 2 and (is_expected or is_chat or (unused and style != "heading")):
            return " ".join([style, *sorted(set(chain(*unused)))])
    roles_in_turn = [p.role for p in _quoted_turns(lines) if isinstance(p, LogTurn)]
    if is_expected:
        return _QUOTED if Role.ASSISTANT in roles_in_turn else None
    first = next((line for line in lines if not line.startswith("#")), "")
    is_log = first.startswith("> ") and roles_in_turn.count(Role.ASSISTANT) > 1
    return _QUOTED if is_log else None


def _is_document(lines: list[str], names: dict[str, set[str]]) -> bool:
    """True if headings such as User and Model are a manual's sections, and not speakers.

    A chat has them again and again, or has no other section, or calls someone by a name that no
    section has.
    """
    labelled = list(_with_labels(lines, "heading"))
    found = [match for _, match in labelled if match]
    if len(names) < 2:
        return False
    marker = found[0][0].partition(" ")[0] + " "
    others = [line for line, match in labelled[1:] if line.startswith(marker) and not match]
    first_label = next(place for place, (_, match) in enumerate(labelled) if match)
    opens_otherwise = any(line.startswith(marker) for line, _ in labelled[1:first_label])
    if not set(chain(*names.values())) <= _SECTION_NAMES:
        return opens_otherwise and len(found) == 2 and len(others) > 1
    repeats = 4 if opens_otherwise else 2
    is_repeated = len(found) - len({_speaker_name(match) for match in found}) >= repeats
    is_weak = any(said <= _WEAK_LABELS[role] for role, said in names.items())
    return not is_repeated and (bool(others) or is_weak or _role_of(found[0]) != Role.USER)


def passages(file: IO[str], style: str) -> Iterator[LogTurn | UnreadableRecord]:
    """Split a text log of this style into its turns."""
    lines = iter(lambda: file.readline(limits.LONGEST_RECORD + 1), "")
    return _quoted_turns(lines) if style == _QUOTED else _labelled_turns(lines, style)


class _TurnBuilder:
    """Collects the lines of one turn."""

    def __init__(self, role: str = Role.NOTIFICATION, label: str = "") -> None:
        self.role = role
        self._label = label
        self._lines: list[str] = []
        self._size = 0

    def add(self, line: str) -> None:
        """Add a line to the turn. A turn that grows past the size limit loses all its lines."""
        self._size += len(line)
        if self._size > limits.LONGEST_RECORD:
            self._lines.clear()
        else:
            self._lines.append(line)

    def finish(self) -> Iterator[LogTurn | UnreadableRecord]:
        """Yield the collected turn, if it has text, less outer blank lines and a final `---`."""
        lines = self._lines
        while lines and lines[-1].strip() in ("", *_HORIZONTAL_RULES):
            lines.pop()
        first = next((number for number, line in enumerate(lines) if line.strip()), 0)
        if self._size > limits.LONGEST_RECORD:
            yield UnreadableRecord(limits.TOO_LONG)
        elif lines:
            text = "".join(lines[first:]).removesuffix("\n")
            yield LogTurn(self.role, text, time_in(self._label), self._label)


class _KnownLabels:
    """The speaker labels that a log has used. A new one must fit in, or it is just text."""

    def __init__(self) -> None:
        self._known: dict[str, list[tuple[int, str]]] = {}

    def admits(self, label: re.Match[str], speaking: str) -> bool:
        """True if a speaker label was used before or fits those that were; it is then noted."""
        role, level = _role_of(label), len(label[0]) - len(label[0].lstrip("#"))
        name, known = label["person"] or label["model"], self._known.setdefault(role, [])
        if (level, name) in known:
            return True
        if known:
            usual_level, usual_name = known[0]
            lost_capital = name.islower() and not usual_name.islower()
            if role == speaking or level != usual_level or lost_capital:
                return False
        known.append((level, name))
        return True


def _labelled_turns(lines: Iterable[str], style: str) -> Iterator[LogTurn | UnreadableRecord]:
    """Split lines into turns at each speaker's label."""
    current, cast = _TurnBuilder(), _KnownLabels()
    for line, found in _with_labels(lines, *style.split()):
        match = found if found and cast.admits(found, current.role) else None
        if match:
            yield from current.finish()
            current = _TurnBuilder(_role_of(match), match[0])
        current.add(line[match.end() :] if match else line)
    yield from current.finish()


def _with_labels(
    lines: Iterable[str], style: str, *unused: str
) -> Iterator[tuple[str, re.Match[str] | None]]:
    """Yield each line of a chat log, with the match of its speaker label or None.

    A label inside fenced code counts only if the fence never closes.
    """
    rest, fence = iter(lines), ""
    held: list[str] = []  # the lines from a label in an open fence on
    again: deque[str] = deque()  # held lines to read again, since their fence was never closed
    while (line := again.popleft() if again else next(rest, "")) or held:
        opens_another = line.startswith(fence) and line.strip().strip(fence[:1]).isalnum()
        if held and (not line or opens_another or len(held) > _LONGEST_FENCE):
            again.extendleft(reversed([*held, line] if line else held))
            held, fence = [], ""
            continue
        match = _label(line, style)
        match = match if match and _speaker_name(match) not in unused else None
        if held or (fence and match):
            held.append(line)
        else:
            yield line, match
        fence = _fence_after(line[match.end() :] if match and not fence else line, fence)
        if not fence:
            yield from ((each, None) for each in held)
            held = []


def _fence_after(line: str, fence: str) -> str:
    """Return the Markdown code fence open after a line, or "", given the one open before it."""
    match = _FENCE.match(line)
    if not fence:
        return match[1] if match else ""
    return "" if match and match[1].startswith(fence) and line.strip() == match[1] else fence


def _role_of(label: re.Match[str]) -> str:
    """Return the role, user or assistant, that a matched speaker label stands for."""
    return Role.USER if label["person"] else Role.ASSISTANT


def _speaker_name(label: re.Match[str]) -> str:
    """Return the name in a matched speaker label, in lower case."""
    return (label["person"] or label["model"]).lower()


def _label(line: str, style: str) -> re.Match[str] | None:
    """Match a speaker's label of this style at the start of a line."""
    return _LABELS[style].match(line[:_LONGEST_LABEL].replace("\xa0", " "))


def _quoted_turns(lines: Iterable[str]) -> Iterator[LogTurn | UnreadableRecord]:
    """Split lines into turns, where the user's are quoted with ">" and the replies are not."""
    current, fence = _TurnBuilder(), ""
    for line in lines:
        in_prompt = current.role == Role.USER
        is_quoted = line.startswith(("> ", ">\n")) and (in_prompt or not fence)
        if is_quoted != in_prompt and (is_quoted or line.strip()):
            yield from current.finish()
            current = _TurnBuilder(Role.USER if is_quoted else Role.ASSISTANT)
        current.add(line[1:].removeprefix(" ") if is_quoted else line)
        fence = "" if is_quoted else _fence_after(line, fence)
    yield from current.finish()


def time_in(words: str) -> int | None:
    """Find the first date or time in a text, taken as local time."""
    match = re.search(_TIME, words)
    return clock.parse(match and match[0], local=True) or None
