"""Tells from a shell command and its output which commits and pull requests it made."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise

from mempalace.conversation.messages import CallOutcome

_QUOTED = r"""(?s)(?<!\\)"(?:[^"\\]++|\\.)*+"|'[^']*+'"""
# It ends where another command may start, so that no text is read again for each start.
_VALUE = r"(?:[^\s;&|(){}]|[({][^\s;&|(){}]*+[)}])*+"
# At the start of a command, perhaps behind variables and one wrapper such as `sudo`.
_START = (
    rf"(?m)(?:^|[;&|({{])[ \t]*+(?:\w+={_VALUE} +)*"
    r"(?!echo |printf |grep |rg |man |#)(?:[\w./-]+ +)?"
)
_GIT = (
    rf"{_START}git(?: ++(?:-[Cc] ++|--){_VALUE})* +(commit|cherry-pick|revert|merge)(?![\w-])"
    r"(?!(?:(?!git )[^;&|\n])* (?:--dry-run|--help|-h)\b)"
)
_LOGGED = r"(?m)^([0-9a-f]{7,64}) ((?:\(.*?\) )?(.*))"
_SUMMARY = r"(?m)^\[(detached HEAD|\S+)(?: \([^)\n]+\))? ([0-9a-f]{7,64})\] (.*)"
_FAILURE = (
    r"(?im)^(?:nothing (?:added )?to commit|no changes added|aborting|fatal:|husky - .*fail"
    r"|failed: git commit|error: (?!failed to push|src refspec))|\.{3}Failed$"
)
_MESSAGE = r" (?:-[a-z]*m|--message)[ =]?(?=(.))"
_OPENS_PULL_REQUEST = rf"{_START}(?:gh +pr|glab +mr) +create\b"
_PULL_REQUEST = r"https?://(?:(?!://)\S)+/(?:pull|merge_requests)/\d+"


def commits_made(command: str, output: str, outcome: str) -> list[tuple[str, str, str]]:
    """The sha, subject and branch of each. A quiet commit may leave its sha or branch empty."""
    bare = _without_texts(command)
    calls = [*re.finditer(_GIT, bare)]
    if not calls or outcome == CallOutcome.REFUSED:
        return []
    made = [(sha, subject.strip(), branch) for branch, sha, subject in re.findall(_SUMMARY, output)]
    starts = [call.end() for call in calls if call[1] == "commit"]
    if len(made) >= len(starts) or re.search(_FAILURE, output):
        return made
    shown: dict[str, str] = {}  # a `git log --oneline` after a commit shows its sha
    for sha, line, subject in reversed(re.findall(_LOGGED, output)):
        shown[line.rstrip()] = shown[subject.rstrip()] = sha
    counted = {subject for _, subject, _ in made}
    for start, end in pairwise([*starts, len(command)]):
        subject = _subject(command[start:end], bare[start:end])
        sha = shown.get(subject, "") if subject else ""
        is_made = outcome == CallOutcome.PASSED or sha
        if is_made and subject not in counted and len(made) < len(starts):
            made.append((sha, subject, ""))
            counted.add(subject)
    return made


def pull_requests_opened(command: str, output: str) -> list[str]:
    if not re.search(_OPENS_PULL_REQUEST, _without_texts(command)) or "already exists" in output:
        return []
    return [*dict.fromkeys(re.findall(_PULL_REQUEST, output))]


def _without_texts(command: str) -> str:
    """Of the same length, with here-documents and quoted strings blanked."""
    characters = list(command)
    for start, stop in _documents(command):
        characters[start:stop] = "_" * (stop - start)
    return re.sub(_QUOTED, lambda found: f'"{"_" * (len(found[0]) - 2)}"', "".join(characters))


def _documents(command: str) -> Iterator[tuple[int, int]]:
    """Where the text of each here-document lies. `1 << n` opens none, as no line ends it."""
    lines_by_word: dict[str, list[int]] = {}
    for line in re.finditer(r"\n[ \t]*+(\w+)", command):
        lines_by_word.setdefault(line[1], []).append(line.start())
    stop = 0
    for opening in re.finditer(r"<<-? ?['\"]?(\w+)", command):
        ends = lines_by_word.get(opening[1])
        if ends and stop <= opening.start() < ends[-1]:
            stop = ends[bisect_left(ends, opening.start())]
            yield command.index("\n", opening.end()) + 1, stop


def _subject(options: str, bare: str) -> str:
    """The first line of the message that follows `git commit`."""
    line = bare.partition("\n")[0]
    if flag := re.search(_MESSAGE, line):
        word = re.split(r"[\s;&|]", line[flag.end() :])[0]
        message = options[flag.end() : flag.end() + len(word)]
        if not re.match(r'"\$\(\s*cat\b', message):
            unquoted = message[1:-1] if word.startswith('"') else message
            return re.sub(r'\\(["`$])', r"\1", unquoted).strip().partition("\n")[0]
    if not flag and not re.search(" (-F|--file)", line):
        return ""
    start, stop = next(_documents(options), (0, 0))
    return options[start:stop].strip().partition("\n")[0]
