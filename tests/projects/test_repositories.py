"""Two repositories never share a wing, and one repository has only one."""

import json
import shutil
import subprocess

import pytest

from mempalace import Palace, PalaceError
from mempalace.projects.wing_choice import find_wing_here
from mempalace.store.opening import open_for_reading
from tests.support.inspecting import assert_sound
from tests.support.repositories import git, new_repository
from tests.support.running import hook, run

STARTER = "https://example.org/templates/starter.git"


@pytest.fixture
def talk_in(palace, new_session):
    """Saves a session that sets a rule with a word in it, and gives its wing."""

    def talk(folder, word="anything", **fields):
        session = new_session(folder, **fields).exchange(f"Never edit the {word} files.")
        palace.mine(session.path, embed=False)
        return palace.session(session.session).wing

    return talk


def wake_up(folder):
    return run("wake-up", cwd=folder).stdout


def clone(source, path, remote=STARTER):
    # Two clones that one person makes in one second have the same reflog.
    git(source.parent, "-c", f"user.name={path.name}", "clone", "-q", source, path)
    git(path, "remote", "set-url", "origin", remote)
    return path


@pytest.fixture
def starter(home):
    return new_repository(home / "elsewhere/starter")


@pytest.mark.parametrize(
    "kind", ["remotes", "no remotes", "one template", "copies", "no repository"]
)
def test_repositories_that_take_turns_in_one_folder(talk_in, home, starter, kind):
    for name in ("kiln", "bakery"):
        remote = f"git@example.org:{name}/app.git"
        if kind == "one template":
            clone(starter, home / name, remote)
        elif kind == "copies":
            git(shutil.copytree(starter, home / name), "remote", "add", "origin", remote)
        elif kind == "no repository" and name == "bakery":
            (home / name / "recipes").mkdir(parents=True)
        else:
            new_repository(home / name, remote if kind == "remotes" else None)
    place = (home / "kiln").rename(home / "workspace")
    first = talk_in(place, "porcelain")
    place.rename(home / "kiln")
    (home / "bakery").rename(place)
    assert "porcelain" not in wake_up(place)
    assert talk_in(place, "sourdough", gitBranch="") != first
    assert "sourdough" in wake_up(place) and "porcelain" not in wake_up(place)
    place.rename(home / "bakery")
    (home / "kiln").rename(place)
    assert "porcelain" in wake_up(place) and "sourdough" not in wake_up(place)
    assert talk_in(place) == first


@pytest.mark.parametrize(
    "change",
    [
        [("remote", "set-url", "origin", "https://example.org/globex/starter.git")],
        [("remote", "remove", "origin")],
        [("remote", "rename", "origin", "template"), ("remote", "add", "origin", "host.org:g/x")],
    ],
)
def test_clones_of_a_template_part_once_their_remotes_differ(
    talk_in, palace, home, starter, change
):
    acme, globex = (clone(starter, home / name) for name in ("acme", "globex"))
    assert talk_in(acme, "portal") == talk_in(globex, "checkout", start="2026-03-03T12:00")
    palace.wings.rename("acme", "client")
    run("rules", "add", "Always bill by the hour.", cwd=globex)
    run("facts", "add", "invoices", "go_to", "Hank", cwd=globex)
    for command in change:
        git(globex, *command)
    assert "portal" not in wake_up(globex) and "checkout" not in wake_up(acme)

    palace.mine(embed=False)
    for word in ("portal", "checkout", "by the hour", "Hank"):
        assert (word in wake_up(acme), word in wake_up(globex)) == (
            word == "portal",
            word != "portal",
        )
    assert sorted(palace.status().wings) == ["client", "globex"]
    assert_sound(palace)


def test_a_new_clone_of_a_template_does_not_join_the_last_one(talk_in, new_session, home, starter):
    talk_in(acme := clone(starter, home / "acme"), "portal")
    git(acme, "remote", "set-url", "origin", "https://example.org/acme/portal.git")
    assert "portal" in wake_up(acme)
    globex = clone(starter, home / "globex")
    assert "portal" not in wake_up(globex)
    hook("stop", new_session(globex, start="2026-03-03T12:00").exchange("Hi"))
    assert sorted(Palace().status().wings) == ["acme", "globex"]


def test_clones_that_both_follow_a_renamed_remote_are_one_wing(talk_in, palace, home, starter):
    clones = [clone(starter, home / name) for name in ("shop", "hotfix")]
    for each in clones:
        talk_in(each)
    for each in clones:
        git(each, "remote", "set-url", "origin", "git@example.org:us/store.git")
        palace.mine(embed=False)
    assert len(palace.status().wings) == 1


@pytest.mark.parametrize("remote", [STARTER, None])
def test_an_old_repository_that_moves_and_gets_a_remote_keeps_its_wing(
    talk_in, palace, home, remote
):
    talk_in(shop := new_repository(home / "shop", remote))
    git(shop, "reflog", "expire", "--expire=all", "--all")
    moved = shop.rename(home / "store")
    assert talk_in(moved) == "shop"
    git(moved, "config", "remote.origin.url", "git@example.org:us/store.git")
    assert talk_in(moved) == "shop" and [*palace.status().wings] == ["shop"]


@pytest.mark.parametrize("way", ["insteadOf", "include", "fork", "ssh alias", "separate store"])
def test_a_second_clone_is_known_however_git_was_told_its_remote(talk_in, home, starter, way):
    talk_in(clone(starter, home / "first"))
    second = clone(starter, home / "second")
    if way == "insteadOf":
        git(second, "config", "url.https://example.org/templates/.insteadOf", "t:")
        git(second, "remote", "set-url", "origin", "t:starter")
    elif way == "include":
        git(second, "remote", "remove", "origin")
        (home / "remotes").write_text(f'[remote "origin"]\nurl = {STARTER}\n')
        git(second, "config", "include.path", home / "remotes")
    elif way == "fork":
        git(second, "remote", "rename", "origin", "upstream")
        git(second, "remote", "add", "origin", "git@example.org:me/starter.git")
    elif way == "ssh alias":
        git(second, "remote", "set-url", "origin", "git@example.org-work:templates/starter.git")
    else:
        git(second, "init", "--separate-git-dir", home / "store")
    assert talk_in(second) == "first"


def test_a_worktree_of_a_repository_with_a_separate_store(talk_in, home):
    git(shop := new_repository(home / "shop"), "init", "--separate-git-dir", home / "stores")
    git(shop, "worktree", "add", "../feature")
    assert talk_in(shop) == talk_in(home / "feature") == "shop"


@pytest.mark.parametrize("store", [".git", ".jj/repo/store/git"])
def test_a_second_jujutsu_workspace(talk_in, configure, new_session, home, store):
    (kiln := home / "kiln").joinpath(".jj/repo/store").mkdir(parents=True)
    subprocess.run(["git", "init", "-q", "--bare", kiln / store], check=True)
    (kiln / ".jj/repo/store/git_target").write_text(f"../../../{store}")
    (home / "lids/.jj").mkdir(parents=True)
    (home / "lids/.jj/repo").write_text("../../kiln/.jj/repo")
    assert talk_in(home / "lids/src") == talk_in(kiln) == "kiln"
    new_session(home / "lids").exchange("Secret")
    assert configure(exclude=["~/kiln"]).mine(embed=False).saved == 0


@pytest.mark.parametrize(
    ("first", "second", "is_one"),
    [
        ("/mnt/c/Pottery/Kiln", "/mnt/c/pottery/kiln/src", True),
        ("C:\\Pottery\\Kiln", "c:/Pottery/Kiln", True),
        ("C:\\Pottery\\Kiln", "/mnt/c/Pottery/Kiln", True),
        ("/Users/dev/Kiln", "/users/dev/kiln", True),
        ("/srv/pottery/Kiln", "/srv/pottery/kiln", False),
    ],
)
def test_two_spellings_of_one_folder(talk_in, first, second, is_one):
    assert (talk_in(first) == talk_in(second)) == is_one


def test_codex_names_the_repository_that_a_folder_held(palace, home):
    here = new_repository(home / "workspace", "git@example.org:us/kiln.git")
    head = subprocess.run(["git", "rev-parse", "HEAD"], cwd=here, capture_output=True, text=True)
    held = {"kiln": head.stdout.strip(), "oven": head.stdout.strip(), "bakery": "a" * 40}
    for name, commit in held.items():
        repository = {"repository_url": f"https://example.org/us/{name}", "commit_hash": commit}
        header = {"id": name, "cwd": str(here), "git": repository}
        lines = [("session_meta", header), ("event_msg", {"type": "user_message", "message": name})]
        text = "".join(json.dumps({"type": kind, "payload": each}) + "\n" for kind, each in lines)
        (home / f"{name}.jsonl").write_text(text)
        palace.mine(home / f"{name}.jsonl", embed=False)
    wings = [palace.session(name).wing for name in held]
    assert wings == ["workspace", "workspace", "bakery"]


def test_a_known_repository_is_found_without_running_git(talk_in, palace, home, monkeypatch):
    talk_in(shop := new_repository(home / "shop", STARTER))
    monkeypatch.setattr("mempalace.projects.identity.read_identity", None)
    with open_for_reading(palace.path) as ledger:
        assert find_wing_here(ledger, palace.config, str(shop))


def test_an_import_does_not_join_two_repositories_of_one_name(talk_in, new_session, home):
    theirs = new_repository(home / "theirs/app", "git@example.org:them/app.git")
    talk_in(theirs, "porcelain")
    run("export", "-o", home / "all.jsonl")
    shutil.rmtree(theirs)
    ours, other = new_repository(home / "ours/app", STARTER), Palace(home / "other")
    other.mine(new_session(ours, start="2026-01-01T12:00").exchange("Hi").path, embed=False)
    other.transfer.import_from(home / "all.jsonl")
    assert "porcelain" not in run("--palace", other.path, "wake-up", cwd=ours).stdout
    assert sorted(other.status().wings) == ["app", "theirs/app"]


def test_wings_that_were_merged_by_hand_stay_one_until_split(talk_in, palace, home):
    web, api = (new_repository(home / name, f"host.org:us/{name}") for name in ("web", "api"))
    talk_in(web, "style"), talk_in(api / "src", "schema")
    palace.wings.merge("api", into="web")
    assert talk_in(api) == "web" and "style" in wake_up(api)

    assert "api now has 2 sessions" in run("wings", "split", "web", "api", "--into", "api").stdout
    assert talk_in(api) == "api" and "schema" in wake_up(api) and "style" not in wake_up(api)
    assert "schema" not in wake_up(web) and palace.wings.find("web").folders == [str(web)]
    assert_sound(palace)


def test_a_clone_a_subfolder_and_a_session_are_split_off_for_good(talk_in, palace, home, starter):
    first, second = (clone(starter, home / name) for name in ("first", "second"))
    for folder in (first, first / "docs", second):
        talk_in(folder)
    palace.wings.split("first", str(second), into="hotfix")
    palace.wings.split("first", str(first / "docs"), into="manual")
    (session,) = palace.sessions(wing="first")
    assert palace.wings.split("first", session.session_id[:8], into="aside").drawers == 1
    folders = (first, first / "docs/api", second)
    assert [*map(talk_in, folders)] == ["first", "manual", "hotfix"]


@pytest.mark.parametrize(
    ("parts", "into", "cause"),
    [
        (["/work/shop", "/work/till"], "new", "neither a folder nor a session"),
        ([""], "new", "neither a folder nor a session"),
        (["/work/shop"], "till", "already"),
        ([], "new", "at least one"),
    ],
)
def test_a_wrong_split_changes_nothing(talk_in, palace, parts, into, cause):
    talk_in("/work/shop"), talk_in("/work/till")
    with pytest.raises(PalaceError, match=cause):
        palace.wings.split("shop", *parts, into=into)
    assert sorted(palace.status().wings) == ["shop", "till"]
