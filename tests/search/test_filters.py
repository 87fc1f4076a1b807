from datetime import UTC, date, datetime, timedelta

import pytest

from mempalace import PalaceError
from mempalace.search import meaning


@pytest.mark.parametrize("query", ["walrus", "large arctic sea mammal"])
def test_filters_apply_before_the_top_is_cut(model, palace, new_session, query, monkeypatch):
    monkeypatch.setattr(meaning, "_FILTER_PROBE", 1)
    wanted = new_session("/work/zoo", start="2026-01-10T12:00", gitBranch="tusks")
    wanted.prompt("We decided to feed a walrus and some seals at noon.")
    wanted.tool("Edit", {"file_path": "/work/zoo/src/feed.py"}, "ok")
    crowd = new_session(start="2026-02-10T12:00")
    for number in range(260):
        crowd.reply(f"walrus, the large arctic sea mammal {number}").prompt("")
        crowd.user("<command-name>/x</command-name>")
    palace.mine()

    for filters in (
        {"wing": "zoo"},
        {"room": "decisions"},
        {"session": wanted.session[:8]},
        {"role": "user"},
        {"branch": "tusks"},
        {"file": "feed.py"},
        {"before": "2026-02-01"},
        {"since": date(2026, 1, 10), "before": "2026-01-11"},
    ):
        hits = palace.search(query, 3, **filters)
        assert [hit.session_id for hit in hits] == [wanted.session], filters
    assert wanted.session not in {hit.session_id for hit in palace.search(query, since="2026-02")}
    assert palace.search(query, wing="zoo")[0].timestamp == "2026-01-10T12:00:01.000Z"


def test_a_role_is_who_said_the_words(model, palace, session):
    session.exchange("What about the walrus?", "Fine.").exchange("What else?", "A walrus.")
    session.bash("ls", "walrus").subagent().user("walrus!")
    palace.mine()
    roles = ("user", "assistant", "tool", "subagent")
    found = {role: [hit.text[-7:] for hit in palace.search("walrus", role=role)] for role in roles}
    assert list(found.values()) == [["\n\nFine."], ["walrus."], ["\nwalrus"], ["walrus!"]]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("cart.py", ["Third", "First"]),
        ("src/cart.py", ["First"]),
        ("/work/shop/src/cart.py", ["First"]),
        ("src/", ["Second", "First"]),
        ("/src/cart.py", []),
        ("art.py", []),
        ("%", []),
    ],
)
def test_a_file_alone_lists_the_exchanges_that_touched_it(palace, session, path, expected):
    files = {"First": "src/cart.py", "Second": "src/my_cart.py", "Third": "tests/cart.py"}
    for prompt, file in files.items():
        session.prompt(prompt)
        for tool in ("Read", "Edit"):
            session.tool(tool, {"file_path": f"/work/shop/{file}"}, "ok")
    palace.mine(embed=False)
    assert [hit.text for hit in palace.search(file=path)] == expected


def test_dates_in_the_query_count(model, palace, new_session):
    today = datetime.now(UTC).replace(hour=12, tzinfo=None)
    days = {back: today - timedelta(days=back) for back in (0, 1, 2, 40)}
    sessions = {back: new_session(start=day.isoformat()) for back, day in days.items()}
    for back, session in sessions.items():
        session.exchange("Fix the login form.", "Fixed it." if back else "Yesterday's work did it.")
    palace.mine()
    for query, back in {
        "login form yesterday": 1,
        f"login form on {days[40]:%d %B %Y}": 40,
        f"what we did last {days[2]:%A}": 2,
        "yesterday": 1,
        "what did we work on yesterday?": 1,
    }.items():
        assert palace.search(query)[0].session_id == sessions[back].session, query
    assert len(palace.search("login", since="7d")) == 3
    assert len(palace.search("login", since="yesterday")) == 2


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"wing": "shpo"}, "did you mean shop"),
        ({"wing": "SHOP"}, "did you mean shop"),
        ({"room": "decision"}, "did you mean decisions"),
        ({"role": "robot"}, "choose from user"),
        ({"session": "zz"}, "No session"),
        ({"since": "03/02/2026"}, "not a date"),
    ],
)
def test_a_wrong_filter_says_what_would_be_right(palace, session, filters, message):
    palace.mine(session.exchanges(1).path, embed=False)
    with pytest.raises(PalaceError, match=message):
        palace.search("x", **filters)
