"""How learned rules and facts combine, reach an agent, and last."""

from pathlib import Path

import pytest

from mempalace import Palace
from tests.support.inspecting import assert_sound, every_byte
from tests.support.running import hook, run, run_json
from tests.support.scripted_model import fact, rule

YARN = rule("Install with yarn.", "no, we use yarn here")
PNPM = rule("Install with pnpm.", "wir nehmen jetzt pnpm", replaces="yarn")
AGAIN = rule("Use yarn.", "yarn, I said", repeats="yarn")
DOCKER = fact("This VM has no Docker.", "Docker is not installed")


@pytest.fixture
def teach(answering, new_session):
    """Says each item's quote in a session of that day in March, and learns it."""

    def say(day, *items, cwd="/work/shop"):
        session = new_session(cwd, start=f"2026-03-{day:02}T12:00")
        rules = [each for each in items if "rule" in each]
        facts = [each for each in items if "fact" in each]
        for each in rules:
            session.exchange(each["quote"])
        for each in facts:
            session.exchange("Go on.", each["quote"])
        assert answering({"rules": rules, "facts": facts}).learn().rejected == 0
        return session

    return say


def listed(**which):
    found = Palace().rules(wing="shop", **which)
    return [(each.text, each.times_said, [old.text for old in each.earlier]) for each in found]


def context(name, session, **fields):
    return hook(name, session, **fields).get("hookSpecificOutput", {}).get("additionalContext", "")


def test_a_repeat_counts_and_a_reversal_replaces(teach):
    teach(1, YARN), teach(2, AGAIN)
    assert listed() == [(YARN["rule"], 2, [])]
    teach(3, PNPM)
    assert listed() == [(PNPM["rule"], 1, [YARN["rule"]])]
    assert YARN["rule"] not in Palace().wake_up(wing="shop") + Palace().rules.markdown()
    teach(4, rule(YARN["rule"], "back to yarn", replaces="pnpm"))
    assert listed() == [(YARN["rule"], 3, [PNPM["rule"]])]


def test_a_known_rule_may_be_named_by_its_drawer(teach):
    teach(1, YARN)
    teach(2, PNPM | {"replaces": Palace().rules(wing="shop")[0].drawer_id})
    assert listed() == [(PNPM["rule"], 1, [YARN["rule"]])]


def test_the_later_word_holds_in_whatever_order_they_are_learned(teach):
    teach(9, rule(PNPM["rule"], PNPM["quote"]))
    teach(1, rule(YARN["rule"], YARN["quote"], replaces="pnpm"))
    assert listed() == [(PNPM["rule"], 1, [YARN["rule"]])]


def test_a_rule_that_may_be_for_one_task_counts_once_it_is_said_again(teach):
    teach(1, YARN | {"sure": False})
    assert (listed(), listed(tentative=True)) == ([], [(YARN["rule"], 1, [])])
    assert "1 more may have been for one task" in run("rules").stderr
    woken = Palace().wake_up(wing="shop")
    assert "The user's rules" not in woken and "perhaps only for that task\n- 2026" in woken
    teach(2, AGAIN | {"sure": False})
    assert (listed(), listed(tentative=True)) == ([(YARN["rule"], 2, [])], [])


def test_a_go_ahead_that_may_be_for_one_task_ends_no_ban(teach):
    teach(1, rule("Never push to main.", "Never push to main."))
    go_ahead = rule("Push hotfixes to main.", "push it, it is a hotfix", replaces="Never push")
    teach(2, go_ahead | {"sure": False})
    assert listed() == [("Never push to main.", 1, [])]


def test_a_plain_rule_that_is_learned_too_is_one_rule(teach):
    teach(1, rule("Do not push to main.", "Never push there."))
    assert listed() == [("Do not push to main.", 1, [])]


def test_a_model_ends_no_pinned_rule_and_a_fact_ends_none_at_all(teach, new_session, answering):
    teach(1, YARN), teach(2, fact("It has no yarn.", "yarn is missing", replaces="yarn"))
    assert listed() == [(YARN["rule"], 1, [])]
    Palace().rules.pin("Install yarn")
    new_session(start=None).exchange(PNPM["quote"])
    answering({"rules": [PNPM]}).learn()
    assert listed() == [(PNPM["rule"], 1, []), (YARN["rule"], 1, [])]


def test_retiring_holds_against_older_sessions_but_not_against_saying_it_again(
    teach, new_session, answering
):
    teach(5, YARN), teach(6, PNPM)
    Palace().rules.retire("pnpm")
    teach(1, rule("Use pnpm.", "pnpm please", repeats="pnpm"))
    assert listed() == [] and len(listed(retired=True)) == 1
    new_session(start=None).exchange("pnpm, as I said")
    answering({"rules": [rule("Use pnpm.", "pnpm, as I said", repeats="pnpm")]}).learn()
    assert listed() == [("Use pnpm.", 3, [YARN["rule"]])]


def test_pinning_a_replaced_rule_makes_it_hold_again(teach):
    teach(1, YARN), teach(2, PNPM)
    assert Palace().rules.pin("yarn").earlier[0].text == PNPM["rule"]
    assert Palace().rules.unpin("yarn").text == PNPM["rule"]


def test_a_rule_or_fact_can_be_reworded(teach):
    teach(1, YARN, DOCKER)
    edited = run_json("rules", "edit", "yarn", "--to", "Use yarn 4.")
    assert (edited["text"], edited["quote"]) == ("Use yarn 4.", YARN["quote"])
    run("rules", "edit", "docker", "--to", "Use podman here.")
    assert "Use podman here." in run("rules", "--facts").stdout
    assert '"Use yarn 4."' in Palace().wake_up(wing="shop")
    assert "is empty" in run("rules", "edit", "yarn", "--to", " ", status=1).stderr


def test_the_wake_up_and_subagents_get_the_most_repeated_first(teach, new_session):
    teach(1, YARN, DOCKER), teach(2, AGAIN), teach(3, rule("Draw in Mermaid.", "Mermaid please"))
    first, second = Palace().rules(wing="shop")[1].sources
    session = new_session(start=None)
    for text in (context("session-start", session), context("subagent", session, agent_id="a")):
        yarn = text.index(f"[{first}] Install with yarn. (learned, said 2 times [{second}])")
        assert yarn < text.index("Draw in Mermaid. (learned)") < text.index(DOCKER["fact"])


def test_what_did_not_fit_comes_once_with_a_matching_prompt(teach, new_session):
    teach(1, rule("Draw diagrams in Mermaid.", "no, Mermaid for that"))
    teach(2, *(rule(f"Keep module{n} {'very ' * 20}small.", f"split module{n}") for n in range(30)))
    session = new_session(start=None)
    woken = context("session-start", session)
    assert "module29" in woken and "Mermaid" not in woken and len(woken) <= 4000
    assert "Mermaid" in Palace().recall.preview("Add a diagram of the cart", wing="shop")
    assert "rule:" not in context("prompt", session, prompt="Speed up module29 for me")
    assert "Mermaid" not in context("prompt", session, prompt="Speed up the checkout page")
    asking = {"prompt": "Add a diagram of the payment flow"}
    assert "The user's rule: Draw diagrams in Mermaid." in context("prompt", session, **asking)
    assert "Mermaid" not in context("prompt", session, **asking)


@pytest.mark.parametrize(
    ("name", "line", "is_told"),
    [
        ("CLAUDE.md", "- **Never** push to `main`", False),
        ("AGENTS.md", "Be brief. Don't push to main!", False),
        ("AGENTS.md", "Always push to main.", True),
        ("CLAUDE.md", "Never push to main2.", True),
    ],
)
def test_what_the_projects_instructions_say_is_left_out(
    teach, new_session, home, name, line, is_told
):
    (project := home / "shop").mkdir()
    teach(1, rule("Do not push to main.", "why is this on main"), cwd=project)
    (project / name).write_text(f"# Shop\n\n{line}\n")
    session = new_session(project, start=None)
    for text in (context("session-start", session), context("subagent", session, agent_id="a")):
        assert ("Do not push to main." in text) == is_told


def exported(palace):
    palace.transfer.export("all.jsonl")
    Palace("other").transfer.import_from("all.jsonl", embed=False)
    return Palace("other")


def reread(palace):
    assert palace.maintenance.reread(everything=True)
    return palace


def salvaged(palace):
    with open(Path(palace.path) / "palace.sqlite3", "r+b") as file:
        file.write(bytes(4096))
    assert palace.maintenance.repair().kept and palace.learn(dry_run=True).requests == []
    return palace


@pytest.mark.parametrize("change", [exported, reread, salvaged])
def test_what_was_learned_survives(teach, change):
    teach(1, YARN, DOCKER), teach(2, AGAIN), teach(3, PNPM)
    palace = Palace()
    palace.rules.edit("pnpm", "Use pnpm 9."), palace.rules.pin("docker")
    before = palace.rules(wing="shop"), palace.rules(wing="shop", facts=True)
    after = change(palace)
    assert (after.rules(wing="shop"), after.rules(wing="shop", facts=True)) == before
    assert_sound(after)


def test_it_is_forgotten_with_its_source_and_stays_so(teach):
    first = teach(1, rule("Use the zanzibar mirror.", "no, the zanzibar one"), YARN)
    teach(2, AGAIN)
    palace = Palace()
    palace.rules.edit("zanzibar", "Only the zanzibar mirror."), palace.rules.pin("yarn")
    palace.transfer.export("before.jsonl")
    palace.forget(first.session)
    palace.transfer.import_from("before.jsonl", embed=False)
    assert b"zanzibar" not in every_byte(palace)
    assert listed() == [(AGAIN["rule"], 1, [])] and palace.rules(wing="shop")[0].is_pinned


def test_a_secret_that_is_named_later_is_masked_in_it(teach):
    teach(1, rule("Deploy to zanzibar1 only.", "no, zanzibar1 is the host"))
    Palace().forget_matching("zanzibar1")
    assert listed()[0][0].startswith("Deploy to [REDACTED") and b"zanzibar" not in every_byte(
        Palace()
    )


def test_it_follows_its_source_when_a_wing_is_split(teach):
    teach(1, YARN), teach(2, rule("Post on Mondays.", "on Mondays please"), cwd="/work/blog")
    palace = Palace()
    palace.wings.merge("blog", into="shop")
    palace.wings.split("shop", "/work/blog", into="blog2")
    assert listed() == [(YARN["rule"], 1, [])] and len(palace.rules(wing="blog2")) == 1
