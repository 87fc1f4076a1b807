"""An exclusion holds for every record, and by every name that a project has."""

import json

import pytest

from mempalace import Palace, PalaceError
from tests.support.agent_histories import Codex, Copilot, Qwen
from tests.support.inspecting import every_byte, said
from tests.support.repositories import new_repository
from tests.support.running import hook, run

SECRET = "zanzibar"


def visit(session, home):
    """A session that goes into ~/clients/acme and comes back."""
    session.exchange("Before")
    session.cwd, start = str(home / "clients/acme"), session.cwd
    session.unchained("queue-operation", operation="enqueue", content=f"Read {SECRET}")
    session.exchange(f"Read {SECRET}", f"It says {SECRET}.").spill("cat", f"{SECRET} " * 999)
    (helper := session.subagent()).user(SECRET)
    helper.path.with_suffix(".meta.json").write_text(json.dumps({"description": SECRET}))
    session.cwd = start
    session.unchained("ai-title", aiTitle=SECRET).user(f"We read {SECRET}.", isCompactSummary=True)
    return session.exchange("After")


@pytest.mark.parametrize("by_hook", [False, True])
def test_a_session_that_enters_an_excluded_folder(configure, new_session, home, by_hook):
    palace, session = configure(exclude=["~/clients"]), visit(new_session(home), home)
    hook("stop", session) if by_hook else palace.mine(embed=False)
    assert said(palace, session) == ["Before", "Noted.", "After", "Noted."]
    assert SECRET.encode() not in every_byte(palace)
    assert not palace.maintenance.verify().different
    assert "never saved" in run("restore", session.session, "--to", home / "out").stdout


def test_an_import_leaves_out_the_same_records(palace, configure, new_session, home):
    session = visit(new_session(home), home)
    (other := Palace(home / "other")).mine(embed=False)
    run("--palace", other.path, "export", "-o", home / "all.jsonl")
    (palace := configure(exclude=["~/clients"])).transfer.import_from(home / "all.jsonl")
    assert said(palace, session) == ["Before", "Noted.", "After", "Noted."]
    assert SECRET.encode() not in every_byte(palace)


@pytest.mark.parametrize("entry", ["~/clients", "clients/acme", "acme"])
def test_a_call_that_reaches_into_an_excluded_folder(configure, session, home, entry):
    (contract := home / "clients/acme/contract.md").parent.mkdir(parents=True)
    contract.touch()
    session.prompt("Look").tool("Read", {"file_path": str(contract)}, SECRET)
    session.bash("cat ~/clients/acme/contract.md | head", SECRET).bash("ls /work", "shop")
    attached = {"type": "file", "filename": str(contract), "content": SECRET}
    session.write(session.record("attachment", attachment=attached))
    (palace := configure(exclude=[entry])).mine(embed=False)
    assert said(palace, session, "tool_result") == ["shop"]
    assert SECRET.encode() not in every_byte(palace)


def test_a_projects_name_does_not_exclude_a_file_in_another(configure, new_session, home):
    (shop := new_repository(home / "shop")).joinpath("diary").mkdir()
    session = new_session(shop).prompt("Look").bash(f"ls {shop}/diary /diary/entries", "kept")
    (palace := configure(exclude=["diary"])).mine(embed=False)
    assert said(palace, session, "tool_result") == ["kept"]


@pytest.mark.parametrize(
    ("writer", "move"),
    [
        (Codex, lambda history, folder: history.add("turn_context", {"cwd": folder})),
        (Copilot, lambda history, folder: history.add("session.context_changed", cwd=folder)),
        (Qwen, lambda history, folder: setattr(history, "folder", folder)),
    ],
)
def test_other_agents_that_change_their_folder(configure, home, writer, move):
    history = writer()
    start = history.folder
    history.exchange("Before")
    move(history, str(home / "clients/acme"))
    history.exchange(f"Read {SECRET}", f"It says {SECRET}.")
    history.run("cat contract", SECRET, 0)
    move(history, start)
    history.exchange("After")
    (palace := configure(exclude=["~/clients"])).mine(embed=False)
    assert said(palace, palace.sessions()[0].session_id) == ["Before", "Noted.", "After", "Noted."]
    assert SECRET.encode() not in every_byte(palace)


@pytest.mark.parametrize("entry", ["acme", "first-name", "portal"])
def test_a_project_is_excluded_by_its_wings_and_its_remotes_name(
    palace, configure, new_session, home, entry
):
    remote = "git@example.org:us/portal.git"
    app, hotfix = (new_repository(home / name, remote) for name in ("app", "hotfix"))
    palace.mine(new_session(app).exchange("Never push to main.").path, embed=False)
    palace.wings.rename("app", "first-name")
    palace.wings.rename("first-name", "acme")

    palace = configure(exclude=[entry])
    hook("stop", new_session(app).exchange(SECRET))
    assert "Never push" not in json.dumps(hook("session-start", new_session(hotfix)))
    new_session(hotfix / "src").exchange(SECRET)
    palace.mine(embed=False)
    assert "excluded" in run("add", SECRET, cwd=hotfix, status=1).stderr
    assert SECRET.encode() not in every_byte(palace)


def test_nothing_is_filed_into_an_excluded_wing_by_name(configure, session):
    palace = configure(exclude=["acme"])
    assert palace.mine(session.exchange(SECRET).path, wing="acme", embed=False).saved == 0
    with pytest.raises(PalaceError, match="excluded"):
        palace.notes.add(SECRET, wing="acme")
