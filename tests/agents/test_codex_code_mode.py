"""Codex's calls within `exec` scripts, with events for commands (0.177) and without (0.144)."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mempalace.agents.codex import scripts
from tests.support.agent_histories import Codex, new_id
from tests.support.inspecting import assert_sound, every_byte, query
from tests.support.running import run

SUMMARY = "[main 1a2b3c4] Add cone 6\n 1 file changed, 1 insertion(+)\n"
COMMIT = 'git commit -am "Add cone 6"'
PATCH = "*** Begin Patch\n*** Update File: glaze.py\n@@\n-four\n+six\n*** End Patch\n"
DIFF = "@@ -1 +1 @@\n-four\n+six\n"
URL = "https://git.example.org/pottery/kiln/pull/7"
COMPLETED = "Script completed"


class CodeMode(Codex):
    def start(self, code):
        made = {"type": "custom_tool_call", "name": "exec", "input": code}
        self.call = new_id()
        self.add("response_item", made | {"call_id": self.call})

    def wait(self, cell):
        made = {"type": "function_call", "name": "wait", "call_id": new_id()}
        self.call = made["call_id"]
        self.add("response_item", made | {"arguments": json.dumps({"cell_id": cell})})

    def end(self, *printed, state=COMPLETED):
        texts = [f"{state}\nWall time 0.1 seconds\nOutput:\n", *printed]
        output = [{"type": "input_text", "text": each} for each in texts]
        answer = {"type": "custom_tool_call_output", "call_id": self.call, "output": output}
        self.add("response_item", answer)

    def ran(self, command, output, code, process="71", folder=""):
        self.completed(
            "CommandExecution",
            id=f"exec-{new_id()}",
            process_id=process,
            command=["/bin/bash", "-lc", command],
            cwd=f"file://{self.folder}{folder}",
            status="failed" if code else "completed",
            aggregated_output=output,
            exit_code=code,
        )

    def patched(self, **changes):
        changes = {f"{self.folder}/{name}.py": change for name, change in changes.items()}
        event = {"type": "patch_apply_end", "call_id": f"exec-{new_id()}", "success": True}
        self.add("event_msg", event | {"status": "completed", "changes": changes})


def command(line, printing="r.output"):
    return f"const r = await tools.exec_command({{cmd: {json.dumps(line)}}}); text({printing});"


def poll(process, chars=""):
    given = json.dumps({"session_id": process, "chars": chars})
    return f"text(JSON.stringify(await tools.write_stdin({given})))"


def whole(output, **ending):
    return json.dumps({"chunk_id": "a1", "wall_time_seconds": 0.1, **ending, "output": output})


@pytest.fixture
def codex(home):
    recording = CodeMode()
    recording.prompt("Mend the glaze tests, and commit.")
    return recording


@pytest.fixture
def work(palace, codex):
    def read():
        palace.mine(codex.path, embed=False)
        return palace.work(codex.session)

    return read


def runs(work):
    return [(c.input["cmd"], c.outcome, c.exit_code) for c in work.calls if c.action == "run"]


def test_a_script_of_one_call_is_recorded_as_that_call(palace, codex, work):
    codex.add("response_item", {"type": "additional_tools", "role": "developer", "tools": []})
    codex.start(command("pytest -q"))
    codex.ran("pytest -q", "1 failed in 2.0s\n", 1)
    codex.end("1 failed in 2.0s\n")
    codex.start(f"const patch = {json.dumps(PATCH)};\ntext(await tools.apply_patch(patch));")
    changes = {f"{codex.folder}/glaze.py": {"type": "update", "unified_diff": DIFF}}
    codex.completed("FileChange", id="exec-1", status="completed", changes=changes)
    codex.end("{}")
    codex.start(command(COMMIT))
    codex.ran(COMMIT, SUMMARY, 0)
    codex.end(SUMMARY)
    done = work()
    assert [(c.name, c.outcome, c.exit_code) for c in done.calls] == [
        ("exec_command", "failed", 1),
        ("apply_patch", "passed", None),
        ("exec_command", "passed", 0),
    ]
    assert [(e.path, e.patch) for e in done.edits] == [(f"{codex.folder}/glaze.py", DIFF)]
    assert [each.sha for each in done.commits] == ["1a2b3c4"]
    assert len(palace.search("failed 2.0s", keyword=True)) == 1
    assert palace.status().unknown_records == {}


def test_events_tell_what_a_script_computed_and_did_not_print(codex, work):
    codex.start("for (const cmd of load('all')) await tools.exec_command({cmd}); text('done')")
    codex.ran("ruff check", "Found 1 error.", 1)
    codex.ran(COMMIT, SUMMARY, 0)
    codex.end("done")
    done = work()
    assert runs(done) == [("ruff check", "failed", 1), (COMMIT, "passed", 0)]
    assert [each.sha for each in done.commits] == ["1a2b3c4"]


def test_commands_that_run_together_may_end_in_any_order(codex, work):
    both = "tools.exec_command({cmd: 'make a'}), tools.exec_command({cmd: 'make b'})"
    codex.start(f"(await Promise.all([{both}])).forEach(r => text(r.output))")
    codex.ran("make b", "broken", 2)
    codex.ran("make a", "built", 0)
    codex.end("built", "broken")
    assert runs(work()) == [("make a", "passed", 0), ("make b", "failed", 2)]


A, B = (f"tools.exec_command({{cmd: 'make {name}'}})" for name in "ab")


@pytest.mark.parametrize("has_events", [True, False])
@pytest.mark.parametrize(
    "code",
    [
        f"const a = await {A}; const b = await {B}; text(b); text(JSON.stringify(a))",
        f"const [a, b] = await Promise.all([{A}, {B}]); text(b); text(a)",
        f"await Promise.all([{A}.then(r => text(r)), {B}.then(r => text(r))])",
    ],
)
def test_results_that_are_printed_in_another_order_are_not_swapped(codex, work, code, has_events):
    codex.start(code)
    if has_events:
        codex.ran("make a", "built", 0)
        codex.ran("make b", "broken", 2)
    codex.end(whole("broken", exit_code=2), whole("built", exit_code=0))
    expected = ["passed", "failed"] if has_events else ["unknown", "unknown"]
    assert [outcome for _, outcome, _ in runs(work())] == expected


def test_an_event_outweighs_what_a_script_printed(codex, work):
    codex.start(f"for (const r of (await Promise.all([{A}, {B}])).reverse()) text(r)")
    codex.ran("make a", "built", 0)
    codex.ran("make b", "broken", 2)
    codex.end(whole("broken", exit_code=2), whole("built", exit_code=0))
    assert runs(work()) == [("make a", "passed", 0), ("make b", "failed", 2)]


def test_results_that_are_printed_in_order_go_to_their_commands(codex, work):
    codex.start(f"const [a, b] = await Promise.all([{A}, {B}]); text(a); text(b)")
    codex.end(whole("built", exit_code=0), whole("broken", exit_code=2))
    assert runs(work()) == [("make a", "passed", 0), ("make b", "failed", 2)]


def test_one_command_in_two_folders_has_each_folders_outcome(codex, work):
    below = "tools.exec_command({cmd: 'make a', workdir: 'sub'})"
    codex.start(f"await Promise.all([{A}, {below}])")
    codex.ran("make a", "built", 0, folder="/sub")
    codex.ran("make a", "broken", 2)
    codex.end()
    assert runs(work()) == [("make a", "failed", 2), ("make a", "passed", 0)]


def test_a_patch_that_failed_does_not_take_the_event_of_the_next(codex, work):
    bad, good = (f"await tools.apply_patch({json.dumps(PATCH.replace('glaze', n))})" for n in "ab")
    codex.start(f"try {{ {bad} }} catch (e) {{ {good} }}")
    codex.patched(b={"type": "update", "unified_diff": DIFF})
    codex.end()
    assert [c.outcome for c in work().calls if c.action == "edit"] == ["unknown", "passed"]


def test_a_command_that_its_script_never_came_to_did_not_run(codex, work):
    codex.start(f"text(await {A}")
    codex.end("Script error:\nSyntaxError: missing ) after argument list", state="Script failed")
    codex.start(f"await {A}; await tools.apply_patch({json.dumps(PATCH)}); await {B}")
    codex.ran("make a", "built", 0)
    codex.end("Script error:\napply_patch verification failed", state="Script failed")
    assert [outcome for _, outcome, _ in runs(work())] == ["refused", "passed", "refused"]
    codex.ran("make b", "it was only slow", 0)
    assert runs(work())[-1] == ("make b", "passed", 0)


@pytest.mark.parametrize("has_event", [True, False])
def test_a_command_that_a_policy_rejected_did_not_run(codex, work, has_event):
    codex.start(command("rm -rf build"))
    if has_event:
        line = ["/bin/bash", "-lc", "rm -rf build"]
        codex.completed("CommandExecution", id="exec-1", command=line, status="failed")
    error = 'exec_command failed: CreateProcess { message: "Rejected(\\"not permitted\\")" }'
    codex.end(f"Script error:\n{error}", state="Script failed")
    assert runs(work()) == [("rm -rf build", "refused", None)]


@pytest.mark.parametrize(
    ("printing", "printed", "ending"),
    [
        ("r.output", ["Exit status is 3"], ("unknown", None)),
        ("r.output", ['{"exit_code":3}'], ("unknown", None)),
        ("r.output", [], ("unknown", None)),
        ("JSON.stringify(r)", [whole("no", exit_code=3)], ("failed", 3)),
        ("r", [whole("", exit_code=0)], ("passed", 0)),
        ("r", [whole("compiling", session_id=9)], ("unknown", None)),
        ("r.output); text(`EXIT=${r.exit_code}`", ["no\n", "EXIT=3"], ("failed", 3)),
        ("r.output); text(`EXIT=${r.exit_code}`", ["so far", "EXIT=undefined"], ("unknown", None)),
    ],
)
def test_without_events_an_exit_code_counts_only_if_printed(codex, work, printing, printed, ending):
    codex.start(command("make", printing))
    codex.end(*printed)
    assert runs(work()) == [("make", *ending)]


def test_how_a_script_ends_says_nothing_of_its_command(codex, work):
    codex.start(command("make mempalace"))
    codex.end("no rule")
    codex.start(command("make", "r.outptu.trim()"))
    codex.end("Script error:\nTypeError", state="Script failed")
    assert [outcome for _, outcome, _ in runs(work())] == ["unknown", "unknown"]


@pytest.mark.parametrize("code", ["try {{ {} }} catch (e) {{ text(e) }}", "if (load('go')) {}"])
def test_a_patch_that_may_not_have_been_applied_needs_its_event(codex, work, code):
    codex.start(code.format(f"await tools.apply_patch({json.dumps(PATCH)})"))
    codex.end()
    assert work().edits == []


def test_a_command_in_a_loop_counts_each_time(codex, work):
    codex.start(f"for (let i = 0; i < 2; i++) {{ {command('make')} }}")
    codex.ran("make", "broken", 2)
    codex.ran("make", "built", 0)
    codex.end("broken", "built")
    assert runs(work()) == [("make", "failed", 2), ("make", "passed", 0)]


def test_a_commit_is_found_in_the_joint_output_of_several_commands(codex, work):
    codex.start(command("git add -A") + command(COMMIT).replace("const r", "r"))
    codex.end("", SUMMARY)
    assert [each.sha for each in work().commits] == ["1a2b3c4"]


def test_a_slow_command_has_the_output_of_its_polls(palace, codex, work):
    codex.start(command(f"{COMMIT} && gh pr create --fill", "r"))
    codex.end(whole("running hooks", session_id=9))
    palace.mine(codex.path, embed=False)
    for number in range(40):
        codex.start(poll(9))
        codex.end(whole(SUMMARY if number == 2 else "", session_id=9))
    codex.start(poll(9))
    codex.end(state="Script running with cell ID 4")
    codex.wait("4")
    codex.end(whole(URL, exit_code=0))
    done = work()
    assert runs(done)[0][1:] == ("passed", 0) and len(runs(done)) == 1
    assert ([each.sha for each in done.commits], done.pull_requests) == (["1a2b3c4"], [URL])


def test_a_command_that_is_stopped_has_not_failed(codex, work):
    codex.start(command("npm run dev", "r"))
    codex.end(whole("ready", session_id=9))
    codex.start(poll(9, "\x03"))
    codex.end(whole("^C", exit_code=1))
    codex.start(command("npm run docs", "r"))
    codex.end(whole("ready", session_id=10))
    codex.ran("npm run docs", "ready", -1, "10")
    assert [outcome for _, outcome, _ in runs(work())] == ["interrupted", "interrupted"]


def test_each_file_of_a_patch_has_its_own_change_and_a_failed_patch_has_none(codex, work):
    script = f"text(await tools.apply_patch({json.dumps(PATCH)}))"
    codex.start(script)
    codex.end("Script error:\napply_patch verification failed: no such file", state="Script failed")
    codex.start(script)
    codex.patched(glaze={"unified_diff": DIFF}, kiln={"type": "add", "content": "hot\n"})
    codex.end("{}")
    done = work()
    assert [each.outcome for each in done.calls] == ["failed", "passed"]
    assert [each.patch for each in done.edits] == [DIFF, "@@ -0,0 +1,1 @@\n+hot\n"]


@pytest.mark.parametrize("has_event", [True, False])
def test_a_patch_may_be_sent_through_the_shell(codex, work, has_event):
    codex.start(command(f"apply_patch <<'EOF'\n{PATCH}EOF", "r"))
    if has_event:
        codex.patched(glaze={"unified_diff": DIFF})
    codex.end(whole("Success. Updated the following files:\nM glaze.py\n", exit_code=0))
    (edit,) = work().edits
    assert edit.path == f"{codex.folder}/glaze.py" and edit.patch.endswith("-four\n+six\n")


def test_an_mcp_call_has_the_answer_that_its_script_did_not_print(codex, work):
    codex.start("await tools.mcp__apps__github_create_pull_request({title: 'Lids'}); text('ok')")
    result = {"content": [{"type": "text", "text": "Done."}], "structuredContent": {"url": URL}}
    invocation = {"server": "apps", "tool": "github.create_pull_request", "arguments": {}}
    event = {"type": "mcp_tool_call_end", "call_id": "exec-1", "invocation": invocation}
    codex.add("event_msg", event | {"result": {"Ok": result}})
    codex.end("ok")
    assert work().pull_requests == [URL]


def test_what_only_an_event_said_is_forgotten_for_good(palace, codex, work):
    codex.start("await tools.exec_command({cmd: load('next')})")
    codex.ran("cat supplier.txt", "Marrowgate", 0)
    codex.end()
    work()
    run("forget", palace.search("Marrowgate", keyword=True)[0].id, "--yes")
    codex.path.write_bytes(codex.path.read_bytes())
    work()
    assert b"Marrowgate" not in every_byte(palace)
    assert_sound(palace)


def test_the_record_survives_an_export_and_a_rereading(palace, codex, work, tmp_path):
    codex.start(command(COMMIT, "r").replace("})", ", workdir: '../kiln'})"))
    codex.end(whole(SUMMARY, session_id=9))
    codex.start(poll(9))
    codex.end(whole("pushed", exit_code=0))
    codex.start("await tools.apply_patch(load('patch'))")
    codex.patched(glaze={"unified_diff": DIFF}, kiln={"type": "add", "content": "hot\n"})
    codex.end()
    done = work()
    assert (done.commits[0].folder, len(done.edits)) == ("/work/kiln", 2)
    (export := tmp_path / "export.jsonl").write_text(run("export").stdout)
    run("--palace", str(tmp_path / "other"), "import", str(export))
    assert type(palace)(tmp_path / "other").work(codex.session) == done
    query(palace, "UPDATE sessions SET reader = 2")
    run("reread")
    assert palace.work(codex.session) == done


@pytest.mark.parametrize(
    ("code", "arguments"),
    [
        (r"""tools.x({cmd: 'it\'s', "n": 1, tty: true,})""", {"cmd": "it's", "n": 1, "tty": True}),
        ("const d = 'a'; const cmd = `ls ${d}\\n` + d; tools['x']({cmd})", {"cmd": "ls a\na"}),
        ("const p = ['a', 'b'].join('\\n')\ntools.x(p)", "a\nb"),
        ("const t = 'a b'; tools.x(`-m ${JSON.stringify(t)}`)", '-m "a b"'),
        (r"tools.x('\ud83d\ude00 \u{1F600}')", "😀 😀"),
        ("// tools.y()\ntext('tools.z()'); tools.x({a: f(1, {b: 2}), c: [1]})", {"c": [1]}),
        ("let cmd = 'a'; cmd += 'b'; tools.x({cmd})", {}),
        ("tools.x({cmd: ok ? 'a' : 'b'})", {}),
    ],
)
def test_arguments_are_read_only_as_far_as_they_are_literal(code, arguments):
    assert [call[:2] for call in scripts.parse(code).calls] == [("x", arguments)]


PIECES = ["tools.x(", "const a =", "a", "${a}", ".join(", "\\u", *"{}[](),:;+'\"`\\/*\n1"]


@given(st.lists(st.sampled_from(PIECES), max_size=30))
def test_any_script_is_read(pieces):
    code = "".join(pieces)
    assert len(scripts.parse(code).calls) <= code.count("tools.x(")
