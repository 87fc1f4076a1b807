"""Renders code, diffs and search hits as HTML. Stored text is escaped, and loads nothing."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from enum import StrEnum
from functools import lru_cache
from html import unescape
from typing import Any, NamedTuple

from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename, get_lexer_by_name
from pygments.util import ClassNotFound

from mempalace.core.wording import printable

# Past these sizes text is shown plain, since lexers and difflib have inputs that they are slow on.
_LONGEST_CODE = 50_000
_LONGEST_CODE_LINE = 2_000
_LONGEST_DIFF = 2_000  # lines
_HUNK = re.compile(r"@@ -(\d{1,9})(?:,\d+)? \+(\d{1,9})(?:,\d+)? @@$")
_INLINE = re.compile(
    r"(?<![^\s(\"*/])`(?P<code>[^`\s][^`\n]*)`(?!`)"
    r"|(?<![^\s(\"])\*\*(?P<bold>[^*\s/][^*\n]*)(?<![\s/])\*\*(?![\w*])"
)
_FORMATTER = HtmlFormatter(nowrap=True)


class _LineKind(StrEnum):
    """What a line of a diff is. The value is its CSS class."""

    ADDED = "ins"
    REMOVED = "del"
    UNCHANGED = "same"
    HEADER = "head"
    GAP = "gap"  # between two hunks


class _DiffLine(NamedTuple):
    """One line of a diff. `number` is empty if its place in the file is unknown."""

    kind: _LineKind
    text: str = ""
    number: str = ""


_KIND_BY_PREFIX = {"+": _LineKind.ADDED, "-": _LineKind.REMOVED, " ": _LineKind.UNCHANGED}
_TAGS = {_LineKind.ADDED: "ins", _LineKind.REMOVED: "del"}


def code(text: str, language: str = "", path: str = "") -> Markup:
    """Render a block of code as HTML, coloured by its language or its file's name."""
    return Markup('<pre class="code"><code>{}</code></pre>').format(
        _highlight(printable(text).removesuffix("\n"), _find_lexer(language, path))
    )


def text_of(html: str) -> str:
    """Return the text that a browser shows for HTML made by this package."""
    return unescape(re.sub("<[^>]*>", "", str(html)))


def marked(
    text: str, matches: Iterable[Sequence[int]], start: int, end: int, is_markdown: bool = False
) -> Markup:
    """Render part of a search hit as HTML, with the query's matches highlighted.

    With `is_markdown`, inline code and bold text are formatted too.
    """
    ranges = list(matches)
    if not is_markdown:
        return _mark_matches(text, ranges, start, end)
    parts = []
    for found in _INLINE.finditer(text, start, end):
        parts.append(_mark_matches(text, ranges, start, found.start()))
        if found.lastgroup == "code":
            inner = _mark_matches(text, ranges, *found.span("code"))
            parts.append(Markup("<code>{}</code>").format(inner))
        else:
            inner = marked(text, ranges, *found.span("bold"), is_markdown=True)
            parts.append(Markup("<b>{}</b>").format(inner))
        start = found.end()
    return Markup().join([*parts, _mark_matches(text, ranges, start, end)])


def _mark_matches(text: str, matches: Iterable[Sequence[int]], start: int, end: int) -> Markup:
    """Escape a slice of a text for HTML, and wrap each search match in `<mark>`."""
    parts = []
    position = start
    for first, last in ((max(a, start), min(b, end)) for a, b in matches):
        if position <= first < last:
            found = Markup("<mark>{}</mark>").format(printable(text[first:last]))
            parts += [escape(printable(text[position:first])), found]
            position = last
    return Markup().join([*parts, printable(text[position:end])])


def diff(old: str, new: str, path: str) -> Markup:
    """Compare two texts, and render the difference as HTML with every line of both."""
    before, after = _split_lines(old), _split_lines(new)
    changes: Sequence[tuple[str, int, int, int, int]] = [("replace", 0, len(before), 0, len(after))]
    if len(before) + len(after) <= _LONGEST_DIFF:
        changes = SequenceMatcher(None, before, after).get_opcodes()
    lines: list[_DiffLine] = []
    for change, old_start, old_stop, new_start, new_stop in changes:
        if change == "equal":
            lines += (_DiffLine(_LineKind.UNCHANGED, line) for line in before[old_start:old_stop])
        else:
            lines += (_DiffLine(_LineKind.REMOVED, line) for line in before[old_start:old_stop])
            lines += (_DiffLine(_LineKind.ADDED, line) for line in after[new_start:new_stop])
    return _render_diff(lines, path)


def patch(text: str, path: str = "") -> Markup:
    """Render a unified diff as HTML. Lines are numbered if its hunks say where they go."""
    lines: list[_DiffLine] = []
    old = new = None  # the next line's number on each side
    for line in _split_lines(text):
        hunk = _HUNK.match(line)
        kind = _KIND_BY_PREFIX.get(line[:1])
        if hunk or line == "@@":
            old, new = map(int, hunk.groups()) if hunk else (None, None)
            if lines and lines[-1].kind != _LineKind.GAP:
                lines.append(_DiffLine(_LineKind.GAP))
        elif not kind:
            lines.append(_DiffLine(_LineKind.HEADER, line))
        elif old is None or new is None:
            lines.append(_DiffLine(kind, line[1:]))
        else:
            lines.append(_DiffLine(kind, line[1:], str(old if kind == _LineKind.REMOVED else new)))
            if kind != _LineKind.ADDED:
                old += 1
            if kind != _LineKind.REMOVED:
                new += 1
    return _render_diff(lines, path)


def patches(texts: Iterable[str], path: str) -> Markup:
    """Render several patches of one file in one box, under a count of added and removed lines."""
    whole = "\n@@\n".join(text.removesuffix("\n") for text in texts if text)
    added, removed = (len(re.findall(f"(?m)^[{sign}]", whole)) for sign in "+-")
    count = Markup('<p class="caption">+{:,} −{:,}</p>').format(added, removed)
    return count + patch(whole, path) if whole else Markup()


def _split_lines(text: str) -> list[str]:
    """Make text printable and split it into lines. Empty text has none."""
    return printable(text).removesuffix("\n").split("\n") if text else []


def _render_diff(lines: list[_DiffLine], path: str) -> Markup:
    """Render the lines of a diff as HTML, with syntax colours for the file's language.

    Each side is highlighted by itself, so that a string on one does not run into the other.
    """
    html = [escape(line.text) for line in lines]
    for side in (_LineKind.REMOVED, _LineKind.ADDED):
        indexes = [i for i, line in enumerate(lines) if line.kind in (side, _LineKind.UNCHANGED)]
        coloured = _highlight("\n".join(lines[i].text for i in indexes), _find_lexer("", path))
        for index, line_html in zip(indexes, coloured.split("\n"), strict=False):
            html[index] = line_html
    form = Markup('<{0} class="{1}" data-line="{2}">{3}\n</{0}>')
    body = Markup().join(
        form.format(_TAGS.get(line.kind, "span"), line.kind, line.number, line_html)
        for line, line_html in zip(lines, html, strict=True)
    )
    numbered = " numbered" if any(line.number for line in lines) else ""
    return Markup('<pre class="code diff{}"><code>{}</code></pre>').format(numbered, body)


def _highlight(text: str, lexer: Lexer | None) -> Markup:
    """Colour code as HTML with a lexer, or only escape it if that is not safe.

    Large text is left plain, and so is text that the lexer would rewrite.
    """
    longest = max(map(len, text.split("\n")))
    if not lexer or len(text) > _LONGEST_CODE or longest > _LONGEST_CODE_LINE:
        return escape(text)
    html = highlight(text + "\n", lexer, _FORMATTER).removesuffix("\n")
    return Markup(html) if text_of(html) == text else escape(text)


def _find_lexer(language: str, path: str) -> Lexer | None:
    """Find the Pygments lexer for a language, or else for a file's name."""
    return _cached_lexer("".join(language.split()[:1])[:40], path.rpartition("/")[2][-80:])


@lru_cache(maxsize=256)
def _cached_lexer(language: str, name: str) -> Lexer | None:
    """Look up a lexer by language or file name, and remember it."""
    with suppress(ClassNotFound):
        if language:
            return get_lexer_by_name(language, stripnl=False)
    found: Any = find_lexer_class_for_filename(name) if name else None
    return found(stripnl=False) if found else None
