"""Tells what a prompt is about, if anything. It runs before search is even imported."""

from __future__ import annotations

import re

from mempalace.text import prose

_LONGEST = 400  # characters of the user's own words
_PASTE = 1_000
_ASKS_A_FAVOUR = r"(?i)\W*(?:(?:can|could|would) (?:you|we)|let'?s|ok(?:ay)?|yes|yeah)\b"
_LOOKS_BACK = (
    r"(?i)\b(?:(?:did|didn't|had) (?:we|i)|we (?:decided?|agreed?|chose)|last (?:time|week|month)"
    r"|remember|remind me)\b"
)


def subject_of(prompt: str) -> str:
    """Empty for "continue", a bare command, and what the client or another agent sent."""
    prompt = prompt.strip()
    if re.match(r"<[\w-]+[ >]|!", prompt):
        return ""
    prompt = re.sub(r"^/[\w:-]+(?:\s+|$)", "", prompt)
    own = [prompt[start:stop] for start, stop in prose.own_words(prompt)]
    telling = " ".join(filter(prose.says_something, own))
    if len(telling) > _LONGEST:
        telling = telling[:_LONGEST].rpartition(" ")[0] or telling[:_LONGEST]
    error = "" if prompt.startswith(prose.PLAN_LEAD) else prose.pasted_error(prompt)[:_PASTE]
    if any(sentence in error for sentence in own):
        error = ""
    if not own and not error and prose.says_something(prompt[:_LONGEST]):
        return prompt[:_LONGEST]
    return f"{telling}\n{error}".strip()


def is_a_task(prompt: str) -> bool:
    """Whether it hands over a plan or asks for a favour, rather than about the project."""
    return prompt.lstrip().startswith(prose.PLAN_LEAD) or bool(re.match(_ASKS_A_FAVOUR, prompt))


def looks_back(subject: str) -> bool:
    return bool(re.search(_LOOKS_BACK, subject))
