"""A mine with no path finds what the agents' own settings have moved."""

import json
import shutil
import subprocess

import pytest

from mempalace import Palace
from tests.support.agent_histories import Copilot, Gemini, Pi, Qwen
from tests.support.inspecting import said
from tests.support.running import run_json

MOVABLE = pytest.mark.parametrize("writer", [Pi, Qwen])


def write(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(value if isinstance(value, str) else json.dumps(value))


def set_folder(writer, value, project=None):
    folder = project / f".{writer.agent}" if project else writer.root()
    values = {"sessionDir": value} if writer is Pi else {"advanced": {"runtimeOutputDir": value}}
    if (path := folder / "settings.json").exists():
        values |= json.loads(path.read_text())
    write(path, f"// Mine.\n{json.dumps(values)}")


def moved(writer, project, root):
    recording = writer(project).exchange("Hello", "Hi.")
    within = recording.path.name if writer is Pi else recording.path.relative_to(writer.root())
    (root / within).parent.mkdir(parents=True, exist_ok=True)
    recording.path.rename(root / within)
    return recording


def mined(palace):
    assert not palace.mine(embed=False).failed
    return {each.session_id for each in palace.sessions(agent=None) if each.client != "claude-code"}


@pytest.fixture
def shop(home, new_session):
    return repository(home / "shop", new_session)


def repository(folder, new_session):
    subprocess.run(["git", "init", "-q", folder], check=True)
    new_session(folder).exchange(f"Open the {folder.name}.")
    return folder


@MOVABLE
@pytest.mark.parametrize("is_projects", [False, True])
@pytest.mark.parametrize("value", ["~/kept", "{home}/kept", "../kept"])
def test_a_moved_session_is_found_with_the_earlier_ones(
    palace, home, shop, writer, is_projects, value
):
    earlier = writer(shop).exchange("Before")
    set_folder(writer, value.format(home=home), shop if is_projects else None)
    recording = moved(writer, shop, home / "kept")
    assert mined(palace) == {earlier.session, recording.session}


def test_qwens_folder_may_be_in_a_variable_or_the_systems_settings(palace, home, monkeypatch):
    write(home / "system.json", {"advanced": {"runtimeOutputDir": "${STORE}/qwen"}})
    monkeypatch.setenv("QWEN_CODE_SYSTEM_SETTINGS_PATH", str(home / "system.json"))
    monkeypatch.setenv("STORE", str(home / "store"))
    recording = moved(Qwen, "/work/shop", home / "store/qwen")
    assert mined(palace) == {recording.session}


@MOVABLE
@pytest.mark.parametrize("value", [7, ["~/kept"], "", "~/absent", "a\0b", "\ud800", "BROKEN"])
def test_a_bad_setting_leaves_the_usual_folder(palace, shop, writer, value):
    recording = writer(shop).exchange("Hello")
    for project in (None, shop):
        set_folder(writer, value, project)
    if value == "BROKEN":
        write(writer.root() / "settings.json", '{"sessionDir": ')
    assert mined(palace) == {recording.session}


@MOVABLE
def test_a_projects_setting_brings_in_only_its_own_sessions(palace, home, shop, writer):
    set_folder(writer, "~/kept", shop)
    own = moved(writer, shop, home / "kept")
    moved(writer, home / "bank", home / "kept")
    write(home / "kept/data.jsonl", '{"row": 1}\n')
    assert mined(palace) == {own.session}


def test_qwen_ignores_the_setting_of_a_project_that_it_does_not_trust(palace, home, shop):
    write(Qwen.root() / "settings.json", {"security": {"folderTrust": {"enabled": True}}})
    set_folder(Qwen, "~/kept", shop)
    recording = moved(Qwen, shop, home / "kept")
    for rules in ({}, {str(home): "TRUST_FOLDER", str(shop): "DO_NOT_TRUST"}):
        write(Qwen.root() / "trustedFolders.json", rules)
        assert mined(palace) == set()
    write(Qwen.root() / "trustedFolders.json", {str(home / "bank"): "TRUST_PARENT"})
    assert mined(palace) == {recording.session}


@MOVABLE
@pytest.mark.parametrize("is_projects", [False, True])
def test_doctor_counts_a_moved_session_that_is_not_saved(palace, home, shop, writer, is_projects):
    palace.mine(embed=False)
    Palace.setup(None, None, writer.agent).plan_install(None, False, True).apply()
    set_folder(writer, "~/kept", shop if is_projects else None)
    moved(writer, shop, home / "kept")
    findings = {each["check"]: each for each in run_json("doctor")}
    assert findings["transcripts"]["detail"] == "1 transcript with unsaved text"


def test_copilots_older_log_and_geminis_sandboxed_chat_are_found(palace, home):
    copilot, gemini = Copilot().exchange("Hello", "Hi."), Gemini().exchange("Hello", "Hi.")
    copilot.path.rename(copilot.path.parent.with_suffix(".jsonl"))
    shutil.move(Gemini.root(), home / ".cache/.gemini")
    palace.mine(embed=False)
    assert said(palace, copilot) == said(palace, gemini) == ["Hello", "Hi."]


def wings_of_notes(palace):
    palace.mine(embed=False)
    return [(hit.wing, hit.room) for hit in palace.search("ibex", keyword=True)]


def set_memory(home, settings, value="~/notes", name="MEMORY.md"):
    write(settings, {"autoMemoryDirectory": value})
    write(home / "notes" / name, "- Deploys go through the ibex host.\n")


def test_memory_that_all_projects_share_is_in_none_of_their_wings(palace, home, shop):
    set_memory(home, home / ".claude/settings.json")
    ((wing, room),) = wings_of_notes(palace)
    assert wing != "shop" and room == "memory"


def test_shared_memory_is_not_saved_if_one_project_is_excluded(configure, home, shop, new_session):
    set_memory(home, home / ".claude/settings.json")
    bank = repository(home / "bank", new_session)
    assert wings_of_notes(configure(exclude=[str(bank)])) == []


def test_a_projects_own_memory_folder_is_in_its_wing(palace, home, shop):
    set_memory(home, shop / ".claude/settings.local.json")
    assert wings_of_notes(palace) == [("shop", "memory")]


def test_a_folder_that_two_projects_name_is_in_neither_wing(palace, home, shop, new_session):
    for project in (shop, repository(home / "bank", new_session)):
        set_memory(home, project / ".claude/settings.local.json")
    ((wing, _),) = wings_of_notes(palace)
    assert wing not in ("shop", "bank")


def test_checked_in_settings_lead_out_of_a_project_only_once_it_is_trusted(palace, home, shop):
    set_memory(home, shop / ".claude/settings.json")
    assert wings_of_notes(palace) == []
    write(home / ".claude.json", {"projects": {str(shop): {"hasTrustDialogAccepted": True}}})
    assert wings_of_notes(palace) == [("shop", "memory")]


def test_a_project_cannot_name_a_folder_that_is_no_memory(palace, home, shop):
    set_memory(home, shop / ".claude/settings.local.json", name="diary.md")
    assert wings_of_notes(palace) == []


@pytest.mark.parametrize("value", ["notes", "~", "/", 7, "/a\0b"])
def test_a_memory_folder_that_claude_code_refuses_is_not_read(palace, home, shop, value):
    set_memory(home, home / ".claude/settings.json", value)
    assert wings_of_notes(palace) == []
