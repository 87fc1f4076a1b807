"""Code, diffs and hits as HTML. All stored text is escaped, and none loads anything."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from functools import lru_cache, partial
from html import unescape
from typing import Any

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

_Row = tuple[str, str, str]  # of a diff: its kind, its number and its text


def code(text: str, language: str = "", path: str = "") -> Markup:
    return Markup('<pre class="code"><code>{}</code></pre>').format(
        _highlighted(printable(text).removesuffix("\n"), _lexer(language, path))
    )


def text_of(html: str) -> str:
    """What a browser shows of HTML that was made here."""
    return unescape(re.sub("<[^>]*>", "", str(html)))


def marked(
    text: str, matches: Iterable[Sequence[int]], start: int, end: int, is_markdown: bool = False
) -> Markup:
    """A stretch of a hit, with what the query named. Of Markdown, code and bold are honoured."""
    named = [*matches]

    def inline(first: int, last: int) -> Markup:
        parts = []
        for found in _INLINE.finditer(text, first, last) if is_markdown else ():
            form = "<code>{}</code>" if found.lastgroup == "code" else "<b>{}</b>"
            inner = partial(_with_marks, text, named) if found.lastgroup == "code" else inline
            parts += [_with_marks(text, named, first, found.start())]
            parts += [Markup(form).format(inner(*found.span(found.lastgroup or 0)))]
            first = found.end()
        return Markup().join([*parts, _with_marks(text, named, first, last)])

    return inline(start, end)


def _with_marks(text: str, matches: Iterable[Sequence[int]], start: int, end: int) -> Markup:
    parts, position = [], start
    for first, last in ((max(a, start), min(b, end)) for a, b in matches):
        if position <= first < last:
            found = Markup("<mark>{}</mark>").format(printable(text[first:last]))
            parts += [escape(printable(text[position:first])), found]
            position = last
    return Markup().join([*parts, printable(text[position:end])])


def diff(old: str, new: str, path: str) -> Markup:
    """With every line of both."""
    before, after = (_lines(text) for text in (old, new))
    changes: Sequence[tuple[str, int, int, int, int]] = [("replace", 0, len(before), 0, len(after))]
    if len(before) + len(after) <= _LONGEST_DIFF:
        changes = SequenceMatcher(None, before, after).get_opcodes()
    rows: list[_Row] = []
    for change, a, b, c, d in changes:
        rows += (("same" if change == "equal" else "del", "", line) for line in before[a:b])
        rows += (("ins", "", line) for line in after[c:d] if change != "equal")
    return _diff_rows(rows, path)


def patch(text: str, path: str = "") -> Markup:
    """Text that is a diff already. Lines are numbered if its hunks say where they go."""
    rows: list[_Row] = []
    old = new = None
    for line in _lines(text):
        if (hunk := _HUNK.match(line)) or line == "@@":
            old, new = map(int, hunk.groups()) if hunk else (None, None)
            rows += [("gap", "", "")] * (bool(rows) and rows[-1][0] != "gap")
        elif not (kind := {"+": "ins", "-": "del", " ": "same"}.get(line[:1])):
            rows.append(("head", "", line))
        elif old is None or new is None:
            rows.append((kind, "", line[1:]))
        else:
            rows.append((kind, str(old if kind == "del" else new), line[1:]))
            old, new = old + (kind != "ins"), new + (kind != "del")
    return _diff_rows(rows, path)


def patches(texts: Iterable[str], path: str) -> Markup:
    """Several edits of one file in one box, under their count of lines."""
    whole = "\n@@\n".join(text.removesuffix("\n") for text in texts if text)
    added, removed = (len(re.findall(f"(?m)^[{sign}]", whole)) for sign in "+-")
    count = Markup('<p class="caption">+{:,} −{:,}</p>').format(added, removed)
    return count + patch(whole, path) if whole else Markup()


def _lines(text: str) -> list[str]:
    return printable(text).removesuffix("\n").split("\n") if text else []


def _diff_rows(rows: list[_Row], path: str) -> Markup:
    """Each side is highlighted by itself, so that a string on one does not run into the other."""
    shown = [escape(line) for _, _, line in rows]
    for side in ("del", "ins"):
        own = [place for place, row in enumerate(rows) if row[0] in (side, "same")]
        lines = _highlighted("\n".join(rows[place][2] for place in own), _lexer("", path))
        for place, line in zip(own, lines.split("\n"), strict=False):
            shown[place] = line
    form = Markup('<{0} class="{1}" data-line="{2}">{3}\n</{0}>')
    body = Markup().join(
        form.format(kind if kind in ("ins", "del") else "span", kind, number, line)
        for (kind, number, _), line in zip(rows, shown, strict=True)
    )
    numbered = " numbered" * any(number for _, number, _ in rows)
    return Markup('<pre class="code diff{}"><code>{}</code></pre>').format(numbered, body)


def _highlighted(text: str, lexer: Lexer | None) -> Markup:
    """Some lexers rewrite what they are given, and then it goes without colours."""
    longest = max(map(len, text.split("\n")))
    if not lexer or len(text) > _LONGEST_CODE or longest > _LONGEST_CODE_LINE:
        return escape(text)
    html = highlight(text + "\n", lexer, _FORMATTER).removesuffix("\n")
    return Markup(html) if text_of(html) == text else escape(text)


def _lexer(language: str, path: str) -> Lexer | None:
    return _cached_lexer("".join(language.split()[:1])[:40], path.rpartition("/")[2][-80:])


@lru_cache(maxsize=256)
def _cached_lexer(language: str, name: str) -> Lexer | None:
    with suppress(ClassNotFound):
        if language:
            return get_lexer_by_name(language, stripnl=False)
    found: Any = find_lexer_class_for_filename(name) if name else None
    return found(stripnl=False) if found else None
