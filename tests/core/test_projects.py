import shutil
import subprocess

import pytest


@pytest.fixture
def wing_of(palace, new_session):
    def mined(folder, palace=palace):
        session = new_session(folder).exchange("Hi")
        palace.mine(session.path, embed=False)
        return palace.session(session.session).wing

    return mined


@pytest.fixture
def repository(home):
    path = home / "code/shop"
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.org"]
    subprocess.run(["git", "init", "-q", path], check=True)
    subprocess.run(["git", *identity, "commit", "-qm", "x", "--allow-empty"], cwd=path, check=True)
    return path


def test_subfolders_and_worktrees_fold_into_their_repository(wing_of, repository):
    subprocess.run(["git", "worktree", "add", "-q", "../feature"], cwd=repository, check=True)
    folders = ["", "apps/web", "../feature/src", ".claude/worktrees/deleted"]
    assert {wing_of(repository / folder) for folder in folders} == {"shop"}


def test_a_deleted_repository_keeps_its_wing(wing_of, repository):
    wing_of(repository)
    shutil.rmtree(repository)
    assert wing_of(repository / "apps/web") == "shop"


def test_a_session_stays_where_it_started(palace, session):
    session.exchange("Hi").prompt("Moved", cwd="/elsewhere")
    palace.mine(embed=False)
    assert palace.status().wings == {"shop": 2}


def test_a_name_is_qualified_only_when_taken(wing_of):
    folders = ["/job/app", "/personal/app", "/job/app", "/app"]
    assert [wing_of(folder) for folder in folders] == ["app", "personal/app", "app", "app-2"]


def test_a_home_under_git_is_not_every_project(wing_of, home):
    (home / ".git").mkdir()
    assert wing_of(home / "notes") == "notes"


def test_aliases_name_and_merge_wings(wing_of, configure):
    palace = configure(wing_aliases={"/work/front": "shop", "/work/front/docs": "manual"})
    folders = ["/work/shop", "/work/front/src", "/work/front/docs"]
    assert [wing_of(folder, palace) for folder in folders] == ["shop", "shop", "manual"]


def test_a_windows_path_is_named_by_its_last_part(wing_of):
    assert wing_of("C:\\Users\\dev\\shop") == "shop"
