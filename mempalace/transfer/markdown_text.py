"""Writes stored text into Markdown so that a renderer shows all of it, and acts on none of it."""

import re
from functools import cache

from markdown_it import MarkdownIt

_LONGEST_PARSED = 100_000  # characters; the parser is slow, and a paste reads well in a fence
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_MAY_BE_MARKUP = re.compile(r"[<\[#&]|```|~~~|[-=][ \t]*(?:[\r\n]|$)")
_CONTAINERS = r"(?:[ \t>]|[-+*][ \t]|\d{1,9}[.)][ \t])*+"
_HEADING_OR_DEFINITION = re.compile(rf"({_CONTAINERS})(?=#+(?:\s|$)|\[[^\]]*\]:)")
_UNDERLINE = re.compile(r"([ \t>]*)(?=(?:-+|=+)\s*$)")
_INLINE = re.compile(
    r"(?P<kept>\\[^\r\n]|(?P<ticks>`++)(?:.*?(?<!`)(?P=ticks)(?!`))?)"
    r"|<(?=[A-Za-z/!?])|(?<=!)\[|&(?=#?\w+;)|(?<=\])\((?!https?://|[\w./#-]+(?::\d+)?\))",
    re.DOTALL,
)
_ACTIVE = {"html_block", "html_inline", "image", "heading_open"}
_NEXT_MESSAGE = "\n\n# next\n"


def escape_inline(text: str) -> str:
    """Put text on one line and escape its markup, for a heading or a list item."""
    return re.sub(r"[\\`*\[\]<>]|&(?=#?\w+;)|#$", r"\\\g<0>", " ".join(text.split()))


def fenced(text: str) -> str:
    """Wrap text in a code fence that is longer than any run of backticks in it."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{text}\n{fence}"


def escape_prose(text: str) -> str:
    """Escape HTML, images and headings but keep other Markdown. If that fails, fence the text."""
    if not _MAY_BE_MARKUP.search(text):
        return text
    if len(text) <= _LONGEST_PARSED and _is_inert(escaped := _escape_outside_code(text)):
        return escaped
    return fenced(text)


def _escape_outside_code(text: str) -> str:
    """Escape Markdown's headings, HTML and images outside code, and close any open code fence."""
    lines: list[str] = _LINE.findall(text)
    pieces, done, closing = [], 0, ""
    for token in _parser(html=False, tables=False).parse(text + _NEXT_MESSAGE):
        if token.type in ("fence", "code_block") and token.map:
            start, end = token.map
            pieces += [_escape_lines(lines[done:start]), *lines[start:end]]
            done = end
            # A fence that is left open would swallow the messages after it.
            closing = f"\n{token.markup}" if end > len(lines) and not token.level else ""
    return "".join([*pieces, _escape_lines(lines[done:]), closing])


def _escape_lines(lines: list[str]) -> str:
    """Escape headings, HTML, images and unsafe links in lines, except in inline code."""
    paragraphs: list[list[str]] = [[]]
    for line in lines:
        start = _HEADING_OR_DEFINITION.match(line) or (paragraphs[-1] and _UNDERLINE.match(line))
        paragraphs[-1].append(f"{start[1]}\\{line[start.end() :]}" if start else line)
        if line.isspace():
            paragraphs.append([])
    return "".join(
        _INLINE.sub(lambda found: found["kept"] or f"\\{found[0]}", "".join(paragraph))
        for paragraph in paragraphs
    )


def _is_inert(markdown: str) -> bool:
    """True if Markdown has no HTML, image, heading or link definition, and leaves no block open."""
    for tables in {False, "|" in markdown}:  # a table's cells cut through inline code
        found: dict[str, object] = {}
        tokens = _parser(html=True, tables=tables).parse(markdown + _NEXT_MESSAGE, found)
        own = [each for token in tokens[:-3] for each in (token, *(token.children or ()))]
        is_closed = tokens[-1].type == "heading_close" and not tokens[-1].level
        if not is_closed or found.get("references") or any(each.type in _ACTIVE for each in own):
            return False
    return True


@cache
def _parser(html: bool, tables: bool) -> MarkdownIt:
    """Build a cached CommonMark parser, with or without raw HTML and tables."""
    parser = MarkdownIt("commonmark", {"html": html})
    return parser.enable("table") if tables else parser
