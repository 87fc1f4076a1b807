"""Tells what a prompt is about, if anything. It runs before search is even imported."""

import re

from mempalace.text import prose

_LONGEST = 400  # characters of the user's own words
_PASTE = 1_000
_ASKS_A_FAVOUR = r"(?i)\W*(?:(?:can|could|would) (?:you|we)|let'?s|ok(?:ay)?|yes|yeah)\b"
_LOOKS_BACK = (
    r"(?i)\b(?:(?:did|didn't|had) (?:we|i)|we (?:decided?|agreed?|chose)|last (?:time|week|month)"
    r"|remember|remind me)\b"
)


def search_text_of(prompt: str) -> str:
    """Extract the text to search for from a prompt: its own words and any pasted error.

    The result is empty for "continue", a bare command, and what the client or another agent sent.
    """
    prompt = prompt.strip()
    if re.match(r"<[\w-]+[ >]|!", prompt):
        return ""
    prompt = re.sub(r"^/[\w:-]+(?:\s+|$)", "", prompt)
    own = [prompt[start:stop] for start, stop in prose.typed_sentences(prompt)]
    meaningful = " ".join(filter(prose.says_something, own))
    if len(meaningful) > _LONGEST:
        meaningful = meaningful[:_LONGEST].rpartition(" ")[0] or meaningful[:_LONGEST]
    error = "" if prompt.startswith(prose.PLAN_LEAD) else prose.pasted_error(prompt)[:_PASTE]
    if any(sentence in error for sentence in own):
        error = ""
    if not own and not error and prose.says_something(prompt[:_LONGEST]):
        return prompt[:_LONGEST]
    return f"{meaningful}\n{error}".strip()


def is_a_task(prompt: str) -> bool:
    """True if a prompt hands over a plan or asks for work, and is no question about the project."""
    return prompt.lstrip().startswith(prose.PLAN_LEAD) or bool(re.match(_ASKS_A_FAVOUR, prompt))


def asks_about_the_past(subject: str) -> bool:
    """True if a text refers to earlier work, as with "did we" or "last time"."""
    return bool(re.search(_LOOKS_BACK, subject))
