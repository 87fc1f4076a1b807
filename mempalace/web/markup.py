"""Stored text as HTML. All of it is escaped, here or by a template, and none loads anything."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename, get_lexer_by_name
from pygments.util import ClassNotFound

from mempalace.core.wording import printable

# Past these sizes text is shown plain, since both parsers have inputs that they are slow on.
_LONGEST_MARKDOWN = 100_000
_LONGEST_CODE = 50_000
_LONGEST_CODE_LINE = 2_000
_LONGEST_DIFF = 2_000  # lines
_CONTEXT = 3
_FOLLOWABLE = re.compile(r"https?://|mailto:", re.IGNORECASE)
_FORMATTER = HtmlFormatter(nowrap=True)


def code(text: str, language: str = "", path: str = "") -> Markup:
    return Markup('<pre class="code"><code>{}</code></pre>').format(
        _highlighted(printable(text).removesuffix("\n"), _lexer(language, path))
    )


def markdown(text: str) -> Markup:
    text = printable(text)
    return typed(text) if len(text) > _LONGEST_MARKDOWN else Markup(_MARKDOWN.render(text))


def typed(text: str) -> Markup:
    """What a person typed is not Markdown, and `__init__` is not bold. Only fences are honoured."""
    text = printable(text)
    lines, parts, position = text.split("\n"), [], 0
    for token in _FENCES.parse(text) if len(text) <= _LONGEST_MARKDOWN else ():
        if token.type == "fence" and token.map:
            parts += [_plain(lines[position : token.map[0]]), code(token.content, token.info)]
            position = token.map[1]
    return Markup().join([*parts, _plain(lines[position:])])


def marked(text: str, matches: Iterable[Sequence[int]], start: int, end: int) -> Markup:
    """A stretch of a hit, with what the query named."""
    parts, position = [], start
    for first, last in ((max(a, start), min(b, end)) for a, b in matches):
        if position <= first < last:
            found = Markup("<mark>{}</mark>").format(printable(text[first:last]))
            parts += [escape(printable(text[position:first])), found]
            position = last
    return Markup().join([*parts, printable(text[position:end])])


def diff(old: str, new: str, path: str) -> Markup:
    lexer = _lexer("", path)
    before, after = (printable(text).splitlines() for text in (old, new))
    shown_before, shown_after = (
        _highlighted("\n".join(lines), lexer).split("\n") for lines in (before, after)
    )
    if len(before) + len(after) > _LONGEST_DIFF:
        groups = [[("replace", 0, len(before), 0, len(after))]]
    else:
        groups = [*SequenceMatcher(None, before, after).get_grouped_opcodes(_CONTEXT)]
    rows: list[tuple[str, str]] = []
    for group in groups:
        if rows:
            rows.append(("gap", ""))
        for change, a, b, c, d in group:
            rows += (("same" if change == "equal" else "del", line) for line in shown_before[a:b])
            rows += (("ins", line) for line in shown_after[c:d] if change != "equal")
    return _diff_rows(rows)


def patch(text: str) -> Markup:
    """Text that is a diff already."""
    kinds = {"+": "ins", "-": "del", " ": "same"}
    return _diff_rows(
        (kinds[line[0]], line[1:]) if line[:1] in kinds else ("head", line)
        for line in printable(text).splitlines()
    )


def _diff_rows(rows: Iterable[tuple[str, str]]) -> Markup:
    row = Markup('<{0} class="{1}">{2}\n</{0}>')
    lines = (
        row.format(kind if kind in ("ins", "del") else "span", kind, line) for kind, line in rows
    )
    return Markup('<pre class="code diff"><code>{}</code></pre>').format(Markup().join(lines))


def _plain(lines: list[str]) -> Markup:
    text = "\n".join(lines).strip("\n")
    return Markup('<p class="typed">{}</p>').format(text) if text else Markup()


def _highlighted(text: str, lexer: Lexer | None) -> Markup:
    longest = max(map(len, text.split("\n")))
    if not lexer or len(text) > _LONGEST_CODE or longest > _LONGEST_CODE_LINE:
        return escape(text)
    return Markup(highlight(text + "\n", lexer, _FORMATTER).removesuffix("\n"))


def _lexer(language: str, path: str) -> Lexer | None:
    return _cached_lexer("".join(language.split()[:1])[:40], path.rpartition("/")[2][-80:])


@lru_cache(maxsize=256)
def _cached_lexer(language: str, name: str) -> Lexer | None:
    with suppress(ClassNotFound):
        if language:
            return get_lexer_by_name(language, stripnl=False)
    found: Any = find_lexer_class_for_filename(name) if name else None
    return found(stripnl=False) if found else None


def _fence(renderer: object, tokens: Sequence[Token], index: int, *_: object) -> str:
    return code(tokens[index].content, tokens[index].info)


def _opening_link(address: object) -> Markup:
    """Anything but the web and mail is shown, and cannot be followed."""
    if _FOLLOWABLE.match(str(address)):
        form = '<a href="{0}" title="{0}" rel="noopener noreferrer nofollow" target="_blank">'
        return Markup(form).format(address)
    return Markup('<a class="inert" title="{}">').format(address)


def _link(renderer: object, tokens: Sequence[Token], index: int, *_: object) -> str:
    return str(_opening_link(tokens[index].attrs.get("href")))


def _image(renderer: object, tokens: Sequence[Token], index: int, *_: object) -> str:
    image = tokens[index]
    return (
        f"{_opening_link(image.attrs.get('src'))}[image: {escape(image.content or 'unnamed')}]</a>"
    )


def _cell(renderer: object, tokens: Sequence[Token], index: int, *_: object) -> str:
    """The parser aligns by a style attribute, which the content security policy forbids."""
    alignment = str(tokens[index].attrs.get("style", "")).removeprefix("text-align:")
    return f'<{tokens[index].tag} class="{alignment}">'


_FENCES = MarkdownIt("zero").enable("fence")
_MARKDOWN = MarkdownIt("js-default", {"breaks": True, "html": False, "maxNesting": 20})
for _rule, _function in {
    "fence": _fence,
    "code_block": _fence,
    "link_open": _link,
    "image": _image,
    "th_open": _cell,
    "td_open": _cell,
}.items():
    _MARKDOWN.add_render_rule(_rule, _function)
