"""JSON with comments, changed in place. Every comment stays, and so does all that is unchanged."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

_TOKEN = re.compile(r'\s+|//[^\n]*|/\*.*?\*/|("(?:[^"\\\n]|\\.)*"|[-+.\w]+|\S)', re.DOTALL)


@dataclass
class _Node:
    """A parsed JSON value, with its positions in the text."""

    start: int  # of its key, if it has one
    opening: int  # where the value itself starts
    end: int
    value: object
    key: object = None
    comma: int | None = None  # the place of the comma after it
    children: list[_Node] = field(default_factory=list)


def loads(text: str) -> object:
    """Parse JSON that may have comments and trailing commas, or raise ValueError."""
    return _parse(text).value


def updated(text: str, wanted: object) -> str:
    """Edit a JSON text as little as possible until it holds the `wanted` value."""
    while (node := _parse(text)).value != wanted:
        text = _apply_one_change(text, node, wanted)
    return text


def keep_commented_sections(text: str, wanted: dict[str, Any]) -> None:
    """Put back into `wanted`, empty, each top-level object with comments that it would remove.

    That keeps the comments in place. The same goes for each commented list within such an object.
    """
    for section in _parse(text).children:
        if isinstance(section.value, dict) and _comments(text, section.opening, section.end):
            kept = wanted.setdefault(str(section.key), {})
            if not isinstance(kept, dict):
                continue
            for child in section.children:
                if isinstance(child.value, list) and _comments(text, child.opening, child.end):
                    kept.setdefault(child.key, [])


def _parse(text: str) -> _Node:
    """Parse JSON with comments into a tree of values and positions, or raise ValueError."""
    tokens = (each for each in _TOKEN.finditer(text) if each[1])
    try:
        node = _parse_value(next(tokens), tokens)
    except StopIteration:
        raise ValueError("it ends too early") from None
    if surplus := next(tokens, None):
        raise _syntax_error(surplus)
    return node


def _parse_value(first: re.Match[str], tokens: Iterator[re.Match[str]]) -> _Node:
    """Parse the value that starts with the token `first`."""
    if first[0] not in ("{", "["):
        return _Node(first.start(), first.start(), first.end(), _parse_scalar(first))
    closing = "}" if first[0] == "{" else "]"
    children = []
    token = next(tokens)
    while token[0] != closing:
        child = _parse_member(token, tokens) if closing == "}" else _parse_value(token, tokens)
        children.append(child)
        if (token := next(tokens))[0] == ",":
            child.comma, token = token.start(), next(tokens)
        elif token[0] != closing:
            raise _syntax_error(token)
    value = {c.key: c.value for c in children} if closing == "}" else [c.value for c in children]
    return _Node(first.start(), first.start(), token.end(), value, children=children)


def _parse_member(key: re.Match[str], tokens: Iterator[re.Match[str]]) -> _Node:
    """Parse one key of an object, and its value."""
    if not key[0].startswith('"') or next(tokens)[0] != ":":
        raise _syntax_error(key)
    node = _parse_value(next(tokens), tokens)
    node.start, node.key = key.start(), _parse_scalar(key)
    return node


def _parse_scalar(token: re.Match[str]) -> object:
    """Parse a token as a JSON string, number, boolean or null, or raise ValueError."""
    try:
        return json.loads(token[0], parse_constant=int)  # which refuses NaN
    except ValueError:
        raise _syntax_error(token) from None


def _syntax_error(token: re.Match[str]) -> ValueError:
    """Build the ValueError that names an unexpected token and its line."""
    line = token.string.count("\n", 0, token.start()) + 1
    return ValueError(f"unexpected {token[0][:20]} in line {line}")


def _apply_one_change(text: str, node: _Node, wanted: object) -> str:
    """Make one edit to the text that brings a node closer to the `wanted` value."""
    if isinstance(wanted, dict) and isinstance(node.value, dict):
        for child in {each.key: each for each in node.children}.values():
            if child.key not in wanted:
                return _remove_item(text, node, child)
            if child.value != wanted[child.key]:
                return _apply_one_change(text, child, wanted[child.key])
        key = next(key for key in wanted if key not in node.value)
        return _append_item(text, node, f"{json.dumps(key)}: ", wanted[key])
    if isinstance(wanted, list) and isinstance(node.value, list):
        is_shorter = len(wanted) < len(node.children)
        for child, item in zip(node.children, wanted, strict=False):
            if child.value != item:
                return (
                    _remove_item(text, node, child)
                    if is_shorter
                    else _apply_one_change(text, child, item)
                )
        if is_shorter:
            return _remove_item(text, node, node.children[-1])
        return _append_item(text, node, "", wanted[len(node.children)])
    written = _comment_lines(text, node, node.opening) + _format_value(
        text, wanted, _indent(text, node)
    )
    return text[: node.opening] + written + text[node.end :]


def _append_item(text: str, node: _Node, key: str, value: object) -> str:
    """Return the text with an item added at the end of an object or an array."""
    head = text[: node.end - 1].rstrip()
    tail, outer = text[len(head) :], _indent(text, node)
    indent, comma = outer + "  ", ""
    if not node.children:
        tail = tail if tail.lstrip(" \t")[0] in "\r\n" else _newline(text) + outer + tail
    else:
        last = node.children[-1]
        indent = _indent(text, last) if "\n" in text[node.opening : last.start] else indent
        if last.comma is None:
            head = f"{head[: last.end]},{head[last.end :]}"
        else:
            comma = ","
    return head + _newline(text) + indent + key + _format_value(text, value, indent) + comma + tail


def _remove_item(text: str, node: _Node, child: _Node) -> str:
    """Return the text without one item of an object or an array. Its comments stay."""
    head, tail = text[: child.start], text[child.end :]
    if child.comma is not None:
        tail = text[child.end : child.comma] + text[child.comma + 1 :]
    elif len(node.children) > 1 and (comma := node.children[-2].comma):
        head = head[:comma] + head[comma + 1 :]
    head += _comment_lines(text, child, child.start)
    if len(node.children) == 1 and not head[node.opening + 1 :].strip():
        return head.rstrip() + tail.lstrip()
    # What follows must not move up into a comment.
    is_safe = tail.lstrip(" \t")[0] in "\r\n" or "//" not in head.rstrip().rpartition("\n")[2]
    return (head.rstrip() if is_safe else head) + tail


def _comments(text: str, start: int, end: int) -> list[str]:
    """List the comments between two positions."""
    tokens = _TOKEN.finditer(text, start, end)
    return [each[0].rstrip("\r") for each in tokens if each[0].startswith(("//", "/*"))]


def _comment_lines(text: str, node: _Node, start: int) -> str:
    """Return the comments inside a value that is removed or replaced, one to a line."""
    line_break = _newline(text) + _indent(text, node)
    return "".join(comment + line_break for comment in _comments(text, start, node.end))


def _format_value(text: str, value: object, indent: str) -> str:
    """Serialise a value at an indentation, with the text's kind of line end."""
    return json.dumps(value, indent=2, ensure_ascii=False).replace("\n", _newline(text) + indent)


def _indent(text: str, node: _Node) -> str:
    """Return the indentation of the line on which a node starts."""
    line = text[: node.start].rpartition("\n")[2]
    return line[: len(line) - len(line.lstrip())]


def _newline(text: str) -> str:
    """Return the kind of line end that a text uses."""
    return "\r\n" if "\r\n" in text else "\n"
