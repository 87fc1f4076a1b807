"""Work belongs to the repository in which it happened, and a file to its checkout."""

import pytest

from tests.support.edits import commit, edit
from tests.support.repositories import git, new_repository
from tests.support.running import run

URL = "https://git.example.org/acme/kiln/pull/7"


@pytest.fixture
def kiln(home, new_session, monkeypatch):
    folder = new_repository(home / "studio/kiln", "git@git.example.org:acme/kiln.git")
    (folder / "limit.py").write_text("new\n")
    new_session(folder).exchange("Is it warm?")
    monkeypatch.chdir(folder)
    return folder


def work_in(palace, wing):
    return {
        entry.session_id: ([c.sha for c in entry.commits], entry.pull_requests, entry.files)
        for entry in palace.log(wing=wing)
    }


def test_work_from_a_folder_above_is_found_in_the_repository(palace, kiln, new_session):
    above = new_session(kiln.parent).prompt("Raise the firing limit for porcelain")
    edit(edit(above, "kiln/limit.py"), "notes.md")
    above.bash("cd kiln && git commit -am Raise", "[main 1a2b3c4] Raise")
    palace.mine(embed=False)
    for target in ("limit.py", "limit.py:1", "1a2b3c4"):
        (change,) = palace.why(target)
        assert "porcelain" in change.request.text
        assert (change.files, change.commit.sha) == (["limit.py"], "1a2b3c4")
    assert work_in(palace, "kiln")[above.session] == (["1a2b3c4"], [], ["limit.py"])
    assert work_in(palace, "studio")[above.session][0] == ["1a2b3c4"]


def test_work_in_a_repository_next_door_is_not_the_projects(palace, kiln, new_session):
    shop = new_session(new_repository(kiln.parent / "shop")).prompt("Raise both of the limits")
    edit(edit(shop, "limit.py"), f"{kiln}/limit.py")
    shop.bash("git -C ../kiln commit -am Kiln", "[hot 1111111] Kiln")
    shop.tool("mcp__github__create_pull_request", {}, URL)
    commit(shop, "Shop", "2222222")
    palace.mine(embed=False)
    assert work_in(palace, "shop")[shop.session][:2] == (["2222222"], [])
    assert work_in(palace, "kiln")[shop.session] == (["1111111"], [URL], ["limit.py"])
    assert [(each.commit.sha, each.edits) for each in palace.why("limit.py")] == [("1111111", 1)]
    assert [each.files for each in palace.why("2222222", wing="shop")] == [["limit.py"]]
    assert [c.folder for c in palace.work(shop.session).commits] == [str(kiln), None]
    told = run("wake-up", "--wing", "shop").stdout
    assert "2222222" in told and "1111111" not in told and URL not in told


def test_git_bash_names_the_same_folder_as_windows(palace, new_session):
    session = new_session("C:\\code\\shop").prompt("Commit it")
    session.bash("cd /c/code/shop && git commit -am Lids", "[main 1a2b3c4] Lids")
    session.bash("cd /c/code/shop && pytest", "1 passed")
    palace.mine(embed=False)
    assert [each.folder for each in palace.log()[0].commits] == [None]
    assert [each.command for each in palace.how("test")] == ["pytest"]


def test_a_shell_that_stays_in_another_folder_commits_there(palace, session):
    session.prompt("Try it out")
    session.cwd = "/work/scratch"
    commit(session, "Fixture")
    palace.mine(embed=False)
    assert "Fixture (in /work/scratch)" in run("log").stdout
    assert palace.log()[0].branch == "main"


@pytest.mark.parametrize(
    ("started", "moved"),
    [
        (".worktrees/alex/ticket-9", ".worktrees/alex/ticket-9"),
        (".worktrees/alex/ticket-9/src", ".worktrees/alex/ticket-9/src"),
        (".", ".worktrees/alex/ticket-9"),
    ],
)
def test_a_deleted_worktree_may_have_a_name_of_several_parts(palace, new_session, started, moved):
    edit(new_session().prompt("Round the total"), "src/cart.py")
    later = new_session(f"/work/shop/{started}".removesuffix("/."), start="2026-03-03T09:00")
    later.prompt("Round it once").cwd = f"/work/shop/{moved}"
    edit(later, "/work/shop/.worktrees/alex/ticket-9/src/cart.py")
    palace.mine(embed=False)
    assert [each.files for each in palace.why("src/cart.py", wing="shop")] == [["src/cart.py"]] * 2


def test_a_worktree_on_disk_may_lie_anywhere(palace, kiln, new_session):
    git(kiln, "worktree", "add", "trees/a/b")
    git(kiln, "worktree", "add", "../hot")
    visiting = new_session(kiln).prompt("Raise the limit on both branches")
    edit(edit(visiting, "trees/a/b/limit.py"), f"{kiln.parent}/hot/limit.py")
    palace.mine(embed=False)
    assert [(each.files, each.edits) for each in palace.why("limit.py")] == [(["limit.py"], 2)]


@pytest.mark.parametrize("line", ["worktree add -b fix {} origin/main", "worktree remove {}"])
def test_a_worktree_that_an_agent_named_stays_the_projects_when_it_is_gone(
    palace, kiln, new_session, line
):
    session = new_session(kiln).prompt("Raise the firing limit for porcelain")
    edit(session, f"{kiln.parent}/hot/limit.py")
    session.bash("cd ../hot && git commit -am Raise", "[fix 1a2b3c4] Raise")
    session.bash("cd ../hot && pytest", "1 passed").bash("git " + line.format("../hot"), "")
    session.bash("cd ../shop && git worktree add ../cold", "")
    session.tool("Bash", {"command": "git worktree add ../taken"}, "Exit code 128", is_error=True)
    edit(edit(session, f"{kiln.parent}/cold/a.py"), f"{kiln.parent}/taken/a.py")
    palace.mine(embed=False)
    commits, _, files = work_in(palace, "kiln")[session.session]
    assert (commits, files[0]) == (["1a2b3c4"], "limit.py") and "a.py" not in files
    assert [(each.commit.sha, each.commit.folder) for each in palace.why("limit.py")] == [
        ("1a2b3c4", None)
    ]
    assert [each.command for each in palace.how("test")] == ["pytest"]


def test_a_session_in_a_subfolder_of_a_deleted_worktree_names_files_from_the_top(
    palace, kiln, new_session
):
    (kiln / "web").mkdir()
    (kiln / "web/limit.py").write_text("new\n")
    git(kiln, "worktree", "add", "../hot")
    (kiln.parent / "hot/web").mkdir()
    edit(new_session(kiln.parent / "hot/web").prompt("Raise the limit of the page"), "limit.py")
    palace.mine(embed=False)
    git(kiln, "worktree", "remove", "../hot")
    assert [each.files for each in palace.why("web/limit.py")] == [["web/limit.py"]]
    assert palace.why("limit.py") == []


def test_commits_and_pull_requests_of_two_repositories_are_not_mixed(palace, kiln, new_session):
    shop = new_session(new_repository(kiln.parent / "shop")).prompt("Update both of the projects")
    commit(edit(edit(shop, "cart.py"), f"{kiln}/limit.py"), "Update", "1111111")
    line = f'KILN={kiln}; cd "$KILN" && git commit -am Update && gh pr create'
    shop.bash(line, f"[hot 2222222] Update\n{URL}")
    shop.bash("git commit --amend --no-edit", "[main 3333333] Update")
    palace.mine(embed=False)
    assert work_in(palace, "shop")[shop.session][:2] == (["3333333"], [])
    assert work_in(palace, "kiln")[shop.session][:2] == (["2222222"], [URL])
    assert [each.pull_request for each in palace.why("limit.py")] == [URL]
    assert [each.pull_request for each in palace.why("cart.py", wing="shop")] == [None]


def test_why_asks_git_in_a_repository_that_has_no_wing(palace, kiln, new_session, monkeypatch):
    inner = new_repository(kiln / "libs/glaze")
    (inner / "cone.py").write_text("new\n")
    edit(new_session(kiln).prompt("Raise the cone for porcelain"), "libs/glaze/cone.py")
    git(inner, "add", "-A")
    git(inner, "commit", "-m", "Raise")
    sha = (inner / ".git/logs/HEAD").read_text().splitlines()[-1].split()[1][:7]
    new_session(kiln).prompt("Commit the cone").bash(
        "git -C libs/glaze commit -am Raise", f"[main {sha}] Raise"
    )
    palace.mine(embed=False)
    monkeypatch.chdir(inner)
    assert [each.commit.sha for each in palace.why("HEAD")] == [sha]


def test_an_edit_through_a_link_is_found_under_either_name(palace, kiln, new_session):
    (kiln / "link.py").symlink_to("limit.py")
    edit(new_session(kiln).prompt("Raise the firing limit for porcelain"), "link.py")
    palace.mine(embed=False)
    for target in ("link.py", "limit.py", "link.py:1"):
        assert [each.files for each in palace.why(target)] == [["link.py"]]


def shell_edit(session, command, *names, output=""):
    hunk = {"oldStart": 1, "oldLines": 1, "newStart": 1, "newLines": 1, "lines": ["-old", "+new"]}
    paths = [f"{session.cwd}/{name}" for name in names]
    seen = {"files": [{"filePath": paths[0], "hunks": [hunk]}], "changedFiles": paths}
    return session.tool("Bash", {"command": command}, output, toolUseResult={"bashEditDiff": seen})


def test_edits_through_the_shell_count_unless_git_brought_them(palace, kiln, new_session):
    session = new_session(kiln).prompt("Raise the firing limit for porcelain")
    shell_edit(session, "git pull && ls", "theirs.py")
    shell_edit(session, "git switch hot && sed -i s/a/b/ own.py", "own.py", "other.py")
    line = "git checkout -b lids && ./fix && git commit -am Fix"
    shell_edit(session, line, "limit.py", "large.bin", output="[lids 1a2b3c4] Fix")
    palace.mine(embed=False)
    assert sorted(work_in(palace, "kiln")[session.session][2]) == [
        "large.bin",
        "limit.py",
        "own.py",
    ]
    (change,) = palace.why("limit.py:1")
    assert "porcelain" in change.request.text and change.commit.sha == "1a2b3c4"


@pytest.mark.parametrize(
    "setting",
    [
        "blame.ignoreRevsFile=.git-blame-ignore-revs",
        "diff.orderFile=absent",
        "diff.noprefix=true",
        "log.showRoot=false",
        "i18n.logOutputEncoding=UTF-16",
        "color.ui=always",
    ],
)
def test_why_survives_the_users_git_settings(palace, kiln, new_session, setting):
    edit(new_session(kiln).prompt("Raise the firing limit for porcelain"), "limit.py")
    git(kiln, "add", "-A")
    git(kiln, "commit", "-m", "Raise")
    git(kiln, "mv", "limit.py", "top.py")
    git(kiln, "commit", "-m", "Rename")
    git(kiln, "config", "--global", *setting.split("="))
    palace.mine(embed=False)
    for target in ("top.py:1", "HEAD~"):
        (change,) = palace.why(target)
        assert "porcelain" in change.request.text and change.commit.subject == "Raise"
