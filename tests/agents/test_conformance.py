"""What must hold for every agent that is saved live. Hooks run as `install` wrote them."""

import json
import random
import shutil
import subprocess
import time

import pytest

from mempalace import Palace
from mempalace.agents import registry
from tests.support.agent_histories import NEW, ClaudeCode
from tests.support.every_agent import WRITERS
from tests.support.inspecting import assert_sound, contents, every_byte, said
from tests.support.oddities import ODD, places
from tests.support.running import run, wait_for_background

TOKEN = "ghp_" + "aB3dE6gH9" * 4
ANSWER = "We dropped the quokka cache from checkout because it served stale prices."
QUESTION = "Why did we drop the quokka cache from checkout?"
TOPICS = "invoices refunds coupons parcels reviews receipts baskets returns vouchers stock"


@pytest.fixture(params=WRITERS, ids=lambda writer: writer.__name__.lower())
def writer(request):
    return request.param


@pytest.fixture
def installed(writer):
    install(writer)
    return writer


def install(writer, backfill=None):
    Palace.setup(None, None, writer.agent).plan_install(backfill, False, True).apply()


def stop(recording):
    assert json.loads(recording.hook("stop").stdout) == {}


def steps_of(recording):
    """A session with all that one may hold."""
    steps = [
        (recording.prompt, "Why does the check fail?", "CONTEXT of ours"),
        (recording.run, "npm test", "error: port taken", 3),
        (recording.edit, f"{recording.folder}/app.conf"),
        (recording.run, "ruff check", "All passed", 0),
        (recording.search, "HITS of ours"),
        (recording.reply, "The port was wrong."),
        (recording.exchange, "ok", "Noted."),
        (recording.compact, "So far: a port."),
        (recording.delegate, "Count the files.", "There are two."),
        (recording.exchange, "ok", "Noted."),
    ]
    return [step for step in steps if step[0]]


def played(writer):
    recording = writer()
    for step, *arguments in steps_of(recording):
        step(*arguments)
    return recording


def test_there_is_a_writer_for_each():
    assert {writer.agent for writer in WRITERS} == {*registry.LIVE}


def test_each_turn_is_saved_once_as_it_ends(installed, palace):
    recording, spoken = installed(), []
    for turn in (("Café?\n\n  <b>two</b> lines ", "Oui — 是。"), ("ok", "ok"), ("ok", "ok")):
        stop(recording.exchange(*turn))
        assert said(palace, recording) == (spoken := [*spoken, *turn])
    assert palace.mine(embed=False).messages == 0
    (session,) = palace.sessions()
    assert (session.client, session.wing) == (installed.agent, "shop")
    assert session.started.startswith("2026-03-02T12:00")
    (hit,) = palace.search("café", agent=installed.agent)
    resume = registry.agent_named(installed.agent).resume_command(hit.session_id, session.folder)
    assert resume == f"cd /work/shop && {installed.resume.format(recording.session)}"


def test_only_what_the_user_typed_is_the_users(writer, palace):
    recording = played(writer)
    report = palace.mine(embed=False)
    assert (report.unknown_records, report.skipped) == ({}, {})
    (session,) = palace.sessions()
    assert session.title == "Why does the check fail?"
    assert said(palace, recording, "user") == [session.title, "ok", "ok"]
    assert said(palace, recording, "assistant") == ["The port was wrong.", "Noted.", "Noted."]
    (summary,) = said(palace, recording, "summary")
    assert "So far: a port." in summary
    nested = said(palace, recording, "subagent_prompt", "subagent_reply")
    assert nested == ["Count the files.", "There are two."] * bool(recording.delegate)
    assert not [m for m in palace.session(recording.session).messages if "of ours" in m.text]


def test_its_work_is_recorded(writer, palace):
    recording = played(writer)
    palace.mine(embed=False)
    work = palace.work(recording.session)
    (failed, edit, passed), path = work.calls, "/work/shop/app.conf"
    assert (failed.action, failed.outcome, failed.exit_code) == ("run", "failed", 3)
    assert (edit.action, edit.outcome, passed.outcome) == ("edit", "passed", "passed")
    assert [(each.path, f"+{NEW}" in each.patch) for each in work.edits] == [(path, True)]
    brief = palace.handoff(recording.session)
    assert all(words in brief for words in ("Why does the check fail?", "app.conf", "npm test"))


def test_saving_at_every_step_equals_saving_once(writer, palace, home):
    recording = writer()
    for step, *arguments in steps_of(recording):
        step(*arguments)
        palace.mine(embed=False)
    (at_once := Palace(home / "at-once")).mine(embed=False)
    assert contents(palace) == contents(at_once)
    assert palace.work(recording.session) == at_once.work(recording.session)
    verified = palace.maintenance.verify()
    assert verified.matching and not (verified.unsaved or verified.different or verified.damaged)
    assert_sound(palace)


def test_reading_the_archive_again_changes_nothing(writer, palace):
    recording = played(writer)
    palace.mine(embed=False)
    before = contents(palace), palace.work(recording.session)
    run("reread", "--all")
    assert (contents(palace), palace.work(recording.session)) == before


def test_hooks_save_its_subagents_too(installed, palace):
    recording = played(installed)
    stop(recording)
    if fields := getattr(recording, "subagents_stop", None):
        subprocess.run(installed.command("stop"), input=json.dumps(fields).encode(), check=True)
    assert palace.mine(embed=False).messages == 0


def test_it_wakes_up_to_another_agents_work_and_recalls_more(installed, palace, home):
    subprocess.run(["git", "init", "-q", project := home / "shop"], check=True)
    (project / "src").mkdir()
    other = WRITERS[WRITERS.index(installed) - 3]
    other(project).exchange("Checkout is wrong.", ANSWER)
    for topic in TOPICS.split():  # which push that out of the wake-up
        ClaudeCode(project, None).exchange(
            f"Tidy up the {topic} page.", f"The {topic} page is tidy."
        )
    other(project / "src", None).exchange("Pick a port.", "We decided to listen on 7000.")
    palace.mine(embed=False)

    recording = installed(project, None)
    wake_up = recording.opened("Hello")
    assert "We decided to listen on 7000." in wake_up and "quokka" not in wake_up
    recording.exchange("Hello", "Hi.", wake_up)
    recalled = recording.told("prompt", QUESTION)
    assert "it served stale prices" in recalled and "7000" not in recalled
    recording.prompt(QUESTION, recalled)
    (hit,) = palace.search("stale prices")
    recording.search(json.dumps({"drawer_id": hit.id, "text": hit.text}))
    recording.reply("As you saw.")
    stop(recording)
    assert said(palace, recording) == ["Hello", "Hi.", QUESTION, "As you saw."]
    assert {session.wing for session in palace.sessions()} == {"shop"}

    wait_for_background(palace.path)
    palace.forget(hit.id)
    assert b"stale prices" not in every_byte(palace)


def test_no_secret_and_no_credential_is_stored(writer, palace):
    recording = writer()
    recording.prompt(
        f"Use {TOKEN} <private>zeppelin</private> now, <private>walrus", "Some context"
    )
    recording.run("env", f"GH={TOKEN}", 0)
    recording.reply(f"I used {TOKEN}.")
    recording.store_credentials("pelican")
    palace.mine(embed=False)
    palace.mine(recording.path.parent, embed=False)
    assert said(palace, recording)[0].startswith("Use [")
    stored = every_byte(palace).decode("latin-1")
    assert [w for w in (TOKEN.lower(), "zeppelin", "walrus", "pelican") if w in stored] == []


def test_what_is_forgotten_stays_forgotten(writer, palace):
    recording = writer().exchange("Keep this.", "Kept.")
    recording.prompt("Where is the zeppelin?", "Some context")
    recording.run("grep zeppelin", "zeppelin: hangar", 0)
    recording.reply("The zeppelin is in the hangar.")
    palace.mine(embed=False)
    palace.forget(palace.search("Where is the zeppelin")[0].id, exchange=True)
    assert b"zeppelin" not in every_byte(palace)
    recording.compact("So far: nothing.")
    recording.exchange("And this.", "Too.")
    palace.mine(embed=False)
    assert said(palace, recording) == ["Keep this.", "Kept.", "And this.", "Too."]
    assert b"zeppelin" not in every_byte(palace)

    palace.forget(recording.session)
    recording.exchange("More of the walrus.")
    palace.mine(embed=False)
    assert not palace.sessions()
    assert b"walrus" not in every_byte(palace) and b"keep this" not in every_byte(palace)


def test_what_is_said_in_a_pause_is_never_saved(writer, palace):
    recording = writer(start=None).exchange("Before.", "One.")
    time.sleep(0.03)  # opencode's writer gives each record a millisecond of its own
    palace.pause()
    time.sleep(0.03)
    recording.prompt("About the zeppelin.", "Some context")
    recording.run("ls zeppelin", "zeppelin", 0)
    recording.reply("The zeppelin flies.")
    time.sleep(0.03)
    palace.unpause()
    time.sleep(0.03)
    recording.compact("So far: nothing.")
    recording.exchange("After.", "Two.")
    palace.mine(embed=False)
    assert said(palace, recording) == ["Before.", "One.", "After.", "Two."]
    assert b"zeppelin" not in every_byte(palace)


def test_an_excluded_project_stays_out(writer, configure):
    configure(exclude=["clinic"])
    install(writer)
    writer().exchange("For the shop.")
    recording = writer("/work/clinic").exchange("About the zeppelin.")
    stop(recording)
    (palace := Palace()).mine(embed=False)
    assert [session.wing for session in palace.sessions()] == ["shop"]
    assert b"zeppelin" not in every_byte(palace)


def test_cron_finds_a_moved_history_and_keeps_to_no_backfill(writer, home, monkeypatch):
    monkeypatch.setenv(writer.variable, str(home / "moved"))
    writer().exchange("From before.")
    install(writer, backfill=False)
    time.sleep(0.02)
    recording = writer(start=None).exchange("From after.")
    monkeypatch.delenv(writer.variable)
    (palace := Palace()).mine(embed=False, scheduled=True)
    assert [session.session_id for session in palace.sessions()] == [recording.session]


def test_a_history_that_the_agent_deletes_stays(writer, palace):
    recording = played(writer)
    palace.mine(embed=False)
    before = contents(palace)
    shutil.rmtree(getattr(recording, "database", recording.path).parent)
    assert not palace.mine(embed=False).failed
    assert contents(palace) == before


@pytest.mark.parametrize("writer", WRITERS[1:])  # test_formats.py has Claude Code's
def test_no_odd_value_in_a_record_stops_what_follows(writer, palace):
    recording, dice = writer().exchange("First"), random.Random(0)

    def spoiled(record):
        record = json.loads(json.dumps(record))
        holder, key = dice.choice([*places(record)])
        holder[key] = dice.choice(ODD)
        return record

    recording.spoil = spoiled
    for _ in range(25):
        for step, *arguments in steps_of(recording):
            step(*arguments)
    del recording.spoil
    recording.exchange("Is the zeppelin saved?", "It is.")
    assert not palace.mine(embed=False).failed
    assert palace.search("zeppelin")[0].text == "Is the zeppelin saved?\n\nIt is."
    assert_sound(palace)


def test_a_hook_survives_any_payload(installed):
    recording = installed().exchange("Hello")
    odd = json.dumps({key: [7] for key in recording.payload("stop")})
    for moment, text in (("stop", "not JSON"), ("stop", odd), ("prompt", odd)):
        result = subprocess.run(installed.command(moment), input=text.encode(), capture_output=True)
        assert (result.returncode, result.stdout, result.stderr) == (0, b"{}\n", b"")


def test_a_saving_hook_imports_nothing_slow_and_no_other_agent(installed):
    # `-X importtime` leaves out the modules that are loaded by name.
    report = played(installed).hook("stop", flags=["-v"]).stderr
    modules = [line.split("'")[1] for line in report.splitlines() if line.startswith("import '")]
    ours = set(modules[modules.index("site") :])
    assert "mempalace.capture.save" in ours
    assert not ours & {"click", "numpy", "logging", "dataclasses", "subprocess"}
    others = {f"mempalace.agents.{name}.agent" for name in registry.LIVE if name != installed.agent}
    assert not ours & others


def test_a_private_span_may_close_in_a_later_prompt(writer, palace):
    recording = writer().exchange("Before. <private>About the zeppelin.", "The zeppelin flies.")
    recording.run("ls zeppelin", "zeppelin", 0)
    palace.mine(embed=False)
    recording.exchange("The zeppelin.</private> After.", "Two.")
    palace.mine(embed=False)
    masked = ["Before. [REDACTED:private]", "[REDACTED:private] After.", "Two."]
    assert said(palace, recording) == masked
    assert b"zeppelin" not in every_byte(palace)
