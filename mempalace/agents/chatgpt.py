"""ChatGPT's export, in which a conversation is a tree of messages."""

import re
from collections.abc import Iterator

from mempalace.agents.reading.json_line import parse_line
from mempalace.agents.reading.translator import (
    FileContext,
    Translator,
    call_block,
    derived_id,
    result_block,
)
from mempalace.agents.records import REVISES
from mempalace.conversation.messages import Client, Role
from mempalace.core import clock
from mempalace.core.json_lines import Record, label, member, objects, text, without

_CITATION_MARK = "\ue200[^\ue200\ue201]*\ue201|[\ue203\ue204\ue206]|【\\d[\\d:]*†[^【】]*】"
_UNSPOKEN = ("thoughts", "reasoning_recap", "user_editable_context", "model_editable_context")


class ChatGPT(Translator):
    client = Client.CHATGPT

    @classmethod
    def recognises(cls, record: Record) -> bool:
        """True if a record is a conversation of ChatGPT's export, with its tree of messages."""
        mapping = member(record, "mapping")
        return any(isinstance(node, dict) and "message" in node for node in mapping.values())

    def read(self, record: Record) -> Iterator[Record]:
        """Translate one exported ChatGPT conversation into records: its title and messages."""
        if not self.recognises(record):
            self.skipped["a conversation with no messages"] += 1
            return
        nodes = {key: node for key, node in record["mapping"].items() if isinstance(node, dict)}
        started = _parse_time(record.get("create_time"))
        session = label(record.get("conversation_id")) or label(record.get("id"))
        session = session or derived_id(str(started), text(record.get("title")), *list(nodes)[:2])
        self.begin_session(session, self.client, started)
        yield from self.title_records(record.get("title"))
        yield self.archive_only(without(record, "mapping"))
        for key in _nodes_in_order(nodes, text(record.get("current_node"))):
            yield self._translate_node(key, nodes[key])

    @classmethod
    def retranslate(cls, record: Record, reader_state: Record) -> Record:
        """Translate an archived ChatGPT message again, from its original, keeping its id."""
        if "message" not in (node := member(record, "original")):
            return record
        translator = cls({}, FileContext("", 0))
        time = clock.parse(record.get("timestamp")) or reader_state["time"]
        translator.begin_session(label(record.get("sessionId")), cls.client, time)
        again = translator._translate_node(label(node.get("id")), node) | {REVISES: False}
        return again | {"uuid": record["uuid"]} if "uuid" in record and "uuid" in again else again

    def _translate_node(self, key: str, node: Record) -> Record:
        """Translate one ChatGPT message into a turn, or only archive it if it shows nothing."""
        message = member(node, "message")
        self.set_time(_parse_time(message.get("create_time")))
        if not (blocks := self._blocks(message, node)):
            return self.archive_only(node)
        turn = self.turn(self.message_id(label(message.get("id")) or key), blocks, node)
        # An earlier version may have saved it with its citation marks.
        return turn | {REVISES: True} if _has_citation_marks(message) else turn

    def _blocks(self, message: Record, node: Record) -> list[Record]:
        """List a message's content blocks: speech, a tool's call or result, and images."""
        content, author = member(message, "content"), member(message, "author").get("role")
        is_hidden = member(message, "metadata").get("is_visually_hidden_from_conversation")
        texts = [] if is_hidden or content.get("content_type") in _UNSPOKEN else _texts(message)
        report = [
            self.text_block(Role.ASSISTANT, each) for each in _texts(_research_report(message))
        ]
        if not texts:
            blocks = []
        elif author == "tool":
            blocks = [result_block("\n".join(texts), node.get("parent"))]
        elif author == "assistant" and (message.get("recipient") or "all") != "all":
            blocks = [call_block(message["recipient"], "\n".join(texts), message.get("id"))]
        elif author in (Role.USER, Role.ASSISTANT):
            blocks = [self.text_block(author, each) for each in texts]
        else:
            blocks = []
        parts = objects(content.get("parts")) if author in (Role.USER, "tool") else []
        images = (each for each in parts if each.get("content_type") == "image_asset_pointer")
        return [*blocks, *report, *(self.text_block(Role.IMAGE, "[image]") for _ in images)]


def _nodes_in_order(nodes: dict[str, Record], current: str) -> Iterator[str]:
    """Yield the keys of a tree of messages depth first, with the branch the user kept last."""
    stayed_on: set[str] = set()
    while current in nodes and current not in stayed_on:
        stayed_on.add(current)
        current = text(nodes[current].get("parent"))
    children: dict[str, list[str]] = {}
    for key, node in nodes.items():
        children.setdefault(text(node.get("parent")), []).append(key)

    def rank(key: str) -> tuple[bool, int]:
        """Return a sort key that orders sibling messages by time, with the kept branch last."""
        return key in stayed_on, _parse_time(member(nodes[key], "message").get("create_time")) or 0

    roots = [key for key, node in nodes.items() if text(node.get("parent")) not in nodes]
    pending = [*roots, *nodes][::-1]  # all of them, in case of a cycle
    seen = set()
    while pending:
        if (key := pending.pop()) not in seen:
            seen.add(key)
            yield key
            pending += sorted(children.get(key, ()), key=rank)[::-1]


def _texts(message: Record) -> list[str]:
    """List a message's texts. A reply's citation marks become the links that the page showed."""
    content = member(message, "content")
    parts = content.get("parts")
    if not isinstance(parts, list):
        parts = [content.get("text") or content.get("result")]
    texts = [text(part.get("text") if isinstance(part, dict) else part) for part in parts]
    if member(message, "author").get("role") == "assistant":
        texts = [_as_shown(each, member(message, "metadata")) for each in texts]
    return [each for each in texts if each]


def _has_citation_marks(message: Record) -> bool:
    parts = member(message, "content").get("parts")
    return isinstance(parts, list) and any(re.search(_CITATION_MARK, text(part)) for part in parts)


def _as_shown(reply: str, metadata: Record) -> str:
    """Replace a reply's citation marks with the names and links that the page shows for them."""
    shown = {}
    for each in objects(metadata.get("content_references")):
        sources = [each, *objects(each.get("items"))]
        shown[text(each.get("matched_text"))] = text(each.get("alt")) or _links(sources)
    for each in objects(metadata.get("citations")):
        start, end = each.get("start_ix"), each.get("end_ix")
        if isinstance(start, int) and isinstance(end, int):
            cited = reply[start:end]
            shown[cited] = shown.get(cited) or _links([member(each, "metadata")])

    def spelled(mark: re.Match[str]) -> str:
        """Return the text that ChatGPT's page shows in place of one citation mark."""
        if mark[0] in shown or mark[0].startswith("【"):
            return shown.get(mark[0], mark[0])
        entity = re.match(r'\ue200\w*entity\ue202\["[^"]*", ?"([^"]*)"', mark[0])
        return entity[1] if entity else ""

    return re.sub(_CITATION_MARK, spelled, reply)


def _links(sources: list[Record]) -> str:
    """Format cited web pages as Markdown links in parentheses, or "" if none has a URL."""
    links = (
        f"[{text(each.get('title'))}]({each['url']})" for each in sources if text(each.get("url"))
    )
    return f"({joined})" if (joined := ", ".join(links)) else ""


def _research_report(message: Record) -> Record:
    """Return a message's Deep Research report, which is JSON within a widget's state, or {}."""
    state = member(member(message, "metadata"), "chatgpt_sdk").get("widget_state")
    if isinstance(state, str):
        state = parse_line(state.encode("utf-8", "backslashreplace"))
    return member(state, "report_message") if isinstance(state, dict) else {}


def _parse_time(value: object) -> int | None:
    """Turn seconds, milliseconds or an ISO time into milliseconds."""
    if isinstance(value, int | float) and 0 < value < 1e14:
        return round(value if value > 1e11 else value * 1000)  # a few are in milliseconds
    return clock.parse(value)
