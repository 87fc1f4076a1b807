"""Follows a `<private>` span from one block of a prompt to the next, and from turn to turn."""

from typing import NamedTuple

from mempalace.agents import records
from mempalace.agents.archive_reader import messages_of
from mempalace.conversation.messages import Client, Message, Role
from mempalace.conversation.provenance import blanked
from mempalace.core.json_lines import Record, label
from mempalace.masking.masker import ends_inside_private
from mempalace.masking.private_spans import unmatched_tags


class TaggedPrompt(NamedTuple):
    """A prompt that holds an opening or a closing tag."""

    uuid: str
    time: int


class PrivateSpan(NamedTuple):
    """A private span that one prompt opened and a later one closed."""

    session: str
    opener: TaggedPrompt
    closer: TaggedPrompt


def spans_closed_by(record: Record, state: Record) -> list[PrivateSpan]:
    """List each private span of an earlier prompt that this record closes.

    Give it a source's records in order. Only typed text counts, as other text may quote the tags.
    """
    if record.get(records.TRANSLATED) == Client.CHAT_LOG:
        return []  # it is read whole, so its reader looks ahead
    prompts = _prompts(record, state.get("time", 0))
    closes, opens = unmatched_tags("\n".join(blanked(m.text, m.quotations) for m in prompts))
    if not closes and not opens:
        return []
    session = records.session_of(record) or label(state.get("session"))
    if state.get("private", {}).get("session") != session:
        state["private"] = {"session": session, "open": [], "closed_by": {}}
    opened = state["private"]["open"]
    closed_by = state["private"]["closed_by"]
    here = TaggedPrompt(prompts[0].uuid, prompts[0].origin.timestamp)
    key = f"{prompts[0].uuid} {len(prompts[0].text)}"
    if key not in closed_by:  # some prompts are written twice
        closed_by[key] = [opened.pop() for _ in range(min(closes, len(opened)))]
        opened += [here] * opens
    return [PrivateSpan(session, TaggedPrompt(*opener), here) for opener in closed_by[key]]


def typed_and_inside(record: Record, closes_span: bool) -> tuple[set[str], set[str]]:
    """Find a record's strings that count as typed, and those that begin inside a private span.

    In a typed string, a span that is never closed runs to the end.
    """
    known = records.TypedStrings(record)
    typed: set[str] = set()
    inside: set[str] = set()
    # What was typed may lie within other text, as the reason for refusing a call does.
    has_lone_tag = any(any(unmatched_tags(each.text)) for each in _prompts(record, 0))
    for texts in records.text_runs(record):
        is_open = closes_span and unmatched_tags("\n".join(texts)).closing > 0
        for text in texts:
            if is_open:
                inside.add(text)
            if is_open or has_lone_tag or text in known:
                typed.add(text)
                is_open = ends_inside_private(text, is_open)
    return typed, inside


def _prompts(record: Record, time: int) -> list[Message]:
    """Parse the messages that the user typed out of a record."""
    typed = (Role.USER, Role.COMMAND, Role.SHELL)
    return [message for message in messages_of(record, time, []) if message.role in typed]
