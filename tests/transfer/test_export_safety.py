"""Stored text stays text in Markdown, and no export gives way to a narrower one."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from mempalace.core.errors import PalaceError
from mempalace.transfer.markdown_text import escape_prose
from tests.support.inspecting import snapshot

RENDERER = MarkdownIt("commonmark").enable("table")
PARTS = [
    *"`<>#\\|[]()!-=\n\r a",
    "```",
    "~~~",
    "\n\n",
    "    ",
    "<b>",
    "<!--",
    "![a](//h/x)",
    "[a]: b",
]


def acting(markdown):
    tokens = RENDERER.parse(f"{markdown}\n\n## Next\n")
    kinds = [each.type for token in tokens for each in (token, *(token.children or ()))]
    return [kind for kind in kinds if kind.startswith(("html", "image", "heading_open"))]


@pytest.mark.parametrize(
    "text",
    [
        *("<script>x()</script>", "<!-- open", "a <img src=x> b", "![x](https://h/x.png)"),
        *("## User (2026-01-01 10:00)", "&lt;b&gt;", "[x]: https://h/x.png", "[x](javascript:y)"),
    ],
)
def test_markup_is_shown_as_it_was_typed(text):
    (paragraph,) = (token for token in RENDERER.parse(escape_prose(text)) if token.type == "inline")
    assert [(each.type, each.content) for each in paragraph.children] == [("text", text)]


@pytest.mark.parametrize(
    "text",
    [
        "```html\n<b># x</b>\n# comment\n```",
        "- **a** `Vec<T>` and a < b\n\n  ```\n  <i>\n  ```",
        "Code:\n\n    <b>\n\n---\n\n[docs](https://example.org/a)",
    ],
)
def test_code_and_harmless_markdown_are_untouched(text):
    assert escape_prose(text) == text


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PARTS), max_size=20).map("".join))
def test_no_text_acts_or_swallows_the_next_message(text):
    assert acting(escape_prose(text)) == ["heading_open"]


def test_a_whole_page_has_only_our_own_markup(palace, session, home):
    palace.mine(session.exchange("<i>Hi\n===", "> ## User\n<!--").path, embed=False)
    palace.notes.add("<hr>\n# Rule", wing="shop", room="<b>")
    pages = [(home / path).read_text() for path in palace.transfer.export_markdown("out")]
    assert [acting(page) for page in pages] == [
        ["html_block", *["heading_open"] * count] for count in (4, 2)
    ]


@pytest.fixture
def filled(palace, new_session):
    new_session().exchange("Early").exchange("Late")
    new_session("/work/garden").exchange("Other")
    palace.mine(embed=False)
    return palace.transfer


LATE = {"since": "2026-03-02T12:00:03Z"}


@pytest.mark.parametrize("name", ["out.jsonl", "out.jsonl.gz"])
@pytest.mark.parametrize("narrower", [{"wing": "shop"}, LATE, {"archive": False}])
def test_a_filtered_export_does_not_replace_a_fuller_one(filled, home, name, narrower):
    for choice in (narrower, narrower, {}, {}):
        filled.export(name, **choice)
    whole = (home / name).read_bytes()
    with pytest.raises(PalaceError, match="fuller export"):
        filled.export(name, **narrower)
    assert (home / name).read_bytes() == whole


def test_only_wider_filters_replace_an_export(filled):
    filled.export("out", wing="shop", **LATE)
    filled.export("out", wing="shop", since="2026-01-01")
    for choice in ({"wing": "garden"}, {"wing": "shop", **LATE}):
        with pytest.raises(PalaceError, match="fuller export"):
            filled.export("out", **choice)


def test_an_export_that_names_no_filters_is_judged_by_its_content(filled, home):
    header, *rest = filled.records(wing="shop")
    del header["filters"]
    (home / "out").write_text("".join(json.dumps(each) + "\n" for each in (header, *rest)))
    with pytest.raises(PalaceError, match="fuller export"):
        filled.export("out", wing="garden")
    filled.export("out", wing="shop")


def test_filtered_markdown_does_not_cut_a_fuller_page(filled, home):
    for choice in (LATE, LATE, {}):
        filled.export_markdown("out", **choice)
    whole = snapshot(home / "out")
    filled.export_markdown("out", wing="shop")  # which loses nothing
    with pytest.raises(PalaceError, match="fuller export"):
        filled.export_markdown("out", **LATE)
    assert snapshot(home / "out") == whole


def test_the_same_filters_drop_what_was_forgotten(filled, palace, home):
    filled.export_markdown("out", wing="shop")
    palace.forget(palace.search("Early", keyword=True)[0].id)
    (page,) = filled.export_markdown("out", wing="shop")
    assert "Early" not in (home / page).read_text()
