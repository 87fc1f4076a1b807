"""Tells who wrote the text in a `user` record or a queued one. Most of them are not the user."""

from mempalace.agents import records
from mempalace.agents.claude_code import markup
from mempalace.conversation.messages import Role
from mempalace.core.json_lines import Record, member

Speech = list[tuple[str, str]]  # roles and their texts

_NOT_PEERS = (None, "human", "channel", "task-notification", "auto-continuation")


def in_block(record: Record, block: Record, block_count: int) -> Speech:
    """Split one block of a user record into who said what. Boilerplate gives nothing."""
    text = records.text_of(block)
    if records.is_summary(record):
        return [(Role.SUMMARY, text)]
    if block_count > 1 and not markup.without_context(text):
        return []
    if sent := _sent_from_outside(record, text):
        return sent
    if record.get("isMeta"):
        return []
    if block.get("type") == "document":
        return [(Role.TOOL_RESULT, text)]
    if plan := markup.split_plan(text, "planContent" in record):
        return [(Role.PLAN, plan[0]), (Role.USER, plan[1])]
    if record.get("promptSource") not in (None, "system"):
        # The client vouches for this one, so tags in it are the user's own words.
        return [(Role.USER, text)]
    said = markup.classify(text)
    return [_demote_if_automatic(record, *said)] if said else []


def in_queue(attachment: Record, text: str, block_count: int) -> Speech:
    """List who said what in a text queued while the agent worked, which is never boilerplate."""
    if text.startswith("<task-notification>"):
        return [(Role.NOTIFICATION, markup.notification(text))]
    if block_count > 1 and not markup.without_context(text):
        return []
    return _sent_from_outside(attachment, text) or [
        _demote_if_automatic(attachment, Role.USER, text)
    ]


def is_from_channel(record: Record, text: str) -> bool:
    """True if a text came through a chat channel, where anyone who is let in may write."""
    if _is_typed(record):
        return False
    return member(record, "origin").get("kind") == "channel" or text.startswith("<channel source=")


def _is_typed(record: Record) -> bool:
    """True if the client says that a person typed this record."""
    return member(record, "origin").get("kind") == "human" or record.get("promptSource") == "typed"


def _sent_from_outside(record: Record, text: str) -> Speech:
    """List the roles and texts in a message from a chat channel or another agent, or else []."""
    kind = member(record, "origin").get("kind")
    if _is_typed(record):
        return []
    if is_from_channel(record, text):
        return markup.channel_messages(text) or [(Role.USER, text)]
    is_peer = kind not in _NOT_PEERS or markup.is_from_peer(text)
    return [(Role.PEER, text)] if is_peer else []


def _demote_if_automatic(record: Record, role: str, text: str) -> tuple[str, str]:
    """Return a role and its text, with `user` turned to `notification` if a program wrote it."""
    by_program = (
        record.get("promptSource") == "system"
        or record.get("isMeta")
        or record.get("commandMode", "prompt") != "prompt"
        or member(record, "origin").get("kind", "human") != "human"
    )
    return Role.NOTIFICATION if role == Role.USER and by_program else role, text
