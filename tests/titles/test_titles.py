import pytest

from mempalace.store.opening import open_for_writing
from tests.support.edits import commit
from tests.support.inspecting import every_byte
from tests.support.running import run

PLAN = "Implement the following plan:\n\n# Plan: Round totals once\n\n## Context\nCents go missing."
ASKED = "Why is the total off by a cent?"


def title(palace):
    palace.mine(embed=False)
    return palace.sessions()[0].title


@pytest.mark.parametrize(
    "first",
    [
        "9",
        "q",
        "yes, do it",
        "ok commit and push please",
        "ja, mach das",
        "❯ cargo build --release\n   Compiling shop v0.1.0\nerror: could not compile the shop",
        "ann@box:~/shop$ make the docs\nNothing to be done for docs",
        "(venv) ann@box shop % make the docs",
        "PS C:\\shop> dotnet build the shop",
        "2026-03-02 12:00:01 INFO the server has started on a port\nand is ready for work",
        "[vite] Internal server error: the module was not found",
        'Traceback (most recent call last):\n  File "a.py", line 1\n\nDuring handling, it broke',
        "TypeError: Cannot read properties of undefined (reading 'map')",
        "npm ERR! code ELIFECYCLE\nnpm ERR! the script has failed",
        "FAILED tests/test_cart.py::test_total - assert 1 == 2",
        "src/cart.ts:12:5 - error TS2322: Type is not assignable",
        "```\nthe build has failed again\n```",
        "https://example.org/issues/12",
    ],
)
def test_a_first_prompt_that_says_nothing_is_passed_over(palace, session, first):
    session.exchange(first)
    assert title(palace) == ""
    session.exchange(ASKED).exchange("And what about the tax?")
    assert title(palace) == ASKED


@pytest.mark.parametrize(
    ("prompt", "wanted"),
    [
        (PLAN, "Round totals once"),
        ("Implement the following plan:\n\n## Context\nCents go missing.", "Cents go missing."),
        (f"$ pytest -q\n1 failed in 0.2s\n\n{ASKED}", ASKED),
        ("The import is stuck: [12:00:01] [db] waiting for lock", "The import is stuck"),
        (f"Hi! {ASKED}\n\n```\nx = 1\n```", ASKED),
        ("Error handling in the cart is too loose", "Error handling in the cart is too loose"),
        ("README needs a section on refunds", "README needs a section on refunds"),
        ("Fix the total in\nthe cart page", "Fix the total in the cart page"),
        ("修复购物车的总价计算", "修复购物车的总价计算"),
        ("Почему сумма неверна?", "Почему сумма неверна?"),
    ],
)
def test_the_title_is_what_was_asked(palace, session, prompt, wanted):
    session.exchange(prompt)
    assert title(palace) == wanted


@pytest.mark.parametrize("vague", ["Work on it now", "Mach jetzt weiter"])
def test_the_best_evidence_names_the_work(palace, session, vague):
    session.prompt(vague).reply("I'll start by reading the ticket.").bash("cat TICKET", "Cache")
    assert "I'll start" not in title(palace) and "Work on it" not in title(palace)
    session.reply("The walrus cache expires after an hour.")
    assert title(palace) == "The walrus cache expires after an hour."
    commit(session, "Expire the cache")
    assert title(palace) == "Expire the cache"
    session.bash("gh pr create -t 'Keep the cache fresh' -b x", "https://github.com/a/b/pull/7")
    assert title(palace) == "Keep the cache fresh"


def test_a_commit_after_much_talk_does_not_name_the_session(palace, session):
    commit(session.exchange(ASKED).exchanges(10), "Bump the version")
    assert title(palace) == ASKED


def test_what_happened_stands_in_until_something_is_asked(palace, session):
    session.exchange("9", "Hello! The walrus cache is stale.")
    assert title(palace) == "The walrus cache is stale."
    commit(session.prompt("comit"), "Expire the marmot cache")
    assert title(palace) == "Expire the marmot cache"
    palace.forget(palace.work(session.session).commits[0].drawer_id, exchange=True)
    assert b"marmot" not in every_byte(palace)
    session.exchange(ASKED)
    assert title(palace) == ASKED


def test_a_forgotten_plan_takes_its_heading_along(palace, session):
    session.user(PLAN, planContent="x").reply("Done.").exchange(ASKED)
    assert title(palace) == "Round totals once"
    palace.forget(palace.search("missing", keyword=True)[0].id)
    assert title(palace) == ASKED


def test_a_fork_is_not_named_after_the_clients_words(palace, session):
    session.exchange(PLAN).unchained("custom-title", customTitle=f"{PLAN[:60]} (Fork)")
    assert title(palace) == "Round totals once"


@pytest.mark.parametrize(("old", "rank"), [("9", 1), (PLAN[:40], 3)])
def test_a_title_from_an_earlier_release_is_made_again(palace, session, old, rank):
    palace.mine(session.exchange("9").exchange(ASKED).path, embed=False)
    with open_for_writing(palace.config) as ledger, ledger.writing():
        ledger.execute("UPDATE sessions SET title = ?, title_rank = ?, reader = 1", (old, rank))
    run("reread")
    assert palace.sessions()[0].title == ASKED
