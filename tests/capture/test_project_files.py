import json
import subprocess

import pytest

from mempalace import PalaceError
from tests.support import chats
from tests.support.inspecting import assert_sound, contents, every_byte, query
from tests.support.running import run, run_json


@pytest.fixture
def project(home):
    def write(files):
        for name, content in files.items():
            (path := home / "shop" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return home / "shop"

    return write


def filed(palace, root):
    rows = query(palace, "SELECT DISTINCT source_file FROM notes")
    return sorted(path.removeprefix(f"{root}/") for (path,) in rows)


def test_it_takes_the_files_that_git_would(palace, project):
    names = "a.log keep.log build/x docs/build/y docs/t.tmp t.tmp top docs/top docs/a.log gen/z.py"
    root = project(dict.fromkeys([*names.split(), "sp ace.txt", "local"], "words"))
    subprocess.run(["git", "init", "-q", root], check=True)
    rules = "*.log\r\n!keep.log\r\nbuild/\r\n/top\r\ngen/\r\n!gen/z.py\r\nbad\\\n[z-a]\n"
    project({".gitignore": rules, "docs/.gitignore": "*.tmp\n!a.log", ".git/info/exclude": "local"})
    command = ["git", "-C", root, "ls-files", "--others", "--exclude-standard"]
    by_git = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()

    palace.mine(root / "docs", mode="projects", embed=False)
    assert filed(palace, root) == [name for name in by_git if name.startswith("docs/")]
    palace.mine(root, mode="projects", embed=False)
    assert filed(palace, root) == by_git
    assert list(palace.status().wings) == ["shop"]


def test_what_is_left_out_is_counted_with_its_reason(palace, project, home):
    (home / "outside").write_text("marmot")
    root = project(
        {
            **dict.fromkeys(
                [".env", "tls/server.key", "id_rsa", "uv.lock", "node_modules/x"], "marmot"
            ),
            "env/pyvenv.cfg": "marmot",
            "logo.png": b"\x89PNG\0\0marmot",
            ".env.example": "A=",
            "big.csv": "marmot\n" * 300_000,
            "wide.txt": "Café".encode("utf-16"),
        }
    )
    (root / "link").symlink_to(home / "outside")
    result = run("mine", root, "--no-embed")
    assert result.stdout == "Saved 2 files in 2 drawers.\n"
    for reason in ("3 files: made to hold keys", "1 file: not text", "1 file: larger than 2.0 MB"):
        assert f"Skipped {reason}" in result.stderr
    assert palace.search("café")[0].text == "Café"
    assert b"marmot" not in every_byte(palace)


def test_rooms_and_line_numbers(palace, project):
    key = [
        "-----BEGIN RSA PRIVATE" + " KEY-----",
        *["QUJD" * 16] * 5,
        "-----END RSA PRIVATE KEY-----",
    ]
    lines = [*key, *(f"def step_{number}(): pass" for number in range(200))]
    root = project({"src/cart/steps.py": "\n".join(lines), "README.md": "Quokka shop"})
    palace.mine(root, mode="projects", embed=False)

    hit = run_json("search", "step_150", "--keyword")[0]
    assert (hit["room"], hit["source_file"]) == ("cart", str(root / "src/cart/steps.py"))
    assert hit["text"].splitlines() == lines[hit["line_start"] - 1 : hit["line_end"]]
    assert f"steps.py:{hit['line_start']}-" in run("search", "step_150", "--keyword").stdout
    assert palace.search("quokka")[0].room == "general"
    assert b"qujd" not in every_byte(palace)
    assert "Quokka" not in palace.wake_up(wing="shop")


def test_new_text_supersedes_the_old(model, palace, project):
    old, new = "The pump is a walrus brand.", "The pump is a heron brand."
    palace.mine(root := project({"pump.md": old}))
    old_id = palace.search("walrus")[0].id
    assert palace.mine(project({"pump.md": new})).embedded == 1
    assert [hit.text for hit in palace.search("which walrus pump")] == [new]
    assert palace.search("walrus", superseded=True)[0].id == old_id
    assert palace.drawer(old_id).drawer.superseded
    assert palace.mine(root).unchanged == 1

    assert palace.mine(project({"pump.md": old})).drawers == 0
    assert [hit.id for hit in palace.search("pump")] == [old_id]
    palace.mine(project({"pump.md": ""}))
    assert not palace.search("pump")


def test_a_forgotten_file_goes_in_every_version_and_stays_away(palace, project):
    for text in ("walrus one", "walrus two"):
        palace.mine(project({"a.md": text}), embed=False)
    palace.forget(palace.search("walrus")[0].id)
    report = palace.mine(project({"a.md": "walrus three"}), embed=False)
    assert list(report.skipped) == ["forgotten"]
    assert b"walrus" not in every_byte(palace)
    assert_sound(palace)


def test_a_salvage_keeps_versions_and_line_numbers(palace, project, session):
    for text in ("old line\n" * 200, "new line\n" * 200):
        palace.mine(project({"a.md": text}), embed=False)
    palace.mine(session.exchange("Hi").path, embed=False)
    before = contents(palace)
    query(palace, "DELETE FROM blocks WHERE plain LIKE 'Hi%'")
    assert palace.maintenance.repair().kept
    assert contents(palace) == before
    assert palace.mine(project({}), embed=False).unchanged == 1


def test_without_a_mode_the_content_decides(palace, project):
    root = project({"notes.md": "Just notes", "chat.md": chats.chat_log(["Hi", "Hello"])})
    palace.mine(root, embed=False)
    assert (filed(palace, root), len(palace.sessions())) == (["notes.md"], 1)

    export = {
        "export/conversations.json": json.dumps([chats.chatgpt(["Hi"])]),
        "export/user.json": "{}",
    }
    report = palace.mine(project(export) / "export", embed=False)
    assert (filed(palace, root), len(palace.sessions())) == (["notes.md"], 2)
    assert "--mode projects" in next(iter(report.skipped))

    project(
        {
            ".git/HEAD": "",
            "fixture.jsonl": chats.lines(chats.codex(["Hi"], "b")),
            "a.py": "1",
            "b.py": "2",
            "c.py": "3",
        }
    )
    palace.mine(root, embed=False)
    assert "fixture.jsonl" in filed(palace, root) and len(palace.sessions()) == 2


def test_an_excluded_project_and_a_missing_folder(configure, project):
    palace = configure(exclude=["~/shop"])
    assert palace.mine(project({"a.md": "walrus"}), mode="projects").saved == 0
    with pytest.raises(PalaceError, match="project's folder"):
        palace.mine(mode="projects")


def test_transcripts_do_not_get_past_a_deletion_as_plain_files(palace, session, home):
    session.exchange("The walrus is late.").spill("cat log", "walrus " * 500)
    (memory := session.path.parent / "memory").mkdir()
    (memory / "MEMORY.md").write_text("Deploys are on Fridays.")
    palace.mine(embed=False)
    palace.forget(session.session)
    palace.mine(home / ".claude", mode="projects", embed=False)
    assert b"walrus" not in every_byte(palace)
    assert filed(palace, memory) == ["MEMORY.md"]


def test_a_preview_names_the_file_that_loses_every_version(palace, project):
    root = project({"plan.md": "The walrus is late."})
    palace.mine(root, embed=False)
    preview = run("forget", palace.search("walrus", keyword=True)[0].id, "--dry-run").stdout
    assert f"Lose every version, and are not mined again: {root}/plan.md." in preview
