"""What comes first in a coding session, and what a hit says about itself."""

import json

import pytest

from mempalace.store.opening import open_for_writing
from tests.support.inspecting import keyword_index
from tests.support.running import hook, run

PADDING = "The rest of the module is unchanged, and all of its tests still pass. " * 5


@pytest.fixture(params=["hybrid", "keyword"])
def find(request, model, palace):
    def hits(query, **options):
        palace.mine()
        return palace.search(query, keyword=request.param == "keyword", **options)

    return hits


@pytest.fixture
def history(session):
    session.exchange("Rename the invoice module to billing.", "Renamed it, and moved its tests.")
    session.exchange("Add a dark theme.", "The theme now follows the system's setting.")
    session.exchange("Move the footer links.", "They are in the header now.")
    return session


def test_the_answer_stands_above_the_statement_of_the_problem(find, history):
    history.prompt("The upload of large photos times out. " + "It spins for a minute. " * 32)
    history.reply("Large photos hit the proxy's 30 s timeout, so the upload now goes in chunks.")
    assert "in chunks" in find("why did the upload of large photos time out?")[0].text


def test_of_two_that_say_as_much_the_later_comes_first(find, new_session):
    for day, place in (("2026-05-01", "Redis again"), ("2026-01-01", "Postgres tables")):
        new_session(start=f"{day}T09:00").exchange("Go on.", f"Carts are stored in {place} now.")
    assert "Redis" in find("where are carts stored?")[0].text


def test_a_question_for_a_command_finds_the_call(find, history):
    history.prompt("Check it.").bash("make coverage-report", "Wrote htmlcov/")
    history.reply("Done.").exchange("And the docs?", "The report on them is not written yet.")
    assert "make coverage" in find("command for the coverage report")[0].text


@pytest.mark.parametrize("typed", ["notarisaton", "notarisatoin", "nottarisation", "notarisetion"])
def test_a_misspelling_is_corrected_and_the_user_is_told(find, history, typed):
    history.exchange("Ship it.", "The binaries need notarisation first.")
    hits = find(f"{typed} of binaries")
    assert hits.corrections == {typed: "notarisation"}
    assert hits.notes == [f"Searched for 'notarisation' in place of {typed!r}."]
    assert hits[0].text[slice(*hits[0].matches[-1])] == "notarisation"


@pytest.mark.parametrize(
    "query", ["healer links", '"footre links"', "the Footre links", "theme footre"]
)
def test_a_real_word_a_quotation_a_name_and_a_word_out_of_place_stay(find, history, query):
    assert find(query).corrections == {}


@pytest.mark.parametrize("said", ["5k", "5,000", "5000", "5_000"])
def test_spellings_of_a_number_meet(palace, history, said):
    history.exchange("How many?", f"Use {said} at once.").exchange("More?", "Not 50,000 or 5.")
    palace.mine(embed=False)
    for asked in ("5k", "5K", "5,000", "5000"):
        assert [said in hit.text for hit in palace.search(asked, keyword=True)] == [True], asked


def test_the_incidental_parts_of_a_pasted_error_decide_nothing(find, history):
    history.exchange("It dies.", "The socket handshake was refused since the port was taken.")
    for literal in ("1/3", "/home/ann/src/shop/net.py", "9fceb02d0ae5", "2026-03-02"):
        history.exchange("Note this.", f"Noted {literal} and {literal}.")
    error = (
        "2026-03-02 10:04:11 attempt 1/3 failed: socket handshake refused\n"
        '  File "/home/ann/src/shop/net.py", line 88, in connect (build 9fceb02d0ae5)'
    )
    assert "port was taken" in find(error)[0].text


@pytest.mark.parametrize(
    ("said", "asked", "other"),
    [
        ("اقرأ التَّقْرِيرَ", "التقرير", "التقدير"),
        ("שָׁלוֹם", "שלום", "שלם"),
        ("η παραγγελία", "ΠΑΡΑΓΓΕΛΙΑ", "παραγωγή"),
        ("यह भाषा", "भाषा", "भीष"),
        ("தமிழ் மொழி", "மொழி", "மழை"),
        ("за\u0301мок", "замок", "замер"),
    ],
)
def test_words_with_marks(palace, session, said, asked, other):
    palace.mine(session.prompt(said).path, embed=False)
    (hit,) = palace.search(asked, keyword=True)
    assert [hit.text[start:end] for start, end in hit.matches] == [said.split()[-1]]
    assert palace.search(other, keyword=True) == []


def test_the_current_project_comes_first_unless_the_user_says_otherwise(
    find, new_session, home, monkeypatch
):
    for name in ("shop", "blog"):
        (home / name / ".git").mkdir(parents=True)
    new_session(str(home / "shop")).exchange("Tidy up.", "I also cleared the cache.")
    new_session(str(home / "blog")).exchange("Cache size?", "The cache size is 2 GB, by config.")
    assert find("cache size")[0].wing == "blog"
    monkeypatch.chdir(home / "shop")
    assert [hit.wing for hit in find("cache size")] == ["shop", "blog"]
    assert find("cache size", everywhere=True)[0].wing == "blog"
    assert find("cache size in blog")[0].wing == "blog"


def test_facts_are_found_and_can_be_opened(find, palace, history):
    palace.facts.add("staging database", "runs_on", "Postgres 16")
    palace.facts.add("staging database", "runs_on", "MySQL", valid_to="2025-01-31")
    current, ended = find("what does the staging database run on?")[:2]
    assert (current.kind, current.text) == ("fact", "staging database runs on Postgres 16")
    assert ended.text.endswith("MySQL (until 2025-01-31)")
    assert palace.drawer(current.id).drawer.text == current.text
    assert current.text in run("show", current.id).stdout
    assert all(hit.kind != "fact" for hit in find("staging", role="user") + find("dark theme"))


def test_a_file_puts_edits_before_reads(find, session):
    file = {"file_path": "/work/shop/cart.py"}
    session.prompt("Fix the total.").tool("Edit", file, "ok")
    session.prompt("Explain the total, the whole total.").tool("Read", file, "ok")
    session.prompt("Break the total.").tool("Edit", file, "No match", is_error=True)
    for query in ("", "total"):
        assert find(query, file="cart.py")[0].text == "Fix the total."


def test_confidence_tells_an_answer_from_a_shared_word(find, history):
    answered, unanswered = find("why was the invoice module renamed?"), find(KAFKA)
    assert answered[0].confidence > 0.7 and not answered.is_doubtful
    assert unanswered[0].confidence < 0.3 and unanswered.is_doubtful


KAFKA = "why did we move from Kafka to RabbitMQ"


def test_the_command_line_says_when_nothing_answers(model, palace, history):
    palace.mine()
    done = run("search", "--json", KAFKA)
    assert json.loads(done.stdout)[0]["confidence"] < 0.3
    assert "Nothing saved seems to answer" in run("search", KAFKA).stderr


def test_a_hit_has_the_sentences_that_answer_and_the_prompt(find, history):
    answer = "The retry limit is now five, since the gateway drops the sixth."
    history.exchange("Look at the payments client.", f"{PADDING * 3}{answer} {PADDING}")
    hit = find("retry limit")[0]
    assert hit.prompt == "Look at the payments client."
    assert answer in hit.excerpt and hit.excerpt in hit.text
    assert len(hit.excerpt) < len(hit.text) and hit.excerpt.endswith(".")


def test_with_a_role_the_excerpt_is_that_speakers(find, history):
    prompt = "Keep the retry limit low, please, whatever else you change in there."
    reply = "The retry limit is now five, and each retry waits for the gateway's limit to pass."
    history.exchange(prompt, reply)
    assert find("retry limit gateway", role="user")[0].excerpt == prompt
    assert find("keep the retry limit low", role="assistant")[0].excerpt == reply


def test_one_long_answer_does_not_fill_the_page(find, new_session):
    for day, topics in (("01", "eviction warming sharding"), ("09", "metrics expiry replication")):
        parts = [
            f"The cache needs {topic} {kind}. " + f"On {topic} {kind} is more. " * 22
            for topic in topics.split()
            for kind in ("tests", "docs")
        ]
        new_session(start=f"2026-03-{day}T09:00").exchange("Go on.", "\n\n".join(parts))
    assert len({hit.session_id for hit in find("what does the cache need?", limit=4)}) == 2


def test_words_find_the_name_that_they_are_the_parts_of(find, history):
    history.exchange("Look at the payment code.", "The `payment` module and `payment` tests pass.")
    history.prompt("What went wrong?").reply("It comes down to getVelnoxPayment here.")
    history.reply(PADDING * 3).exchange("And the payment page?", "The payment page is unchanged.")
    assert "getVelnoxPayment" in find("velnox payment")[0].text


def test_japanese_particles_count_for_little(palace, session):
    session.exchange(
        "どうしてそうしなかったのですか", "そうしなかったのは、まだできていないからです。"
    )
    session.exchange("続けて", "猫の画像は遅延読み込みにしました。")
    palace.mine(embed=False)
    assert "猫" in palace.search("どうして猫を遅延にしなかったの", keyword=True)[0].text
    assert palace.search("できていない", keyword=True)[0].text.endswith("からです。")


def test_an_index_of_format_1_is_brought_up_to_date(palace, session):
    palace.mine(session.prompt("plain").path, embed=False)
    with open_for_writing(palace.config) as ledger, ledger.writing():
        ledger.execute("REPLACE INTO markers VALUES ('format 1 keywords', 5000)")
    hook("stop", session.exchange("यह भाषा").exchange("שָׁלוֹם"))
    assert "until `mempalace mine` has run" in palace.search("भाषा", keyword=True).notes[0]
    palace.forget(palace.search(wing="shop")[0].id)
    palace.mine(embed=False)
    hits = palace.search("भाषा", keyword=True)
    assert len(hits) == 1 and not hits.notes
    updated = keyword_index(palace)
    palace.maintenance.repair()
    assert keyword_index(palace) == updated
