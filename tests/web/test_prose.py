"""Formatting may take away marks, and never a word."""

import re
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mempalace.web import markup, prose

MARKS = [
    *("```", "~~~", "`", "``", "|", "| ", "\n|---|---|\n", "\n|:-:|\n", "\\|", "\\", "\n===\n"),
    *("*", "**", "_", "__", "~~", "#", "\n# ", "\n> ", "\n- ", "\n1. ", "\n7) ", "\n---\n"),
    *("[", "]", "](", ")", "![", "]: ", ' "', '"', "<", ">", "<!--", "-->", "</", "&", ";", "&#"),
    *("https://", "javascript:", "@", ".", " ", "    ", "\t", "\n", "\n\n", "\n```", "\n```\n"),
]
SAFE = {"class", "href", "rel", "target", "start", "data-line"}


class Page(HTMLParser):
    """Its text with a space for each tag but those of highlighting, and its attributes."""

    def __init__(self, html):
        super().__init__()
        self.text, self.tags, self.attributes = "", set(), []
        self.feed(str(html))
        self.close()

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes
        self.handle_endtag(tag)

    def handle_endtag(self, tag):
        self.text += " " * (tag != "span")

    def handle_data(self, data):
        self.text += data


@st.composite
def speech(draw):
    """Marks in any order, among words that are each different."""
    pieces = draw(st.lists(st.none() | st.sampled_from(MARKS), max_size=40))
    return "".join(each or f"word{number}" for number, each in enumerate(pieces))


def words(text):
    return re.findall(r"\w+", text)


def shown(html):
    return " ".join(Page(html).text.split())


@pytest.mark.parametrize("render", [prose.markdown, prose.typed, prose.quoted])
@settings(max_examples=400)
@given(speech())
def test_every_word_is_shown_once_and_in_order(render, text):
    page = Page(render(text))
    assert words(page.text) == words(text)
    assert {name for name, _ in page.attributes} <= SAFE and "img" not in page.tags
    links = [value for name, value in page.attributes if name == "href"]
    assert all(link.startswith(("https://", "mailto:")) for link in links)


@settings(max_examples=300)
@given(speech(), st.lists(st.integers(0, 120), max_size=6, unique=True))
def test_a_hit_has_every_word(text, edges):
    edges = sorted(edges)
    html = markup.marked(text, zip(edges[::2], edges[1::2], strict=False), 0, len(text), True)
    assert words(Page(re.sub("</?mark>", "", str(html))).text) == words(text)


def test_a_hit_in_a_reply_has_its_code_and_bold():
    text = "**Use `a_b`** in `x`, not 2**3**4"
    expected = "<b>Use <code>a_b</code></b> in <code><mark>x</mark></code>, not 2**3**4"
    assert markup.marked(text, [(18, 19)], 0, len(text), True) == expected


@pytest.mark.parametrize(
    ("text", "expected", "tag"),
    [
        ("```python title=cart.py\nx = 1\n```", "python title=cart.py x = 1", "pre"),
        ("``` see the notes\n", "see the notes", "pre"),
        ("| Run | Does |\n|-|-|\n| `a | b` | pipes |", "Run Does a | b pipes", "table"),
        ("| A |\n|-|\n| one | spare |", "| A | |-| | one | spare |", "p"),
        ("**See** [1].\n\n[1]: https://a.example", "See [1]. [1]: https://a.example", "strong"),
        ('[docs](https://a.example "Guide")', "docs (https://a.example Guide)", "a"),
        ("2*3*4 in __init__.py, *really*", "2*3*4 in __init__.py, really", "em"),
        ("src/*/*.py and **/*.ts", "src/*/*.py and **/*.ts", "p"),
        (r"C:\_build\*.dll and &amp;", r"C:\_build\*.dll and &amp;", "p"),
        ("3. three\n9. nine", "3. three 9. nine", "ol"),
        ("a <!-- hidden --> <b>b</b>", "a <!-- hidden --> <b>b</b>", "p"),
    ],
)
def test_marks_that_are_part_of_what_is_said_stay(text, expected, tag):
    html = prose.markdown(text)
    assert shown(html) == expected and tag in Page(html).tags


LINES = st.lists(st.sampled_from(["a = '''", "b", "+c", "-d", "", " e", "@@", "<i>&"]), max_size=8)


@given(LINES, LINES)
def test_a_diff_has_both_of_its_sides(old, new):
    html = markup.diff(*("".join(f"{line}\n" for line in side) for side in (old, new)), "a.py")
    rows = re.findall(r'<\w+ class="(same|ins|del)" data-line="">(.*)\n', html)
    for side, other in ((old, "ins"), (new, "del")):
        assert [Page(line).text for kind, line in rows if kind != other] == side
