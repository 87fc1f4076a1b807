import json
import os
import shutil
import socket
import subprocess
import sys

import psutil
import pytest

from mempalace import Palace, PalaceError
from tests.support.inspecting import every_byte
from tests.support.running import ROOT, free_port, missing, run, run_json

MOCK = [sys.executable, str(ROOT / "tests/support/mock_llm.py"), "{host}", "{port}"]
RULE = {"rule": "Keep the walrus shop's prices as Decimal.", "quote": "prices in the walrus shop"}
GOOD = {"reply": {"conclusion": "The walrus shop uses Decimal.", "rules": [RULE]}}


@pytest.fixture
def scripted(configure, home, session):
    """Gives a palace with one session, whose model follows these steps."""
    session.exchange("Which type for prices in the walrus shop?", "Let's use Decimal.")
    session.exchange("And lunch?", "Soup.")

    def prepare(*steps, **settings):
        (home / "script.json").write_text(json.dumps(steps))
        palace = configure(llm={"command": [*MOCK, str(home)], "port": free_port(), **settings})
        palace.mine(embed=False)
        return palace

    yield prepare
    Palace().llm.stop()


def requests(home):
    return [*map(json.loads, (home / "requests.jsonl").read_text().splitlines())]


def starts(home):
    return [*map(int, (home / "starts").read_text().split())]


def is_alive(pid):
    return psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE


def test_compress_with_a_model_learns_and_marks_its_digest(scripted, session, home):
    palace = scripted({"reply": f"<think>{{}}</think>```json\n{json.dumps(GOOD['reply'])}\n```"})
    output = run("compress", "--llm", env={"MEMPALACE_LLM_API_KEY": "k"}).stdout
    assert "Digested 1 session" in output and "a model wrote 1" in output
    assert requests(home)[0]["key"] == "Bearer k" and not is_alive(*starts(home))

    assert [line.text for line in palace.digest(session.session).lines] == [
        GOOD["reply"]["conclusion"]
    ]
    assert "written by the model mock" in run("show", session.session, "--digest").stdout
    assert palace.sessions()[0].gist_model == "mock"
    assert [rule.text for rule in palace.rules(wing="shop")] == [RULE["rule"]]
    assert palace.compress(llm=True).sessions == palace.compress().sessions == []
    assert palace.learn().sessions == []


def test_a_deletion_takes_the_models_words_too(scripted):
    palace = scripted(GOOD)
    palace.compress(llm=True)
    palace.forget(palace.search("walrus")[0].id)
    assert palace.rules(wing="shop") == [] and b"walrus" not in every_byte(palace)


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        ({"sleep": 60}, "gave no answer in 1 s"),
        ({"status": 500}, "answered with the status 500"),
        ({"body": []}, "did not answer as an OpenAI-compatible server"),
        ({"body": {"choices": [{"message": {"content": None}}]}}, "answered with no text"),
        ({"reply": "I am sorry."}, "was not the JSON"),
        ({"status": 400, "body": "exceeds the context size"}, "does not fit the context"),
        ({"die": True}, "cannot be reached"),
    ],
)
def test_a_failure_falls_back_and_says_so(scripted, session, home, step, reason):
    palace = scripted(step, timeout=1 if "sleep" in step else 60)
    warning = run("compress", "--llm").stderr
    assert "fell back to the quoted digest for 1 session" in warning and reason in warning
    assert (palace.sessions()[0].gist, palace.sessions()[0].gist_model) == ("Soup.", None)
    assert len(starts(home)) == 1 + ("die" in step) and not any(map(is_alive, starts(home)))


def test_it_recovers_from_a_death_a_refused_schema_and_a_short_context(scripted, session, home):
    session.exchanges(300)
    too_long = {"status": 400, "body": "maximum context length"}
    palace = scripted({"die": True}, {"status": 400}, too_long, GOOD, context=2048)
    assert palace.compress(llm=True).model_written == 1
    first, _, _, last, *_ = requests(home)
    assert "response_format" in first and "response_format" not in last
    prompts = [each["messages"][1]["content"] for each in (first, last)]
    assert 1.7 * len(prompts[1]) <= len(prompts[0]) < 3 * 2048 and "walrus" in prompts[1]


def test_the_server_by_hand(scripted, home):
    palace = scripted(GOOD)
    assert "Not running" in run("llm", "status").stdout
    assert "Ready at http://127.0.0.1:" in run("llm", "start").stdout
    assert "Already running" in run("llm", "start").stdout
    (pid,) = starts(home)
    assert os.getsid(pid) == pid
    assert palace.compress(llm=True).model_written == 1
    status = run_json("llm", "status")
    assert (status["ready"], status["pid"]) == (True, pid)
    assert "POST /v1/chat/completions" in (home / ".mempalace/llm.log").read_text()
    run("llm", "restart")
    assert [*map(is_alive, starts(home))] == [False, True]
    assert run("llm", "stop").stdout + run("llm", "stop").stdout == "Stopped.\nNot running.\n"
    assert not any(map(is_alive, starts(home)))


def test_stop_spares_a_process_that_has_reused_the_pid(scripted, home):
    palace, state = scripted(GOOD), home / ".mempalace/llm.json"
    palace.llm.start()
    recorded = json.loads(state.read_text())
    palace.llm.stop()
    with subprocess.Popen(["sleep", "60"], start_new_session=True) as stranger:
        state.write_text(json.dumps(recorded | {"pid": stranger.pid}))
        assert not palace.llm.status().running and not palace.llm.stop()
        assert stranger.poll() is None
        stranger.kill()


def test_what_keeps_it_from_starting_is_named(scripted, home):
    exits = [sys.executable, "-c", "exit('no such weights')"]
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        faults = {
            f"Port {port} is in use": {"port": port},
            "There is no program 'no-such-server'": {"command": "no-such-server --port {port}"},
            "ended before it was ready (no such weights)": {"command": exits},
            "was not ready on port": {"command": ["sleep", "60"], "start_timeout": 1},
            "listened on 0.0.0.0": {"command": [*MOCK[:2], "0.0.0.0", "{port}", str(home)]},
            'names no "model"': {"command": None, "preset": "vllm"},
            'has no setting "prot"': {"prot": 1},
        }
        for words, settings in faults.items():
            palace = scripted(GOOD, **settings)
            with pytest.raises(PalaceError) as refusal:
                palace.llm.start()
            assert words in str(refusal.value)
    assert not any(map(is_alive, starts(home)))
    report = scripted(GOOD, command=["no-such-server"]).compress(llm=True)
    assert "no program" in report.fell_back[report.sessions[0]]


def test_another_host_needs_consent_by_name(configure):
    assert "names no server" in run("llm", "start", status=1).stderr
    for settings in ({}, {"allow_host": "other.invalid"}):
        configure(llm={"url": "https://localhost.invalid/v1", **settings})
        assert "which is not this machine" in run("compress", "--llm", status=1).stderr
    configure(llm={"url": "https://localhost.invalid/v1", "allow_host": "localhost.invalid"})
    run("compress", "--llm", "--dry-run")


def test_the_whole_path_with_a_real_model_under_llama_cpp(hub, configure, monkeypatch):
    if programs := os.environ.get("TEST_LLAMA_BIN"):
        monkeypatch.setenv("PATH", programs, prepend=os.pathsep)
    monkeypatch.setenv("LLAMA_ARG_THREADS", "1")  # its threads spin, and other tests need a core
    if not shutil.which("llama-server"):
        missing("there is no `llama-server` on the PATH or in TEST_LLAMA_BIN")
    if not (weights := hub / "SmolLM2-135M-Instruct.gguf").exists():
        subprocess.run([sys.executable, ROOT / "tests/support/gguf_model.py", weights], check=True)
    palace = configure(llm={"preset": "llama.cpp", "model": str(weights), "port": free_port()})
    palace.mine(ROOT / "examples/history", embed=False)

    report = palace.compress(llm=True, wing="bakery")

    assert report.model_written >= 1 and not palace.llm.status().running
    for session in set(report.sessions) - report.fell_back.keys():
        digest = palace.digest(session)
        assert digest.model == weights.name
        assert {palace.drawer(line.drawer_id).drawer.session_id for line in digest.lines} == {
            session
        }


def test_a_salvage_keeps_what_the_model_wrote(scripted, session):
    palace = scripted(GOOD)
    palace.compress(llm=True)
    before = palace.digest(session.session), palace.rules(wing="shop")
    with open(f"{palace.path}/palace.sqlite3", "r+b") as file:
        file.write(bytes(4096))
    assert palace.maintenance.repair().kept
    assert (palace.digest(session.session), palace.rules(wing="shop")) == before
    assert before[0].model and before[1]
