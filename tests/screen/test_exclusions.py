"""Exclusions fail closed, and one that cannot work is reported."""

import os
import unicodedata

import pytest

from mempalace.screen.exclusions import is_excluded
from tests.support.running import hook, run


def nfd(text):
    return unicodedata.normalize("NFD", text)


@pytest.mark.parametrize(
    "entry",
    [
        *("$HOME/jobs", "${HOME}/jobs/", "$JOBS", "${UNSET:-~/jobs}", "$UNSET/jobs", "%JOBS%"),
        *(" ~/jobs\t", "~/jobs\u00a0", "~//jobs/./", "~\\jobs", "./jobs", "../jobs", "jobs/café"),
        *("~/jobs/**", "~/**/café", "~/jobs/**/café/**", "**/café/**", "~/{jobs,gigs}", "~/j?bs"),
        *(nfd("café"), nfd("~/jobs/café"), nfd("*fé")),
    ],
)
@pytest.mark.parametrize("is_on_disk", [True, False])
def test_each_spelling_of_an_entry(configure, home, monkeypatch, entry, is_on_disk):
    monkeypatch.setenv("JOBS", str(home / "jobs"))
    (home / "open/tea").mkdir(parents=True)
    if is_on_disk:
        (home / "jobs/café").mkdir(parents=True)
    config = configure(exclude=[entry]).config
    for folder in ("jobs/café", nfd("jobs/café/src")):
        assert is_excluded(str(home / folder), config)
    assert not is_excluded(str(home / "open/tea"), config)


def test_case_counts_only_where_the_file_system_minds_it(configure, new_session, home, monkeypatch):
    (home / "Jobs").mkdir()
    palace = configure(exclude=["jobs"])
    assert is_excluded("C:\\Users\\me\\JOBS", palace.config)
    if not (home / "JOBS").exists():
        new_session(home / "Jobs").exchange("Hi")
        report = palace.mine(embed=False)
        assert report.saved == 1 and "matches no folder" in report.warnings[0]
        monkeypatch.setattr(os.path, "samefile", lambda one, other: one.lower() == other.lower())
    assert is_excluded(str(home / "Jobs/gone"), palace.config)


@pytest.mark.parametrize("entry", ["~/code/loom", "~/code/lo?m", "loom", "~/**/loom"])
@pytest.mark.parametrize("is_on_disk", [True, False])
@pytest.mark.parametrize(
    "worktree",
    [
        *("code/loom-warp", "code/loom.warp/src", "code/loom.worktrees/2", "code/loom/.wt/2"),
        *(".codex/worktrees/ab12/loom", ".cursor/worktrees/loom/x", "code/worktrees/loom-warp"),
    ],
)
def test_a_worktree_that_is_gone(configure, new_session, home, entry, is_on_disk, worktree):
    if is_on_disk:
        (home / "code/loom/.git").mkdir(parents=True)
    new_session(home / worktree, gitBranch="warp").exchange("Secret")
    other = new_session(home / "code/loomery", gitBranch="warp").exchange("Open")
    (palace := configure(exclude=[entry])).mine(embed=False)
    assert [each.session_id for each in palace.sessions()] == [other.session]


def test_a_deleted_worktree_that_git_still_lists(configure, home):
    (note := home / "jobs/loom/.git/worktrees/try").mkdir(parents=True)
    (note / "gitdir").write_text(f"{home}/tmp/try/.git\n")
    assert is_excluded(str(home / "tmp/try/src"), configure(exclude=["~/jobs"]).config)


def test_an_excluded_subfolder_of_a_worktree_that_is_gone(configure, home):
    config = configure(exclude=["~/loom/apps/web"]).config
    for worktree in ("loom-warp", "loom/.worktrees/2"):
        assert is_excluded(str(home / worktree / "apps/web"), config)
        assert not is_excluded(str(home / worktree / "apps/api"), config)


def test_a_neighbour_with_a_like_name_is_saved(configure, new_session, home):
    (home / "loom-docs").mkdir()
    new_session(home / "loom-docs", gitBranch="warp").exchange("On disk")
    new_session(home / "loom-site", gitBranch="main").exchange("On the trunk")
    assert configure(exclude=["loom"]).mine(embed=False).saved == 2


@pytest.mark.parametrize("key", ["excludes", "Exclude", "exlcude", "excluded_projects", "ignore"])
def test_a_misspelt_key_is_obeyed_and_reported(configure, session, key):
    palace = configure(**{key: ["/work/shop"]})
    hook("stop", session.exchange("Secret"))
    assert f'"{key}" in ' in run("mine", "--no-embed").stderr
    assert any(f'"{key}" in ' in each.detail for each in palace.maintenance.doctor())
    assert palace.sessions() == []


@pytest.mark.parametrize("entry", ["~/jbos", "~/jbos/*", "$UNSET/x", "~jobs", "!x", "a, b", " "])
def test_an_entry_that_can_match_nothing_is_reported(configure, session, entry):
    session.exchange("Open")
    report = (palace := configure(exclude=[entry])).mine(embed=False)
    assert report.saved == 1 and len(report.warnings) == 1
    assert report.warnings[0] in [each.detail for each in palace.maintenance.doctor()]


def test_nothing_is_saved_while_a_whole_entry_is_unset(configure, session):
    palace = configure(exclude=["$UNSET"])
    assert "$UNSET" in hook("stop", session.exchange("Secret"))["systemMessage"]
    assert "$UNSET" in run("mine", "--no-embed", status=1).stderr
    assert "$UNSET" in run("doctor", status=1).stdout and palace.sessions() == []


def test_unknown_and_repeated_keys_are_reported(configure, home):
    assert '"mask_secrets"' in configure(mask_secret=False).mine(embed=False).warnings[0]
    (home / ".mempalace/config.json").write_text('{"exclude": ["a"], "exclude": ["b"]}')
    assert "more than once" in run("mine", "--no-embed").stderr


def test_a_sound_config_gets_no_warning(configure, session, home):
    (home / "jobs").mkdir()
    session.exchange("Secret")
    theirs = {"collection_name": "c", "hooks": {}, "embedding_model": "minilm", "qdrant_url": ""}
    palace = configure(exclude=["~/jobs", "~/jobs/*-x", "/work/shop", "diary"], **theirs)
    assert palace.mine(embed=False).warnings == []


@pytest.mark.parametrize(("stored", "typed"), [("café", nfd("café")), (nfd("café"), "café")])
def test_a_wing_is_found_in_either_unicode_form(palace, new_session, stored, typed):
    new_session(f"/work/{stored}").exchange("The walrus")
    palace.mine(embed=False)
    assert palace.search("walrus", wing=typed, keyword=True)
