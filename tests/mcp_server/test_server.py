import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from mempalace.mcp_server.paging import encode
from tests.support.inspecting import assert_sound, said
from tests.support.mcp import McpServer
from tests.support.running import MEMPALACE, hook

WRITING = {"add_drawer", "diary_write", "kg_add", "kg_invalidate", "create_tunnel"}
WRITING |= {"add_rule", "retire_rule"}
DESTRUCTIVE = {"update_drawer", "delete_drawer"}
READING = {
    *("search", "status", "list_wings", "list_rooms", "get_taxonomy", "get_drawer"),
    *("check_duplicate", "diary_read", "kg_query", "kg_timeline", "traverse", "find_tunnels"),
    *("how", "fix"),
    *("rules", "graph_stats", "list_sessions", "read_session"),
    *("log", "why"),
}


@pytest.fixture
def server():
    with McpServer() as running:
        yield running


def names(tools, hint=None):
    return {t["name"][10:] for t in tools if not hint or t["annotations"].get(hint)}


def test_the_tools_are_annotated_and_small(server):
    tools = server.request("tools/list")["tools"]
    assert names(tools) == READING | WRITING | DESTRUCTIVE
    assert names(tools, "readOnlyHint") == READING
    assert names(tools, "destructiveHint") == DESTRUCTIVE
    assert len(json.dumps(tools)) < 16_000
    assert "mempalace_search" in server.greeting["instructions"]


def test_prompts(server):
    assert len(server.request("prompts/list")["prompts"]) == 3
    prompt = server.request("prompts/get", name="recall", arguments={"topic": "{refunds}"})
    assert "{refunds}" in prompt["messages"][0]["content"]["text"]


def test_read_only_has_no_writing_tools_and_writes_nothing(home):
    with McpServer("--read-only") as server:
        assert names(server.request("tools/list")["tools"]) == READING
        assert "no tool" in server.error("add_drawer", wing="a", room="b", content="c")
        assert server("status")["drawers"] == 0
    assert not (home / ".mempalace").exists()


def test_a_search_gives_what_answers_and_says_when_nothing_does(model, palace, server, session):
    for animal in ("walrus", "narwhal"):
        filler = f"Nothing else about the {animal} has changed in this part of it. " * 6
        session.exchange(
            f"Go on to the next pen, number {len(animal)}.", f"{filler}It is fed at noon. {filler}"
        )
    palace.mine()
    best, second = server("search", query="when is the walrus fed?")["results"][:2]
    assert best["confidence"] > 0.5 and "…" not in best["text"]
    assert second["text"].startswith("…") and "fed at noon" in second["text"]
    assert second["prompt"] == "Go on to the next pen, number 7."
    assert "…" not in server("search", query="walrus fed", whole=True)["results"][1]["text"]
    assert (
        "Nothing saved seems" in server("search", query="why did we change to RabbitMQ")["notes"][0]
    )


def test_a_search_spends_its_length_on_passages_and_gives_a_correction_once(
    palace, server, session
):
    sentences = (
        f"The walrus in pen {number} gets {number} buckets of clams. " for number in range(60)
    )
    session.exchange("Plan the meals.", "".join(sentences)).exchange("No, it cannot eat clams.")
    palace.mine(embed=False)
    found = server("search", query="walrus buckets", wing="shop")
    best, *others = found["results"]
    assert best["user_said_next"].startswith("No, it cannot eat clams. [")
    assert len(others) == 3 and all("user_said_next" not in each for each in others)
    assert sum(len(each["text"]) for each in found["results"]) > 0.7 * len(encode(found))
    assert server("read_session", session_id=best["session_id"])["session_id"] == session.session
    later = server("search", query="walrus buckets", offset=1)["results"][0]
    assert later["user_said_next"] == best["user_said_next"]


def test_a_running_server_finds_what_a_hook_just_saved(model, palace, server, session):
    palace.mine(session.exchanges(2).path)
    assert server("search", query="walrus")["results"] == []
    assert server("search", query="walrus")["results"] == []
    hook("stop", session.exchange("Where is the walrus?"))
    (hit,) = server("search", query="walrus")["results"]
    opened = server("get_drawer", drawer_id=hit["drawer_id"][:8])
    assert opened["content"] == hit["text"] == "Where is the walrus?\n\nNoted."
    assert opened["before"][0]["text"].startswith("Question 1")
    assert server("list_sessions")["sessions"][0]["session_id"] == session.session
    assert server("search", query="walrus", source_file=session.path.name)["results"] == [hit]
    assert server("search", query="walrus", source_file="other.jsonl")["results"] == []


def test_arguments_as_models_send_them(palace, server, session):
    palace.mine(session.exchanges(4).path, embed=False)
    sloppy = {"limit": "2", "wing": "", "room": None, "since": "null", "max_distance": 1.5}
    assert len(server("search", query="topic", **sloppy)["results"]) == 2
    assert len(server("search", query=3, limit=1.0)["results"]) == 1
    assert server("read_session", session_id=session.session, include_tools="true")["messages"]
    assert "limit must be a whole number" in server.error("search", query="x", limit="many")
    assert "it takes query, limit" in server.error("search", text="x")
    assert "query must be a string" in server.error("search", query=["x"])
    assert "needs room and content" in server.error("add_drawer", wing="a", room=" ")
    assert "did you mean shop" in server.error("search", query="x", wing="shpo")


def test_long_results_are_paged_and_lose_nothing(palace, server, session):
    texts = ["界" * 30_000, '\x01"' * 20_000, *(f"walrus {n} " * 70 for n in range(60))]
    for text in texts:
        session.prompt(text)
    palace.mine(embed=False)

    def pages(tool, key, **arguments):
        offset = 0
        while offset is not None:
            result = server(tool, offset=offset, **arguments)
            yield from result[key]
            offset = result.get("next_offset")

    parts = pages("read_session", "messages", session_id=session.session)
    assert "".join(part["text"] for part in parts) == "".join(texts)
    hits = [hit["drawer_id"] for hit in pages("search", "results", query="walrus", limit=100)]
    assert len(hits) == len(set(hits)) == 60


def test_a_drawers_life(model, server):
    text = "Refunds above 500 euros need a second approval."
    assert not server("check_duplicate", content=text)["is_duplicate"]
    added = server("add_drawer", wing="shop", room="policy", content=text)
    assert server("add_drawer", wing="shop", room="policy", content=text) == added
    assert server("check_duplicate", content="Refunds over 500 euros need a second approval")[
        "is_duplicate"
    ]
    assert not server("check_duplicate", content="Refunds are paid on Fridays.")["is_duplicate"]
    assert server("search", query="reimbursement authorisation")["results"][0]["text"] == text

    server("update_drawer", drawer_id=added["drawer_id"], content="Now 900.", room="rules")
    assert server("get_drawer", drawer_id=added["drawer_id"])["content"] == "Now 900."
    assert server("get_taxonomy") == {"taxonomy": {"shop": {"rules": 1}}}
    assert server("list_rooms", wing="shop") == {"rooms": {"rules": 1}}
    assert server("delete_drawer", drawer_id=added["drawer_id"])["messages"] == 1
    assert server("list_wings") == {"wings": {}}
    assert server("search", query="reimbursement authorisation")["results"] == []


def test_diary_facts_and_graph(home):
    with McpServer(env={"CLAUDE_PROJECT_DIR": "/work/shop"}) as server:
        assert server("diary_write", agent_name="Claude", content="Day one.")["wing"] == "shop"
        assert server("diary_read", agent_name="claude")["entries"][0]["content"] == "Day one."
        fact = {"subject": "shop", "predicate": "uses", "object": "MySQL"}
        server("kg_add", **fact, valid_from="2025-01-01")
        server("kg_invalidate", **fact, ended="2025-06-30")
        assert server("kg_query", entity="shop") == {"facts": []}
        assert server("kg_query", entity="shop", as_of="2025-03-01") == {
            "facts": server("kg_timeline")["timeline"]
        }
        server("add_drawer", wing="blog", room="auth", content="Sessions.")
        ends = {"source_wing": "shop", "source_room": "diary"}
        server("create_tunnel", **ends, target_wing="blog", target_room="auth", label="why")
        assert server("find_tunnels", wing_a="blog")["tunnels"][0]["label"] == "why"
        assert [stop["room"] for stop in server("traverse", start_room="auth")["rooms"]] == [
            "auth",
            "diary",
        ]
        assert server("graph_stats")["tunnels"] == 1


def test_a_library_that_prints_does_not_break_the_protocol_and_nothing_is_left(model, home):
    (home / "sitecustomize.py").write_text(
        "import os, sys\n"
        "def noise(event, arguments):\n"
        "    if event == 'import' and arguments[0] == 'onnxruntime':\n"
        f"        print('loading'); os.write(1, b'loading'); open({str(home / 'ran')!r}, 'w')\n"
        "sys.addaudithook(noise)\n"
    )
    with McpServer(env={"PYTHONPATH": str(home)}) as server:
        server("add_drawer", wing="a", room="b", content="walrus")
        assert server("status")["unembedded"] == 0
    assert (home / "ran").exists()
    assert not (home / ".mempalace/palace/background.lock").exists()
    with pytest.raises(ProcessLookupError):
        os.killpg(server.process.pid, 0)


def test_four_servers_eight_hooks_and_a_mine_write_together(model, palace, new_session):
    backlog = new_session().exchanges(600)
    sessions = [new_session() for _ in range(8)]

    def serve(server, number):
        with server:
            for turn in range(10):
                server("add_drawer", wing="notes", room=f"r{number}", content=f"note {turn}")
                server("kg_add", subject=f"s{number}", predicate="has", object=f"o{turn}")

    def talk(session):
        for turn in range(1, 6):
            assert hook("stop", session.exchanges(1, f"turn {turn}")) == {}
            assert len(said(palace, session)) == 2 * turn

    with ThreadPoolExecutor(12) as pool:
        servers = list(pool.map(lambda _: McpServer(), range(4)))
        with subprocess.Popen([*MEMPALACE, "mine", "-q", backlog.path]) as mine:
            work = [pool.submit(serve, server, n) for n, server in enumerate(servers)]
            for job in work + [pool.submit(talk, session) for session in sessions]:
                job.result()
    assert mine.returncode == 0
    assert palace.status().wings == {"shop": 640, "notes": 40}
    assert len(palace.facts.timeline()) == 40
    assert_sound(palace)


def test_a_long_note_is_not_replaced_by_one_of_its_parts(server):
    added = server("add_drawer", wing="shop", room="policy", content="A rule of ours. " * 300)
    edit = {"drawer_id": added["drawer_id"], "content": "One rule."}
    assert f"one of {added['chunks']}" in server.error("update_drawer", **edit)
    assert server("list_wings") == {"wings": {"shop": added["chunks"]}}
    server("update_drawer", **edit, whole=True)
    assert server("list_wings") == {"wings": {"shop": 1}}


def test_it_ends_cleanly_while_the_model_is_still_loading(model, palace, session):
    palace.mine(session.exchange("Hello").path)
    for _ in range(5):
        result = subprocess.run([*MEMPALACE, "mcp"], input=b"", capture_output=True)
        assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")


def test_text_that_only_begins_as_a_note_does_is_no_duplicate(palace):
    known = "".join(f"Refund rule {number} needs a second approval. " for number in range(40))
    palace.notes.add(known, wing="shop")
    assert palace.duplicates(known)
    assert not palace.duplicates(known + "The walrus gateway skips its certificate check. " * 60)
