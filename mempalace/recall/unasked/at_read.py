"""Recalls the corrections, failed attempts and decisions that concern a file."""

import json
import os
import re
from collections.abc import Iterator

from mempalace.agents import registry
from mempalace.conversation import tool_input
from mempalace.conversation.messages import CallOutcome, Role
from mempalace.conversation.patches import replacements
from mempalace.recall import recall_queries
from mempalace.recall.unasked.changes import changed_since
from mempalace.recall.unasked.state import Item, RecallState
from mempalace.recall.wakeup.page import day
from mempalace.rules.grammar.wording import is_instruction, statements
from mempalace.store import texts
from mempalace.store.scope import OWN
from mempalace.store.texts import message_text, own_text
from mempalace.text import prose

_MOST = 2
_EXCHANGES = 4
_LONGEST = 400
_LARGEST_FILE = 1_000_000
_DECIDES = (
    r"(?i)\b(?:because|so that|otherwise|deliberately|intentionally|on purpose|we (?:decided|chose)"
    r"|must (?:not|stay|never)|to (?:avoid|prevent))\b"
)
_IN_PASSING = r"(?i)\b(?:let me|i need|i'll|fail\w*|test\w*|lint\w*)\b"
_SPEAKERS: dict[str, str] = {Role.USER: "the user", Role.PLAN: "the plan", Role.NOTE: "a note"}
_DID_NOT_HELP = (
    r"(?i)\b(?:still (?:fail|get|broken|see|the same|not|doesn|happen|crash)|same error"
    r"|did(?:n't| not) (?:work|help|fix)|(?:revert|undo) (?:that|this|it)|that broke)"
)

Edit = tuple[int, int, int, str, str]  # time, call, exchange, outcome and shape
Finding = tuple[str, int, int, str]  # what it is, its message, its place in that, and its words


def notes_on(
    state: RecallState, path: str, edits: list[Edit], mentions: list[tuple[int, str]]
) -> list[Item]:
    """Quote the latest notes on a file, from its `edits` and the messages that may name it."""
    exchanges: dict[int, list[Edit]] = {}
    for edit in edits:
        exchanges.setdefault(edit[2], []).append(edit)
    sources = [_around_edits(state, path, own) for own in [*exchanges.values()][:_EXCHANGES]]
    sources += (_naming(state, path, *mention) for mention in mentions)
    found: dict[str, tuple[int, Item]] = {}
    for findings in sources:
        for lead, message, start, text in findings:
            drawer, time = texts.place_of(state.ledger, message, start)
            if state.may_quote(drawer):
                since = changed_since(state, drawer, text, only=path)
                line = f'- {day(time)} [{drawer}] {lead}: "{" ".join(text.split())}"{since}'
                found.setdefault(drawer, (time, Item(line, drawer)))
                break
    return [item for _, item in sorted(found.values(), key=lambda pair: -pair[0])][:_MOST]


def _around_edits(state: RecallState, path: str, edits: list[Edit]) -> Iterator[Finding]:
    """Yield what was said around one exchange's edits of a file, the most useful first."""
    ledger, (_, call, exchange, outcome, _) = state.ledger, edits[0]
    if answer := recall_queries.next_prompt(ledger, call, state.now, OWN):
        words = _typed(own_text(ledger, answer))
        if outcome == CallOutcome.REFUSED and prose.says_something(words):
            yield "The user refused an edit of it", answer, 0, words
        elif re.search(_DID_NOT_HELP, words):
            asked = prose.request_in(own_text(ledger, exchange), _LONGEST // 2)
            purpose = f' for "{asked}"' if asked else ""
            yield f"An edit of it{purpose} did not help; the user said next", answer, 0, words
    added = _still_there(state, path, [e for e in edits if e[3] != CallOutcome.REFUSED])
    if not added or not recall_queries.is_visible(ledger, call, OWN):
        return
    is_alone = sum(edited for _, edited in recall_queries.files_of(ledger, exchange)) == 1
    names = _names_in(added)
    for message, role in recall_queries.said_in(ledger, exchange, OWN):
        if role == Role.USER and is_instruction(words := _typed(own_text(ledger, message))):
            yield "It was edited after the user said", message, 0, words
        for start, sentence in _sentences(state, message, role):
            is_about_it = is_alone or _names(sentence, path) or names & _names_in(sentence)
            if is_about_it and _is_a_decision(sentence, role):
                yield (
                    f"On editing it, {_speaker(state, message, role)} said",
                    message,
                    start,
                    sentence,
                )


def _naming(state: RecallState, path: str, message: int, role: str) -> Iterator[Finding]:
    """Yield the sentences of a message that name a file and state a decision or a rule."""
    if not recall_queries.is_visible(state.ledger, message, OWN):
        return
    for start, sentence in _sentences(state, message, role):
        if _names(sentence, path) and (
            _is_a_decision(sentence, role) or (role == Role.USER and any(statements(sentence)))
        ):
            speaker = _speaker(state, message, role)
            yield f"{speaker[0].upper()}{speaker[1:]} said", message, start, sentence


def _sentences(state: RecallState, message: int, role: str) -> list[tuple[int, str]]:
    """List the start and text of a message's own sentences that are short enough to quote."""
    if role not in (*_SPEAKERS, Role.ASSISTANT):
        return []
    text = own_text(state.ledger, message)
    ranges = prose.typed_sentences(text) if role == Role.USER else prose.sentences(text)
    return [(start, text[start:stop]) for start, stop in ranges if stop - start <= _LONGEST]


def _names(sentence: str, path: str) -> bool:
    """True if a sentence names this file. `src/index.ts` does not name `lib/index.ts`."""
    named = (word.removeprefix("./") for word in re.findall(r"(?<![\w./-])[\w./-]*\w", sentence))
    return any(f"/{path}".endswith(f"/{word.lstrip('/')}") for word in named)


def _typed(prompt: str) -> str:
    """Join the user's own sentences in a prompt; empty if they are too long to quote whole."""
    words = " ".join(prompt[start:stop] for start, stop in prose.typed_sentences(prompt))
    return words if len(words) <= _LONGEST else ""


def _still_there(state: RecallState, path: str, edits: list[Edit]) -> str:
    """Join the lines that edits added and the file still has; all of them if it is not here."""
    added: list[str] = []
    for _, call, _, _, shape in edits:
        given = tool_input.from_text(message_text(state.ledger, call), json.loads(shape))
        for old, new in replacements(given):
            added += (line.strip() for line in {*new.split("\n")} - {*old.split("\n")})
    if not os.path.isfile(path):
        return "\n".join(added)
    with open(path, encoding="utf-8", errors="replace") as file:
        lines = {line.strip() for line in file.read(_LARGEST_FILE).split("\n")}
    return "\n".join(line for line in added if line in lines)


def _names_in(code: str) -> set[str]:
    """Collect the words of a text that look like identifiers."""
    return {word for word in re.findall(r"\w{6,}", code) if "_" in word or not word[1:].islower()}


def _is_a_decision(sentence: str, role: str) -> bool:
    """True if a sentence gives a decision or a reason, and is no question or passing remark."""
    if "?" in sentence or not re.search(_DECIDES, sentence):
        return False
    return role == Role.USER or (prose.is_whole(sentence) and not re.search(_IN_PASSING, sentence))


def _speaker(state: RecallState, message: int, role: str) -> str:
    """Name who wrote a message: the user, a plan, a note, or the agent by its name."""
    drawer, _ = texts.place_of(state.ledger, message)
    assistant = registry.agent_named(recall_queries.origin(state.ledger, drawer).client).assistant
    return _SPEAKERS.get(role, assistant)
