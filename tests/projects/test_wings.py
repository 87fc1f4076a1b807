"""A project is its repository, not its path."""

import shutil
import subprocess

import pytest

from mempalace import PalaceError
from tests.support.repositories import git, new_repository
from tests.support.running import run, run_json


@pytest.fixture
def wing_of(palace, new_session):
    def mined(folder, palace=palace, **fields):
        session = new_session(folder, **fields).exchange("Hi")
        palace.mine(session.path, embed=False)
        return palace.session(session.session).wing

    return mined


@pytest.fixture
def repository(home):
    return new_repository(home / "code/shop")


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


@pytest.mark.parametrize("new_place", ["archive/shop", "archive/store"])
def test_a_moved_repository_keeps_its_wing(wing_of, palace, repository, home, new_place):
    wing_of(repository)
    (home / "archive").mkdir()
    moved = repository.rename(home / new_place)
    palace.notes.add("Refunds need approval.", wing="shop")
    assert "Refunds need approval." in run("wake-up", cwd=moved).stdout
    assert wing_of(moved) == "shop"


def test_clones_share_a_wing_however_the_remote_is_spelled(wing_of, palace, home):
    remotes = ["git@example.org:Acme/shop.git", "https://me:hunter2@example.org/acme/shop"]
    clones = [new_repository(home / name, url) for name, url in zip("ab", remotes, strict=True)]
    other = new_repository(home / "c/a", "git@example.org:rival/shop.git")
    assert [*map(wing_of, [*clones, other])] == ["a", "a", "c/a"]
    assert palace.wings.find("a").remotes == ["example.org/acme/shop"]


def test_another_repository_in_the_same_folder_gets_its_own_wing(wing_of, home):
    first = wing_of(new_repository(home / "app", "git@example.org:a/one.git"))
    shutil.rmtree(home / "app")
    assert wing_of(new_repository(home / "app", "git@example.org:b/two.git")) != first


@pytest.mark.parametrize(
    "worktree", ["cli/.worktrees/2", "cli/.worktrees/fix/src", "cli.worktrees/2", "cli/pkg/api"]
)
@pytest.mark.parametrize("is_first", [False, True])
def test_a_repository_that_is_not_on_disk_is_one_wing(wing_of, palace, worktree, is_first):
    for folder in sorted(["cli", worktree], reverse=is_first):
        wing_of(f"/Users/dev/{folder}")
    assert palace.status().wings == {"cli": 2}


def test_a_removed_worktree_beside_its_repository(wing_of, palace, configure, repository):
    git(repository, "worktree", "add", "../shop-tax")
    git(repository, "worktree", "remove", "../shop-tax")
    assert wing_of(repository.with_name("shop-tax"), gitBranch="shop-tax") == "shop"
    git(repository, "branch", "-M", "main")
    git(repository, "branch", "feature/admin")
    assert wing_of(repository.with_name("shop-admin")) == "shop-admin"


def test_a_plain_project_takes_in_its_subfolders_but_a_container_does_not(wing_of, home):
    folders = [home / name for name in ("thesis", "thesis/figures", "work", "work/taxes")]
    for folder in folders:
        folder.mkdir()
    assert [wing_of(folder, gitBranch="") for folder in folders] == [
        *("thesis", "thesis", "work", "taxes")
    ]


def test_a_session_resumed_in_a_renamed_folder_is_restored_there(palace, session):
    session.exchange("Hi")
    palace.mine(embed=False)
    folder = session.path.parent.rename(session.path.parent.with_name("-work-store"))
    session.path, session.cwd = folder / session.path.name, "/work/store"
    session.exchange("Again")
    palace.mine(embed=False)
    shutil.rmtree(folder)
    assert "cd /work/store" in run("restore", session.session).stdout
    assert session.path.exists() and [*palace.status().wings] == ["shop"]


def test_wings_are_listed_renamed_and_merged(wing_of, palace):
    for folder in ("/work/shop", "/work/till"):
        wing_of(folder)
    note = palace.notes.add("Refunds need approval.", wing="till", room="policy")
    assert "/work/till" in run("wings").stdout
    run("wings", "rename", "shop", "store")
    assert "till (1 session)" in run("wings", "merge", "till", "store", "--dry-run").stdout
    assert len(palace.wings.every()) == 2
    run("wings", "merge", "till", "--into", "store")
    (wing,) = run_json("wings", "list")
    assert (wing["name"], wing["sessions"], wing["drawers"]) == ("store", 2, 3)
    assert sorted(wing["former_names"]) == ["shop", "till"]
    assert [*map(wing_of, ["/work/shop", "/work/till"])] == ["store", "store"]
    assert palace.search("refunds", wing="till", keyword=True)[0].id == note.drawer_id


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda wings: wings.rename("shop", "till"), "merge them"),
        (lambda wings: wings.rename("shop", " "), "printable"),
        (lambda wings: wings.rename("shp", "store"), "shp"),
        (lambda wings: wings.merge("shop", into="shop"), "name only the others"),
    ],
)
def test_a_wrong_change_is_refused(wing_of, palace, change, cause):
    wings = [*map(wing_of, ["/work/shop", "/work/till"])]
    with pytest.raises(PalaceError, match=cause):
        change(palace.wings)
    assert sorted(palace.status().wings) == wings
