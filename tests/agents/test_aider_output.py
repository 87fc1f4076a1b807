"""aider's commits, commands and outputs of several lines, when mined and when reread."""

import pytest

from mempalace.agents import aider_output
from tests.support.inspecting import assert_sound, said
from tests.support.running import run

HISTORY = """
# aider chat started at 2026-03-02 12:00:00

> Aider v0.86.2··

#### Why is the port low?··

> Ports under 1024 need root.
> Commit 0000000 says so too.

So it is wrong.··
I will move it.

> Tokens: 9k sent, 2k cache write, 5k cache hit, 80 received.
Cost: $0.01 message, $0.01 session.··

Here is the edit.

> Tokens: 2k sent, 2k cache write, 1k cache hit, 40 received.
Cost: $0.01 message, $0.02 session.··
> # 1 SEARCH/REPLACE block failed to match!

Reply with a fixed block.··

Here it is again.

> Applied edit to app.conf··
> Commit 4f0c2d1 fix: move the port··
> Run shell command? (Y)es/(N)o/(D)on't ask again [Yes]: y··
> Running pytest -q··

#### /git status··
> On branch main

Changes not staged:
\tmodified: notes.txt··

#### /git stash list··
> Running late··

#### /commit··
> Commit 77ab9e0 docs: note the port

It was moved.··

#### /undo··
> Removed: 77ab9e0 docs: note the port··
> Now at:  4f0c2d1 fix: move the port··

#### Rename it.··

Renamed.

> Did not apply edit to web.conf (--dry-run)··
""".replace("·", " ")
REPLIES = [
    (
        "> Ports under 1024 need root.\n> Commit 0000000 says so too.\n\n"
        "So it is wrong.  \nI will move it."
    ),
    "Here is the edit.",
    "Here it is again.",
    "Renamed.",
]


@pytest.fixture
def history(home):
    (path := home / "shop/.aider.chat.history.md").parent.mkdir()
    path.write_text(HISTORY)
    return path


def assert_is_read_well(palace):
    (session,) = palace.sessions()
    assert said(palace, session.session_id, "assistant") == REPLIES
    output = "".join(said(palace, session.session_id, "tool_result"))
    for words in ("$0.02 session", "a fixed block", "modified: notes.txt", "It was moved."):
        assert output.count(words) == 1
    calls = palace.work(session.session_id).calls
    assert [(call.name, call.outcome) for call in calls] == [
        ("edit", "passed"),
        ("commit", "passed"),
        ("shell", "unknown"),
        ("commit", "passed"),
    ]
    assert [call.input for call in calls[1:]] == [
        {"sha": "4f0c2d1", "subject": "fix: move the port"},
        {"command": "pytest -q"},
        {"sha": "77ab9e0", "subject": "docs: note the port"},
    ]
    assert_sound(palace)


def test_output_is_no_speech_and_commits_are_calls(palace, history):
    palace.mine(history, embed=False)
    assert_is_read_well(palace)
    run("reread", "--all")
    assert_is_read_well(palace)


@pytest.mark.parametrize("is_mined_first", [False, True])
def test_rereading_corrects_what_the_first_pass_stored(palace, history, is_mined_first):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(aider_output, "corrected", lambda record, *rest: record)
        patch.setattr("mempalace.agents.aider.CORRECTED", "unused")
        palace.mine(history, embed=False)
    assert len(palace.work(palace.sessions()[0].session_id).calls) == 1
    if is_mined_first:
        history.write_text(f"{HISTORY}\n")
        palace.mine(history, embed=False)
    history.unlink()
    run("reread", "--all")
    assert_is_read_well(palace)
    history.write_text(f"{HISTORY}\n#### Thanks.  \n")
    assert palace.mine(history, embed=False).messages == 1
    assert_is_read_well(palace)


def test_a_commands_output_is_known_after_an_editor_has_trimmed_the_file(palace, history):
    history.write_text(f"{HISTORY.splitlines()[1]}\n\n#### /git status\n> On main\nAll clean.\n")
    palace.mine(history, embed=False)
    assert said(palace, palace.sessions()[0].session_id, "tool_result") == ["On main", "All clean."]
