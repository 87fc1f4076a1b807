"""Takes a shell command apart into its steps, well enough to tell whose exit code it gave."""

from __future__ import annotations

import re

_MOST_STEPS = 100
_HEREDOC = r"(?s)(<<-? ?['\"]?(\w++)[^\n]*+).*?(?:\n[ \t]*+\2\b|\Z)"
_PIECE = r"""\\.|"(?:[^"\\]++|\\.)*+"|'[^']*+'|`[^`]*+`|[$<]\((?:[^()]++|\([^()]*+\))*+\)"""
_TOKEN = (
    r"(?s)\\\n|#[^\n]*"
    r"|(?P<redirect>(?:\d?>>?|&>>?|<<?<?-?)(?!\()[ \t]*&?[^\s;&|()]*)"
    r"|(?P<operator>&&|\|\||\|&?|[;&\n()]|[{}](?![^\s;&|]))"
    rf"|(?P<word>(?:{_PIECE}|[^\s;&|()<>])+)"
)
_KEYWORDS = ("do", "then", "else")


class Step:
    """A simple command, with the `filters` that its output is piped through.

    `before` and `after` are the operators around it, and `folder` is where a `cd` had led.
    """

    def __init__(self, before: str, folder: str) -> None:
        self.words: list[str] = []
        self.redirects: list[str] = []
        self.filters: list[list[str]] = []
        self.before = before
        self.after = ";"
        self.folder = folder

    @property
    def text(self) -> str:
        return " ".join(self.words)


def steps_of(command: str) -> list[Step]:
    """What follows the first hundred stands as one step that does nothing."""
    text = re.sub(_HEREDOC, r"\1", command) if "<<" in command else command
    steps = [Step(";", "")]
    groups: list[int] = []
    first = 0  # the first step whose output a pipe would take
    for token in re.finditer(_TOKEN, text):
        step, kind, typed = steps[-1], token.lastgroup, token[0]
        if kind == "word" and (step.words or typed not in _KEYWORDS):
            (step.filters[-1] if step.filters else step.words).append(typed)
        elif kind == "redirect":
            step.redirects.append(typed.replace(" ", ""))
        elif typed in ("(", "{"):
            groups.append(len(steps) - 1)
        elif typed in (")", "}"):
            first = groups.pop() if groups else first
        elif typed in ("|", "|&"):
            shared: list[str] = []
            for piped in steps[first:]:
                piped.filters.append(shared)
        elif kind == "operator" and step.words and step.filters[-1:] != [[]]:
            step.after = ";" if typed == "\n" else typed
            steps.append(Step(step.after, _folder_after(step)))
            first = len(steps) - 1
            if first == _MOST_STEPS:
                steps[-1].words, step.after = [":"], ";"
                break
    return [step for step in steps if step.words]


def unquoted(word: str) -> str:
    return word[1:-1] if word[:1] in "\"'" and word[1:].endswith(word[:1]) else word


def _folder_after(step: Step) -> str:
    if step.words[0] not in ("cd", "pushd") or len(step.words) < 2:
        return step.folder
    folder = unquoted(step.words[-1]).rstrip("/") or "/"
    return f"{step.folder}/{folder}" if step.folder and folder[0] not in "/~$" else folder
