"""The viewer as a person uses it, in Chromium."""

from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.support import chats
from tests.support.browser import address
from tests.support.edits import commit, edit
from tests.support.inspecting import every_byte
from tests.support.running import run

HOSTILE = (
    "walrus <script>window.owned = 1</script> <img src=/fetched onerror='window.owned = 1'>\n\n"
    "[link](javascript:window.owned=1) <a href='javascript:window.owned=1'>raw</a> "
    "![pixel](http://127.0.0.1:9/fetched) </pre></code></title></style>\n\n"
    '```"><script>window.owned = 1</script>\n<script>window.owned = 1</script>\n```'
)


def test_search_open_unfold_and_forget(palace, new_session, viewer, page):
    session = new_session().exchanges(60).exchange("Where is the walrus?", "In **cart.py**.")
    edit = {"file_path": "/work/shop/cart.py", "old_string": "x = 1", "new_string": "x = 2"}
    session.tool("Edit", edit, "Done").bash("make", "built\n" * 400 + "the last line")
    session.subagent().exchange("Look around", "Found a heron")
    session.exchanges(40, "later")
    new_session().exchange("Feed the otters at noon")
    palace.mine(embed=False)

    page.goto(viewer)
    page.keyboard.press("/")
    page.keyboard.type("walrus")
    expect(page.locator(".hit mark")).to_have_text(["walrus"])
    page.locator(".hit").click()
    expect(page.get_by_text("Where is the walrus?")).to_be_in_viewport()
    expect(page.locator(".reply strong")).to_have_text("cart.py")
    expect(page.locator(".command code")).to_contain_text(f"claude --resume {session.session}")

    expect(page.locator(".diff")).to_be_hidden()
    for fold in page.locator(".fold > summary").all():
        fold.click()
    expect(page.locator(".diff del, .diff ins")).to_have_text(["x = 1", "x = 2"])
    expect(page.get_by_text("the last line")).to_be_visible()
    expect(page.get_by_text("Found a heron")).to_be_visible()

    page.get_by_text("Forget session…").click()
    expect(page.locator("main")).to_contain_text("This deletes 208 messages")
    assert palace.search("walrus")
    page.get_by_text("Forget for good").click()
    expect(page.locator(".rows .title")).to_have_text(["Feed the otters at noon"])
    assert b"walrus" not in every_byte(palace)


def test_a_long_session_loads_in_both_directions_with_nothing_twice(palace, session, viewer, page):
    palace.mine(session.exchanges(45).path, embed=False)
    middle = palace.search('"Question 15"')[0].id
    page.goto(address(viewer, f"/session?id={session.session}&at={middle}"))
    for count in (30, 33):
        page.locator('[data-more="earlier"]').dispatch_event("click")
        page.wait_for_function(f"() => document.querySelectorAll('.exchange').length >= {count}")
    page.keyboard.press("End")
    expect(page.locator(".prompt .prose")).to_have_text(
        [f"Question {n} on topic?" for n in range(45)]
    )


def test_hits_and_filters_are_those_of_the_command_line(palace, new_session, viewer, page):
    new_session().exchanges(12)
    new_session("/work/garden").exchanges(3)
    palace.mine(embed=False)
    page.goto(address(viewer, "/search?q=answer+2"))
    page.get_by_label("Wing").select_option("garden")
    expect(page.locator(".hit .chip")).to_have_text(["garden"] * 3)
    links = [hit.get_attribute("href") for hit in page.locator(".hit").all()]
    assert [link.split("at=")[1][:16] for link in links] == [
        hit.id for hit in palace.search("answer 2", wing="garden")
    ]


def test_each_session_shows_its_agent_and_search_filters_by_it(palace, session, visit, page, home):
    session.exchange("Where is the walrus?")
    (home / "rollout.jsonl").write_text(chats.lines(chats.codex(["Feed the walrus", "Fed."])))
    palace.mine(session.path, home / "rollout.jsonl", embed=False)
    for path in ("/", "/project", "/search?q=walrus"):
        visit(path)
        assert sorted(page.locator(".agent").all_inner_texts()) == ["Claude Code", "Codex"]
    page.get_by_label("Agent").select_option("Codex")
    expect(page.locator(".hit .user .words")).to_have_text(["Feed the walrus"])


def test_stored_markup_does_nothing(palace, new_session, viewer, page, home):
    session = new_session("/work/<img src=x onerror=window.owned=1>").exchange(HOSTILE, HOSTILE)
    session.bash(HOSTILE, HOSTILE).tool("Write", {"file_path": "a.html", "content": HOSTILE}, "")
    session.bash(HOSTILE, f"error: {HOSTILE}").exchange(f"Never say {HOSTILE[:42]}.")
    session.unchained("custom-title", customTitle=HOSTILE)
    palace.mine(embed=False)
    note = palace.notes.write_diary(HOSTILE[:60], HOSTILE, wing="w")
    palace.facts.add(HOSTILE[:60], "is", HOSTILE[:90])
    run("show", session.session, "--html", "-o", "one.html")
    requests = []
    page.on("request", lambda request: requests.append(request.url))

    wing = urlencode({"wing": palace.sessions()[0].wing})
    paths = [
        "/",
        "/project",
        "/search?q=walrus",
        f"/project?{wing}",
        f"/file?{wing}&path=a.html",
        "/diary",
        "/facts",
        f"/drawer?id={note.drawer_id}",
    ]
    paths += [f"/{name}?id={session.session}" for name in ("session", "forget")]
    for url in [*(address(viewer, path) for path in paths), (home / "one.html").as_uri()]:
        page.goto(url)
        page.keyboard.press("o")
        expect(page.locator("main")).to_contain_text("<script>window.owned = 1</script>")
        assert page.locator("main :is(script, img, [onerror], [href^=javascript])").count() == 0
        assert page.evaluate("window.owned") is None
    assert not [url for url in requests if url.endswith(("/fetched", "/x"))]
    expect(page.locator(".fold[open]")).to_have_count(3)  # so the file's own script has run


@pytest.mark.parametrize("is_empty", [True, False])
def test_every_page_fits_a_phone(palace, session, viewer, page, is_empty):
    paths = ["/", "/project", "/search?q=why", "/diary", "/facts", "/graph", "/health"]
    if not is_empty:
        session.exchange("Why " + "x" * 300, "```\n" + "y" * 300)
        commit(edit(session, "w" * 90 + ".py", after="v" * 300), "u" * 99, branch="t" * 99)
        palace.mine(session.bash(f"pytest {'s' * 99}", "1 passed in 0.1s").path, embed=False)
        palace.facts.add("shop", "uses", "z" * 99)
        paths += [f"/{name}?id={session.session}" for name in ("session", "forget")]
        paths += ["/project?wing=shop", f"/file?wing=shop&path={'w' * 90}.py"]
    page.set_viewport_size({"width": 375, "height": 700})
    for path in paths:
        assert page.goto(address(viewer, path)).status == 200
        assert page.evaluate("document.documentElement.scrollWidth") == 375, path
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.keyboard.press("t")
    page.reload()
    assert page.evaluate(background) != light
