"""Links, Reload and Back lead to the very place."""

import pytest
from playwright.sync_api import expect

from tests.support.running import run

# Whether the first word that is marked is what one sees at its place on the screen.
MARK_IS_SEEN = """() => {
  const [mark] = CSS.highlights.get("found") ?? [];
  const box = mark?.getBoundingClientRect();
  const seen = box && document.elementFromPoint(box.left + 2, box.top + box.height / 2);
  return seen?.contains(mark.startContainer) && `${mark}`;
}"""


def lines_with_a_walrus(form="step {} is done"):
    lines = [form.format(number) for number in range(900)]
    lines[700] += " by a walrus"
    return "\n".join(lines)


HOLDERS = {
    "an output": lambda session: session.bash("make", lines_with_a_walrus()),
    "a long line": lambda session: session.bash("make", lines_with_a_walrus().replace("\n", " ")),
    "a reply": lambda session: session.reply(lines_with_a_walrus("- **step** `{}`")),
    "a new file": lambda session: session.tool(
        "Write", {"file_path": "/work/shop/a.py", "content": lines_with_a_walrus("x = {}  #")}, "ok"
    ),
    "an edit": lambda session: session.tool(
        "Edit",
        {
            "file_path": "/work/shop/a.py",
            "old_string": "x\n" * 90,
            "new_string": "x\n" * 90 + "walrus",
        },
        "ok",
    ),
    "a subagent": lambda session: (
        session.subagent().prompt("Build it").bash("make", lines_with_a_walrus())
    ),
}


def test_a_hit_opens_at_its_line(palace, new_session, visit, page):
    for place, write in HOLDERS.items():
        write(new_session(f"/work/{place}").exchanges(30).prompt("Build it all"))
    palace.mine(embed=False)
    for place in HOLDERS:
        visit(f"/search?q=walrus&wing={place}")
        page.locator(".hit").click()
        assert page.wait_for_function(MARK_IS_SEEN).json_value() == "walrus", place


def test_show_writes_a_page_that_opens_at_a_drawer(palace, session, page, home):
    session.exchanges(30).prompt("Build it").bash("make", lines_with_a_walrus()).exchanges(5)
    palace.mine(embed=False)
    run("show", palace.search("walrus")[0].id, "--html", "-o", "one.html")
    page.goto((home / "one.html").as_uri())
    expect(page.locator(".wanted")).to_be_in_viewport()
    assert page.locator(".output .code").evaluate("box => box.scrollTop / box.scrollHeight") > 0.7

    note = palace.notes.write_diary("claude", "2*3*4 is in __init__.py", wing="shop")
    run("show", note.drawer_id, "--html", "-o", "note.html")
    page.goto((home / "note.html").as_uri())
    expect(page.locator(".prose")).to_have_text("2*3*4 is in __init__.py")


def test_enter_searches_and_goes_to_the_first_hit(palace, session, visit, page):
    palace.mine(session.exchange("Where is the walrus?").path, embed=False)
    for path in ("/", "/search"):  # the second has more fields in the same form
        visit(path)
        page.get_by_role("searchbox").fill("walrus")
        page.keyboard.press("Enter")
        expect(page.locator(".hit")).to_be_focused()
        page.keyboard.press("Enter")
        expect(page.locator(".prompt")).to_contain_text("Where is the walrus?")
        page.go_back()
        expect(page.locator(".hit mark")).to_have_text("walrus")


def test_a_hit_shows_what_the_user_said_next(palace, session, visit, page):
    session.exchange("Where is the walrus?", "In pen 4.").exchange("No, <b>five</b>.")
    palace.mine(embed=False)
    visit("/search?q=walrus")
    expect(page.locator(".hit .next .words")).to_have_text("No, <b>five</b>.")


@pytest.mark.parametrize("number", [10, 20, 55])
def test_reload_and_back_keep_the_place(palace, session, visit, page, number):
    session.exchanges(number).prompt("Build it").bash("make", lines_with_a_walrus())
    palace.mine(session.exchanges(30, "later").path, embed=False)
    visit(f"/session?id={session.session}")
    fold, box = page.locator(".fold"), page.locator(".output .code")
    while not fold.count():
        page.evaluate("scrollTo(0, document.body.scrollHeight)")
    fold.locator("summary").click()
    box.evaluate("box => { box.scrollTop = 3000; box.scrollIntoView({block: 'center'}) }")
    page.wait_for_function("() => history.state?.boxes.length")  # it is noted once scrolling rests
    top = box.bounding_box()["y"]

    def leave_and_return(leave):
        leave()
        expect(page.locator(".exchange")).to_have_count(0)
        page.go_back()

    for action in (
        page.reload,
        lambda: leave_and_return(lambda: page.get_by_role("link", name="Diary").click()),
        lambda: leave_and_return(lambda: page.get_by_role("searchbox").fill("later")),
    ):
        action()
        expect(box).to_have_js_property("scrollTop", 3000)
        assert box.bounding_box()["y"] == pytest.approx(top, abs=2)


def test_a_subagent_leads_back_to_its_call(palace, session, visit, page):
    call = session.exchanges(50).prompt("Delegate it").call("Task", {"prompt": "Count owls"})
    session.subagent().exchange("Count owls", "Nine owls")
    session.result(call, "Counted", toolUseResult={"agentId": "a1"}).exchanges(30, "later")
    palace.mine(embed=False)
    visit('/search?q="Nine owls"')
    page.locator(".hit").click()
    page.get_by_text("Read the session that started it").click()
    expect(page.locator(".fold.wanted > summary > b")).to_have_text("Task")
    expect(page.locator(".fold.wanted")).to_be_in_viewport()
