"""ChatGPT's export, in which a conversation is a tree of messages."""

from __future__ import annotations

from collections.abc import Iterator

from mempalace.agents.reading.translator import Translator, call, derived_id, result
from mempalace.core import clock
from mempalace.core.json_lines import Record, label, member, text, without
from mempalace.core.model import Client, Role

_UNSPOKEN = ("thoughts", "reasoning_recap", "user_editable_context", "model_editable_context")


class ChatGPT(Translator):
    client = Client.CHATGPT

    @classmethod
    def recognises(cls, record: Record) -> bool:
        mapping = member(record, "mapping")
        return any(isinstance(node, dict) and "message" in node for node in mapping.values())

    def read(self, record: Record) -> Iterator[Record]:
        if not self.recognises(record):
            self.skipped["a conversation with no messages"] += 1
            return
        nodes = {key: node for key, node in record["mapping"].items() if isinstance(node, dict)}
        started = _time(record.get("create_time"))
        session = label(record.get("conversation_id")) or label(record.get("id"))
        session = session or derived_id(str(started), text(record.get("title")), *[*nodes][:2])
        self.begin(session, self.client, started)
        yield from self.title(record.get("title"))
        yield self.aside(without(record, "mapping"))
        for key in _in_order(nodes, text(record.get("current_node"))):
            message = member(nodes[key], "message")
            self.at(_time(message.get("create_time")))
            if blocks := self._blocks(message, nodes[key]):
                yield self.turn(self.own_id(label(message.get("id")) or key), blocks, nodes[key])
            else:
                yield self.aside(nodes[key])

    def _blocks(self, message: Record, node: Record) -> list[Record]:
        content, author = member(message, "content"), member(message, "author").get("role")
        is_hidden = member(message, "metadata").get("is_visually_hidden_from_conversation")
        texts = _texts(content)
        if is_hidden or content.get("content_type") in _UNSPOKEN or not texts:
            return []
        if author == "tool":
            return [result("\n".join(texts), node.get("parent"))]
        if author == "assistant" and (message.get("recipient") or "all") != "all":
            return [call(message["recipient"], "\n".join(texts), message.get("id"))]
        if author in (Role.USER, Role.ASSISTANT):
            return [self.said(author, each) for each in texts]
        return []


def _in_order(nodes: dict[str, Record], current: str) -> Iterator[str]:
    """Every branch, each whole. Where they part, the one that the user stayed on comes last."""
    stayed_on: set[str] = set()
    while current in nodes and current not in stayed_on:
        stayed_on.add(current)
        current = text(nodes[current].get("parent"))
    children: dict[str, list[str]] = {}
    for key, node in nodes.items():
        children.setdefault(text(node.get("parent")), []).append(key)

    def rank(key: str) -> tuple[bool, int]:
        return key in stayed_on, _time(member(nodes[key], "message").get("create_time")) or 0

    roots = [key for key, node in nodes.items() if text(node.get("parent")) not in nodes]
    pending, seen = [*roots, *nodes][::-1], set()  # all of them, in case of a cycle
    while pending:
        if (key := pending.pop()) not in seen:
            seen.add(key)
            yield key
            pending += sorted(children.get(key, ()), key=rank)[::-1]


def _texts(content: Record) -> list[str]:
    parts = content.get("parts")
    if not isinstance(parts, list):
        parts = [content.get("text") or content.get("result")]
    texts = (text(part.get("text") if isinstance(part, dict) else part) for part in parts)
    return [each for each in texts if each]


def _time(value: object) -> int | None:
    if isinstance(value, int | float) and 0 < value < 1e14:
        return round(value if value > 1e11 else value * 1000)  # a few are in milliseconds
    return clock.parse(value)
