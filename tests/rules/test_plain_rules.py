import pytest

from mempalace.rules.plain_rules import find_plain

MAIN = "Never push to main."


def rules_in(prompt):
    return [prompt[each.start : each.stop] for each in find_plain(prompt) if each.kind == "rule"]


@pytest.mark.parametrize(
    ("prompt", "rule"),
    [
        ("always run cargo fmt before you commit", "always run cargo fmt before you commit"),
        ("From now on, write in German.", "From now on, write in German."),
        ("Please NEVER edit vendor/.", "Please NEVER edit vendor/."),
        ("fix the cart. never force push. thanks", "never force push."),
        ("Remember: always sign commits.", "Remember: always sign commits."),
        (f"It fails.\n```\nalways = 1\n```\n{MAIN}", MAIN),
        (f"Look.\n\n$ make\nmake: no rule\n\n{MAIN}", MAIN),
        (f"Tidy up.\n\n{'The loader is slow. ' * 70}\n\n{MAIN}", MAIN),
    ],
)
def test_a_sentence_that_begins_as_a_rule_is_one(prompt, rule):
    assert rules_in(prompt) == [rule]


@pytest.mark.parametrize(
    "prompt",
    [
        "It always fails on the second run.",
        "never mind, go on",
        "Always the same error?",
        "Nevertheless, go on.",
        "never",
        'The guide says "Be brief. Never push to main." and I disagree.',
        "Can you look at this review:\n\nNever use raw SQL in controllers. Always write a test.",
        "# Plan\n\n## Constraints\n\n- Never edit the generated client.\n- Always run the tests.",
        "Fix it\n```sh\nalways run make clean first\n```",
        "> Never use eval.\nIs that so",
        "1. Add the column\n2. Always run the backfill first\n3. Deploy",
        "Always use the factory for new records. " + "The loader is slow for large files. " * 40,
        "warning: deprecated\n    never use eval in production\n    at main.js:3",
    ],
)
def test_other_sentences_and_pastes_are_not(prompt):
    assert rules_in(prompt) == []


@pytest.mark.parametrize(
    "later",
    [
        "Actually, you can push to main, it is a hotfix.",
        "Always push to a feature branch, then open a PR against main.",
        "Never push to main2.",
    ],
)
def test_no_later_sentence_ends_a_ban(palace, session, later):
    session.exchange(MAIN).exchange(later)
    palace.mine(embed=False)
    assert f"- {MAIN}\n" in palace.rules.markdown(wing="shop")
