import os
import subprocess
from datetime import timedelta

import pytest

from mempalace import Palace, PalaceError
from tests.support.edits import commit, edit
from tests.support.mcp import McpServer
from tests.support.running import run, run_json

FIRST = "def total(cart):\n    cents = sum(cart)\n    return cents\n"
ROUNDED = FIRST.replace("sum(cart)", "round(sum(cart), 'even')")
TAXED = ROUNDED + "\n\ndef tax(cart):\n    cents = total(cart) * RATE\n    return cents\n"
ROUND, TAX = "The total is off by a cent", "Add sales tax to the cart"
REASON = "Each line is rounded on its own, so the errors add up."


class Shop:
    """A real repository, and sessions that edit it."""

    def __init__(self, folder, new_session):
        self.folder, self._new_session, self._day = folder, new_session, 1
        folder.mkdir()
        self.git("init", "-qb", "main")
        self.by_hand(FIRST, "Start")

    def git(self, *arguments):
        when = f"2026-03-{self._day:02}T18:00:00Z"
        who = ["-c", "user.name=Ann", "-c", "user.email=ann@example.org"]
        env = {**os.environ, "GIT_AUTHOR_DATE": when, "GIT_COMMITTER_DATE": when}
        command = ["git", "-C", self.folder, *who, *arguments]
        return subprocess.check_output(command, env=env, text=True).strip()

    def by_hand(self, text=None, subject="By hand", name="cart.py"):
        if text:
            (self.folder / name).write_text(text)
        self.git("add", "-A")
        self.git("commit", "-qm", subject)
        return self.git("rev-parse", "--short", "HEAD")

    def session(self, prompt, text, reason="Now let me edit the file."):
        self._day += 1
        session = self._new_session(self.folder, start=f"2026-03-{self._day:02}T12:00")
        edit(session.exchange(prompt, reason), "cart.py", self.text(), text)
        (self.folder / "cart.py").write_text(text)
        return session

    def text(self):
        return (self.folder / "cart.py").read_text()


@pytest.fixture
def shop(home, new_session, monkeypatch):
    made = Shop(home / "shop", new_session)
    monkeypatch.chdir(made.folder)
    return made


@pytest.fixture
def asked(home):
    """The requests behind a target, as seen from the current folder."""

    def requests(target, **options):
        palace = Palace()
        palace.mine(embed=False)
        return [change.request and change.request.text for change in palace.why(target, **options)]

    return requests


@pytest.mark.parametrize(
    ("said", "reason"),
    [
        ("Fair point. Let me change it.", None),
        ("That is a really good catch, and I agree with you. Let me change it.", None),
        ("I could not run the linter because the network is down.", None),
        ("The tests have been red since Tuesday, as you know.", None),
        ("Good, I have all the context that I need. Let me change it.", None),
        ("每一行都单独取整，误差会累积起来。让我修改。", "每一行都单独取整，误差会累积起来。"),
    ],
)
def test_only_a_reason_is_called_one(palace, session, said, reason):
    edit(session.exchange(ROUND, said), "src/cart.py", after="context = exact\n")
    palace.mine(embed=False)
    (change,) = palace.why("src/cart.py")
    assert (change.reason and change.reason.text) == reason


def test_a_change_has_its_request_reason_commit_and_pull_request(palace, session):
    session.exchange(ROUND, f"Let me look at the cart.\n\n{REASON} Shall I round once?")
    session.prompt("yes, do it").reply("Now let me edit the file.")
    edit(edit(session, "src/cart.py"), "src/cart.py").reply("All 12 tests pass.")
    commit(session.prompt("commit"), "Round once")
    session.bash("gh pr create --fill", "https://github.com/acme/shop/pull/7")
    palace.mine(embed=False)
    (change,) = run_json("why", "src/cart.py")
    assert change["session_id"] == session.session and change["text"] == f"{ROUND}\n{REASON}"
    assert (change["files"], change["edits"]) == (["src/cart.py"], 2)
    assert change["commit"]["sha"] == "1a2b3c4" and change["pull_request"].endswith("/7")
    assert "src/cart.py" in palace.drawer(change["drawer_id"]).drawer.text
    assert REASON in palace.drawer(change["reason"]["drawer_id"]).drawer.text
    assert f"you      {ROUND} [" in run("why", "cart.py").stdout
    with McpServer() as server:
        assert server("why", target="1a2b3c4")["changes"][0]["reason"]["text"] == REASON
        assert server("log")["sessions"][0]["commits"] == ["1a2b3c4 Round once"]


def test_only_applied_edits_count(session, asked):
    path = {"file_path": "/work/shop/cart.py"}
    session.prompt("Try the refused way").refuse("Edit", path, "")
    session.prompt("Try the failing way").tool("Edit", path, "Not found", is_error=True)
    session.prompt("Only read the file").tool("Read", path, "1\tx")
    session.prompt("Leave the edit hanging").call("Edit", path)
    assert asked("cart.py") == []
    assert "No saved edit made cart.py" in run("why", "cart.py").stderr


@pytest.mark.parametrize(
    ("prompt", "role", "wanted"),
    [
        ("Implement the following plan:\n\n# Plan: Round once\n", "user", "Round once"),
        ("$ pytest -q\nAssertionError: 10.01 != 10.0", "paste", "AssertionError: 10.01 != 10.0"),
        ("<command-name>/simplify</command-name>", "command", "/simplify"),
        ("ok, go ahead with option 2", "user", ROUND),
    ],
)
def test_what_counts_as_the_request(palace, session, prompt, role, wanted):
    edit(session.exchange(ROUND).user("<command-name>/cost</command-name>").user(prompt), "cart.py")
    palace.mine(embed=False)
    (change,) = palace.why("cart.py")
    assert (change.request.role, change.request.text, change.reason) == (role, wanted, None)


def test_a_correction_stands_above_the_prompt(session, asked):
    session.prompt(ROUND).refuse("Edit", {"file_path": "/work/shop/cart.py"}, "Use Decimal here")
    edit(session, "cart.py")
    assert asked("cart.py") == ["Use Decimal here"]


def test_a_subagents_edit_answers_the_users_prompt_and_a_fork_repeats_none(palace, session, asked):
    call = session.prompt(ROUND).call("Agent", {"prompt": "Change the rounding in the cart"})
    edit(session.subagent().prompt("Change the rounding in the cart").reply(REASON), "cart.py")
    session.time += timedelta(minutes=1)
    edit(session.result(call, "Done").prompt(TAX), "cart.py")
    assert asked("cart.py") == [TAX, ROUND]
    session.fork().exchange("And in the fork?")
    assert asked("cart.py") == [TAX, ROUND]
    assert {change.session_id for change in palace.why("cart.py")} == {session.session}
    assert palace.why("cart.py")[1].reason.text == REASON


def test_a_forgotten_prompt_is_not_quoted(palace, session, asked):
    edit(session.prompt("Hide the walrus prices"), "cart.py")
    assert asked("cart.py") == ["Hide the walrus prices"]
    palace.forget(palace.search("walrus", keyword=True)[0].id)
    assert asked("cart.py") == [None]


def test_a_name_is_matched_whole_and_in_its_project(session, new_session, asked):
    edit(session.prompt(ROUND), "README.md")
    edit(session.prompt(TAX), "docs/README.md")
    edit(session.prompt("Another file altogether"), "docs/OLD_README.md")
    edit(new_session("/work/garden").prompt("Water the roses"), "README.md")
    assert asked("README.md", wing="shop") == [ROUND]
    assert asked("/work/shop/docs/README.md") == asked("./docs/README.md") == [TAX]
    assert len(asked("README.md")) == 2
    with pytest.raises(PalaceError, match="several files"):
        asked("README.md:1")


def test_a_line_is_followed_through_blame_as_it_moves(shop, asked, monkeypatch):
    shop.session(ROUND, ROUNDED)
    shop.by_hand()
    shop.session(TAX, TAXED)
    shop.by_hand()
    shop.by_hand("import money\n\n" + TAXED.replace("    ", "\t"))
    found = {number: asked(f"cart.py:{number}") for number in (1, 4, 5, 9, 10)}
    # Lines 5 and 10 read the same, and a person wrote the first.
    assert found == {1: [], 4: [ROUND], 5: [], 9: [TAX], 10: [TAX]}
    shop.git("mv", "cart.py", "basket.py")
    shop.by_hand()
    assert asked("basket.py:4") == [ROUND]
    (shop.folder / "docs").mkdir()
    monkeypatch.chdir(shop.folder / "docs")
    assert run_json("why", "../basket.py:4:12")[0]["found_by"] == "blame"


def test_an_edit_with_no_patch_and_a_relative_path_is_followed(shop, new_session, asked):
    (shop.folder / "src").mkdir()
    patch = "*** Update File: tax.py\n@@\n-RATE = 0\n+RATE = 0.19\n*** End Patch"
    session = new_session(shop.folder / "src", start="2026-03-01T12:00").prompt(TAX)
    session.tool("apply_patch", {"input": f"*** Begin Patch\n{patch}"}, "Done")
    shop.by_hand("import money\nRATE = 0.19\n", name="src/tax.py")
    assert asked("src/tax.py") == asked("src/tax.py:2") == asked("HEAD") == [TAX]
    assert asked("src/tax.py:1") == []


def test_a_later_edit_that_was_thrown_away_is_not_blamed(shop, asked):
    shop.session(ROUND, ROUNDED)
    shop.by_hand()
    (shop.folder / "cart.py").write_text(FIRST)
    shop.session("Try the same on a dead branch", ROUNDED)
    assert asked("cart.py:2") == [ROUND]


def test_a_line_outlasts_a_formatter(shop, asked):
    shop.session(ROUND, ROUNDED.replace("return cents", "return Money(cents)"))
    shop.by_hand(shop.text().replace("'", '"'))
    assert asked("cart.py:2") == [ROUND]


def test_a_line_that_is_not_committed_is_found_by_its_text(shop, asked):
    shop.session(ROUND, ROUNDED)
    assert asked("cart.py:2") == [ROUND]
    (shop.folder / ".git").rename(shop.folder / "was-git")
    assert asked("cart.py:2") == [ROUND] and asked("cart.py:1") == []
    assert "has only 3 lines" in run("why", "cart.py:4", status=1).stderr


def test_a_squashed_commit_is_found_by_its_patch(shop, asked):
    shop.git("switch", "-qc", "work")
    for prompt, text in ((ROUND, ROUNDED), (TAX, TAXED)):
        commit(shop.session(prompt, text), prompt, shop.by_hand(subject=prompt), branch="work")
    assert asked("HEAD~1") == [ROUND]
    shop.git("switch", "-q", "main")
    shop.git("merge", "-q", "--squash", "work")
    squashed = shop.by_hand(subject="Money (#7)")
    assert asked(squashed) == [TAX, ROUND]
    (change,) = run_json("why", "cart.py:2")
    assert (change["request"]["text"], change["commit"]["subject"]) == (ROUND, "Money (#7)")
    assert asked(shop.by_hand(TAXED + "    cents = total(cart) * RATE\n")) == []


def test_a_worktree_has_the_history_of_its_repository(shop, asked, home, monkeypatch):
    shop.session(ROUND, ROUNDED)
    shop.by_hand()
    shop.git("worktree", "add", "-q", str(home / "second"))
    monkeypatch.chdir(home / "second")
    assert asked("cart.py") == asked("cart.py:2") == asked("HEAD") == [ROUND]


def test_without_the_file_a_line_is_followed_through_the_patches(session, asked):
    edit(session.prompt(ROUND), "cart.py", FIRST, ROUNDED)
    edit(session.prompt("Import the money module"), "cart.py", ROUNDED, "import money\n" + ROUNDED)
    assert [asked(f"cart.py:{n}") for n in (1, 2, 3)] == [["Import the money module"], [], [ROUND]]
    lines = ["# by hand", "import money", *ROUNDED.splitlines()]
    shown = "".join(f"{n:6}→{line}\n" for n, line in enumerate(lines, 1))
    session.tool("Read", {"file_path": "/work/shop/cart.py"}, shown)
    assert [asked(f"cart.py:{n}") for n in (1, 3, 4)] == [[], [], [ROUND]]


def test_without_the_repository_a_commit_has_the_edits_that_were_added_to_it(session, asked):
    edit(edit(session.prompt(ROUND), "src/cart.py").prompt(TAX), "src/tax.py")
    commit(session.prompt("commit"), "Add tax", "aaaaaaa", add="src/tax.py")
    commit(session, "Round once", "bbbbbbb", add="src/")
    edit(session.prompt("Round up and not down"), "src/cart.py")
    session.bash("git commit -a --amend --no-edit", "[main ccccccc] Round once")
    assert asked("aaaaaaa" + "0" * 33) == [TAX] and asked("bbbbbbb") == [ROUND]
    assert asked("ccccccc") == ["Round up and not down", ROUND] and asked("ddddddd") == []


@pytest.mark.parametrize(
    ("target", "complaint"), [(" ", "Give a file"), ("cart.py:0", "from 1"), (".", "is a folder")]
)
def test_a_bad_target_is_explained(target, complaint, home):
    assert complaint in run("why", target, status=1).stderr
    assert not (home / ".mempalace").exists()


def test_a_target_is_never_an_option_of_git(shop, asked):
    shop.session(ROUND, ROUNDED)
    assert asked("--output=made") == []
    assert sorted(os.listdir(shop.folder)) == [".git", "cart.py"]
