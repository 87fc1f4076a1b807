"""Every command, piece of advice and agent keeps to the palace that was installed."""

import json
import shlex
import tomllib

import pytest

from mempalace import Palace
from mempalace.core.commands import adapt_advice
from mempalace.core.config import Config
from tests.support.agent_histories import ClaudeCode, Codex, Copilot, Gemini, Pi, Qwen
from tests.support.mcp import McpServer
from tests.support.opencode_history import Opencode
from tests.support.running import hook, payload, run, run_json, wait_for_background

AGENTS = (ClaudeCode, Codex, Gemini, Opencode, Copilot, Qwen, Pi)
each_agent = pytest.mark.parametrize("writer", AGENTS, ids=lambda writer: writer.agent)


def install(agent=None, palace=None, project=None):
    Palace.setup(palace, project, agent).plan_install(None, False, True).apply()


def palaces(home):
    return sorted(path.parent.name for path in home.rglob("palace.sqlite3"))


def astray(palace=None):
    return [each for each in Palace(palace).maintenance.doctor() if "the palace /" in each.detail]


def follow(advice, **options):
    return run(*shlex.split(advice)[1:], **options)


@pytest.mark.parametrize("by_flag", [True, False])
def test_what_names_no_palace_uses_the_installed_one(home, new_session, by_flag):
    first = new_session().exchange("Where is the walrus?")
    flag, env = ["--palace", "vault"], {"MEMPALACE_PALACE_PATH": "vault"}
    output = run("install", *flag) if by_flag else run("install", env=env)
    assert f"The palace is {home / 'vault'}." in output.stdout
    assert Palace().path == str(home / "vault")
    assert run_json("search", "walrus")[0]["session_id"] == first.session
    run("forget", first.session, "--yes")

    (home / ".claude/settings.json").write_text("{}")
    run("hook", "stop", "--plugin", input=payload(new_session().exchanges(1)))
    Codex().exchange("And the otter?")
    run("install", "--agent", "codex", "--cron")
    for path in (Codex.root() / "hooks.json", Codex.root() / "config.toml", home / "crontab"):
        assert str(home / "vault") in path.read_text()
    follow(next(each.fix for each in Palace().maintenance.doctor() if each.check == "hooks"))
    run("mine")
    assert palaces(home) == ["vault"] and len(Palace().sessions()) == 2
    assert astray() == []


def test_the_order_is_flag_environment_file_project_and_all_projects(home, monkeypatch):
    (home / "shop/src").mkdir(parents=True)
    install(palace="wide")
    install(palace="own", project="shop")
    assert Config().palace == str(home / "wide")
    monkeypatch.chdir(home / "shop/src")
    assert Config().palace == str(home / "own")
    install("pi")
    assert Config().installed["agents"]["pi"]["palace"] == str(home / "wide")
    Config().store("palace_path", "~/file")
    assert Config().palace == str(home / "file")
    monkeypatch.setenv("MEMPALACE_PALACE_PATH", str(home / "variable"))
    assert Config().palace == str(home / "variable")
    assert Config(home / "flag").palace == str(home / "flag")


def test_there_are_two_ways_back_to_the_default(home):
    default = str(home / ".mempalace/palace")
    run("install", "--agent", "claude-code", "--agent", "pi", "--palace", "vault")
    note = run("install", "--palace", "~/.mempalace/palace").stderr
    assert Palace().path == default and [each.check for each in astray()] == ["pi"]
    follow(note.partition("pi still saves into another palace; run `")[2].partition("`")[0])
    assert astray() == []
    run("install", "--palace", "vault")
    run("uninstall")
    assert Palace().path == default


def test_no_mine_copies_what_goes_to_another_palace(home, new_session):
    (home / "shop").mkdir()
    session = new_session(home / "shop").exchanges(1)
    run("install", "--project", "shop", "--palace", "own")
    run("mine")
    assert Palace().sessions() == []
    (found,) = astray()
    assert found.fix == f"mempalace doctor --palace {home / 'own'}"
    follow(found.fix)

    Codex().exchange("Hello")
    run("install", "--agent", "codex", "--palace", "work")
    run("mine", cwd=home / "shop")
    run("mine")
    assert [each.session_id for each in Palace("own").sessions()] == [session.session]
    assert [each.client for each in Palace("work").sessions()] == ["codex"]


def test_a_project_with_its_own_palace_stays_out_of_the_wider_one(home, new_session):
    (shop := home / "shop").mkdir()
    inside = {new_session(shop).exchanges(1).session, Codex(str(shop)).exchange("Hi").session}
    outside = {new_session().exchanges(1).session, Codex().exchange("Hello").session}
    run("install", "--project", "shop", "--palace", "own")
    run("install", "--agent", "claude-code", "--agent", "codex", cwd=shop)
    for folder in (home, shop):
        run("mine", "--scheduled", cwd=folder)
    assert {each.session_id for each in Palace("own").sessions()} == inside
    assert {each.session_id for each in Palace().sessions()} == outside


@each_agent
def test_doctor_fails_when_hooks_use_another_palace(writer, home):
    install(writer.agent, "vault")
    assert astray() == []
    assert {each.state for each in astray("other")} == {"fault"}
    Config().store("palace_path", "~/other")
    follow(astray()[0].fix)
    assert astray() == []

    Config().store("install", {})
    assert astray("vault")


@each_agent
def test_doctor_fails_when_only_the_server_uses_another_palace(writer, home):
    install(writer.agent, "vault")
    path = home / ".claude.json" if writer is ClaudeCode else writer.root() / writer.servers
    head, _, tail = path.read_text().rpartition("/vault")
    path.write_text(f"{head}/other{tail}")
    (found,) = astray()
    assert found.state == "fault" and str(home / "other") in found.detail
    follow(found.fix)
    assert astray() == []


def test_doctor_fails_when_only_this_shell_names_the_palace(monkeypatch):
    install()
    monkeypatch.setenv("MEMPALACE_PALACE_PATH", "vault")
    follow(astray()[0].fix)
    monkeypatch.delenv("MEMPALACE_PALACE_PATH")
    assert astray("vault") == astray() == []


def test_the_model_is_found_without_the_environment_and_no_password_is_written(home, monkeypatch):
    given = {"HF_HOME": "cache", "MEMPALACE_MODEL_PATH": "files", "MEMPALACE_MODEL": "a/b"}
    given |= {"MEMPALACE_BACKEND": "exact", "MEMPALACE_SYNC_URL": "postgresql://me:horse@db/x"}
    with monkeypatch.context() as patch:
        for name, value in given.items():
            patch.setenv(name, value)
        install("codex", "vault")
    monkeypatch.delenv("HF_HOME")
    install("pi")
    config = Config()
    assert (config.hub_cache, config.model_path) == (f"{home}/cache/hub", f"{home}/files")
    assert (config.model, config.backend) == ("a/b", "exact")
    assert Config("other").backend == "auto"
    assert not any(b"horse" in path.read_bytes() for path in home.rglob("*") if path.is_file())
    entry = tomllib.loads((Codex.root() / "config.toml").read_text())["mcp_servers"]["mempalace"]
    assert {*given, "MEMPALACE_PALACE_PATH"} <= {*entry["env_vars"]}

    config.store("vector_backend", "chroma")
    monkeypatch.setenv("MEMPALACE_MODEL_PATH", "")
    install("pi")
    assert (Config().backend, Config().model_path) == ("chroma", "")


def test_hooks_that_name_no_palace_follow_the_installed_one(home):
    install("codex")
    install(palace="vault")
    Codex().exchange("Hello").hook("stop")
    assert palaces(home) == ["vault"] and astray() == []


def test_notices_errors_and_notes_name_a_palace_that_the_environment_chose(home, session):
    side, env = home / "side", {"MEMPALACE_PALACE_PATH": "side"}
    assert f"`mempalace install --palace {side}`" in run("sessions", env=env).stderr
    every_turn = env | {"MEMPAL_SAVE_INTERVAL": "1"}
    notice = hook("stop", session.exchange("The walrus?"), every_turn)["systemMessage"]
    assert f"`mempalace mine --palace {side}`" in notice
    wait_for_background(side)
    with McpServer(env=env) as server:
        assert f"mine --palace {side}" in json.dumps(server("search", query="walrus")["notes"])
        with (side / "palace.sqlite3").open("r+b") as file:
            file.write(b"\xa5" * 100)
        advice = f"`mempalace repair --palace {side}`"
        assert advice in server.error("search", query="walrus")
    assert advice in hook("stop", session.exchanges(1), env)["systemMessage"]
    assert advice in run("sessions", env=env, status=1).stderr


@pytest.mark.parametrize(
    ("advice", "phrased"),
    [
        ("mempalace install --agent pi", "mempalace install --agent pi --palace v"),
        ("Run `mempalace sync --again`.", "Run `mempalace sync --again --palace v`."),
        ("Run `mempalace doctor --palace w`.", None),
        ("Run `mempalace unpause`.", None),
        ("mempalace has saved this.", None),
    ],
)
def test_any_command_in_advice_gets_the_palace(advice, phrased):
    assert adapt_advice(advice, "v") == (phrased or advice)


@pytest.mark.parametrize("first", [None, "old"])
def test_a_new_palace_keeps_out_what_was_forgotten_in_the_last(home, new_session, first):
    forgotten, kept = (new_session().exchange(text) for text in ("The walrus", "The okapi"))
    install(palace=first)
    Palace().mine(embed=False)
    Palace().forget(forgotten.session)
    install(palace="vault")
    Palace().mine(embed=False)
    assert [each.session_id for each in Palace(home / "vault").sessions()] == [kept.session]
