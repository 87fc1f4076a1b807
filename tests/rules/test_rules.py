import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from mempalace import NotFoundError, Palace, PalaceError
from mempalace.core import clock
from mempalace.rules.standing_rules import current_facts, current_rules, remembered_notes
from mempalace.store import lookup
from mempalace.store.opening import open_snapshot
from tests.support.inspecting import assert_sound, every_byte, query
from tests.support.mcp import McpServer
from tests.support.running import hook, run, run_json

MAIN, YARN, PNPM = "Never push to main.", "Always use yarn.", "From now on use pnpm."


def texts(palace, wing="shop", **options):
    return [rule.text for rule in palace.rules(wing=wing, **options)]


def for_a_hook(palace, function, *arguments):
    with open_snapshot(palace.path) as ledger:
        return function(ledger, lookup.wing(ledger, "shop"), *arguments)


def slash(session, name, words):
    return session.user(f"<command-name>/{name}</command-name><command-args>{words}</command-args>")


@pytest.fixture
def told(palace, session):
    session.exchange(f"Fix the build. {MAIN}").exchange(YARN).exchange(PNPM)
    palace.mine(embed=False)
    return session


def test_a_stop_finds_a_rule_and_show_opens_it(palace, session):
    hook("stop", session.exchange("Look at the cart. " * 50 + MAIN))
    (rule,) = run_json("rules")
    assert (rule["text"], rule["timestamp"]) == (MAIN, "2026-03-02T12:00:01.000Z")
    assert MAIN in run("show", rule["drawer_id"]).stdout


def test_only_the_users_own_words_count(palace, session, new_session):
    session.exchange("Go.", "Always use the cache.").refuse("Bash", {"command": "x"}, MAIN)
    session.subagent().user("Never edit the tests.")
    session.user('<teammate-message teammate_id="a">Never use mocks.</teammate-message>')
    session.user("Implement the following plan:\n\nNever use sudo.", planContent="x")
    slash(session, "review", "always run the tests").user("Always use uv.", isMeta=True)
    session.prompt("Always use tabs.", parentUuid="a").prompt("Go on.", parentUuid="a")
    new_session(entrypoint="sdk-cli").exchange("Never commit the lockfile.")
    session.fork()
    palace.mine(embed=False)
    assert texts(palace) == [MAIN]


def test_what_is_to_be_remembered_is_a_rule_or_a_note(palace, session):
    slash(session, "mcp__mempalace__remember", "keep commits small")
    slash(session, "mcp__mempalace__remember", "staging is on port 8443")
    session.exchange("Remember that Ana owns the billing service.")
    palace.mine(embed=False)
    palace.notes.add("Refunds need two approvals.", wing="shop")
    palace.notes.add("Never use floats for money.", wing="shop")
    assert texts(palace) == [
        "Never use floats for money.",
        "staging is on port 8443",
        "keep commits small",
    ]
    assert [note.text for note in for_a_hook(palace, remembered_notes)] == [
        "Refunds need two approvals.",
        "Remember that Ana owns the billing service.",
    ]


def test_a_hook_gets_the_pinned_first_and_can_look_back(palace, told):
    palace.rules.pin("push main")
    now = for_a_hook(palace, current_rules)
    assert [rule.text for rule in now] == [MAIN, PNPM, YARN]
    then = for_a_hook(palace, current_rules, now[1].timestamp)
    assert [rule.text for rule in then] == [YARN, MAIN]


def test_a_pinned_rule_outlasts_any_number_of_later_ones(palace, told):
    palace.rules.pin("push main")
    for number in range(220):
        told.prompt(f"Never edit module_{number}.py.")
    palace.mine(embed=False)
    assert for_a_hook(palace, current_rules)[0].text == MAIN
    assert len(texts(palace)) == 223


def test_a_hook_gets_only_the_facts_that_hold(palace, told):
    drawer = palace.rules()[0].drawer_id
    for store in ("MySQL", "Redis"):
        palace.facts.add("shop", "uses", store, source_drawer_id=drawer)
    palace.facts.add("blog", "uses", "Hugo")
    palace.facts.invalidate("shop", "uses", "MySQL")
    ((*triple, _, cited, _),) = for_a_hook(palace, current_facts, clock.now() + 1)
    assert (triple, cited) == (["shop", "uses", "Redis"], drawer)


def test_a_retired_rule_comes_back_when_it_is_said_again(palace, told):
    assert palace.rules.retire("pnpm").is_retired
    assert (texts(palace), texts(palace, retired=True)[0]) == ([YARN, MAIN], PNPM)
    told.time = None
    told.exchange(PNPM)
    palace.mine(embed=False)
    assert texts(palace) == [PNPM, YARN, MAIN]
    assert palace.rules(wing="shop")[0].times_said == 2


def test_a_pin_is_not_found_by_search(palace, told):
    assert palace.rules.pin("yarn").is_pinned and not palace.rules.unpin("yarn").is_pinned
    assert not palace.search("pinned", keyword=True)


def test_a_rule_is_for_one_project_or_for_all(palace, told, new_session):
    new_session("/work/blog").exchange("Always sign commits.")
    palace.mine(embed=False)
    rule = palace.rules.add("Answer briefly.", everywhere=True)
    assert rule.wing is None and palace.rules.add("Answer briefly.", everywhere=True) == rule
    assert texts(palace, "blog") == ["Answer briefly.", "Always sign commits."]
    assert (len(texts(palace)), len(palace.rules())) == (4, 5)
    assert palace.rules.pin("briefly").is_pinned


def test_two_rules_in_one_drawer_are_told_apart_by_their_words(palace, session):
    session.exchange(f"{MAIN} {YARN}")
    palace.mine(embed=False)
    drawer = palace.rules()[0].drawer_id
    with pytest.raises(PalaceError, match="Several rules"):
        palace.rules.retire(drawer)
    with pytest.raises(NotFoundError, match="No rule goes by 'walrus'"):
        palace.rules.retire("walrus")
    palace.rules.retire(f"{drawer[:8]} yarn")
    assert texts(palace) == [MAIN]


def exported(palace):
    palace.transfer.export("all.jsonl")
    other = Palace("other")
    other.transfer.import_from("all.jsonl", embed=False)
    return other


def reread(palace):
    assert palace.maintenance.reread(everything=True)
    return palace


def salvaged(palace):
    with closing(sqlite3.connect(Path(palace.path) / "palace.sqlite3")) as ledger, ledger:
        ledger.execute("DELETE FROM messages WHERE role = 'assistant'")
    assert palace.maintenance.repair().kept
    return palace


def renamed_and_merged(palace):
    palace.wings.rename("shop", "store")
    palace.wings.merge("store", into="blog")
    palace.wings.rename("blog", "shop")
    return palace


@pytest.mark.parametrize("change", [exported, reread, salvaged, renamed_and_merged])
def test_what_was_done_by_hand_survives(palace, told, new_session, change):
    new_session("/work/blog").exchange("Hello.")
    new_session(entrypoint="sdk-cli").exchange("Never commit the lockfile.")
    palace.mine(embed=False)
    palace.rules.add("Keep functions short.", wing="shop")
    palace.rules.add("Answer briefly.", everywhere=True, pinned=True)
    palace.rules.pin("push main"), palace.rules.retire("pnpm")
    before = [palace.rules(wing="shop", retired=retired) for retired in (False, True)]
    assert [rule.is_pinned for rule in before[0]] == [True, False, False, True]

    after = change(palace)
    assert [after.rules(wing="shop", retired=retired) for retired in (False, True)] == before
    assert_sound(after)


def test_a_rule_is_masked_now_and_later(palace, session):
    token = "ghp_" + "Zq7" * 12
    session.exchange("The host is zanzibar1. Never deploy to zanzibar1 on Fridays.")
    palace.mine(embed=False)
    palace.rules.pin("Fridays")
    palace.rules.add(f"Push with {token} to zanzibar1 only.", wing="shop")
    palace.forget_matching("zanzibar1")
    added, said = palace.rules(wing="shop")
    assert said.is_pinned and said.text.startswith("Never deploy to [REDACTED")
    assert said.text.endswith("] on Fridays.") and added.text.endswith("] only.")
    assert b"zq7" not in every_byte(palace) and b"zanzibar" not in every_byte(palace)


def test_a_rule_goes_with_its_source(palace, new_session):
    session = new_session(start=None).exchange("Small point, keep zanzibar out of the logs")
    session.exchange("Never use zanzibar in tests.")
    palace.mine(embed=False)
    palace.rules.add("Keep zanzibar out of the logs.", wing="shop", author="claude", pinned=True)
    palace.rules.pin("tests")
    kept = palace.rules.add("Keep functions short.", wing="shop")

    palace.forget(session.session)
    assert palace.rules(wing="shop") == [kept] and b"zanzibar" not in every_byte(palace)
    palace.forget(kept.drawer_id)
    assert query(palace, "SELECT * FROM statements") == query(palace, "SELECT * FROM notes") == []


def test_the_commands(palace, told):
    run("rules", "--wing", "shop", "add", "--pin", "Keep", "\x1b[2Jfunctions", "short.")
    first, second, _, third = run("rules", "--wing", "shop").stdout.splitlines()
    assert first.endswith("  Keep functions short. (pinned)") and third.endswith(MAIN)
    assert second.startswith("2026-03-02  ") and second.endswith(PNPM)
    assert run_json("rules", "retire", second.split()[1])["is_retired"]
    printed = run("rules", "--markdown").stdout
    assert printed == f"## Rules for shop\n\n- Keep functions short.\n- {YARN}\n- {MAIN}\n"
    assert "There is no wing" in run("rules", "--wing", "shpo", status=1).stderr


def test_no_rules_is_said_and_creates_nothing(home):
    assert run_json("rules") == [] and "mempalace rules add" in run("rules").stderr
    assert "No rule goes by" in run("rules", "pin", "x", status=1).stderr
    assert not (home / ".mempalace").exists()


def test_claude_records_lists_and_retires(palace):
    with McpServer() as server:
        added = server("add_rule", text="Keep functions short.")["rule"]
        assert server("rules")["rules"] == [added] and added["recorded_by"] == "claude"
        server("retire_rule", rule=added["drawer_id"])
        assert server("rules")["rules"] == []
        assert "No rule goes by" in server.error("retire_rule", rule="walrus")
