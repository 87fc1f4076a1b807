"""Tells from a shell command and its output which commits and pull requests it made."""

from __future__ import annotations

import re
from itertools import pairwise

from mempalace.core.model import CallOutcome

_HEREDOC = r"(?s)(<<-? ?['\"]?(\w+)['\"]?[^\n]*\n)(.*?)(?=\n\s*\2\b)"
_QUOTED = r"""(?s)"(?:[^"\\]++|\\.)*+"|'[^']*+'"""
# At the start of a command, perhaps behind variables and one wrapper such as `sudo`.
_START = r"(?m)(?:^|[;&|({])[ \t]*(?:\w+=\S* +)*(?!echo |printf |grep |rg |man |#)(?:[\w./-]+ +)?"
_GIT = rf"{_START}git(?: +(?:-[Cc] +\S+|--\S+))* +(commit|cherry-pick|revert|merge)(?![\w-])"
_MAKES_NONE = r"[^;&|\n]* (?:--dry-run|--help|-h)\b"
_SUMMARY = r"(?m)^\[(detached HEAD|\S+)(?: \([^)\n]+\))? ([0-9a-f]{7,64})\] (.*)"
_FAILURE = (
    r"(?im)^(?:nothing (?:added )?to commit|no changes added|aborting|fatal:|husky - .*fail"
    r"|failed: git commit|error: (?!failed to push|src refspec))|\.{3}Failed$"
)
_MESSAGE = r" (?:-[a-z]*m|--message)[ =]?(?=(.))"
_OPENS_PULL_REQUEST = rf"{_START}(?:gh +pr|glab +mr) +create\b"
_PULL_REQUEST = r"https?://\S+/(?:pull|merge_requests)/\d+"


def commits_made(command: str, output: str, outcome: str) -> list[tuple[str, str, str]]:
    """The sha, subject and branch of each. A quiet commit may leave its sha or branch empty."""
    bare = _without_texts(command)
    calls = [m for m in re.finditer(_GIT, bare) if not re.match(_MAKES_NONE, bare[m.end() :])]
    if not calls or outcome == CallOutcome.REFUSED:
        return []
    made = [(sha, subject.strip(), branch) for branch, sha, subject in re.findall(_SUMMARY, output)]
    starts = [call.end() for call in calls if call[1] == "commit"]
    has_passed = outcome == CallOutcome.PASSED and not re.search(_FAILURE, output)
    for start, end in pairwise([*starts, len(command)]) if len(made) < len(starts) else ():
        subject = _subject(command[start:end], bare[start:end])
        # A `git log --oneline` after it shows the sha.
        shown = subject and re.search(
            rf"(?m)^([0-9a-f]{{7,64}}) (?:\(.*?\) )?{re.escape(subject)}\s*$", output
        )
        is_counted = any(subject == known for _, known, _ in made)
        is_made = has_passed or (shown and not re.search(_FAILURE, output))
        if is_made and not is_counted and len(made) < len(starts):
            made.append((shown[1] if shown else "", subject, ""))
    return made


def pull_requests_opened(command: str, output: str) -> list[str]:
    if not re.search(_OPENS_PULL_REQUEST, _without_texts(command)) or "already exists" in output:
        return []
    return [*dict.fromkeys(re.findall(_PULL_REQUEST, output))]


def _without_texts(command: str) -> str:
    """Of the same length, with here-documents and quoted strings blanked."""
    bare = re.sub(_HEREDOC, lambda found: found[1] + "_" * len(found[3]), command)
    return re.sub(_QUOTED, lambda found: f'"{"_" * (len(found[0]) - 2)}"', bare)


def _subject(options: str, bare: str) -> str:
    """The first line of the message that follows `git commit`."""
    line = bare.partition("\n")[0]
    if flag := re.search(_MESSAGE, line):
        word = re.split(r"[\s;&|]", line[flag.end() :])[0]
        message = options[flag.end() : flag.end() + len(word)]
        if not re.match(r'"\$\(\s*cat\b', message):
            unquoted = message[1:-1] if word.startswith('"') else message
            return re.sub(r'\\(["`$])', r"\1", unquoted).strip().partition("\n")[0]
    document = re.search(_HEREDOC, options) if flag or re.search(" (-F|--file)", line) else None
    return document[3].strip().partition("\n")[0] if document else ""
