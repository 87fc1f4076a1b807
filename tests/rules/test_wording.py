import pytest

from mempalace.rules.grammar.wording import is_instruction
from tests.rules import prompts


@pytest.fixture
def found_in(palace, new_session):
    """The rules of each conversation, which gets a project of its own."""

    def find(conversations):
        for number, said in enumerate(conversations):
            session = new_session(f"/work/p{number}")
            for prompt in said:
                session.exchange(prompt)
        palace.mine(embed=False)
        return [
            [rule for rule in palace.rules(wing=f"p{number}") if rule.wing or rule.text == said[0]]
            for number, said in enumerate(conversations)
        ]

    return find


def test_a_standing_instruction_is_quoted_whole(found_in):
    wanted = {**{rule: rule for rule in prompts.RULES}, **prompts.WITHIN}
    found = found_in([[prompt] for prompt in wanted])
    assert [[rule.text for rule in each] for each in found] == [[text] for text in wanted.values()]


def test_tasks_complaints_specifications_and_pastes_are_no_rules(found_in):
    found = found_in([[prompt] for prompt in (*prompts.NOT_RULES, *prompts.PASTED)])
    assert [rule.text for each in found for rule in each] == []


def test_a_later_statement_stands_above_an_earlier_on_its_subject(found_in):
    for (earlier, later), found in zip(
        prompts.SAME_SUBJECT, found_in(prompts.SAME_SUBJECT), strict=True
    ):
        assert [[each.text for each in rule.earlier] for rule in found] == [[earlier]]
        assert later.endswith(found[0].text)


def test_rules_on_other_subjects_stand_side_by_side(found_in):
    found = found_in(prompts.OTHER_SUBJECTS)
    assert [(each[-1].text, each[0].text) for each in found] == prompts.OTHER_SUBJECTS


@pytest.mark.parametrize(
    "later", ["you can push now", "ok, push to main", "You can push to main this time."]
)
def test_a_go_ahead_takes_no_rule_back(found_in, later):
    assert [rule.text for rule in found_in([["Never push to main.", later]])[0]] == [
        "Never push to main."
    ]


def test_a_correction_for_the_task_is_an_instruction():
    corrections = ["don't commit yet", "no, the other file", "Try a map instead.", "Never use npm."]
    others = ["commit", "why does it not work?", "no problem, go on", "Add a login page.", ""]
    assert [*map(is_instruction, corrections)] == [True] * len(corrections)
    assert [*map(is_instruction, others)] == [False] * len(others)
