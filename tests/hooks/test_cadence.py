import subprocess
import sys
import time
from pathlib import Path

import pytest

from mempalace.agents import registry
from mempalace.core.locks import mine_palace_lock
from mempalace.store import features
from tests.support.inspecting import said, snapshot
from tests.support.running import (
    ROOT,
    decision,
    finish_hook,
    hook,
    payload,
    run,
    run_in_terminal,
    start_hook,
    wait_for_background,
)

EVERY_THIRD = {"MEMPAL_SAVE_INTERVAL": "3"}
ALWAYS = {"MEMPAL_SAVE_INTERVAL": "1"}


def test_stop_makes_the_text_searchable_at_once(palace, session):
    assert hook("stop", session.exchange("Where is the walrus?")) == {}
    assert palace.search("walrus")[0].session_id == session.session


def test_a_checkpoint_comes_after_so_many_human_messages(model, palace, session):
    checkpoints = []
    for _ in range(7):
        session.exchange("Go on").bash("ls", "files").user("<command-name>/x</command-name>")
        checkpoints.append("systemMessage" in hook("stop", session, EVERY_THIRD))
        if checkpoints[-1]:
            assert palace.status().unembedded == 0
    assert checkpoints == [False, False, True, False, False, True, False]


def test_the_default_interval_is_fifteen_for_each_session(new_session):
    first, second = new_session().exchanges(14), new_session().exchanges(14)
    assert hook("stop", first) == hook("stop", second) == {}
    assert list(hook("stop", first.exchanges(1))) == ["systemMessage"]


def test_a_checkpoint_never_downloads_the_model(session, home, monkeypatch):
    monkeypatch.delenv("HF_HUB_OFFLINE")
    message = hook("stop", session.exchanges(1), ALWAYS)["systemMessage"]
    assert "searchable by keyword" in message
    assert "mempalace mine" in message
    assert not (home / "hf").exists()


def test_a_checkpoint_does_not_wait_for_the_palace_lock(model, palace, session):
    with mine_palace_lock(palace.path):
        assert "a running mine" in hook("stop", session.exchanges(1), ALWAYS)["systemMessage"]
    assert palace.status().unembedded == 1
    assert hook("stop", session, ALWAYS) == {}


def test_a_checkpoint_hands_a_backlog_to_the_detached_mine(model, palace, session, monkeypatch):
    from mempalace.jobs import __main__

    monkeypatch.setattr(__main__, "_CHECKPOINT_SECONDS", 0)
    assert "in the background" in __main__.checkpoint(
        palace.config, str(session.exchanges(40).path)
    )
    wait_for_background(palace.path)
    assert palace.status().unembedded == 0


def test_a_checkpoint_can_ask_for_a_diary_entry(session):
    loud = {**ALWAYS, "MEMPAL_SILENT_SAVE": "0"}
    answer = hook("stop", session.exchanges(1), loud)
    assert answer["decision"] == "block"
    assert "diary" in answer["reason"]
    assert hook("stop", session, loud) == {}


def test_a_stop_after_a_block_touches_nothing(session, home):
    before = snapshot(home) | {session.path: session.exchanges(20).path.read_bytes()}
    assert hook("stop", session, stop_hook_active=True) == {}
    assert snapshot(home) == before


def test_a_disabled_stop_saves_nothing_but_moves_the_watermark(palace, session):
    disabled = {**EVERY_THIRD, "MEMPAL_STOP_HOOK_DISABLE": "1", "MEMPAL_SILENT_SAVE": "0"}
    assert hook("stop", session.exchanges(5), disabled) == {}
    assert palace.sessions() == []
    assert hook("stop", session.exchanges(2), EVERY_THIRD) == {}
    assert len(said(palace, session)) == 14
    assert "systemMessage" in hook("stop", session.exchanges(1), EVERY_THIRD)


@pytest.mark.parametrize("trigger", ["manual", "auto"])
def test_precompact_always_makes_a_checkpoint_and_never_blocks(model, palace, session, trigger):
    env = {"MEMPAL_SILENT_SAVE": "0", "MEMPAL_STOP_HOOK_DISABLE": "1"}
    for count in (1, 2):
        assert hook("precompact", session.exchanges(1), env, trigger=trigger) == {}
        assert (palace.status().drawers, palace.status().unembedded) == (count, 0)


def test_session_end_saves_and_leaves_embedding_to_a_detached_mine(model, palace, session):
    assert hook("session-end", session.exchanges(2)) == {}
    assert len(said(palace, session)) == 4
    wait_for_background(palace.path)
    assert palace.status().unembedded == 0


def test_session_start_catches_up_on_sessions_that_no_hook_saw(palace, new_session):
    lost = new_session().exchange("Killed before any hook")
    hook("session-start", new_session("/work/other"), source="startup")
    wait_for_background(palace.path)
    assert said(palace, lost)[0] == "Killed before any hook"


def test_a_line_too_long_for_a_hook_goes_to_the_detached_mine(palace, session):
    hook(
        "stop",
        session.exchange("Show the log.").write(session.record("progress", data="x" * 10**7)),
    )
    assert (Path(palace.path) / "background.lock").exists()
    wait_for_background(palace.path)
    assert said(palace, session) == ["Show the log.", "Noted."]


def test_a_backlog_too_long_for_a_hook_goes_to_the_detached_mine(palace, session):
    from mempalace.hooks import saving

    with saving.open_ledger(palace.config) as ledger:
        saving.save(
            ledger,
            palace.config,
            registry.DEFAULT.history(str(session.exchanges(5000).path)),
            seconds=0,
        )
    assert (Path(palace.path) / "background.lock").exists()
    wait_for_background(palace.path)
    assert len(said(palace, session)) == 10_000


@pytest.mark.parametrize("earlier_reply", ["Something else.", "Done."])
def test_a_reply_that_lands_150_ms_after_stop_is_saved_by_that_stop(palace, session, earlier_reply):
    hook("stop", session.exchange("First", earlier_reply))
    process = start_hook("stop", payload(session.prompt("Next"), last_assistant_message="Done."))
    time.sleep(0.15)
    session.reply("Done.")
    assert finish_hook(process) == {}
    assert said(palace, session) == ["First", earlier_reply, "Next", "Done."]


def test_a_reply_that_never_lands_holds_nothing_up(palace, session):
    assert hook("stop", session.prompt("Hi"), last_assistant_message="Lost") == {}
    assert said(palace, session) == ["Hi"]


@pytest.mark.parametrize(
    "arguments",
    [
        "hook run --hook stop --harness claude-code --palace P",
        "--palace P hook stop",
        "--palace=P hook stop --unheard-of",
    ],
)
def test_other_spellings_of_a_hook(session, home, arguments):
    assert decision(run(*arguments.split(), input=payload(session.exchanges(1))).stdout) == {}
    assert "1 session" in run("status", "--palace", home / "P").stdout


@pytest.mark.parametrize("script", ["stop", "precompact", "session_end", "session_start"])
def test_the_scripts_in_hooks_save(palace, session, script):
    command = [sys.executable, ROOT / "hooks" / f"{script}.py"]
    decision(subprocess.check_output(command, input=payload(session.exchanges(1)), text=True))
    wait_for_background(palace.path)
    assert len(said(palace, session)) == 2


def test_a_saving_stop_imports_nothing_slow(session):
    session.exchange("Café at https://example.org, password=hunter22")
    result = run("hook", "stop", input=payload(session), env={"PYTHONPROFILEIMPORTTIME": "1"})
    modules = [line.rpartition("|")[2].strip() for line in result.stderr.splitlines()]
    ours = set(modules[modules.index("site") :])
    assert "mempalace.capture.save" in ours
    slow = {
        "click",
        "numpy",
        "filelock",
        "logging",
        "dataclasses",
        "subprocess",
        "pathlib",
    }
    assert not ours & slow


def test_a_saving_stop_loads_no_feature(session):
    session.exchange("Always use tabs.").bash("git commit -m Tabs", "[main 1a2b3c4] Tabs")
    result = run("hook", "stop", input=payload(session), env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "mempalace.store.filing" in loaded
    folders = tuple(name.removesuffix("feature") for name in features.FEATURE_MODULES)
    assert [name for name in loaded if name.startswith(folders)] == []


def test_typed_by_hand_it_saves_this_projects_latest_session(palace, new_session, home):
    (home / "shop/.git").mkdir(parents=True)
    (home / "shop/src").mkdir()
    new_session(home / "shop").exchange("Older")
    time.sleep(0.02)
    latest = new_session(home / "shop").exchange("Latest")
    new_session("/work/other").exchange("Another project")

    status, output = run_in_terminal("hook", "stop", cwd=home / "shop/src")
    assert status == 0
    assert f"Saved 2 messages of session {latest.session}" in output
    assert [session.title for session in palace.sessions()] == ["Latest"]
    assert "Nothing new" in run_in_terminal("hook", "stop", cwd=home / "shop")[1]
    status, output = run_in_terminal("hook", "stop", cwd=home / "tmp")
    assert (status, "has no session for" in output) == (1, True)


@pytest.mark.parametrize(
    ("name", "advice"), [("prompt", "needs the agent's payload"), ("stpo", "Name a hook")]
)
def test_typed_by_hand_a_hook_that_does_not_save_is_refused(name, advice):
    status, output = run_in_terminal("hook", name)
    assert (status, advice in output) == (1, True)
