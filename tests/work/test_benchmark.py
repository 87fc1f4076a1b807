"""The benchmark's own count from raw transcripts, and how it is matched with the work record."""

import json
import subprocess
import sys

from benchmarks import raw_work
from benchmarks.work_record import Ours, match
from tests.support.running import ROOT
from tests.support.transcripts import Transcript, line

PULL = "https://github.com/acme/shop/pull/"
TICKET = "https://github.com/acme/shop/issues/3"


def counted(folder):
    items, _, _ = raw_work.count(folder)
    return [(item.kind, item.names[-1], item.shas) for item in items]


def test_only_what_claude_code_really_did_is_counted_and_only_once(tmp_path):
    chat = Transcript(tmp_path).prompt("Ship the cart.")
    chat.bash("git commit -m 'Add a cart'", "[main 1111111] Add a cart")
    amended = "[main 2222222] Add the cart\n Date: Mon Mar 2 13:00:02 2026 +0100"
    chat.bash("git commit --amend -m 'Add the cart'", amended)
    chat.bash("grep -A1 'git commit' old.log", "[main 3333333] Quoted")
    chat.bash("git commit -q -F - <<'EOF'\nAdd a till\nEOF\ngit log -1", "4444444 Add a till")
    chat.tool("Bash", {"command": "git commit -m 'Broken'"}, "Exit code 1", is_error=True)
    chat.bash("gh pr create --fill", f"a pull request already exists:\n{PULL}1")
    chat.tool("mcp__github__create_pull_request", {}, json.dumps({"url": f"{PULL}2"}))
    chat.tool("mcp__github__issue_write", {"method": "update"}, TICKET + "0")
    chat.bash("gh api repos/acme/shop/issues -f title=Slow", json.dumps({"html_url": TICKET}))
    chat.tool("Edit", {"file_path": "/work/shop/no.py"}, "Not found", is_error=True)
    chat.tool("Write", {"file_path": "/work/shop/cart.py"}, "File created")
    chat.fork()
    assert [(kind, name, set(shas)) for kind, name, shas in counted(tmp_path)] == [
        ("commits", "Add the cart", {"1111111", "2222222"}),
        ("commits", "Add a till", {"4444444"}),
        ("edits", "/work/shop/cart.py", set()),
        ("pull requests", f"{PULL}2", set()),
        ("tickets", TICKET, set()),
    ]


def test_a_codex_script_gets_its_patches_and_the_output_that_later_calls_collect(tmp_path):
    script = """text(await tools.exec_command({cmd: "git add .\\ngit commit -m 'Add a cart'"}))"""
    poll = "text(await tools.write_stdin({session_id: 7}))"
    done = json.dumps({"exit_code": 0, "output": "[main 1111111] Add a cart\r\n"})
    payloads = [
        {"type": "custom_tool_call", "call_id": "a", "name": "exec", "input": script},
        {"type": "patch_apply_end", "call_id": "x", "success": True, "changes": {"/cart.py": {}}},
        {"type": "patch_apply_end", "call_id": "y", "success": False, "changes": {"/no.py": {}}},
        {"type": "custom_tool_call_output", "call_id": "a", "output": '{"session_id":7}'},
        {"type": "custom_tool_call", "call_id": "b", "name": "exec", "input": poll},
        {"type": "custom_tool_call_output", "call_id": "b", "output": "Running with cell ID 4"},
        {"type": "function_call", "call_id": "c", "name": "wait", "arguments": '{"cell_id":"4"}'},
        {"type": "function_call_output", "call_id": "c", "output": [{"text": done}]},
    ]
    records = [{"type": "session_meta", "payload": {"id": "s"}}]
    records += [{"payload": payload} for payload in payloads]
    stamped = (record | {"timestamp": "2026-03-02T12:00:00.000Z"} for record in records)
    (tmp_path / "s.jsonl").write_bytes(b"".join(map(line, stamped)))
    assert counted(tmp_path) == [("commits", "Add a cart", ["1111111"]), ("edits", "/cart.py", [])]


def test_equal_totals_do_not_hide_a_repeat_and_a_miss(tmp_path):
    chat = Transcript(tmp_path).prompt("Ship it.")
    chat.bash("git commit -m 'One'", "[main 1111111] One")
    shortened = {"stdout": "[main 2222222] Two"}
    chat.tool("Bash", {"command": "git commit -m 'Two'"}, "ok", toolUseResult=shortened)
    ours = [Ours("commits", chat.session, "One", "1111111") for _ in range(2)]
    missed = match(ours, raw_work.count(tmp_path)[0])
    assert [item.shas for item in missed] == [["2222222"]]
    assert [mine.is_repeat for mine in ours] == [False, True]


def test_the_benchmark_mines_a_project_and_compares(tmp_path):
    chat = Transcript(tmp_path / "shop" / "transcripts").prompt("Ship the cart.")
    chat.bash("git commit -m 'Add a cart'", "[main 1111111] Add a cart")
    command = [sys.executable, "-m", "benchmarks.work_record", tmp_path / "shop", "--sample", "1"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert ["commits", "1", "1", "0", "0"] in [row.split() for row in done.stdout.splitlines()]
    assert f"commits: 1111111 Add a cart  session {chat.session}" in done.stdout
