"""The pages that sum a palace up: a project's work, a file, facts, rooms and health."""

import re
import time
from collections import Counter
from datetime import date

from playwright.sync_api import expect

from mempalace import Palace
from mempalace.web import charts
from tests.support import scripted_model
from tests.support.browser import address, serving
from tests.support.edits import commit, edit
from tests.support.past import ERROR, RULE, write_past
from tests.support.running import run, run_json

PULL_REQUEST = "https://github.com/example/shop/pull/7"


def test_a_project_opens_on_its_work(palace, new_session, visit, page):
    session = commit(write_past(new_session), "Close each connection")
    session.bash("gh pr create --fill", PULL_REQUEST)
    palace.mine(embed=False)
    visit("/")
    expect(page.locator(".rows .agent")).to_have_text("Claude Code")
    page.locator(".cards a").click()

    expect(page.locator(".log")).to_contain_text("1a2b3c4 Close each connection")
    expect(page.get_by_role("link", name="#7")).to_have_attribute("href", PULL_REQUEST)
    expect(page.locator(".commands code")).to_have_text(["pytest"])
    expect(page.locator(".error-line")).to_have_text([ERROR])
    expect(page.locator(".attempt .verdict")).to_have_text(["held", "failed"])
    page.locator(".attempt").first.click()
    expect(page.locator(".wanted .gist")).to_have_text("pool.py")


def test_an_error_that_passing_tests_print_too_does_not_recur(palace, session):
    provoked = "error: the gateway refused this card"
    session.prompt("Test it").bash("pytest", f"{provoked}\n8 passed in 0.2s")
    for _ in range(3):
        output = f"Exit code 1\n{provoked}\n{ERROR}"
        session.tool("Bash", {"command": "pytest"}, output, is_error=True)
    palace.mine(embed=False)
    assert [(each.text, each.times) for each in palace.browse.errors("shop")] == [(ERROR, 3)]


def test_rules_are_pinned_and_retired_there(palace, session, visit, page):
    session.exchange(RULE, "Fine.").exchange("From now on use pnpm.")
    palace.mine(embed=False)
    visit("/project?wing=shop")
    holding = page.locator("aside > .rules > li")

    def press(button):
        with page.expect_navigation():
            page.locator(".rules > li", has_text=RULE).get_by_text(button, exact=True).click()
        return {rule.text: rule.is_pinned for rule in palace.rules(wing="shop")}.get(RULE)

    expect(holding).to_contain_text(["pnpm", RULE])
    assert press("Pin") is True
    expect(holding).to_contain_text([RULE, "pnpm"])
    assert press("Unpin") is False
    assert press("Retire") is None
    expect(holding).to_have_count(1)
    page.get_by_text("1 retired").click()
    assert press("Pin") is True


def test_what_was_learned_shows_its_source_and_can_be_reworded(
    configure, session, visit, page, home
):
    session.exchange("no, use <b>Mermaid</b> for that", "Then there is no Docker here.")
    rules = [scripted_model.rule("Draw in Mermaid.", "use <b>Mermaid</b> for that")]
    facts = [scripted_model.fact("It has no Docker.", "there is no Docker here")]
    palace = configure(llm=scripted_model.settings(home, {"rules": rules, "facts": facts}))
    palace.mine(embed=False), palace.learn()
    visit("/project?wing=shop")
    rule, fact = page.locator("aside > .rules > li").all()
    expect(rule).to_contain_text("From “use <b>Mermaid</b> for that”")
    expect(fact).to_contain_text(re.compile(r"It has no Docker.*learned\s*said once", re.DOTALL))
    rule.get_by_text("Edit", exact=True).click()
    rule.get_by_label("New wording").fill("图表用 Mermaid & <i>nothing</i> else + more")
    with page.expect_navigation():
        rule.get_by_role("button", name="Save").click()
    assert palace.rules(wing="shop")[0].text == "图表用 Mermaid & <i>nothing</i> else + more"


def test_a_files_page_has_each_change_with_its_diff_and_reason(palace, session, visit, page):
    for number in range(12):
        session.prompt(f"Set the tax rate to {number + 1} per cent.")
        session.reply(f"The rate in tax.py becomes {number + 1}, because the law has changed.")
        edit(session, "tax.py", f"RATE = {number}\n", f"RATE = {number + 1}\n")
        edit(session, "cart.py")
    session.refuse("Edit", {"file_path": "/work/shop/tax.py", "new_string": "RATE = 99"}, "No")
    palace.mine(embed=False)
    visit("/project?wing=shop")
    page.get_by_role("link", name="tax.py").first.click()

    expect(page.locator(".change ins")).to_have_text([f"RATE = {n}" for n in range(12, 2, -1)])
    latest = page.locator(".change").first
    expect(latest).to_contain_text("Set the tax rate to 12 per cent.")
    expect(latest).to_contain_text("becomes 12, because the law has changed.")
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".change ins")).to_have_text(["RATE = 2", "RATE = 1"])
    page.locator(".change .title").last.click()
    page.get_by_role("link", name="All changes to this file").first.click()
    expect(page.locator("h1")).to_have_text("tax.py")


def test_facts_have_the_local_day_a_state_and_a_filter(palace, monkeypatch, page):
    monkeypatch.setenv("TZ", "NZST-12")
    time.tzset()
    palace.facts.add("shop", "uses", "Redis", valid_from="2026-03-02T20:00:00Z")
    palace.facts.add("shop", "moves_to", "Mars", valid_from="2999-01-01")
    palace.facts.add("shop", "uses", "floats", valid_from="2020-01-01", valid_to="2021-01-01")
    for number in range(60):
        palace.facts.add(f"job {number}", "runs_on", "cron")
    assert "from 2026-03-03" in run("facts", "query", "shop").stdout
    assert "from 2026-03-03" in palace.search("Redis")[0].text

    with serving() as viewer:
        page.goto(address(viewer, "/facts"))
        page.get_by_label("Words in a fact").fill("SHOP")
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_have_text("3 of 63 facts")
        expect(page.locator(".current small")).to_have_text("since 2026-03-03")
        expect(page.locator(".past small")).to_contain_text("ended")
        page.get_by_label("When").select_option("future")
        page.get_by_role("button", name="Filter").click()
        expect(page.locator(".timeline small")).to_have_text(["from 2999-01-01 · yet to begin"])
        page.goto(address(viewer, "/search?q=Mars"))
        expect(page.locator(".hit .about")).not_to_contain_text("ended")


def test_a_large_graph_draws_the_largest_and_lists_the_rest():
    small = {f"wing {n}": {f"room {n}": 2, "general": 1} for n in range(60)}
    graph = charts.room_graph(small | {"zoo": {"walruses": 500, "general": 900}}, [])
    drawn = {(graph.wings[y], graph.rooms[x]): n for (x, y), (n, _) in graph.dots.items()}
    assert drawn["zoo", "walruses"] == 500 and drawn["zoo", "general"] == 900
    assert len(drawn) + len(graph.left_out) == 122
    assert max(drawers for *_, drawers in graph.left_out) == 2


def test_the_calendar_counts_slash_commands(palace, session):
    session.user("<command-name>/review</command-name>").reply("Looks good.").exchange("Merge it")
    palace.mine(embed=False)
    assert palace.browse.activity() == {"shop": Counter({date(2026, 3, 2): 2})}


def test_an_empty_page_gives_a_next_step(page, home):
    with serving("--palace", "other") as viewer:
        for path in ("/", "/project", "/search", "/search?q=why", "/graph", "/diary", "/facts"):
            page.goto(address(viewer, path))
            expect(page.locator(".empty .command")).to_contain_text(f"--palace {home / 'other'}")


def test_health_has_the_words_of_doctor(new_session, page, home):
    other = ("--palace", "other")
    Palace("other").mine(new_session().exchange("Where is the walrus?").path, embed=False)
    run(*other, "nuke", "--yes")
    new_session(start=None).exchange("Is the otter early?")
    run(*other, "mine", "--scheduled", "--no-embed")
    findings = run_json("--palace", home / "other", "doctor", status=1)
    fixes = [each["fix"] for each in findings if each["fix"]]
    assert f"mempalace mine --scheduled --palace {home / 'other'}" in fixes

    with serving(*other) as viewer:
        page.goto(address(viewer, "/health"))
        expect(page.locator(".checks b")).to_have_text([each["check"] for each in findings])
        expect(page.locator(".checks .command code")).to_have_text(fixes)
        page.goto(address(viewer, "/search?q=otter"))
        expect(page.locator("#results .notice")).to_contain_text("mine --scheduled --palace")
