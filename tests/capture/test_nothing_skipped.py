"""Files that are late, growing, unreadable or hard to find."""

import os
import random
import subprocess

import pytest

from tests.support.inspecting import archived, query, said
from tests.support.running import MEMPALACE, hook, wait_for_background


@pytest.mark.parametrize("path", ["", None])
def test_a_hook_that_is_given_no_path_finds_the_transcript(palace, session, path):
    hook("stop", session.exchange("Hi"), transcript_path=path)
    assert said(palace, session) == ["Hi", "Noted."]


@pytest.mark.parametrize("saver", ["mine", "hook"])
def test_output_whose_file_arrives_late_is_found(palace, session, saver):
    session.prompt("List").spill("ls", "filler\n" * 900 + "pangolin")
    spill = session.side_folder / "tool-results/big.txt"
    late = spill.rename(spill.parent.parent.parent / "away")
    hook("stop", session.reply("Listed."))
    assert not palace.search("pangolin", keyword=True)
    (earlier,) = palace.search("Listed", keyword=True, role="assistant")
    late.rename(spill)
    palace.mine(embed=False) if saver == "mine" else hook("session-end", session)
    wait_for_background(palace.path)
    assert len(palace.search("pangolin", keyword=True)) == 1
    assert "Listed." in palace.drawer(earlier.id).drawer.text


def test_a_side_file_that_grows_is_stored_once(palace, session):
    journal = session.exchange("Go").side_folder / "subagents/workflows/w/journal.jsonl"
    journal.parent.mkdir(parents=True)
    for number in range(12):
        with journal.open("a") as file:
            print(f'{{"result": "{random.Random(number).randbytes(2000).hex()}"}}', file=file)
        palace.mine(embed=False)
    assert archived(palace, journal) == journal.read_bytes()
    assert query(palace, "SELECT sum(length(data)) FROM archive")[0][0] < journal.stat().st_size


def test_a_folder_that_cannot_be_listed_is_named(palace, new_session):
    locked, readable = (new_session(f"/work/{name}").exchange("Hi") for name in "ab")
    locked.path.parent.chmod(0)
    # Root would read it anyway.
    plainly = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    mine, doctor = (
        subprocess.run([*plainly, *MEMPALACE, *command], capture_output=True, text=True)
        for command in (["mine", "--no-embed"], ["doctor", "--json"])
    )
    locked.path.parent.chmod(0o700)
    assert mine.returncode == 1 and str(locked.path.parent) in mine.stderr
    assert locked.path.parent.name in doctor.stdout
    assert said(palace, readable) == ["Hi", "Noted."]


def test_claude_codes_memory_is_found_in_its_projects_wing(palace, session):
    memory = session.exchange("Hi").path.parent / "memory/MEMORY.md"
    memory.parent.mkdir()
    for animal in ("ibex", "tapir"):
        memory.write_text(f"- Deploys go through the {animal} host.\n")
        palace.mine(embed=False)
    (hit,) = palace.search("deploys", keyword=True)
    assert (hit.wing, hit.room) == ("shop", "memory") and "tapir" in hit.text


def test_the_memory_of_an_excluded_project_is_not_saved(configure, session):
    memory = session.exchange("Hi").path.parent / "memory/MEMORY.md"
    memory.parent.mkdir()
    memory.write_text("- Deploys go through the ibex host.\n")
    palace = configure(exclude=["/work/shop"])
    palace.mine(embed=False)
    assert palace.status().drawers == 0
