"""What a query finds, and what comes first."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import coding_set
from mempalace import PalaceError
from mempalace.search.effort import THOROUGH


@pytest.fixture(params=["hybrid", "keyword"])
def find(request, model, palace):
    def texts(query, **options):
        palace.mine()
        hits = palace.search(query, keyword=request.param == "keyword", **options)
        return [hit.text for hit in hits]

    return texts


def say(session, *texts):
    for text in texts:
        session.prompt(text)
    return session


def test_identifiers_come_first_among_near_twins(model, palace, home):
    queries = coding_set.build(home / "history", seed=2, rounds=1)
    palace.mine(home / "history")
    for kind, query, is_right in queries:
        for by_keyword in (False, True):
            if kind != "paraphrase":
                assert is_right(palace.search(query, keyword=by_keyword)[0]), (kind, query)
    assert [query for query in coding_set.ABSENT if palace.search(query)] == []


@pytest.mark.parametrize(
    ("query", "right", "twin"),
    [
        ("--force", "push with --force", "force it, force it with --force-with-lease"),
        ("userId", "pass the userId along to it", "user_id user_id"),
        ("user_id", "pass the user_id along to it", "userId userId"),
        ("E0308", "the compiler gave E0308 again", "E0382 E03080"),
        ("cart.py", "look in /srv/shop/cart.py for it", "cart py, cart.pyc"),
        ("/srv/shop/cart.py", "I edited cart.py today", "srv shop"),
        ("388a92a7c9e1705e32fd5de38f47bc8735f6cead", "reverted 388a92a", "reverted 388a92b"),
        ("get_total()", "it calls get_total(cart) twice", "get the total, get total"),
        ("C++", "rewrite it all in C++ one day", "C, plain C"),
        ("http header", "call parseHTTPHeader", "a plain page"),
        ("broke", "do not break it", "it is fine"),
        ("running tests", "we run the test", "a rune"),
        ("to be or not to be", "to be or not to be", "that is a question"),
        ("red", "\x1b[31mred\x1b[0m", "blue"),
        ("after", "before\0\0\0after", "other"),
        ("用户身份", "我们需要验证用户身份信息", "身份用户户身"),
        ("身份", "我们需要验证用户身份信息", "份身"),
        ("如何验证身份", "我们需要验证用户身份信息", "今天天气很好"),
        ("請求書", "この請求書は間違っています", "書類を請う"),
        ("データベース", "ﾃﾞｰﾀﾍﾞｰｽを移行する", "ベースを弾く"),
        ("데이터베이스", "데이터베이스를 옮겼습니다", "베이스 기타"),
        ("redis", "使用Redis缓存", "使用缓存"),
        ("cafe jose", "José's café", "a cafeteria"),
        ("café", "the cafe\u0301 is shut", "coffee"),
        ("strasse lodz", "Straße in Łódź", "a street"),
        ("ПРИВЕТ", "привет, мир", "мир"),
    ],
)
def test_first_hit(find, session, query, right, twin):
    say(session, right, "something unrelated", twin)
    assert find(query)[0] == right


def test_a_phrase_cut_by_a_drawer_boundary_is_found(find, session):
    say(session, "word " * 157 + "the quick brown fox jumps" + " word" * 50, "brown quick fox")
    first, second = find('"quick brown fox jumps"')[:2]
    assert "quick brown fox jumps" in first + second or "quick brown fox jumps" in second + first


def test_a_word_near_a_cut_is_found_in_its_own_drawer_only(palace, session):
    say(session, "word " * 158 + "walrus " + "word " * 50)
    palace.mine(embed=False)
    assert ["walrus" in hit.text for hit in palace.search("walrus", keyword=True)] == [True]


def test_the_last_line_of_a_long_reply_is_found(find, session):
    session.exchange("Go", "a line of no interest at all\n" * 49 + "walrus")
    assert find("walrus")[0].endswith("walrus")


def test_speech_ranks_above_tools_and_subagents_which_are_still_found(find, session):
    session.exchange("Tell me all.", "Many things are true. " * 30 + "One is the walrus.")
    for number in range(150):
        session.subagent(f"a{number}").user(f"walrus walrus {'tusk ' * (number % 9)}")
    session.bash("grep walrus", "walrus walrus narwhal")
    session.subagent().user("beluga")
    assert find("walrus")[0].endswith("One is the walrus.")
    assert "narwhal" in find("walrus narwhal")[0]
    assert find("beluga")[0] == "beluga"


def test_near_identical_hits_do_not_crowd_out_others(find, session):
    say(session, "The deploy needs the staging bucket, which somebody has renamed in the console.")
    say(session, *(f"Deploy {number} done. The deploy is live." for number in range(400)))
    assert any("staging" in text for text in find("deploy", limit=3))


def test_terms_too_common_to_read_in_full_still_count(find, session, monkeypatch):
    monkeypatch.setattr(THOROUGH, "matches", 20)
    say(session, "alpha beta gamma", *["alpha one", "beta two", "gamma three"] * 120)
    say(session, "walrus alpha", "walrus delta")
    assert find("alpha beta gamma")[0] == "alpha beta gamma"
    assert find("walrus alpha")[0] == "walrus alpha"


def test_meaning_finds_what_shares_no_word(model, palace, session):
    say(session, "The car will not start.", "Our cat sleeps all day.", "Rename the module.")
    palace.mine()
    assert [hit.text for hit in palace.search("automobile trouble")] == ["The car will not start."]
    assert palace.search("automobile trouble", keyword=True) == []


def test_new_text_competes_before_it_is_embedded(model, palace, session):
    say(session, "The walrus sleeps.", "Seals swim well.")
    palace.mine()
    say(session, "The walrus tusk broke.")
    palace.mine(embed=False)
    assert palace.search("walrus tusk")[0].text == "The walrus tusk broke."


@pytest.mark.parametrize("query", ["zxqvw", "ERR_CONN_43", '"refused connection"', "&&", "tango"])
def test_a_query_that_matches_nothing_gives_nothing(find, session, query):
    say(session, "connection refused: ERR_CONN_42", "Rename the module.")
    assert find(query) == []


syntax = st.sampled_from(
    [*"\"'`*^:-+(){}[],.\0 \ud800é用", "NOT ", "AND ", "OR ", "NEAR", "prompt:"]
)


def test_no_query_is_syntax(model, palace, session):
    say(session, "NOT this AND that", "prompt: é 用")
    palace.mine()

    @given(st.lists(syntax | st.text(max_size=3), max_size=12).map("".join), st.booleans())
    def search(query, as_user):
        hits = palace.search(f"{query}.", role="user" if as_user else None)
        assert all(0 <= start < end <= len(h.text) for h in hits for start, end in h.matches)

    search()
    assert palace.search("NOT")[0].text == "NOT this AND that"


@pytest.mark.parametrize(
    ("arguments", "message"), [(["x" * 10_001], "10,000"), ([" "], "empty"), (["x", 0], "limit")]
)
def test_input_past_a_limit_is_refused(palace, arguments, message):
    with pytest.raises(PalaceError, match=message):
        palace.search(*arguments)


def test_matches_mark_stems_parts_and_literals(palace, session):
    say(session, "Running parseHeader with --dry-run, 用户身份")
    palace.mine(embed=False)
    (hit,) = palace.search("runs header 身份 --dry-run")
    assert [hit.text[a:b] for a, b in hit.matches] == ["Running", "Header", "--dry-run", "身份"]
