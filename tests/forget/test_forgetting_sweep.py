"""A marker in every field of every kind of record is forgotten, and stays so on every way back."""

import json
import random
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from mempalace import Palace, PalaceError
from mempalace.core import platform
from mempalace.store import traces
from tests.support.inspecting import assert_sound, every_byte, keyword_index, query, said
from tests.support.running import run, run_json, wait_until

MARKER = "zanzibar"
_ATTACHMENTS = ("file", "edited_text_file", "task_reminder", "hook_success", "diagnostics")
_COPIES = {
    "last-prompt": "lastPrompt",
    "ai-title": "aiTitle",
    "queue-operation": "content",
    "api-request-blob": "message",
    "declined-call": "call",
    "call-started": "input",
    "file-history-delta": "trackingPath",
    "a-type-of-the-future": "anything",
}


def plantings(session, text):
    """Each writes one kind of record, with the text in all of its fields."""

    def edit():
        arguments = {"file_path": f"/{text}.py", "old_string": text, "new_string": text}
        call = session.call("Edit", arguments)
        session.write(session.record("progress", parentToolUseID=call, data={"output": text}))
        hunk = {"oldStart": 1, "lines": [f"+{text}"]}
        session.result(call, "Updated", toolUseResult={**arguments, "structuredPatch": [hunk]})

    def subagent():
        agent = f"a{len(session.path.read_bytes())}"
        session.tool("Agent", {"prompt": text}, text, toolUseResult={"agentId": agent})
        run = session.subagent(agent).user(text).bash(f"grep {text}", text)
        run.reply({"type": "thinking", "thinking": text}).reply(text)
        run.path.with_suffix(".meta.json").write_text(json.dumps({"description": text}))

    def attachment(kind):
        return session.write(session.record("attachment", attachment={"type": kind, "x": text}))

    return [
        edit,
        subagent,
        lambda: session.reply({"type": "thinking", "thinking": text}),
        lambda: session.reply(text, slug=text, gitBranch="main"),
        lambda: session.user(text, isMeta=True),
        lambda: session.user(f"<local-command-stdout>{text}</local-command-stdout>"),
        lambda: session.user(f'<teammate-message teammate_id="qa">{text}</teammate-message>'),
        lambda: session.bash(f"git commit -m '{text}'", f"[main 1a2b3c4] {text}"),
        lambda: session.tool("TodoWrite", {"todos": [{"content": text}]}, "Ok"),
        lambda: session.spill("cat", f"{text} " * 300, f"{len(text)}.txt"),
        lambda: session.tool("mcp__mempalace__mempalace_search", {"query": text}, text),
        lambda: session.write(session.record("system", subtype="hook_summary", hookInfos=[text])),
        lambda: session.write({"type": "file-history-snapshot", "snapshot": {text: text}}),
        *(lambda kind=kind: attachment(kind) for kind in _ATTACHMENTS),
        *(
            lambda k=k, field=field: session.unchained(k, **{field: text})
            for k, field in _COPIES.items()
        ),
    ]


def plant(session, text, dice):
    session.prompt(text)
    for write in dice.sample(every := plantings(session, text), len(every)):
        write()


def assert_gone(*palaces):
    for palace in palaces:
        assert MARKER.encode() not in every_byte(palace)
        assert_sound(palace)


def messages(palace, session):
    return [replace(each, drawer_id="") for each in palace.session(session.session).messages]


@pytest.mark.parametrize("seed", range(4))
def test_an_exchange_is_gone_on_every_way_back(palace, session, database, home, monkeypatch, seed):
    if seed % 2:  # as on a disk with no room for it
        monkeypatch.setattr(traces, "rewrite", lambda ledger: None)
    dice = random.Random(seed)
    for text in ("an ibex before", f"the {MARKER} plan", "a tapir comes after"):
        plant(session, text, dice)
    palace.mine(embed=False)
    palace.transfer.export(export := home / "before.jsonl")
    palace.config.sync_url = (other := Palace(home / ".mempalace/other")).config.sync_url = (
        database.url()
    )
    for each in (palace, other):
        each.sync("shop", embed=False, archive=True)
    before = messages(palace, session)
    (first, *_) = palace.search(MARKER, role="user", keyword=True)
    preview = palace.forget(first.id, exchange=True, dry_run=True)
    assert palace.forget(first.id, exchange=True, preview=preview.preview).listed == preview.listed

    kept = messages(palace, session)
    assert kept == [each for each in before if each in kept]
    assert len(kept) == len(before) - len(preview.listed) == len(before) * 2 // 3
    for step in (
        lambda: palace.mine(embed=False),
        lambda: palace.mine(session.fork().exchange("Forked").path, embed=False),
        lambda: palace.mine(shutil.copytree(session.path.parent, home / "copy"), embed=False),
        lambda: palace.transfer.import_from(export, embed=False),
        lambda: palace.maintenance.reread(everything=True),
        palace.maintenance.repair,
    ):
        for each in (palace, other):
            each.sync(embed=False)
        step()
        assert_gone(palace, other)
        assert messages(palace, session) == kept
    assert MARKER not in database.everything()
    restored = palace.maintenance.restore(session.session, to=home / "back").written
    text = "".join(Path(path).read_text() for path in restored)
    assert MARKER not in text and "ibex" in text and "tapir" in text
    assert not palace.maintenance.verify().different


def test_a_forgotten_write_leaves_no_copy_in_its_result(palace, session):
    written = {"file_path": "/a.py", "content": f"{MARKER} " + "filler " * 300}
    session.prompt("Write").tool("Write", written, "Created " * 200, toolUseResult=written)
    palace.mine(embed=False)
    palace.forget(palace.search(MARKER)[0].id)
    assert_gone(palace)


@pytest.mark.parametrize(
    "forms", [["absorbed"], ["absorbed", "attached"], ["attached", "absorbed"]]
)
def test_a_mid_turn_prompt_with_no_id(palace, session, forms):
    session.prompt("Use ghp_" + "Zq7" * 12).reply("Working.")  # whose mask shifts the offsets
    for text in (MARKER, "Go on"):
        for form in forms:
            if form == "absorbed":
                session.unchained("queue-operation", reason="absorbed_mid_turn", content=text)
            else:
                queued = {"type": "queued_command", "prompt": text}
                session.write(session.record("attachment", attachment=queued))
            session.reply("Hm.")
    palace.mine(embed=False)
    palace.forget(palace.search(MARKER)[0].id)
    palace.mine(session.fork().path, embed=False)
    palace.maintenance.reread(everything=True)
    assert_gone(palace)
    assert said(palace, session, "user")[1:] == ["Go on"]


@pytest.mark.parametrize("is_fork_first", [False, True])
def test_what_a_forgotten_session_says_later_is_kept_out_of_its_fork(
    palace, session, is_fork_first
):
    palace.mine(session.exchange("Hello").path, embed=False)
    palace.forget(session.session)
    fork = session.exchange(MARKER).fork().exchange("Its own")
    for each in [session, fork][:: -1 if is_fork_first else 1]:
        palace.mine(each.path, embed=False)
    assert_gone(palace)
    assert said(palace, fork) == ["Its own", "Noted."]


@pytest.mark.parametrize("command", ["diary read", "export", "search vendor"])
@pytest.mark.parametrize("pipe", ["", " | grep vendor"])
def test_our_output_goes_even_without_its_ids(palace, session, command, pipe):
    note = palace.notes.write_diary("claude", f"The {MARKER} vendor is late again")
    output = run(*command.split(), *["--agent", "claude"] * ("diary" in command)).stdout
    output = "".join(line for line in output.splitlines(True) if not pipe or "vendor" in line)
    session.prompt("Look").bash(f"mempalace {command}{pipe}", output).reply("Seen.")
    session.bash("mempalace search okapi | head -1", "An okapi was seen at the zoo")
    palace.mine(embed=False)
    palace.forget(note.drawer_id)
    assert_gone(palace)
    assert b"okapi was seen" in every_byte(palace)


def test_output_that_only_looks_like_ours_stays(palace, new_session):
    gone = new_session().exchange(MARKER).spill("cat", "noise " * 999)
    output = json.dumps({"session_id": gone.session[:1], "started": "now", "note": gone.session})
    other = (
        new_session("/work/api").prompt("Go").bash("curl api", output).spill("cat", "okapi " * 999)
    )
    palace.mine(embed=False)
    before = messages(palace, other)
    palace.forget(gone.session)
    palace.maintenance.reread(everything=True)
    assert messages(palace, other) == before
    assert len(palace.maintenance.restore(other.session, to="back").written) == 2


def test_a_cleaned_wing_leaves_no_path_branch_or_tunnel(palace, new_session, home):
    secret = (
        new_session(f"/clients/{MARKER}", gitBranch=MARKER).exchange("Hi").spill("ls", "x" * 3000)
    )
    new_session().exchange("Hello")
    palace.mine(embed=False)
    palace.graph.create_tunnel(MARKER, "general", "shop", "general", label=MARKER)
    palace.transfer.export(export := home / "before.jsonl")
    palace.clean(MARKER)
    assert_gone(palace)
    secret.exchange("More").subagent().user("Look")
    palace.mine(embed=False)
    assert_gone(palace)
    palace.transfer.import_from(export, embed=False)
    assert palace.graph.tunnels() == [] and [*palace.status().wings] == ["shop"]


def test_what_is_saved_after_the_preview_is_not_deleted_unseen(palace, session):
    palace.mine(session.exchange("Hello").path, embed=False)
    preview = palace.forget(session.session, dry_run=True).preview
    palace.mine(session.exchange("Later").path, embed=False)
    with pytest.raises(PalaceError, match="changed since its preview"):
        palace.forget(session.session, preview=preview)
    assert len(said(palace, session)) == 4


def test_forgetting_an_exchange_from_the_command_line(palace, session):
    session.exchange("Stay").prompt(MARKER).bash("ls", "okapi.txt").reply("Listed.")
    palace.mine(embed=False)
    drawer = palace.search("okapi")[0].id
    preview = run("forget", drawer, "--exchange", "--dry-run").stdout
    assert all(text in preview for text in (MARKER, "command: ls", "okapi.txt", "Listed."))
    assert run_json("forget", drawer, "--exchange", "--yes")["messages"] == 4
    assert said(palace, session) == ["Stay", "Noted."]
    assert_gone(palace)


def test_a_matching_text_is_masked_everywhere_and_later_too(palace, session, database):
    for text in (f"the {MARKER} plan", "pad" * 265 + MARKER):  # which a drawer's end cuts
        plant(session, text, random.Random(1))
    palace.mine(embed=False)
    palace.notes.add(f"It is {MARKER}.", wing="shop", room="x")
    palace.facts.add("shop", "hides", MARKER)
    palace.config.sync_url = database.url()
    palace.sync("shop", embed=False, archive=True)
    names = query(palace, "SELECT name FROM drawers")
    before = [each.text for each in messages(palace, session)]
    assert "This masks" in run("forget", "--matching", MARKER, "--dry-run").stdout
    assert palace.search(MARKER)
    result = run("forget", "--matching", "--yes", input=f"{MARKER}\n")
    assert "sync server keeps its copy" in result.stderr
    palace.mine(session.fork().exchange(f"Again {MARKER}!").path, embed=False)
    assert_gone(palace)
    assert set(names) <= set(query(palace, "SELECT name FROM drawers"))
    mask = "[REDACTED:forgotten]"
    after = [each.text.replace(mask * 2, mask) for each in messages(palace, session)]
    assert after == [text.replace(MARKER, mask) for text in before]
    assert mask in palace.work(session.session).edits[0].patch
    index = keyword_index(palace)
    assert palace.maintenance.repair().kept is None and keyword_index(palace) == index
    palace.sync(embed=False)
    assert MARKER not in database.everything()


@pytest.mark.parametrize("text", ["abc", "assistant", "2026-03-02"])
def test_a_text_that_transcripts_need_is_refused(palace, session, text):
    palace.mine(session.exchange("Hi").path, embed=False)
    for each in (text, session.session[:8]):
        with pytest.raises(PalaceError, match="beside it"):
            palace.forget_matching(each)


def test_a_palace_is_masked_again_by_todays_rules(configure, session):
    token = "ghp_" + "Zq7" * 12
    configure(mask_secrets=False).mine(session.exchange(f"Use {token} now").path, embed=False)
    palace = configure()
    assert run_json("remask", "--yes")["messages"] == 1
    assert said(palace, session)[0] == "Use [REDACTED:github-token] now"
    assert token.lower().encode() not in every_byte(palace)
    assert palace.remask().messages == 0


def test_in_a_large_palace_another_process_merges_the_keyword_index(palace, session, monkeypatch):
    monkeypatch.setattr(traces, "is_slow", lambda ledger: True)
    palace.mine(session.exchange(MARKER).exchange("Stay").path, embed=False)
    (warning,) = palace.forget(palace.search(MARKER)[0].id).warnings
    assert "in the background" in warning and not palace.search(MARKER)
    wait_until(lambda: not query(palace, "SELECT 1 FROM purges"))
    wait_until(lambda: not Path(palace.path, "palace.sqlite3-wal").exists())
    assert_gone(palace)


def leave_in_unused_space(palace):
    """Plant the marker where no row owns it, as a row that SQLite moved does."""
    with closing(sqlite3.connect(Path(palace.path, "palace.sqlite3"), isolation_level=None)) as db:
        db.execute("PRAGMA secure_delete = OFF")
        db.execute("CREATE TABLE moved AS SELECT ?", (MARKER * 200_000,))
        db.execute("DROP TABLE moved")


def test_a_ledger_of_any_size_is_rewritten_after_a_deletion(palace, session):
    palace.mine(session.exchange(MARKER).exchange("Stay").path, embed=False)
    with closing(sqlite3.connect(Path(palace.path, "palace.sqlite3"), isolation_level=None)) as db:
        db.execute("CREATE TABLE ballast AS SELECT zeroblob(30000000)")
    leave_in_unused_space(palace)
    assert not palace.forget(palace.search(MARKER)[0].id).warnings
    assert MARKER.encode() not in every_byte(palace)


def test_without_room_for_the_rewrite_saving_goes_on_and_doctor_says_so(
    palace, session, monkeypatch
):
    def ledger_fix():
        return next(each.fix for each in palace.maintenance.doctor() if each.check == "ledger")

    palace.mine(session.exchange(MARKER).exchange("Stay").path, embed=False)
    leave_in_unused_space(palace)
    with monkeypatch.context() as patch:
        patch.setattr(platform, "free_and_total", lambda path: (201_000_000, 10**12))
        (warning,) = palace.forget(palace.search(MARKER)[0].id).warnings
        assert "no room" in warning and ledger_fix() == "mempalace compact"
        palace.mine(session.exchange("Later").path, embed=False)
        assert palace.search("Later")
    palace.maintenance.compact()
    assert not ledger_fix()
    assert_gone(palace)


def test_a_secret_goes_from_the_keys_and_numbers_of_a_call(palace, session):
    given = {"pin": 73519284, "accounts": {"jane.doe@corp.example": "admin"}, "count": 3}
    session.prompt("Unlock it.").tool("mcp__bank__unlock", given, "Done.")
    palace.mine(embed=False)
    for secret in ("73519284", "jane.doe@corp.example"):
        palace.forget_matching(secret)
        assert secret.encode() not in every_byte(palace)
    mask = "[REDACTED:forgotten]"
    (call,) = palace.work(session.session).calls
    assert call.input == {"pin": mask, "accounts": {mask: "admin"}, "count": 3}
