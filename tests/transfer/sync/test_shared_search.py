from dataclasses import replace

import pytest

from mempalace import PalaceError
from mempalace.store.selection import Filters
from mempalace.transfer.sync import search_indexes
from mempalace.transfer.sync.search_candidates import CandidateFinder
from mempalace.transfer.sync.server import open_server
from tests.support.running import ROOT, run

QUERIES = (
    "which type for currency",
    "job hangs",
    '"All 31 tests"',
    "billing/totals.py",
    "2 March 2026",
)


def test_it_ranks_as_a_palace_does_and_pulls_nothing(model, machine, database):
    desk, laptop = machine("desk"), machine("laptop")
    desk.mine(ROOT / "examples/history")
    desk.sync("bakery", "trail-app")
    for query in QUERIES:
        (here, *others), there = desk.search(query), laptop.search(query, shared=True)[0]
        if here.kind == "tool":  # the server does not know which exchange that belongs to
            here = replace(here if here.id == there.id else others[0], prompt="")
        assert vars(there) | {"score": 0} == vars(here) | {
            "score": 0,
            "confidence": pytest.approx(here.confidence, abs=0.15),  # it estimates words' rarity
            "saved_by": "admin",
            "machine": "desk",
        }
    assert not laptop.folder.exists()

    output = run(
        "search", "currency", "--shared", env={"MEMPALACE_SYNC_URL": database.url()}
    ).stdout
    assert "Decimal" in output and "saved by admin on desk" in output


def test_a_passage_comes_with_its_correction(machine):
    desk, laptop = machine("desk"), machine("laptop")
    talk = desk.talk("Start").exchange("Where does the address go?", "Into localStorage.")
    talk.bash("grep -r localStorage", "cart.js").exchange("No, never there.").exchange("Thanks.")
    desk.save()
    desk.sync("shop")
    hits = laptop.search("localStorage", shared=True)
    assert [hit.next_prompt for hit in hits] == ["No, never there."] * 2


def test_filters_give_a_full_page(model, machine, database):
    desk = machine("desk")
    desk.talk("Start").exchanges(300, "money")
    garden = desk.talk("Start", cwd="/work/garden", start="2026-05-01T09:00", gitBranch="dev")
    garden.exchanges(12, "cash").tool("Read", {"file_path": "/work/garden/a/b.py"}, "ok")
    desk.save()
    desk.sync("shop", "garden")
    database.sql(f"ALTER DATABASE {database.name} SET enable_seqscan = off")
    database.sql(f"ALTER DATABASE {database.name} SET hnsw.max_scan_tuples = 20")
    for choice in (
        {"wing": "garden"},
        {"branch": "dev"},
        {"since": "2026-04-01"},
        {"session": garden.session[:8]},
    ):
        for query in ("answer on money", ""):
            hits = desk.search(query, shared=True, **choice)
            assert [hit.wing for hit in hits] == ["garden"] * 10, (choice, query)
    with open_server(desk.config) as server:
        nominator = CandidateFinder(server.connection, None, Filters(branch="dev"))
        assert len(nominator.by_meaning(model.embed_query("money"), [1], 10)) == 10
    assert desk.search("cash", file="a/b.py", shared=True)[0].text.startswith("Question 11")
    assert [hit.kind for hit in desk.search(role="tool", shared=True)] == ["tool"]
    assert not desk.search("answer", role="user", keyword=True, shared=True)
    with pytest.raises(PalaceError, match="it has garden, shop"):
        desk.search("a", wing="nothing", shared=True)


@pytest.mark.parametrize(
    "query", ["o'neil & !(x) \\ :*", "数据库", "parse header", "a\0\ud83d neil", "deadbeef12"]
)
def test_any_text_is_a_query(machine, query):
    desk = machine("desk")
    desk.talk("O'Neil: parseHTTPHeader 连接数据库 at deadbeef1234")
    desk.share("shop")
    assert len(desk.search(query, keyword=True, shared=True)) == 1


def test_a_large_push_builds_the_search_indexes_afterwards_also_if_it_is_killed(
    machine, member, database, monkeypatch
):
    def indexes():
        query = "SELECT indexdef FROM pg_indexes WHERE indexdef ~ 'drawers USING (gin|hnsw)'"
        return sorted(text.partition(" ON ")[2] for (text,) in database.sql(query))

    desk = machine("desk")
    desk.share()
    usual, bob = indexes(), member("bob")
    monkeypatch.setattr(search_indexes, "LARGE_PUSH", 1)
    with monkeypatch.context() as killed:
        killed.setattr(search_indexes, "restore", lambda connection: None)
        desk.talk("We keep a walrus.")
        desk.share("shop")
    assert (len(usual), indexes()) == (4, [])
    bob.talk("We keep a narwhal.")
    bob.share("shop")
    assert len(bob.search("walrus narwhal", shared=True, keyword=True)) == 2
    desk.share()
    assert indexes() == usual
