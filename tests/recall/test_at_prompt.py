"""A prompt gets a decision or a correction, and never just similar chatter."""

import pytest

from tests.support.edits import edit
from tests.support.past import DECISION, QUESTION, write_past


@pytest.fixture
def recalled(palace, new_session):
    write_past(new_session)

    def preview(prompt):
        palace.mine(embed=False)
        return palace.recall.preview(prompt, wing="shop", keyword=True)

    return preview


@pytest.mark.parametrize(
    ("assent", "reply"),
    [
        ("Yes, please go ahead with that", "The coupon table and three migrations are deleted."),
        ("ok, back to main", "We are back on main."),
        ("Ja, bitte mach so weiter", "Die Gutscheintabelle ist gelöscht, so wie besprochen."),
        ("はい、それでお願いします", "クーポンの表と三つの移行ファイルを削除しました。"),
        ("Да, продолжай, пожалуйста", "Таблица купонов и три миграции удалены."),
    ],
)
def test_assent_recalls_nothing(session, recalled, assent, reply):
    session.exchange(assent, reply).exchange("Rename the columns of the invoices now.")
    assert recalled(assent) == ""


def test_a_routine_request_recalls_nothing(new_session, recalled):
    for number in range(3):
        new_session().exchange(
            "Address the feedback", f"Addressed the feedback on request {number}."
        )
    assert recalled("Address the feedback") == ""


def test_a_decision_comes_with_what_the_user_said_to_it(new_session, recalled):
    session = new_session().exchange("How do we round vouchers?", "Vouchers are rounded per line.")
    session.exchange("Falsch, erst bei der Gesamtsumme.")
    text = recalled("How are vouchers rounded?")
    assert text.index("rounded per line") < text.index('next: "Falsch, erst bei der Gesamtsumme."')


def test_a_similar_request_recalls_the_refusal_that_followed(session, recalled):
    session.prompt("Regenerate the walrus fixtures")
    session.refuse("Bash", {"command": "make all"}, "Never by make, the script does it.")
    assert "Never by make, the script does it." in recalled("Regenerate the walrus fixtures again")


def test_a_similar_request_recalls_the_correction_that_followed(session, recalled):
    edit(session.prompt("Add a retry to the uploader"), "up.py").reply(
        "Added a retry with tenacity."
    )
    edit(session.prompt("Keine neuen Abhängigkeiten, bitte von Hand."), "up.py")
    assert "Keine neuen Abhängigkeiten" in recalled("Add a retry to the uploader of logos")


def test_the_same_request_recalls_the_answer_that_the_user_gave(session, recalled):
    request = "Add a migration for the vouchers table"
    session.exchange(request, "I wrote the migration by hand.").exchange(
        "No. Use alembic for that."
    )
    assert "Use alembic for that." in recalled(request)


def test_narration_is_not_quoted(session, recalled):
    session.prompt("Look into it").reply("I will check why refunds are in PostgreSQL.").bash(
        "ls", ""
    )
    text = recalled(QUESTION)
    assert DECISION in text and "I will check" not in text


def test_a_link_is_matched_by_its_number(session, recalled):
    link = "https://github.com/acme/shop/discussions"
    session.exchange(f"Why does {link}/4711 happen?", "In 4711 it happens as the cache is stale.")
    assert "cache is stale" in recalled(f"Why does {link}/4711 still happen?")
    assert recalled(f"What is in {link}/4890?") == ""
