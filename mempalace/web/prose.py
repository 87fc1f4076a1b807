"""Speech as HTML. Formatting may take away marks such as `**`, and never a word."""

from __future__ import annotations

import re
from collections.abc import Sequence

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup, escape

from mempalace.core.wording import printable
from mempalace.web.markup import code, text_of

_LONGEST = 100_000  # past it text is shown plain, since the parser has inputs that it is slow on
_FOLLOWABLE = re.compile(r"https?://|mailto:", re.IGNORECASE)
_CODE_SPAN = re.compile(r"(?<!`)(`{1,3})(?!`).{1,500}?(?<!`)\1(?!`)")
_PIPE = "\x01"  # stands for one in code while a table is cut into cells; printable text has none
# Marks that are part of what is said: in `__init__`, `2*3*4`, `src/*/*.py` and `\.`.
_LITERAL = re.compile(
    r"_+|\\[*`\[\\]?|(?<=[A-Za-z0-9)])\*++(?=[A-Za-z0-9(])|(?<=/)\*++(?=[/.])|(?<!\S)\*\*(?=/\*)"
)


def markdown(text: str) -> Markup:
    """If the parser would drop a word, as it does a table's spare cell, a plainer form is used."""
    text = printable(text)
    if len(text) <= _LONGEST:
        guarded = _CODE_SPAN.sub(lambda span: span[0].replace("|", _PIPE), text)
        for parser in _PARSERS:
            html = parser.render(guarded).replace(_PIPE, "|")
            if _letters(text_of(html)) == _letters(text):
                return Markup(html)
    return typed(text)


def typed(text: str) -> Markup:
    """What a person typed is not Markdown. Only fences are honoured."""
    text = printable(text)
    lines, parts, position = text.split("\n"), [], 0
    for token in _FENCES.parse(text) if len(text) <= _LONGEST else ():
        if token.type == "fence" and token.map:
            parts += [_plain(lines[position : token.map[0]]), _fenced(token)]
            position = token.map[1]
    return Markup().join([*parts, _plain(lines[position:])])


def quoted(text: str) -> Markup:
    """A sentence within a line of ours, in which only code is set apart."""
    pieces = re.split(r"`([^`\n]+)`", printable(text))
    return Markup().join(
        Markup("<code>{}</code>").format(piece) if number % 2 else piece
        for number, piece in enumerate(pieces)
    )


def is_followable(address: str) -> bool:
    return bool(_FOLLOWABLE.match(address))


def _letters(text: str) -> str:
    return re.sub(r"\W+", "", text)


def _plain(lines: list[str]) -> Markup:
    text = "\n".join(lines).strip("\n")
    return Markup('<p class="typed">{}</p>').format(text) if text else Markup()


def _fenced(token: Token) -> Markup:
    info, body = (each.replace(_PIPE, "|") for each in (token.info.strip(), token.content))
    caption = Markup('<p class="caption">{}</p>\n').format(info) if info else Markup()
    return caption + code(body, info) + "\n"


def _literal(state: StateInline, silent: bool) -> bool:
    if found := _LITERAL.match(state.src, state.pos, state.posMax):
        state.pending += "" if silent else found[0]
        state.pos = found.end()
    return bool(found)


def _fence(renderer: object, tokens: Sequence[Token], index: int, *_: object) -> str:
    return str(_fenced(tokens[index]))


def _opening_link(link: Token) -> str:
    """Anything but the web and mail is shown, and cannot be followed."""
    if is_followable(address := str(link.attrs.get("href") or link.attrs.get("src", ""))):
        return f'<a href="{escape(address)}" rel="noopener noreferrer nofollow" target="_blank">'
    return '<a class="inert">'


def _closing_link(link: Token) -> str:
    told = " ".join(str(link.attrs[key]) for key in ("href", "src", "title") if link.attrs.get(key))
    is_shown = link.markup == "autolink" or not told
    return "</a>" if is_shown else f'</a> <span class="address">({escape(told)})</span>'


def _link(renderer: object, tokens: Sequence[Token], index: int, *_: object) -> str:
    if tokens[index].type == "link_open":
        return _opening_link(tokens[index])
    earlier = (tokens[number] for number in reversed(range(index)))
    return _closing_link(next(token for token in earlier if token.type == "link_open"))


def _image(renderer: object, tokens: Sequence[Token], index: int, *_: object) -> str:
    image = tokens[index]
    return f"{_opening_link(image)}![{escape(image.content)}]{_closing_link(image)}"


def _item(renderer: object, tokens: Sequence[Token], index: int, *_: object) -> str:
    """A browser would count for itself, whatever numbers were written."""
    item = tokens[index]
    number = f'<span class="number">{escape(item.info + item.markup)}</span> '
    return f"<li>{number if item.info else ''}"


def _cell(renderer: object, tokens: Sequence[Token], index: int, *_: object) -> str:
    """The parser aligns by a style attribute, which the content security policy forbids."""
    alignment = str(tokens[index].attrs.get("style", "")).removeprefix("text-align:")
    return f'<{tokens[index].tag} class="{alignment}">'


class _Parser(MarkdownIt):
    def __init__(self, *without: str) -> None:
        super().__init__("js-default", {"breaks": True, "html": False, "maxNesting": 20})
        self.disable(["reference", "entity", "escape", *without])
        self.inline.ruler.before("backticks", "literal", _literal)
        rules = {"fence": _fence, "code_block": _fence, "link_open": _link, "link_close": _link}
        rules |= {"image": _image, "list_item_open": _item, "th_open": _cell, "td_open": _cell}
        for rule, function in rules.items():
            self.add_render_rule(rule, function)

    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link


_FENCES = MarkdownIt("zero").enable("fence")
_PARSERS = (_Parser(), _Parser("table", "link", "image"))
