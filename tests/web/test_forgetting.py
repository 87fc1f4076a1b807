"""The "Forget…" links delete what their previews show."""

from playwright.sync_api import expect

from tests.support.inspecting import every_byte, said
from tests.support.running import ROOT


def forget(page, text):
    exchange = page.locator(".exchange, .entry").filter(has_text=text).last
    exchange.hover()
    exchange.get_by_text("Forget…").first.click()


def test_an_exchange_goes_with_its_diff_and_its_output(palace, visit, page):
    palace.mine(ROOT / "examples/history", embed=False)
    session = palace.search('"Agreed. Make the change."')[0].session_id
    visit(f"/session?id={session}")
    forget(page, "Agreed. Make the change.")
    for text in ("Agreed. Make the change.", "Decimal(str(", "pytest -q", "31 passed", "Done:"):
        expect(page.locator(".preview .text").filter(has_text=text).first).to_be_visible()
    expect(page.locator("main")).to_contain_text("This deletes 6 messages")
    page.get_by_text("Forget for good").click()

    expect(page.get_by_role("status")).to_have_text("Forgot 6 messages.")
    expect(page.get_by_text("What should we use for amounts")).to_be_in_viewport()
    stored = every_byte(palace)
    assert not [t for t in (b"make the change", b"decimal(str(", b"31 passed") if t in stored]
    page.reload()
    expect(page.get_by_role("status")).to_have_count(0)


def test_the_reader_lands_where_they_were(palace, session, visit, page):
    call = session.exchanges(50).prompt("Hide the walrus").call("Task", {"prompt": "Find a spot"})
    session.subagent().exchange("Find a spot", "Behind the heron")
    session.result(call, "Found", toolUseResult={"agentId": "a1"}).exchanges(30, "later")
    palace.mine(embed=False)
    visit(f"/session?at={palace.search('walrus')[0].id}")
    forget(page, "Hide the walrus")
    page.get_by_text("Keep it").click()
    expect(page.get_by_text("Hide the walrus")).to_be_in_viewport()

    forget(page, "Hide the walrus")
    expect(page.get_by_text("Behind the heron")).to_be_visible()
    page.get_by_text("Forget for good").click()
    expect(page.get_by_text("Question 0 on later?")).to_be_in_viewport()
    assert b"heron" not in every_byte(palace) and len(said(palace, session)) == 160


def test_nothing_goes_that_the_preview_did_not_show(palace, session, visit, page):
    palace.mine(session.exchange("Hide the walrus").path, embed=False)
    visit(f"/session?id={session.session}")
    forget(page, "Hide the walrus")
    expect(page.locator("main")).to_contain_text("This deletes 2 messages")
    palace.mine(session.bash("ls", "a heron").path, embed=False)
    page.get_by_text("Forget for good").click()
    expect(page.get_by_role("alert")).to_contain_text("nothing was deleted")

    page.go_back()
    expect(page.locator("main")).to_contain_text("This deletes 4 messages")
    page.get_by_text("Forget for good").click()
    expect(page.get_by_role("status")).to_have_text("Forgot 4 messages.")
    assert palace.sessions() == []


def test_the_preview_has_what_lies_in_the_next_exchange(palace, session, visit, page):
    tests = session.exchanges(30).prompt("Test it").call("Bash", {"command": "pytest"})
    session.prompt("And be quick").result(tests, "7 walruses passed\n" * 99)
    session.prompt("Release it").refuse("Bash", {"command": "git push"}, "Tag the heron first")
    palace.mine(session.bash("git tag v1", "Tagged").exchanges(9, "later").path, embed=False)
    visit(f"/session?at={palace.search('walruses')[0].id}")
    expect(page.locator(".fold", has_text="pytest")).to_contain_text("7 walruses passed")
    expect(page.locator(".fold.tool_result")).to_have_count(0)
    forget(page, "Test it")
    expect(page.locator(".preview")).to_contain_text("7 walruses passed")
    page.get_by_text("Keep it").click()

    forget(page, "Release it")
    expect(page.locator(".others .typed")).to_have_text(["You Tag the heron first"])
    page.get_by_text("Forget for good").click()
    expect(page.locator(".gist", has_text="git tag v1")).to_be_in_viewport()


def test_a_diary_entry(palace, visit, page):
    for text in ("2*3*4 is in __init__.py", "The walrus is hidden. " * 60):
        palace.notes.write_diary("claude", text, wing="shop")
    visit("/diary")
    forget(page, "walrus")
    expect(page.locator(".preview")).to_contain_text("The walrus is hidden. " * 59)
    page.get_by_text("Forget for good").click()
    expect(page.locator(".entry .prose")).to_have_text(["2*3*4 is in __init__.py"])
    assert b"walrus" not in every_byte(palace)
