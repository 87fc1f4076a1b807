"""Renders prompts and replies as HTML. Formatting may remove marks like `**`, never a word."""

import re
from collections.abc import Sequence

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup, escape

from mempalace.core.wording import printable
from mempalace.web.markup import code, text_of

_LONGEST_PARSED = 100_000  # longer text is shown plain, since some inputs slow the parser
_FOLLOWABLE = re.compile(r"https?://|mailto:", re.IGNORECASE)
_CODE_SPAN = re.compile(r"(?<!`)(`{1,3})(?!`).{1,500}?(?<!`)\1(?!`)")
# Stands in for a `|` in inline code while a table is cut into cells. Printable text never has it.
_PIPE = "\x01"
# Marks that are part of what is said: in `__init__`, `2*3*4`, `src/*/*.py` and `\.`.
_LITERAL = re.compile(
    r"_+|\\[*`\[\\]?|(?<=[A-Za-z0-9)])\*++(?=[A-Za-z0-9(])|(?<=/)\*++(?=[/.])|(?<!\S)\*\*(?=/\*)"
)


def markdown(text: str) -> Markup:
    """Render Markdown as HTML without losing a word.

    If the parser would drop one, as it does a table's spare cell, a plainer form is used.
    """
    text = printable(text)
    if len(text) <= _LONGEST_PARSED:
        guarded = _CODE_SPAN.sub(lambda span: span[0].replace("|", _PIPE), text)
        for parser in _PARSERS:
            html = parser.render(guarded).replace(_PIPE, "|")
            if _word_characters(text_of(html)) == _word_characters(text):
                return Markup(html)
    return typed(text)


def typed(text: str) -> Markup:
    """Render what a person typed as HTML. It is not Markdown, so only code fences are formatted."""
    text = printable(text)
    lines = text.split("\n")
    if len(text) > _LONGEST_PARSED:
        return _plain_paragraph(lines)
    parts = []
    position = 0
    for token in _FENCES.parse(text):
        if token.type == "fence" and token.map:
            start, stop = token.map
            parts += [_plain_paragraph(lines[position:start]), _code_block(token)]
            position = stop
    return Markup().join([*parts, _plain_paragraph(lines[position:])])


def quoted(text: str) -> Markup:
    """Render a short quotation as inline HTML, in which only `code` is formatted."""
    pieces = re.split(r"`([^`\n]+)`", printable(text))
    return Markup().join(
        Markup("<code>{}</code>").format(piece) if number % 2 else piece
        for number, piece in enumerate(pieces)
    )


def is_followable(address: str) -> bool:
    """True if an address is safe to make a link of: http, https or mailto."""
    return bool(_FOLLOWABLE.match(address))


def _word_characters(text: str) -> str:
    """Strip all but letters, digits and underscores, to compare the words of two texts."""
    return re.sub(r"\W+", "", text)


def _plain_paragraph(lines: list[str]) -> Markup:
    """Render lines as one unformatted paragraph, or as nothing if they are empty."""
    text = "\n".join(lines).strip("\n")
    return Markup('<p class="typed">{}</p>').format(text) if text else Markup()


def _code_block(token: Token) -> Markup:
    """Render a fenced or indented code block, with its info string as a caption."""
    info, body = (each.replace(_PIPE, "|") for each in (token.info.strip(), token.content))
    caption = Markup('<p class="caption">{}</p>\n').format(info) if info else Markup()
    return caption + code(body, info) + "\n"


def _parse_literal(state: StateInline, silent: bool) -> bool:
    """Keep `_`, `*` and backslashes in names and paths as plain text. A markdown-it inline rule."""
    if found := _LITERAL.match(state.src, state.pos, state.posMax):
        if not silent:
            state.pending += found[0]
        state.pos = found.end()
    return bool(found)


def _render_fence(_renderer: object, tokens: Sequence[Token], index: int, *_: object) -> str:
    """Render a Markdown code block as HTML, as a rule for markdown-it."""
    return str(_code_block(tokens[index]))


def _opening_link(link: Token) -> str:
    """Build a link's opening tag. Only web and mail addresses can be followed."""
    address = str(link.attrs.get("href") or link.attrs.get("src", ""))
    if is_followable(address):
        return f'<a href="{escape(address)}" rel="noopener noreferrer nofollow" target="_blank">'
    return '<a class="inert">'


def _closing_link(link: Token) -> str:
    """Build a link's closing tag, followed by its address unless the link's text is the address."""
    keys = [key for key in ("href", "src", "title") if link.attrs.get(key)]
    if link.markup == "autolink" or not keys:
        return "</a>"
    destination = " ".join(str(link.attrs[key]) for key in keys)
    return f'</a> <span class="address">({escape(destination)})</span>'


def _render_link(_renderer: object, tokens: Sequence[Token], index: int, *_: object) -> str:
    """Render the token that opens or closes a link."""
    if tokens[index].type == "link_open":
        return _opening_link(tokens[index])
    earlier = (tokens[number] for number in reversed(range(index)))
    return _closing_link(next(token for token in earlier if token.type == "link_open"))


def _render_image(_renderer: object, tokens: Sequence[Token], index: int, *_: object) -> str:
    """Render an image as a link to it, so that the page loads nothing."""
    image = tokens[index]
    return f"{_opening_link(image)}![{escape(image.content)}]{_closing_link(image)}"


def _render_list_item(_renderer: object, tokens: Sequence[Token], index: int, *_: object) -> str:
    """Open a list item with the number that was written, which a browser would renumber."""
    item = tokens[index]
    number = f'<span class="number">{escape(item.info + item.markup)}</span> '
    return f"<li>{number if item.info else ''}"


def _render_cell(_renderer: object, tokens: Sequence[Token], index: int, *_: object) -> str:
    """Open a table cell, with its alignment as a class.

    The parser would use a style attribute, which the content security policy forbids.
    """
    alignment = str(tokens[index].attrs.get("style", "")).removeprefix("text-align:")
    return f'<{tokens[index].tag} class="{alignment}">'


class _Parser(MarkdownIt):
    """A Markdown parser that allows no raw HTML, and uses this module's rules.

    `without` names further syntax to disable.
    """

    def __init__(self, *without: str) -> None:
        super().__init__("js-default", {"breaks": True, "html": False, "maxNesting": 20})
        self.disable(["reference", "entity", "escape", *without])
        self.inline.ruler.before("backticks", "literal", _parse_literal)
        rules = {
            "fence": _render_fence,
            "code_block": _render_fence,
            "link_open": _render_link,
            "link_close": _render_link,
        }
        rules |= {
            "image": _render_image,
            "list_item_open": _render_list_item,
            "th_open": _render_cell,
            "td_open": _render_cell,
        }
        for rule, function in rules.items():
            self.add_render_rule(rule, function)

    def normalizeLink(self, url: str) -> str:
        """Keep a link's address as it was written."""
        return url

    def normalizeLinkText(self, link: str) -> str:
        """Keep an autolink's text as it was written."""
        return link


_FENCES = MarkdownIt("zero").enable("fence")
_PARSERS = (_Parser(), _Parser("table", "link", "image"))
