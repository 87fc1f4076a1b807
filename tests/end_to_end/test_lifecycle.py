"""From install to uninstall, in a home with an awkward name. CI runs this on Windows too."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import pytest

from mempalace import Palace, PalaceError
from mempalace.agents.claude_code.hook_settings import HOOKS
from mempalace.core import locks, platform
from mempalace.core.project_folders import find_project
from mempalace.screen.excluded_folders import _gone_folders
from tests.support.inspecting import assert_sound, every_byte, said
from tests.support.running import (
    decision,
    payload,
    run,
    run_json,
    start_hook,
    wait_for_background,
    wait_until,
)
from tests.support.transcripts import Transcript

TEXT = "Złoty, 円 and 🦭\r\nkeep \x1a their bytes"


@pytest.fixture
def home_name():
    return "Zoë O'Łukasz"


@pytest.fixture
def project(home):
    (home / "my café/.git").mkdir(parents=True)
    (home / "my café/src").mkdir()
    return home / "my café"


@pytest.fixture
def fire(home, project):
    """Runs an event's hook from the settings, as the client does."""

    def fire(event, session, env=None, **fields):
        settings = json.loads((home / ".claude/settings.json").read_bytes())
        (hook,) = settings["hooks"][event][0]["hooks"]
        result = subprocess.run(
            [hook["command"], *hook["args"]] if "args" in hook else hook["command"],
            shell="args" not in hook,
            input=payload(session, hook_event_name=event, **fields).encode(),
            env={**os.environ, **(env or {})},
            cwd=project,
            capture_output=True,
            timeout=120,
        )
        assert (result.returncode, result.stderr) == (0, b"")
        return decision(result.stdout)

    return fire


def test_install_every_hook_and_uninstall(palace, new_session, project, home, fire):
    file = project / "src" / "cart.py"
    file.write_text("cents")
    old = new_session(project / "src").prompt("Never use floats for prices.")
    old.tool("Edit", {"file_path": str(file), "old_string": "float", "new_string": "cents"}, "ok")
    old.reply("Prices are whole cents now, because floats round badly.")
    run("install")
    assert "already in" in run("install").stdout
    session, unhooked = new_session(project), new_session(project).exchange("No hook saw this")

    context = fire("SessionStart", session)["hookSpecificOutput"]["additionalContext"]
    assert "Never use floats" in context
    wait_for_background(palace.path)
    assert said(palace, unhooked) == ["No hook saw this", "Noted."]
    for event in ("Stop", "StopFailure", "PreCompact", "SessionEnd"):
        answer = fire(event, session.exchange(event, TEXT), {"MEMPAL_SAVE_INTERVAL": "1"})
        assert event != "Stop" or "searchable by keyword" in answer["systemMessage"]
        wait_for_background(palace.path)
        assert said(palace, session)[-2:] == [event, TEXT]
    fire("UserPromptSubmit", session, prompt="Why are prices whole cents and not floats?")
    fire("PostToolUse", session, tool_name="Read", tool_input={"file_path": str(file)})
    fire("PostToolUseFailure", session, tool_name="Bash", tool_input={"command": "ls"}, error="no")
    # On a busy machine, recall gives up before it has an answer.
    wait_until(lambda: "floats" in str(fire("SubagentStart", session, agent_id=str(time.time()))))
    assert len(HOOKS) == 9, "fire the new one too"
    assert not (home / ".mempalace/hooks.log").exists()

    assert {each.wing for each in palace.sessions()} == {"my café"}
    for spelling in (file, "src/cart.py", os.path.join("src", "cart.py")):
        assert palace.search(file=str(spelling))[0].session_id == old.session
    assert "floats round badly" in run("why", file, cwd=project).stdout
    states = {each["check"]: each["state"] for each in run_json("doctor")}
    assert {states[name] for name in ("hooks", "mcp", "ledger", "transcripts")} == {"ok"}
    run("uninstall")
    assert json.loads((home / ".claude/settings.json").read_bytes()) == {}


def test_mine_search_forget_and_restore(palace, new_session, project, home):
    kept = new_session(project).exchange("Which sign?", TEXT).spill("make", "built\n" * 900)
    kept.subagent().exchange("Look for the marmot")
    gone = new_session(project).exchange("The walrus?")
    run("mine", "--no-embed")
    assert "Złoty, 円 and 🦭" in run("search", "--keyword", "złoty").stdout
    assert palace.search("marmot", keyword=True)[0].session_id == kept.session
    assert run_json("verify")["matching"] == 4

    run("forget", gone.session, "--yes")
    palace.mine(embed=False)
    wait_until(lambda: b"walru" not in every_byte(palace))

    files = {path: path.read_bytes() for path in kept.path.parent.rglob("*") if path.is_file()}
    for path in files:
        path.unlink()
    del files[gone.path]
    run("restore", kept.session)
    assert {path: path.read_bytes() for path in files} == files


def test_parallel_saves(palace, new_session, project):
    sessions = [new_session(project) for _ in range(4)]

    def talk(session):
        for number in range(2):
            run("hook", "stop", input=payload(session.exchange(f"Question {number}?")))

    with ThreadPoolExecutor(5) as pool:
        mining = pool.submit(run, "mine", "--no-embed")
        list(pool.map(talk, sessions))
        mining.result()
    for session in sessions:  # a Stop that found the ledger busy left its text to the next
        run("hook", "stop", input=payload(session))
        wait_for_background(palace.path)
        assert said(palace, session) == ["Question 0?", "Noted.", "Question 1?", "Noted."]
    assert_sound(palace)


def test_killed_saves(palace, new_session, project):
    session, log = new_session(project), Path(palace.path, "palace.sqlite3-wal")
    for delay in (0, 0.02, 0.1):
        before = log.stat().st_mtime_ns if log.exists() else 0
        with start_hook("stop", payload(session.exchanges(300, f"round {delay}"))) as hook:

            def is_writing(before=before, hook=hook):
                try:
                    return log.stat().st_size and log.stat().st_mtime_ns != before
                except OSError:
                    return hook.poll() is not None

            wait_until(is_writing)
            time.sleep(delay)
            hook.kill()
    wait_for_background(palace.path)
    palace.mine(embed=False)
    assert len(said(palace, session)) == 1800
    assert_sound(palace)


def test_a_palace_can_be_moved_and_mended(palace, new_session, project, home):
    palace.mine(new_session(project).exchange("Which sign?", TEXT).path, embed=False)
    run("import", "-", "--no-embed", "--palace", home / "ü #1", input=run("export").stdout)
    palace.maintenance.backup(str(home / "copy"))
    with open(Path(palace.path, "palace.sqlite3"), "r+b") as ledger:
        ledger.seek(8192)
        ledger.write(b"\xff" * 64)
    assert palace.maintenance.repair().kept
    for each in (palace, Palace(home / "ü #1"), Palace(home / "copy")):
        assert TEXT in each.search("sign", keyword=True)[0].text
    run("nuke", "--yes")
    assert palace.sessions() == []


def test_exclusions_and_a_projects_files(configure, new_session, project, home):
    palace = configure(exclude=[str(home / "secret")])
    new_session(home / "secret" / "deep").exchange("The walrus?")
    (project / ".gitignore").write_text("/src/built/\n")
    (project / "src/built").mkdir()
    for name in ("src/cart.py", "src/built/cart.py"):
        (project / name).write_text("marmot = 1")
    palace.mine(embed=False)
    palace.mine(project, embed=False)
    assert palace.sessions() == []
    assert [Path(hit.source_file) for hit in palace.search("marmot", keyword=True)] == [
        project / "src/cart.py"
    ]


@pytest.mark.parametrize(
    "folder", ["/", "C:\\", "c:\\gone\\away", "Q:\\no\\drive", "/home/elsewhere/shop"]
)
def test_the_search_for_a_projects_root_ends(palace, folder):
    expected = folder.replace("\\", "/").lower()
    assert find_project(folder, palace.config).root.lower() == expected


def test_the_search_for_an_excluded_worktree_ends(monkeypatch):
    monkeypatch.setattr(os.path, "isdir", lambda path: False)  # so that no machine is asked
    assert len([*islice(_gone_folders("//server/share/gone"), 10)]) < 10


def test_a_pause_covers_a_transcript_outside_the_agents_folder(palace, home):
    session = Transcript("", path=home / "talks/a.jsonl").exchange("Saved", "Yes")
    palace.mine(session.path, embed=False)
    palace.pause()
    palace.mine(session.exchange("Off the record").path, embed=False)
    assert said(palace, session) == ["Saved", "Yes"]


def test_dates_before_1970_and_after_3000(palace, session):
    palace.mine(session.exchange("The landing in 1969?").path, embed=False)
    assert palace.search("landing in July 1969", keyword=True, since="1950-01-01")
    for day in (days := ["1965-03-01", "3100-01-01"]):
        palace.facts.add("bond", "pays", day, valid_from=day)
    assert sorted(fact.valid_from for fact in palace.facts.timeline()) == days


def test_search_by_meaning_through_an_index(model, configure, new_session, project):
    palace = configure(vector_backend="chroma")
    new_session(project).exchange("What do walruses eat?", "Clams.").exchanges(2)
    assert palace.mine().embedded == 3
    assert palace.status().index_size and not palace.status().warnings
    assert "walruses" in palace.search("diet of arctic mammals")[0].text


def test_a_lock_passes_to_a_child_and_ends_with_it(home):
    python, variables = platform.child_python()
    lock = locks.claim(path := str(home / "lock"))
    command, pipe = [python, "-c", "print(flush=True); input()"], subprocess.PIPE
    options = {"stdin": pipe, "stdout": pipe, "env": os.environ | variables}
    with platform.start_detached(command, [lock], **options) as child:
        os.close(lock)
        child.stdout.readline()
        assert locks.is_locked(path) and locks.claim(path) is None
        child.kill()
    wait_until(lambda: not locks.is_locked(path))


def test_readers_share_a_palace_and_keep_a_repair_out(home):
    with (
        locks.palace_folder_lock(str(home), 0),
        locks.palace_folder_lock(str(home), 0),
        pytest.raises(PalaceError, match="in use"),
        locks.palace_folder_lock(str(home), 0, shared=False),
    ):
        pass


def test_a_hook_does_not_wait_for_input_that_never_ends():
    with start_hook("stop", '{"session_id": ') as hook:
        assert (hook.wait(60), hook.stdout.read()) == (0, "{}\n")


def test_another_agents_hook_runs_in_a_shell(palace, home):
    run("install", "--agent", "gemini", "--no-mcp", "--palace", home / "my palace")
    settings = json.loads((home / ".gemini/settings.json").read_bytes())
    line = settings["hooks"]["SessionEnd"][0]["hooks"][0]["command"]
    assert platform.split(line)[-1] == (home / "my palace").as_posix()
    assert subprocess.check_output(f"{line} --check", shell=True, input=b"{}").strip() == b"{}"


def test_the_mcp_server_answers(palace, new_session, project):
    palace.mine(new_session(project).exchange("Which sign?", TEXT).path, embed=False)
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    call = {"name": "mempalace_search", "arguments": {"query": "złoty"}}
    requests = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": call},
    ]
    command, pipe = [sys.executable, "-m", "mempalace", "mcp"], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, encoding="utf-8") as server:
        for request in requests:
            print(json.dumps({"jsonrpc": "2.0", **request}), file=server.stdin, flush=True)
            answer = json.loads(server.stdout.readline()) if "id" in request else None
    assert "🦭" in answer["result"]["content"][0]["text"]
