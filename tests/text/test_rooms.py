import pytest

from mempalace.text.rooms import classify


@pytest.mark.parametrize(
    ("text", "room", "importance"),
    [
        ("We decided on PostgreSQL.", "decisions", 4),
        ("From now on, skip the webhook test.", "decisions", 5),
        ("The import fails with a Traceback.", "problems", 3),
        ("Split the module into a storage layer and an API.", "architecture", 3),
        ("The next steps are on the roadmap.", "planning", 3),
        ("Please write a friendlier greeting for the page that people see first.", "general", 2),
        ("Turn on debugging output.", "general", 1),
    ],
)
def test_speech(text, room, importance):
    assert classify(text, "speech", len(text)) == (room, importance)


def test_only_the_users_emphasis_counts():
    assert classify("Why?\n\nWe decided that it must never happen.", "speech", 4) == (
        "decisions",
        4,
    )


def test_a_subagents_decision_matters_less():
    assert classify("We decided on PostgreSQL.", "subagent", 0) == ("decisions", 2)
