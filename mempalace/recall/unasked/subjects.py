"""Tells what a prompt is about, if anything. It runs before search is even imported."""

import re

from mempalace.core.wording import shortened
from mempalace.text import prose

_LONGEST = 400  # characters of the user's own words
_PASTE = 1_000
_SHORTEST = 12  # bytes
# Every link into a project has the same words. Only its end, such as an issue's number, tells.
_LINK = r"\[[^\[\]]*\]\((?=https?://)|https?://[^\s)]*/(?=[^\s/)])|(?<=\d)[#?][\w=&#-]+"


def search_text_of(prompt: str) -> str:
    """Extract the text to search for from a prompt: its own words and any pasted error.

    The result is empty for a word or two, for a plan, which holds its own research, and for what
    the client or another agent sent.
    """
    prompt = re.sub(_LINK, " ", prompt[: 20 * _PASTE]).strip()
    if re.match(r"<[\w-]+[ >]|!", prompt) or prompt.startswith(prose.PLAN_LEAD):
        return ""
    prompt = re.sub(
        r"^/[\w:-]+(?:\s+|$)", "", prompt
    )  # a command's name says nothing of its subject
    own = [prompt[start:stop] for start, stop in prose.typed_sentences(prompt)]
    error = prose.pasted_error(prompt)[:_PASTE]
    if any(sentence in error for sentence in own):
        error = ""
    typed = shortened(" ".join(own) if own or error else prompt, _LONGEST).removesuffix("…")
    subject = f"{typed}\n{error}".strip()
    return subject if len(subject.encode(errors="replace")) >= _SHORTEST else ""
