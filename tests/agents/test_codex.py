"""Codex's threads, wrappers and files."""

import json
import subprocess

import pytest
import zstandard

from mempalace import Palace
from tests.support.agent_histories import Codex
from tests.support.chats import codex_item
from tests.support.inspecting import said

IDE = "# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request for Codex:\n{}\n"


def rewrite_header(recording, **fields):
    header, _, rest = recording.path.read_text().partition("\n")
    (header := json.loads(header))["payload"] |= fields
    recording.path.write_text(f"{json.dumps(header)}\n{rest}")
    return recording


def nested(palace, recording):
    return said(palace, recording, "subagent_prompt", "subagent_reply")


def test_an_editors_wrapper_is_not_the_users(palace):
    recording = Codex().exchange(IDE.format("Plot the curve."))
    recording.exchange(heading := "Why this?\n## My request for Codex:\nIt is in the log.")
    palace.mine(embed=False)
    assert said(palace, recording, "user") == ["Plot the curve.", heading]


def test_context_in_a_tag_that_we_never_saw_is_not_the_users(palace):
    recording = Codex()
    for context in ("<weather>\nRain.\n</weather>", '<goal_state v="2">None.</goal_state>'):
        recording.add("response_item", codex_item("user", context))
    recording.exchange("<task>Fix it.</task>")
    palace.mine(embed=False)
    assert said(palace, recording, "user") == ["<task>Fix it.</task>"]


def test_an_automatic_review_is_a_subagent(palace):
    main = Codex().exchange("Delete the cache.")
    review = Codex().exchange("Assess this history.", '{"outcome": "allow"}')
    source = {"subagent": {"other": "guardian"}}
    rewrite_header(review, source=source, parent_thread_id=main.session)
    palace.mine(embed=False)
    assert [each.session_id for each in palace.sessions()] == [main.session]
    assert nested(palace, main) == ["Assess this history.", '{"outcome": "allow"}']


@pytest.mark.parametrize("is_fork", [False, True])
@pytest.mark.parametrize("in_steps", [False, True])
def test_what_a_subagent_replays_is_saved_once(palace, is_fork, in_steps):
    main = Codex().exchange("Check the vents.", "I will ask.")
    main.run("ls", "vents.py", 0)
    main.exchange("Go on.")
    child = rewrite_header(
        Codex(parent=main), **{"forked_from_id": main.session} if is_fork else {}
    )
    for line in main.path.read_text().splitlines():
        if "call_id" not in line:  # a replay has no tool traffic
            child.write(json.loads(line))
            assert not (in_steps and palace.mine(embed=False).failed)
    child.exchange("Check the vents.", "They are clear.")  # a task in the user's very words
    palace.mine(embed=False)
    assert said(palace, main, "user") == ["Check the vents.", "Go on."]
    assert nested(palace, main) == ["Check the vents.", "They are clear."]


def test_a_subagents_subagent_belongs_to_the_root(palace):
    main = Codex().exchange("Start.")
    Codex(parent=Codex(parent=main).exchange("One.", "1")).exchange("Two.", "2")
    palace.mine(embed=False)
    assert [each.session_id for each in palace.sessions()] == [main.session]
    assert sorted(nested(palace, main)) == ["1", "2", "One.", "Two."]


def test_a_subagents_task_recalls_nothing(palace):
    Palace.setup(None, None, "codex").plan_install(None, False, False).apply()
    Codex().exchange("Why drop the quokka cache?", "The quokka cache served stale prices.")
    palace.mine(embed=False)
    fields = Codex(start=None).payload("prompt", "Why did we drop the quokka cache?")
    answers = [
        subprocess.check_output(Codex.command("prompt"), input=json.dumps(each), text=True)
        for each in (fields | {"agent_id": "a"}, fields)
    ]
    assert ["stale prices" in answer for answer in answers] == [False, True]


def test_a_threads_name_is_its_title_whenever_it_is_given(palace):
    recording = Codex().exchange("Hello")
    for name in ("Kiln", "Raku schedule"):
        palace.mine(embed=False)
        with (Codex.root() / "session_index.jsonl").open("a") as index:
            print(json.dumps({"id": recording.session, "thread_name": name}), file=index)
    palace.mine(embed=False)
    assert palace.sessions()[0].title == "Raku schedule"


@pytest.mark.parametrize("was_saved", [False, True])
def test_a_rollout_that_is_archived_and_compressed_is_found_and_saved_once(palace, was_saved):
    recording = Codex().exchange("ok", "ok")
    if was_saved:
        palace.mine(embed=False)
    recording.exchange("ok", "ok")
    (moved := Codex.root() / f"archived_sessions/{recording.path.name}.zst").parent.mkdir()
    moved.write_bytes(zstandard.compress(recording.path.read_bytes()))
    recording.path.unlink()
    palace.mine(embed=False)
    assert said(palace, recording) == ["ok"] * 4


def test_a_damaged_compressed_rollout_is_reported(palace):
    recording = Codex().exchange("Hello")
    packed = zstandard.compress(recording.path.read_bytes())
    recording.path.with_suffix(".jsonl.zst").write_bytes(packed[:-20])
    recording.path.unlink()
    assert palace.mine(embed=False).cut_off == [f"{recording.path}.zst"]
