import os
import re
import shlex
import subprocess
import sys

import pytest

from mempalace import __version__
from mempalace.cli.app import app
from tests.support import reference
from tests.support.inspecting import snapshot
from tests.support.running import ROOT, run, run_in_terminal, run_json

HOSTILE = "walrus \x1b]0;title\x07\x1b[2J\x9b31m\rover\x08\u202e\ud800 end"


def test_version():
    assert run("-V").stdout == run("--version").stdout == f"mempalace {__version__}\n"
    assert __version__ in run("-h").stdout


def test_every_command_and_option_has_help():
    found = [context.command for context in reference.commands(app.list_commands(None))]
    assert len(found) > 50
    for command in found:
        assert command.help
        assert all(p.help for p in command.params if p.param_type_name == "option"), command


def test_the_reference_is_current():
    assert reference.PATH.read_text() == reference.text(), "run python -m tests.support.reference"


def test_links_in_the_manual_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                assert anchor in [
                    re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings
                ], (page.name, anchor)


def test_bash_completes_commands_wings_and_sessions(palace, session, home):
    palace.mine(session.exchanges(1).path, embed=False)
    script = """eval "$(mempalace completion bash)"
        offer() { COMP_WORDS=(mempalace "$@") COMP_CWORD=$# COMPREPLY=()
                  _mempalace_completion mempalace; echo "${COMPREPLY[@]}"; }
        offer se; offer search --wing s; offer show ''; offer sync --ar"""
    path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    output = subprocess.check_output(
        ["bash", "-c", script], env={**os.environ, "PATH": path}, text=True
    )
    assert output.splitlines() == ["search sessions serve", "shop", session.session, "--archive"]


def test_importing_the_package_is_cheap():
    code = "import mempalace, sys; print(*(m for m in sys.modules if 'mempalace' in m))"
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [b"mempalace"]


@pytest.mark.parametrize("word", ["marmot", "walrus"])
def test_a_keyword_search_loads_no_model_and_no_maintenance(palace, session, word):
    palace.mine(session.exchange("A marmot.").path, embed=False)
    command = [sys.executable, "-v", "-m", "mempalace", "search", word, "--keyword"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.split("'")[1] for line in log.splitlines() if line.startswith("import '")}
    assert "mempalace.search.engine" in loaded
    assert loaded.isdisjoint(
        {
            "numpy",
            "onnxruntime",
            "mempalace.health",
            "mempalace.forget.forgetting",
            "mempalace.capture.save",
        }
    )


def test_reading_writes_nothing(home, palace, session):
    before = snapshot(home)
    assert run_json("status")["drawers"] == 0
    assert run_json("sessions") == run_json("search", "x") == []
    assert "nothing is saved" in run("search", "x").stderr
    assert snapshot(home) == before
    palace.mine(session.exchanges(1).path, embed=False)
    before = snapshot(home)
    assert "1 session, 2 messages, 1 drawer" in run("status").stdout
    assert snapshot(home) == before


def test_the_fixed_json_fields(session):
    run("mine", "--mode", "convos", "--wing", "zoo", "--no-embed", session.exchange("walrus").path)
    time = "2026-03-02T12:00:01.000Z"
    (hit,) = run_json("search", "walrus")
    expected = {"text": "walrus\n\nNoted.", "wing": "zoo", "room": "general", "timestamp": time}
    expected |= {"session_id": session.session, "source_file": str(session.path)}
    assert expected.items() <= hit.items()
    assert hit["score"] > 0
    assert run_json("show", hit["id"][:6])["text"] == hit["text"]
    (listed,) = run_json("sessions")
    expected = {"session_id": session.session, "wing": "zoo", "title": "walrus", "started": time}
    assert (expected | {"ended": "2026-03-02T12:00:02.000Z"}).items() <= listed.items()
    first = run_json("show", session.session)["messages"][0]
    assert {"role": "user", "text": "walrus", "timestamp": time}.items() <= first.items()
    expected = {"drawers": 1, "unembedded": 1, "sessions": 1, "wings": {"zoo": 1}}
    assert (expected | {"backend": "exact"}).items() <= run_json("status").items()


def test_a_hit_names_the_command_that_opens_it_with_its_neighbours(session, home):
    session.exchanges(3).exchange("Where is the walrus?", "Asleep.").exchanges(3, "later")
    run("--palace", home / "my palace", "mine")
    heading, *body, command = run("search", "walrus", "--palace", "my palace").stdout.splitlines()
    assert (
        heading == f"2026-03-02 12:00  shop  Question 0 on topic?  (session {session.session[:8]})"
    )
    assert body[:2] == ["you      Where is the walrus?", "claude   Asleep."]
    assert len(body) == 3 and body[2].startswith("you      Next: Question 0 on later? [")
    shown = run(*shlex.split(command)[1:]).stdout
    answers = [line for line in shown.splitlines() if line.startswith("claude")]
    assert [line[9:] for line in answers] == ["Answer 2 on topic.", "Asleep.", "Answer 0 on later."]


def test_the_match_is_shown_and_highlighted_in_a_terminal_only(session):
    run("mine", session.exchange("Go", "filler " * 100 + "the walrus" + " filler" * 5).path)
    assert "\x1b[33m\x1b[1mwalrus\x1b[0m" in run_in_terminal("search", "walrus")[1]
    plain = run_in_terminal("search", "walrus", env={"NO_COLOR": "1"})[1]
    for output in (plain, run("search", "walrus").stdout):
        assert "walrus" in output
        assert "\x1b" not in output


def test_stored_control_codes_never_reach_the_terminal(new_session):
    session = new_session(f"/work/{HOSTILE[:-5]}", gitBranch=HOSTILE).exchange(HOSTILE, HOSTILE)
    run("mine", session.bash(HOSTILE, HOSTILE).write({"type": HOSTILE}).path)
    drawer = run_json("search", "walrus")[0]["id"]
    for command in (
        "search walrus",
        "sessions",
        "status",
        f"show {drawer}",
        f"show {session.session}",
    ):
        for flags in ([], ["--json"]):
            status, output = run_in_terminal(*command.split(), *flags, env={"NO_COLOR": "1"})
            assert status == 0
            assert output.replace("\n", "").isprintable(), command
    assert run_json("show", session.session)["messages"][0]["text"] == HOSTILE


def test_show_folds_tool_output_in_a_terminal_only(session):
    run("mine", session.prompt("Go").bash("seq", "line\n" * 50 + "walrus").path)
    assert "48 more lines" in run_in_terminal("show", session.session)[1]
    assert "walrus" in run_in_terminal("show", session.session, "--full")[1]
    assert "walrus" in run("show", session.session).stdout


def test_sessions_are_all_listed_unless_limited(new_session):
    for day in range(1, 26):
        new_session(session=f"same-prefix-{day:02}", start=f"2026-03-{day:02}").exchanges(1)
    run("mine")
    assert len(run_json("sessions")) == 25
    assert run("sessions", "--limit", 2).stdout.startswith("same-prefix-25  2026-03-25")
    assert "Several ids" in run("show", "same", status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("mine nowhere", "nowhere does not exist"),
        ("mine /dev/null", "not a plain file"),
        ("show nothing", "No session or drawer"),
        ("search", "empty"),
        ("status --palace bin/crontab", "is a file"),
    ],
)
def test_an_error_is_one_sentence(arguments, message):
    result = run(*arguments.split(), status=1)
    assert result.stdout == ""
    assert message in result.stderr
    assert result.stderr.count("\n") == 1


def test_a_query_that_is_a_flag(session):
    run("mine", session.exchange("use --force").path)
    assert "search -- --force" in run("search", "--force", status=2).stderr
    assert "use --force" in run("search", "--", "--force").stdout


def test_a_foreign_file_is_reported_and_not_archived(palace, home):
    (home / "notes.jsonl").write_text('{"type": "note", "text": "mine"}\nplain\n')
    assert "not a conversation in a known format" in run("mine", "notes.jsonl").stderr
    assert palace.status().unknown_records == {}


@pytest.mark.parametrize(
    "page", ["README.md", "docs/search.md", "docs/memory.md", "docs/recall.md"]
)
def test_the_example_history_gives_what_a_page_opens_with(model, palace, page):
    palace.mine(ROOT / "examples/history")
    opening = re.search(r"(?s)```console\n\$ mempalace (.*?)```", (ROOT / page).read_text())[1]
    for example in opening.split("$ mempalace "):
        command, _, shown = example.partition("\n")
        result = run(*shlex.split(command))
        for part in shown.split("…"):
            assert part.strip() in result.stderr + result.stdout


def test_sessions_can_be_listed_by_period(palace, new_session):
    old, new = (new_session(start=f"2026-0{n}-10T12:00:00").exchanges(1) for n in (1, 3))
    palace.mine(embed=False)

    def listed(*options):
        return [each["session_id"] for each in run_json("sessions", *options)]

    assert listed("--since", "2026-02-01") == [new.session]
    assert listed("--before", "2026-02-01") == [old.session]
    assert listed("--limit", 10**30) == [new.session, old.session]
    assert "filters" in run("sessions", "--before", "2020-01-01").stderr


def test_notes_and_diaries_can_be_searched_by_role(palace, session):
    palace.mine(session.exchange("A walrus.").path, embed=False)
    note = run_json("add", "The walrus rule.")["drawer_id"]
    entry = run_json("diary", "write", "Met a walrus.")["drawer_id"]
    for role, drawer in (("note", note), ("diary", entry)):
        assert [hit["id"] for hit in run_json("search", "walrus", "--role", role)] == [drawer]


def test_one_fact_is_one_json_object():
    assert run_json("facts", "add", "shop", "uses", "Redis")["current"] is True
    assert run_json("facts", "invalidate", "shop", "uses", "Redis")["current"] is False


@pytest.mark.parametrize(
    "command", ["search x", "sessions", "log", "why x.py", "how x", "fix x", "diary read"]
)
def test_a_limit_of_nothing_is_refused_alike(command):
    result = run(*command.split(), "--limit", "0", status=2)
    assert "0 would show nothing; give 1 or more" in result.stderr


def test_a_drawer_has_an_id_and_a_note_names_its_drawer():
    note = run_json("add", "Refunds need approval.", "--wing", "shop")
    assert "id" not in note
    (hit,) = run_json("search", "refunds", "--keyword")
    for drawer in (hit, run_json("show", note["drawer_id"])):
        assert drawer["id"] == note["drawer_id"]
        assert "drawer_id" not in drawer


def test_the_log_tells_apart_ids_that_begin_with_the_time(palace, new_session):
    for number in (1, 2):
        new_session(session=f"01a2c055-000{number}-7000-8000-{number:012}").exchange("Rename it.")
    palace.mine(embed=False)
    shown = re.findall(r"01a2c055\S*", run("log").stdout)
    assert len({palace.session(each).session_id for each in shown}) == 2


def test_a_handoff_names_a_command_that_was_left_failing(palace, session):
    session.prompt("Mend the check.").tool(
        "Bash", {"command": "sh go.sh"}, "Exit code 3", is_error=True
    )
    palace.mine(embed=False)
    assert "The last command failed: sh go.sh" in run_json("handoff", session.session)["text"]


def test_sync_stop_goes_with_no_other_choice():
    assert "run it alone" in run("sync", "--stop", "shop", "--again", status=2).stderr


def test_a_diary_is_read_as_json_and_an_empty_one_says_so(palace):
    assert "is empty" in run("diary", "read").stderr
    palace.notes.write_diary("claude", "Met a walrus.", wing="shop")
    assert [entry["text"] for entry in run_json("diary", "read")] == ["Met a walrus."]


def test_the_command_stops_sharing_a_wing(configure, session, database):
    configure(sync_url=database.url()).mine(session.exchange("First").path, embed=False)
    assert run_json("sync", "--wing", "shop", "--no-embed")["wings"] == ["shop"]
    assert "No longer sharing shop" in run("sync", "--stop", "shop").stdout
    assert "No wing is shared" in run("sync", "--no-embed").stdout
