import json
import os
import shutil
import subprocess
import sys
import xml.etree.ElementTree as xml
from pathlib import Path

import pytest

from mempalace import Palace
from mempalace.core import platform
from mempalace.core.errors import PalaceError
from mempalace.install import task_scheduler
from tests.support.running import ROOT, run

with_cron = pytest.mark.skipif(platform.IS_WINDOWS, reason="Windows has no cron")
with_tasks = pytest.mark.skipif(not platform.IS_WINDOWS, reason="only Windows has Task Scheduler")


@pytest.fixture
def home_name():
    return "Zoë & Łukasz"


@pytest.fixture
def projects(home, new_session):
    for name in ("one", "two"):
        (home / name).mkdir()
    return [new_session(home / name).exchanges(1) for name in ("one", "two")]


def saved(*palaces):
    return [[each.session_id for each in Palace(path).sessions()] for path in palaces]


def run_cron(home):
    env = {"HOME": str(home), "PATH": "/usr/bin:/bin"}
    for line in (home / "crontab").read_text().splitlines():
        result = subprocess.run(line.split(" ", 5)[5], shell=True, env=env, capture_output=True)
        assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")


@with_cron
def test_each_palace_has_its_own_line(home, projects):
    run("install", "--cron", "--project", "one", "--palace", "other")
    run("install", "--project", "two")
    later = [type(each)(each.path.parents[1], each.cwd).exchanges(1) for each in projects]
    run_cron(home)
    assert [*map(set, saved(home / "other", None))] == [
        {each.session for each in pair} for pair in zip(projects, later, strict=True)
    ]
    run("install", "--project", "one", "--palace", "third")
    assert "other" not in (table := (home / "crontab").read_text()) and table.count("\n") == 2
    run("uninstall", "--project", "one")
    assert "--palace" not in (table := (home / "crontab").read_text()) and table.count("\n") == 1


@with_cron
def test_the_line_keeps_the_settings_and_shows_no_password(home, session, database, configure):
    configure(sync_wings=["shop"])
    env = {"MEMPALACE_SYNC_URL": database.url(), "MEMPALACE_MODEL": "./my model"}
    run("install", "--cron", "--no-backfill", env=env)
    assert f"MEMPALACE_MODEL='{home}/my model'" in (table := (home / "crontab").read_text())
    assert "horse" not in table
    (file,) = (home / ".mempalace/schedule").iterdir()
    assert file.stat().st_mode & 0o777 == 0o600

    session.time = None
    session.exchange("The walrus?")
    run_cron(home)
    assert "walrus" in database.everything()
    run("uninstall")
    assert not file.exists()


@with_cron
def test_a_missing_crontab_program_is_named(home, monkeypatch):
    monkeypatch.setenv("PATH", str(home / "empty"))
    with pytest.raises(PalaceError, match="There is no `crontab` program"):
        Palace.setup(None, None).plan_install(None, True, False)


@with_cron
def test_a_path_with_a_line_break_stays_out_of_the_crontab():
    with pytest.raises(PalaceError, match="line break"):
        Palace.setup("two\nlines", None).plan_install(None, True, False)


@pytest.fixture
def tasks(monkeypatch):
    """Stands in for `schtasks`, which would change this machine's own tasks."""
    tasks, really_run = {}, subprocess.run

    def pretend(command, **options):
        if command[0] != "schtasks":
            return really_run(command, **options)
        _, action, _, name, *rest = command
        if action == "/create":
            tasks[name] = xml.parse(rest[-1])
        status = name not in tasks
        if action == "/delete":
            tasks.pop(name, None)
        return subprocess.CompletedProcess(command, status, b"", b"")

    monkeypatch.setattr(task_scheduler.subprocess, "run", pretend)
    return tasks


@with_tasks
def test_each_palace_has_its_own_task(home, projects, tasks, monkeypatch):
    monkeypatch.setenv("MEMPALACE_BACKEND", "exact")
    for palace, project in (("my other", "one"), ("my other", "one"), (None, "two")):
        Palace.setup(palace, project).plan_install(None, True, False).apply()
    assert len(tasks) == 2
    for task in tasks.values():
        program, arguments = (task.findtext(f".//{{*}}{key}") for key in ("Command", "Arguments"))
        assert program.endswith('pythonw.exe"')
        subprocess.run(
            f"{program} {arguments}", check=True, creationflags=subprocess.DETACHED_PROCESS
        )
        variables = json.loads(
            Path(platform.split(arguments.partition("--environment")[2])[0]).read_bytes()
        )
        assert variables["MEMPALACE_BACKEND"] == "exact"
    assert saved(home / "my other", None) == [[each.session] for each in projects]

    Palace.setup(None, "one").plan_uninstall().apply()
    assert len(tasks) == 1
    tasks.clear()  # by the user
    Palace.setup(None, "two").plan_uninstall().apply()
    assert [path.read_bytes() for path in (home / ".mempalace/schedule").iterdir()] == [b""]


@with_tasks
def test_the_plugins_launcher_finds_an_installation(home, monkeypatch):
    monkeypatch.setenv("APPDATA", str(home))
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    shutil.copytree(ROOT / "plugin", home / "cache/copy")
    command = f'"{home / "cache/copy/hooks/run.cmd"}" --version'
    assert subprocess.check_output(command, shell=True).startswith(b"mempalace ")
