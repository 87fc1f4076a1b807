"""A session's steps look like what they were, in the viewer and in a file of their own."""

from itertools import pairwise

import pytest
from playwright.sync_api import expect

from tests.support.browser import address, serving
from tests.support.edits import edit
from tests.support.past import DECISION, ERROR, QUESTION, write_past
from tests.support.running import hook, run


@pytest.fixture(params=["served", "as a file"])
def read(request, palace, page, home):
    """Save a session, and open it with all unfolded."""

    def show(session):
        palace.mine(embed=False)
        if request.param == "served":
            viewer = request.getfixturevalue("viewer")
            page.goto(address(viewer, f"/session?id={session.session}"))
        else:
            run("show", session.session, "--html", "-o", "one.html")
            page.goto((home / "one.html").as_uri())
        page.keyboard.press("o")

    return show


def test_each_step_says_how_it_came_out(session, read, page):
    old, new = "name: deploy\nsteps: 2\n", "name: deploy\ndescription: Deploys the app\nsteps: 2\n"
    change = {"file_path": "/work/shop/ci.yml", "old_string": old, "new_string": new}
    session.prompt("Describe it").tool("Edit", change, "Updated")
    session.tool("Edit", change, "String not found", is_error=True).refuse("Edit", change, "No")
    session.tool("Bash", {"command": "cd /work/shop && make"}, "Exit code 2\nno", is_error=True)
    session.result("toolu_early", "an early heron\n" * 200)
    session.reply({"type": "tool_use", "id": "toolu_early", "name": "Read", "input": {}})
    session.call("Edit", change)
    session.reply("Ready", uuid="ready")
    edit(session.prompt("Use Redis", parentUuid="ready"), "db.py", "a\nb\nc\n", "a\nB\nc\n")
    image = {"type": "image", "source": {"media_type": "image/png", "data": "AAAA"}}
    session.user([{"type": "text", "text": "Like this"}, image], parentUuid="ready")
    session.reply("API Error: 529", model="<synthetic>", isApiErrorMessage=True)
    session.user([{"type": "text", "text": "[Request interrupted by user]"}])
    read(session)

    applied, failed, refused, command, early, unanswered, rewound = page.locator(".fold").all()
    expect(applied.locator("ins")).to_have_text(["description: Deploys the app"])
    expect(applied.locator("del, .outcome, .caption")).to_have_count(0)
    expect(failed.locator(".outcome, .caption")).to_have_text(["failed", "Not applied"])
    expect(refused.locator(".outcome, .caption")).to_have_text(["refused", "Not applied"])
    expect(command.locator(".outcome, .gist")).to_have_text(["failed, exit 2", "make"])
    expect(early.locator(".output")).to_contain_text("an early heron")
    expect(unanswered.locator(".caption")).to_have_text("Not known to be applied")
    expect(rewound.locator("ins")).to_have_attribute("data-line", "2")
    expect(page.locator(".rewound > header .outcome")).to_have_text(["rewound"])
    expect(page.locator(".rewound .prompt .text")).to_have_text(["Use Redis"])
    expect(page.locator(".event b")).to_have_text(["Image", "API error", "Stopped"])


def test_the_subagents_of_an_old_transcript_each_follow_their_call(session, read, page):
    animals = ["owls", "bats", "voles", "newts", "toads"]
    session.prompt("Look")
    calls = [session.call("Task", {"prompt": f"Count {name}"}) for name in animals]
    for name in reversed(animals):
        session.user(f"Count {name}", isSidechain=True, uuid=name)
    for name in animals:
        session.reply(f"Nine {name}", isSidechain=True, parentUuid=name)
    for call in calls:
        session.result(call, "Counted")
    read(session)

    expect(page.locator(".fold > summary > b")).to_have_text(["Task", "Subagent"] * 5)
    expect(page.locator(".subagent .reply .text")).to_have_text([f"Nine {a}" for a in animals])
    header = page.locator(".subagent .exchange > header").first
    header.hover()
    boxes = [each.bounding_box() for each in header.locator("a").all()]
    assert all(a["x"] + a["width"] < b["x"] for a, b in pairwise(boxes))


def test_plain_text_is_what_was_stored(session, read, page):
    reply = "# Plan\n\n**Bold**, `code` and\n\n| a | b |\n|-|-|\n| 1 | 2 |"
    read(session.exchange("Say it", reply).bash("ls  -l", "x" * 2000))
    expect(page.locator(".reply table")).to_be_visible()
    page.get_by_text("Plain text", exact=True).click()
    page.reload()
    assert page.locator(".reply .text").inner_text() == reply
    page.locator(".fold").evaluate("fold => fold.open = true")
    expect(page.locator(".fold .verbatim")).to_have_text("Bash\ncommand: ls  -l")
    page.keyboard.press("p")
    expect(page.locator(".reply table")).to_be_visible()


def test_what_was_recalled_is_shown_at_its_place(palace, new_session, visit, page, home):
    past = write_past(new_session)
    palace.mine(embed=False)
    now = new_session(start=None).exchange("Good morning")
    hook("prompt", now, hook_event_name="UserPromptSubmit", prompt=QUESTION)
    now.exchange(QUESTION, "For chargebacks.").prompt("Now the tests")
    tests = now.call("Bash", {"command": "pytest"})
    now.tool("Glob", {"pattern": "*.py"}, "pool.py")
    failure = {"tool_name": "Bash", "tool_input": {"command": "pytest"}, "error": ERROR}
    hook("tool", now, hook_event_name="PostToolUseFailure", **failure)
    now.result(tests, f"Exit code 1\n{ERROR}", is_error=True).reply("I know this one.")
    palace.mine(embed=False)

    visit(f"/session?id={now.session}")
    steps = page.locator(".exchange:not(:first-child) :is(h2, summary > b)")
    order = ["You", "Recalled", "Claude", "You", "Bash", "Recalled", "Glob", "Claude"]
    expect(steps).to_have_text(order)
    page.locator(".recalled > summary").first.click()
    page.locator(".recalled").get_by_text(DECISION).click()
    expect(page.locator(".reply.wanted")).to_contain_text(DECISION)

    run("show", now.session, "--html", "-o", "one.html")
    assert DECISION not in (home / "one.html").read_text()
    palace.forget(past.session)
    visit(f"/session?id={now.session}")
    expect(page.locator(".recalled").first).to_contain_text("has been forgotten since")


def test_resuming_begins_with_restore_once_the_transcript_is_gone(home, session, page):
    run("--palace", "other", "mine", session.exchange("Where is the walrus?").path, "--no-embed")
    resume = f"cd /work/shop && claude --resume {session.session}"
    restore = ["restore", session.session, "--palace", str(home / "other")]
    with serving("--palace", "other") as viewer:
        page.goto(address(viewer, f"/session?id={session.session}"))
        expect(page.locator(".heading .agent")).to_have_text("Claude Code")
        expect(page.locator(".command code")).to_have_text(resume)
        session.path.unlink()
        page.reload()
        command = f"mempalace {' '.join(restore)} && {resume}"
        expect(page.locator(".command code")).to_have_text(command)
        run(*restore)
        page.reload()
        expect(page.locator(".command code")).to_have_text(resume)
