"""What must not be saved is in no file that we write."""

import time

import pytest

from mempalace import PalaceError
from mempalace.core.progress import Progress
from tests.support.inspecting import every_byte, said
from tests.support.running import hook, run, wait_for_background
from tests.support.transcripts import line

MARKER = "zanzibar"
KEY = "ghp_" + MARKER + "A1" * 14


def with_copies(session, text):
    """A prompt, with each copy that the client makes of it."""
    session.unchained("ai-title", aiTitle=text)
    session.write(session.record("queue-operation", operation="enqueue", content=text))
    session.prompt(text).unchained("last-prompt", lastPrompt=text[:-3] + "…")
    content = [{"type": "text", "text": text}]
    return session.unchained("api-request-blob", message={"role": "user", "content": content})


@pytest.mark.parametrize("secret", [KEY, f"<private>{MARKER}</private>", f"password={MARKER}9000"])
def test_a_secret_is_masked_wherever_it_stands(palace, session, secret):
    text = f"before {secret}"
    with_copies(session, text).reply({"type": "thinking", "thinking": text}, text)
    session.bash(f"echo {secret}", text).spill("cat", f"{'noise ' * 1000}\n{text}")
    session.write(session.record("new-type", deep=[{"er": text}]))
    session.write(line(session.reply_record(f"x\n{secret} y"))[:-9] + b"\n")
    session.subagent().user(text)
    (session.side_folder / "custom-title.json").write_text(f'{{"customTitle": "{text}"}}')
    hook("stop", session)

    assert said(palace, session)[0].startswith("before ")
    assert MARKER.encode() not in every_byte(palace)


def test_an_unclosed_tag_masks_the_rest_of_a_prompt_only(palace, session):
    with_copies(session, f"see <private>{MARKER} and more").reply("The <private> tag hides text.")
    session.bash("grep", "<private> members")
    palace.mine(embed=False)
    assert said(palace, session) == ["see [REDACTED:private]", "The <private> tag hides text."]
    assert said(palace, session, "tool_result") == ["<private> members"]
    assert MARKER.encode() not in every_byte(palace)


def test_a_private_span_holds_across_a_clipped_preview_and_across_blocks(palace, session):
    session.spill("cat", f"head <private>{MARKER} {'x ' * 3000}</private> tail")
    session.prompt(
        [
            {"type": "text", "text": text}
            for text in ("a <private>x", MARKER, f"{MARKER}</private> b")
        ]
    )
    palace.mine(embed=False)
    assert said(palace, session)[-1] == "[REDACTED:private] b"
    assert MARKER.encode() not in every_byte(palace)


def test_an_excluded_subfolder_is_excluded_in_worktrees_too(configure, new_session, home):
    (home / "shop/.git").mkdir(parents=True)
    new_session(home / "shop/.claude/worktrees/w1/apps/web").exchange(MARKER)
    assert configure(exclude=["~/shop/apps/web"]).mine(embed=False).messages == 0


def test_the_log_is_masked(palace, session, home):
    (home / KEY).touch()
    hook("stop", session.exchange("Hi"), env={"MEMPALACE_PALACE_PATH": str(home / KEY)})
    assert "[REDACTED:github-token]" in (home / ".mempalace/hooks.log").read_text()
    assert MARKER.encode() not in every_byte(palace)


def test_masking_can_be_turned_off(configure, session):
    session.prompt(f"{KEY} <private>x</private>")
    palace = configure(mask_secrets=False)
    palace.mine(embed=False)
    assert said(palace, session) == [f"{KEY} [REDACTED:private]"]
    palace = configure(mask_secrets=False, mask_private=False, palace_path="other")
    palace.mine(embed=False)
    assert said(palace, session) == [f"{KEY} <private>x</private>"]


@pytest.mark.parametrize(
    "entry", ["~/clients", "~/clients/*", "~/clients/acme/", "acme", "ac*", "~/linked/ac*"]
)
def test_an_excluded_project_is_saved_by_no_miner(configure, new_session, home, entry):
    palace = configure(exclude=[entry])
    (home / "clients/acme/.git").mkdir(parents=True)
    (home / "linked").symlink_to(home / "clients")
    secret = new_session(home / "clients/acme/src")
    secret.unchained("queue-operation", operation="enqueue", content=MARKER)
    palace.mine(embed=False)
    secret.exchange(MARKER).subagent().user(MARKER)
    other = new_session(home / "clients-other").exchange("fine")
    for name in ("stop", "precompact", "session-end", "session-start"):
        hook(name, secret)
    wait_for_background(palace.path)
    assert "excluded" in run("mine", secret.path).stderr

    assert [session.session_id for session in palace.sessions()] == [other.session]
    assert MARKER.encode() not in every_byte(palace)
    assert b"src" not in every_byte(palace)


@pytest.mark.parametrize("saves_meanwhile", [True, False])
def test_what_is_said_during_a_pause_is_never_saved(palace, new_session, saves_meanwhile):
    session = new_session(start=None).exchange("Before", "Yes")
    run("pause")
    with_copies(session, f"{MARKER} plans").spill("cat", f"{MARKER} " * 500).reply(MARKER)
    session.subagent().user(MARKER)
    with_copies(new_session(start=None), f"{MARKER} plans")
    if saves_meanwhile:
        hook("stop", session)
    assert "Paused" in run("status").stdout
    time.sleep(0.02)
    run("unpause")
    session.unchained("last-prompt", lastPrompt=MARKER).exchange("After", "Again")
    session.user(f"Earlier: {MARKER}", isCompactSummary=True)
    palace.mine(embed=False)
    new_session(start=None).user(f"Earlier: {MARKER}", isCompactSummary=True)  # a fork
    (session.side_folder / "tool-results/big.txt").touch()
    palace.mine(embed=False)

    assert said(palace, session) == ["Before", "Yes", "After", "Again"]
    assert MARKER.encode() not in every_byte(palace)


def test_a_pause_holds_for_a_mine_that_is_already_running(palace, new_session):
    session = new_session(start=None).exchange("Before")

    class PausesMidway(Progress):
        def start(self, task, total):
            run("pause")
            session.exchange(MARKER)

    palace.mine(embed=False, progress=PausesMidway())
    assert said(palace, session) == ["Before", "Noted."]


@pytest.mark.parametrize("name", ["config.json", "pauses.json"])
def test_unreadable_opt_outs_stop_the_save(palace, session, home, name):
    (home / ".mempalace").mkdir()
    (home / ".mempalace" / name).write_text("{oops")
    assert name in hook("stop", session.exchange("Hi"))["systemMessage"]
    (home / ".mempalace" / name).unlink()
    assert palace.sessions() == []
    hook("stop", session)
    assert said(palace, session) == ["Hi", "Noted."]


def test_no_library_sets_up_telemetry(model, session, home, monkeypatch):
    """onnxruntime would keep a device id and a queue of events under ~/.cache."""
    for name in ("ORT_DISABLE_TELEMETRY", "CI"):
        monkeypatch.delenv(name, raising=False)
    session.exchanges(1)
    assert "Embedded 1 drawer" in run("mine").stdout
    assert not (home / ".cache").exists()


@pytest.mark.parametrize(
    ("text", "error"), [(" \n", "is empty"), ("x" * 1_000_001, "shorten it")], ids=["blank", "long"]
)
def test_a_blank_or_huge_note_is_refused(palace, text, error):
    with pytest.raises(PalaceError, match=error):
        palace.notes.add(text)
