"""What counts as a commit, a pull request and a ticket."""

import pytest

from mempalace.work.forge_items import opened_by_command
from mempalace.work.shell.commits import commits_made
from tests.support.edits import commit, edit
from tests.support.running import run

ONE, TWO = (f"https://git.example.org/acme/shop/pull/{number}" for number in (3, 7))
REQUEST = "https://git.example.org/acme/shop/-/merge_requests/7"
ISSUE = "https://git.example.org/acme/shop/issues/9"


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("git commit -m Lids 2>&1 | tail -5", "a.py:3:8: F401 unused\nFound 1 error."),
        ("git commit -m Lids 2>&1 | tail -5", "Auf Branch main\nnichts zu committen"),
        ("git commit -m Lids | tail -5", ""),
        ("git commit -qm Lids || true", "无文件要提交，干净的工作区"),
        ("git commit -qm Lids; git status -s", "rien à valider"),
        ("git diff --quiet || git commit -qm Lids", ""),
        ("git commit -qm Lids &>/dev/null; true", ""),
        ("git commit -m Lids; git diff --stat", "nope\n 1 file changed, 1 insertion(+)"),
        ("git commit -m Lids", "ok (nothing to commit)"),
        ("rtk git add . && rtk git commit -m Lids", "ok ✓ 8 files changed\nFAILED: git commit"),
        ("git commit --amend -m Lids | cat; git log --oneline", "no\n1a2b3c4 Lids"),
        ("git merge lids", "Updating 1a2b3c4..5d6e7f8\nFast-forward"),
        ("git stash -m Lids; cat build.log", "[main 1a2b3c4] Lids"),
        # An older commit has the same subject.
        ("git commit -m wip | tail -3; git log --oneline", "nichts zu committen\n1a2b3c4 wip"),
        ("git commit -qm wip; git log --oneline", "nein\n5d6e7f8 Jars\n1a2b3c4 wip"),
        ("git log --oneline; git commit -qm wip; true", "1a2b3c4 wip\nrien à valider"),
        # The step may never have run.
        ('if [ -n "$A" ]; then git commit -qm Lids; fi', ""),
        ("for f in $CHANGED; do git commit -qm Lids; done", ""),
        ("git commit -qm Lids &", ""),
        ("if (git status --porcelain) { git commit -qam Lids }", ""),
        ("git log -1; git commit -qm wip; git log -1", "1a2b3c4 wip\nnein\n1a2b3c4 wip"),
        ("git commit --short -qm Lids", "M  a.py"),
        # A hook that refuses the commit prints what git would.
        ("git commit -m Lids | tail", "[t 9999999] Fixture\n 1 file changed\n1 failed"),
        ("git commit -m Lids | tail", " a.py | 2 +-\n 1 file changed, 1 insertion(+)\nnein"),
        ("git commit -m Lids | tail", " 3 files changed by the formatter"),
    ],
)
def test_nothing_is_a_commit_without_gits_confirmation(command, output):
    assert commits_made(command, output, "passed") == []


@pytest.mark.parametrize(
    ("command", "output", "made"),
    [
        ("git commit -m Lids", "[main (Root-Commit) 1a2b3c4] Lids", ("1a2b3c4", "main", "")),
        ("git commit -m Lids", "[main（根提交） 1a2b3c4] Lids", ("1a2b3c4", "main", "")),
        ("git commit -m Lids", "[HEAD détachée 1a2b3c4] Lids", ("1a2b3c4", "detached HEAD", "")),
        ("git commit -m Lids", "[分离头指针 1a2b3c4] Lids", ("1a2b3c4", "detached HEAD", "")),
        ("git commit -m Lids", "\x1b[1m[main 1a2b]\x1b[0m Lids\r\n", ("1a2b", "main", "")),
        ("git commit -m Lids", "[t 9999999] Fixture\n[main 1a2b3c4] Lids", ("1a2b3c4", "main", "")),
        ("git commit -m 'lids!' | cat", "[main 1a2b3c4] Lids", ("1a2b3c4", "main", "")),
        ("git commit -m Jars", "[main 1a2b3c4] Lids", ("1a2b3c4", "main", "")),
        ("git commit -qm Lids; git log --oneline", "1a2b3c4 Lids", ("1a2b3c4", "", "")),
        ("if true; then :; fi; git commit -qm Lids; true", "", ("", "", "")),
        ("git switch -c b && git commit -qm Lids", "", ("", "b", "")),
        ("git checkout b && git commit -qm Lids", "Basculement sur 'b'", ("", "b", "")),
        ("git checkout a.py && git commit -qm Lids", "Updated 1 path", ("", "", "")),
        ('R=../a; git -C "$R/b" commit', "[c 1a2b3c4] Lids", ("1a2b3c4", "c", "../a/b")),
        ('cd "$(git rev-parse --show-toplevel)"; git commit -qm Lids', "", ("", "", ".")),
        ("cd $ELSEWHERE; git commit", "[c 1a2b3c4] Lids", ("1a2b3c4", "c", "$ELSEWHERE")),
        ("git switch a || git switch b; git commit -qm Lids", "Already on 'a'", ("", "", "")),
        ("git switch -t origin/b && git commit -qm Lids", "", ("", "", "")),
        ("git switch -qc b && git checkout -q a && git commit -qm Lids", "", ("", "", "")),
        ("git commit -m Lids | tail -1", " rename a.py => b.py (100%)", ("", "", "")),
        (
            "git log -1; git commit -qm Lids; git log -1",
            "5d6e7f8 Jars\n1a2b3c4 Lids",
            ("1a2b3c4", "", ""),
        ),
        (
            'cd ../a; cd "$(git rev-parse --show-toplevel 2>/dev/null)"; git commit -qm Lids',
            "",
            ("", "", "../a"),
        ),
        ("git -C ../a switch b && git commit -qm Lids", "", ("", "", "")),
        ("git ci -m Lids", "[main 1a2b3c4] Lids", ("1a2b3c4", "main", "")),
        ("git commit -m Lids | tail -1", " create mode 100644 a.py", ("", "", "")),
        ("git commit -m Lids >/dev/null", "", ("", "", "")),
        ("git commit -qm Lids && git push", "   5d6e7f8..1a2b3c4  a -> a", ("1a2b3c4", "", "")),
        ("rtk git commit -m Lids", "ok ✓ 1a2b3c4", ("1a2b3c4", "", "")),
        ("git merge x -m Lids", "Merge made by the 'ort' strategy.", ("", "", "")),
        ("git --git-dir ../a/.git commit -m Lids", "[b 1a2b3c4] Lids", ("1a2b3c4", "b", "../a")),
        ("cd a && /usr/bin/git -C b commit", "[c 1a2b3c4] Lids", ("1a2b3c4", "c", "a/b")),
        ("bash -lc 'cd a; git commit -m Lids'", "[c 1a2b3c4] Lids", ("1a2b3c4", "c", "a")),
    ],
)
def test_a_confirmed_commit_has_its_sha_branch_and_folder(command, output, made):
    (found,) = commits_made(command, output, "passed")
    assert (found.subject, (found.sha, found.branch, found.folder)) == ("Lids", made)


def listed(palace):
    palace.mine(embed=False)
    return [(each.sha, each.subject) for each in palace.log()[0].commits]


def test_an_amended_or_picked_commit_is_listed_once_and_each_sha_answers(palace, session):
    commit(edit(session.prompt("Add lids to the jars"), "a.py"), "Add lids", "1111111")
    session.bash("git commit --amend -m 'Add jar lids'", "[main 2222222] Add jar lids")
    session.bash("git cherry-pick 2222222", "[release 3333333] Add jar lids")
    commit(commit(session, "wip", "4444444"), "wip", "5555555")
    assert listed(palace) == [("3333333", "Add jar lids"), ("4444444", "wip"), ("5555555", "wip")]
    for sha in ("1111111", "2222222", "3333333"):
        assert [change.files for change in palace.why(sha)] == [["a.py"]]
    assert palace.why("a.py")[0].commit.sha == "3333333"


def test_an_amend_on_another_branch_replaces_nothing(palace, session):
    commit(session.prompt("Go"), "Add lids", "1111111")
    session.bash("git commit --amend -m Jars", "[jars 2222222] Jars")
    assert listed(palace) == [("1111111", "Add lids"), ("2222222", "Jars")]


def test_an_amend_that_keeps_another_subject_replaces_nothing(palace, session):
    commit(session.prompt("Go"), "Add lids", "1111111")
    session.bash("git commit --amend --no-edit", "[main 2222222] Made by hand")
    assert listed(palace) == [("1111111", "Add lids"), ("2222222", "Made by hand")]


def test_an_amend_from_another_folder_of_the_repository_replaces_its_commit(palace, session):
    session.prompt("Go").bash("cd web && git commit -m Lids", "[main 1111111] Lids")
    session.bash("git commit --amend -m Jars", "[main 2222222] Jars")
    assert listed(palace) == [("2222222", "Jars")]


def test_why_answers_for_a_commit_with_no_edit_or_no_sha(palace, session):
    commit(session.prompt("Commit my changes to the price list"), "Raise prices")
    session.prompt("Commit the new logo as well").bash("git commit -qam 'Add the logo'", "")
    assert listed(palace) == [("1a2b3c4", "Raise prices"), (None, "Add the logo")]
    (change,) = palace.why("1a2b3c4")
    assert (change.files, change.edits, change.commit.subject) == ([], 0, "Raise prices")
    assert "price list" in change.request.text
    for name in (palace.log()[0].commits[1].drawer_id[:8], "Add the logo"):
        assert "new logo" in palace.why(name)[0].request.text


@pytest.mark.parametrize(
    ("command", "output", "opened"),
    [
        ('URL=$(gh pr create --fill); echo "See $URL"', f"See {TWO}", [TWO]),
        ("echo gh pr create", TWO, []),
        ("gh pr view 3 --json url && gh pr create", f'{{"url":"{ONE}"}}\n{TWO}', [TWO]),
        ("gh pr view 3 --json url -q .url && gh pr create", f"{ONE}\n{TWO}", [TWO]),
        ("gh pr create && gh pr edit 3 --base lids", f"{TWO}\n{ONE}", [TWO]),
        ("gh pr view --json url -q .url || gh pr create", ONE, []),
        ("gh pr create", f'a pull request for branch "a" already exists:\n{ONE}', []),
        (f"gh pr create --body 'After {ONE}'", f"After {ONE}\n{TWO}", [TWO]),
        ("gh.exe -R acme/shop pr create", f"{TWO}\r\n", [TWO]),
        ("git push -o merge_request.create", f"remote:   {REQUEST}", [REQUEST]),
        ("git push", f"remote: View merge request for lids:\nremote:   {REQUEST}", []),
        ("gh api repos/acme/shop/pulls -f head=lids", f'{{"html_url":"{TWO}"}}', [TWO]),
        ("gh api repos/acme/shop/pulls", f'[{{"html_url":"{TWO}"}}]', []),
        ("gh issue create --title Lids", ISSUE, [ISSUE]),
        ("cargo build && gh pr create", f"warning: see {ONE}\n{TWO}", [TWO]),
        ("git log -1 && gh pr create", f"    Follows\n    {ONE}\n{TWO}", [TWO]),
        ("git status -s && gh pr create", f"?? a.py\n{TWO}", [TWO]),
        ("cat body.md; gh pr create -F body.md", f"Follows {ONE}\nnot logged in", []),
        ("gh pr create | xargs echo Opened:", f"Opened: {TWO}", [TWO]),
        ("rtk gh pr create", f"ok created #7 {TWO}", [TWO]),
        ("for b in a b; do gh pr create -H $b; done", f"{ONE}\n{TWO}", [ONE, TWO]),
    ],
)
def test_only_what_a_command_opened_counts(command, output, opened):
    assert [item.name for item in opened_by_command(command, output)] == opened


def test_a_pull_request_that_was_only_linked_is_not_said_to_be_opened(palace, session):
    session.prompt("Push it, and open another").unchained("pr-link", prUrl=ONE)
    session.bash("gh pr create --fill", TWO).unchained("pr-link", prUrl=TWO)
    palace.mine(embed=False)
    told = run("wake-up", "--wing", "shop").stdout
    assert f"Pull request: {ONE}" in told and f"Pull request opened: {TWO}" in told


def test_pull_requests_and_tickets_that_mcp_tools_made(palace, session):
    linear = "https://linear.app/acme/issue/SHOP-4"
    jira = '{"key":"SHOP-5","self":"https://api.atlassian.com/ex/jira/a/rest/api/3/issue/10005"}'
    session.prompt("File them")
    for name, given, answer in (
        ("github__create_pull_request", {"body": ONE}, f'{{"body":"{ONE}","url":"{TWO}"}}'),
        ("github__create_pull_request_review", {}, ONE),
        ("github__get_pull_request", {}, ONE),
        ("github__issue_write", {"method": "create"}, ISSUE),
        ("github__issue_write", {"method": "update"}, f"{ISSUE}0"),
        ("linear__save_issue", {"title": "Lids"}, f'{{"url":"{linear}/lids"}}'),
        ("linear__save_issue", {"id": "SHOP-1"}, f'{{"url":"{linear}1/old"}}'),
        ("linear__create_issue", {}, f'{{"description":"See {linear}2","url":"{linear}"}}'),
        ("gitlab__create_merge_request", {}, f"Another open one already exists: {REQUEST}"),
        ("atlassian__createJiraIssue", {}, jira),
    ):
        session.tool(f"mcp__{name}", given, answer)
    session.tool("mcp__github__create_pull_request", {}, f"It exists: {ONE}", is_error=True)
    palace.mine(embed=False)
    (entry,) = palace.log()
    assert (entry.pull_requests, entry.tickets) == ([TWO], [ISSUE, linear, "SHOP-5"])
