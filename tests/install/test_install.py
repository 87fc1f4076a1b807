import json
import os
import subprocess
import sys
import sysconfig
import venv

import pytest

from mempalace import Palace
from mempalace.agents.claude_code.hook_settings import our_commands
from tests.support.inspecting import said, snapshot
from tests.support.running import ROOT, hook, payload, run, run_in_terminal, wait_for_background

THEIRS = {
    "model": "opus é",
    "hooks": {
        "Stop": [{"hooks": [{"type": "command", "command": "mempalace hook run --hook stop"}]}],
        "PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "lint"}]}],
    },
}


@pytest.fixture
def settings(home):
    (home / ".claude").mkdir(exist_ok=True)
    (home / ".claude/settings.json").write_text(json.dumps(THEIRS))
    return home / ".claude/settings.json"


def commands(path, event):
    return [h["command"] for g in json.loads(path.read_text())["hooks"][event] for h in g["hooks"]]


def catch_up(palace, session):
    hook("session-start", session)
    wait_for_background(palace.path)
    run("mine", "--quiet")
    return {found.session_id for found in palace.sessions()}


def test_twice_is_once_and_uninstall_leaves_what_was_there(settings):
    settings.chmod(0o640)
    original = settings.read_bytes()
    run("install")
    once = settings.read_bytes()
    assert "already in" in run("install").stdout

    assert settings.read_bytes() == once
    assert settings.stat().st_mode & 0o777 == 0o640
    assert [path.read_bytes() for path in settings.parent.glob("*.bak")] == [original]
    assert commands(settings, "Stop")[0] == "mempalace hook run --hook stop"
    for event in ("SessionStart", "Stop", "StopFailure", "PreCompact", "SessionEnd"):
        assert sys.executable in commands(settings, event)[-1]
    run("uninstall")
    assert json.loads(settings.read_text()) == THEIRS


def test_an_entry_of_another_installation_is_replaced(settings):
    run("install")
    once = settings.read_text()
    settings.write_text(once.replace(sys.executable, "/old/python"))
    run("install")
    assert settings.read_text() == once


@pytest.mark.parametrize("text", ["{oops", "[]", '{"hooks": [1]}', '{"hooks": {"Stop": 1}}'])
@pytest.mark.parametrize("command", ["install", "uninstall"])
def test_a_file_that_we_cannot_parse_is_left_alone(settings, home, command, text):
    settings.write_text(text)
    before = snapshot(home)
    assert str(settings) in run(command, status=1).stderr
    assert snapshot(home) == before


def test_a_symlink_is_followed(settings, home):
    target = settings.rename(home / "dotfiles.json")
    settings.symlink_to(target)
    run("install")
    assert settings.is_symlink()
    assert len(commands(target, "Stop")) == 2


def test_dry_run_shows_the_change_and_makes_none(settings, home, session):
    session.exchanges(1)
    before = snapshot(home)
    output = run("install", "--dry-run", "--cron").stdout
    assert "hook precompact" in output
    assert "+17 * * * *" in output
    assert snapshot(home) == before


def test_uninstall_on_a_fresh_machine_writes_nothing(home):
    before = snapshot(home)
    assert "No hooks of ours" in run("uninstall").stdout
    assert snapshot(home) == before


def test_claudes_folder_is_remembered_for_cron(palace, home):
    from tests.support.transcripts import Transcript

    run("install", env={"CLAUDE_CONFIG_DIR": str(home / "elsewhere")})
    assert commands(home / "elsewhere/settings.json", "Stop")
    assert not (home / ".claude").exists()
    session = Transcript(home / "elsewhere/projects").exchanges(1)
    run("mine")
    assert len(said(palace, session)) == 2


def test_a_linked_project_folder_is_mined(palace, session, home):
    folder = session.exchanges(1).path.parent
    folder.symlink_to(folder.rename(home / "moved"))
    assert palace.mine(embed=False).messages == 2


def test_offline_it_warns_and_saves_the_history_with_a_progress_bar(palace, session):
    session.exchanges(2)
    status, output = run_in_terminal("install", typed="n\n")
    assert status == 0
    assert "could not be downloaded" in output
    assert "100%" in output
    assert len(said(palace, session)) == 4


def test_it_fetches_the_model_and_embeds_in_the_background(model, session, home, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(home / "empty-cache"))
    session.exchanges(2)
    assert "Embedding 2 drawers in the background" in run("install").stdout
    wait_for_background(Palace().path)
    assert Palace().status().unembedded == 0


def test_no_backfill_holds_for_later_mines(palace, new_session):
    old, touched = new_session().exchanges(1), new_session().exchanges(1)
    run("install", "--no-backfill")
    run("install", "--no-backfill")
    touched.path.touch()
    new = new_session(start=None).exchanges(1)
    assert catch_up(palace, new) == {new.session}
    assert "Skipped 2 files" in run("mine").stderr
    run("mine", old.path)
    assert len(palace.sessions()) == 2


def test_installing_again_keeps_the_history_out_until_it_is_asked_for(palace, session):
    session.exchanges(1)
    run("install", "--no-backfill")
    assert "--backfill saves them" in run("install").stdout
    assert catch_up(palace, session) == set()
    run("install", "--backfill")
    assert len(said(palace, session)) == 2


def test_installing_again_does_not_undo_a_nuke(palace, session):
    session.exchanges(1)
    run("install")
    run("nuke", "--yes")
    assert "`mempalace mine` saves it again" in run("install").stdout
    assert palace.sessions() == []


def test_installing_again_keeps_the_palace(palace, session, settings, home):
    run("install", "--palace", other := home / "my palace")
    once, _ = settings.read_text(), session.exchanges(1)
    assert run("install").stdout.count("already in") == 2
    assert settings.read_text() == once
    assert (len(Palace(other).sessions()), palace.sessions()) == (1, [])
    assert f"stays in {other}." in run("uninstall").stdout


def test_doctors_advice_does_not_widen_a_project_install(home):
    (project := home / "my app").mkdir()
    run("install", "--no-mcp", "--project", project)
    (project / ".claude/settings.local.json").unlink()
    fixes = {each.check: each.fix for each in Palace().maintenance.doctor()}
    assert fixes["hooks"] == fixes["mcp"] == f"mempalace install --project '{project}'"


@pytest.mark.parametrize(
    ("clone", "is_ours"),
    [("mempalace", True), ("mempalace-main", True), ("mempalace/.claude", False)],
)
def test_hooks_copied_from_the_example_are_known_by_their_folder(clone, is_ours):
    example = (ROOT / "settings.example.json").read_text().replace("to/mempalace", clone)
    assert len(our_commands(json.loads(example))) == 9 * is_ours


def test_a_project_install_covers_that_project_only(palace, new_session, home):
    for name in ("one", "two"):
        (home / name).mkdir()
    sessions = {name: new_session(home / name).exchanges(1) for name in ("one", "two", "three")}
    run("install", "--no-backfill", "--project", home / "one")
    run("install", "--project", cwd=home / "two")

    assert [path.name for path in (home / "two/.claude").iterdir()] == ["settings.local.json"]
    assert not (home / ".claude/settings.json").exists()
    assert catch_up(palace, sessions["two"]) == {sessions["two"].session}
    assert "Still installed" in run("uninstall", "--project", home / "two").stdout
    assert json.loads((home / "two/.claude/settings.local.json").read_text()) == {}


@pytest.fixture
def two_projects(home, new_session):
    for name in ("one", "two"):
        (home / name).mkdir()
    return [new_session(home / name).exchanges(1) for name in ("one", "two")]


def saved(palace):
    run("mine", "--quiet", "--palace", palace.path)
    return [found.session_id for found in palace.sessions()]


def test_each_palace_keeps_to_its_own_projects(palace, two_projects, home):
    run("install", "--project", home / "one", "--palace", other := home / "other")
    run("install", "--project", home / "two")
    assert [saved(Palace(other)), saved(palace)] == [[each.session] for each in two_projects]
    assert "Nothing to change" in run("install", "--project", home / "one", "--dry-run").stdout


def test_a_project_takes_on_a_wider_no_backfill(palace, two_projects, home):
    run("install", "--no-backfill")
    assert "stay out" in run("install", "--project", home / "one").stdout
    assert saved(palace) == []
    run("install", "--project", home / "one", "--backfill")
    assert saved(palace) == [two_projects[0].session]


def test_a_projects_no_backfill_outlives_its_install(palace, two_projects, home):
    run("install", "--project", home / "one", "--no-backfill")
    run("install")
    run("uninstall", "--project", home / "one")
    assert saved(palace) == [two_projects[1].session]
    run("install", "--backfill")
    assert len(saved(palace)) == 2


def test_an_uninstalled_project_is_not_kept_up_to_date(palace, two_projects, home):
    for name in ("one", "two"):
        run("install", "--project", home / name)
    run("uninstall", "--project", home / "one")
    for session in two_projects:
        session.exchange("And later?")
    saved(palace)
    assert [len(said(palace, session)) for session in two_projects] == [2, 4]
    run("install", "--project", home / "one")
    assert len(said(palace, two_projects[0])) == 4


def test_the_cron_line_runs_silently_and_leaves_other_lines(session, home):
    theirs = "MAILTO=me\n\n0 3 * * * backup\n"
    (home / "crontab").write_text(theirs)
    for _ in range(2):
        run("install", "--cron", "--palace", home / "100% mine")
    ours = (home / "crontab").read_text().removeprefix(theirs)
    assert ours.count("\n") == 1

    session.exchanges(1)
    assert "%" not in ours.replace("\\%", "")
    command = ours.split(" ", 5)[5].replace("\\%", "%")
    env = {"HOME": str(home), "PATH": "/usr/bin:/bin", "HF_HUB_OFFLINE": "1"}
    result = subprocess.run(command, shell=True, env=env, capture_output=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")
    assert len(Palace(home / "100% mine").sessions()) == 1
    run("uninstall")
    assert (home / "crontab").read_text() == theirs


def test_a_crontab_that_cannot_be_read_is_not_replaced(home):
    (home / "bin/crontab").write_text("#!/bin/sh\necho denied >&2; exit 1\n")
    before = snapshot(home)
    assert "denied" in run("install", "--cron", status=1).stderr
    assert snapshot(home) == before


def test_hooks_work_from_a_path_with_a_space_in_a_hostile_project(palace, session, settings, home):
    folder = home / "my tool's env"
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "ours.pth").write_text(f"{ROOT}\n{sysconfig.get_path('purelib')}\n")
    subprocess.run([folder / "bin/python", "-m", "mempalace", "install"], check=True)
    project = home / "project"
    project.mkdir()
    for name in ("mempalace.py", "json.py", "python", "python3"):
        (project / name).write_text("#!/bin/false\nraise SystemExit(2)")
        (project / name).chmod(0o755)

    env = {"HOME": str(home), "PATH": f"{project}{os.pathsep}/bin", "PYTHONPATH": str(project)}
    output = subprocess.check_output(
        commands(settings, "Stop")[-1],
        shell=True,
        cwd=project,
        env={**env, "MEMPAL_SAVE_INTERVAL": "1"},
        input=payload(session.exchanges(1)),
        text=True,
    )
    assert "searchable by keyword" in output
    assert len(said(palace, session)) == 2


def test_a_broken_config_does_not_keep_the_hooks_in(settings, home):
    run("install")
    (home / ".mempalace/config.json").write_text("{oops")
    assert "config.json" in run("uninstall").stderr
    assert json.loads(settings.read_text()) == THEIRS
    assert (home / ".mempalace/config.json").read_text() == "{oops"


def test_the_mcp_server_is_registered_and_removed(home):
    state, theirs = (
        home / ".claude.json",
        {"userID": "x", "mcpServers": {"other": {"command": "o"}}},
    )
    state.write_text(json.dumps(theirs))
    run("install", "--no-mcp")
    assert json.loads(state.read_text()) == theirs
    run("install")
    assert json.loads(state.read_text())["mcpServers"]["mempalace"]["command"] == sys.executable
    run("uninstall")
    assert json.loads(state.read_text()) == theirs


def test_another_programs_server_of_our_name_is_left_alone(home):
    theirs = json.dumps({"mcpServers": {"mempalace": {"command": "mempalace-mcp"}}})
    (home / ".claude.json").write_text(theirs)
    assert "another MCP server" in run("install").stderr
    run("uninstall")
    assert (home / ".claude.json").read_text() == theirs


def test_pointing_the_hooks_elsewhere_is_called_an_update():
    assert run("install").stdout.count("added to") == 2
    assert run("install", "--palace", "other").stdout.count("updated in") == 2
