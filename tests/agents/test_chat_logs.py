"""Logs have no ids and no syntax, so both are inferred."""

import pytest

from tests.support import chats
from tests.support.inspecting import every_byte, said

TURNS = ["Which pump?", "The small one. " * 20, "The walrus?", "It bites.", "Thanks", "Any"]


def mined(palace, home, turns, name="log.txt", **options):
    (home / name).write_text(chats.chat_log(turns, "{speaker}: "))
    return palace.mine(home / name, embed=False, **options)


def all_said(palace):
    return sorted(said(palace, each.session_id) for each in palace.sessions())


def test_an_edit_adds_only_that_turn_and_undoes_no_forgetting(palace, home):
    mined(palace, home, TURNS)
    palace.forget(palace.search("walrus")[0].id)
    assert mined(palace, home, ["Which pumps?", *TURNS[1:]]).messages == 1
    assert len(palace.sessions()) == 1 and b"walrus" not in every_byte(palace)


def test_a_last_reply_that_grows_is_stored_once(palace, home):
    for ending in (["Any"], ["Any time"], ["Any time at all"], ["Any time at all", "Bye"]):
        mined(palace, home, [*TURNS[:-1], *ending])
        assert all_said(palace) == [[*TURNS[:-1], *ending]]


@pytest.mark.parametrize(
    ("start", "more"), [("Use {}", " and more"), ("Use", " this: {}"), ("{} one", " and {} one")]
)
def test_a_reply_that_grows_beside_a_mask_loses_nothing(palace, home, start, more):
    for reply in (start, start + more):
        mined(palace, home, [*TURNS[:-1], reply.replace("{}", "<private>x</private>")])
        assert all_said(palace) == [[*TURNS[:-1], reply.replace("{}", "[REDACTED:private]")]]


@pytest.mark.parametrize("opening", [["Hi", "Hello"], ["A long template. " * 20, "OK"]])
def test_logs_that_open_alike_share_nothing(palace, home, opening):
    for topic in ("pumps", "valves"):
        mined(palace, home, [*opening, topic, "Sure."], f"{topic}.txt")
    assert palace.forget(palace.search("pumps")[0].session_id).forks == []
    assert all_said(palace) == [[*opening, "valves", "Sure."]]


@pytest.mark.parametrize(
    "reply",
    [
        "Set:\nModel: small\nPrompt: short\nQ: why?\nA: so\nResponse: 200",
        "Cut off:\n```python\nprint(",
        "```\nUser: in code\n```",
    ],
)
@pytest.mark.parametrize("later", ["Fine.", "Again:\n```python\nprint(1)\n```"])
def test_a_reply_neither_splits_nor_swallows_the_next(palace, home, reply, later):
    mined(palace, home, turns := ["How?", reply, "And?", later])
    assert all_said(palace) == [turns]


@pytest.mark.parametrize("text", ["Q: Why?\nA: So.\n", "model: small\nprompt: hi\n"])
def test_weak_labels_make_a_log_only_if_one_is_expected(palace, home, text):
    (home / "faq.txt").write_text(text)
    assert palace.mine("faq.txt", embed=False).project_files == 1
    assert palace.mine("faq.txt", mode="convos", embed=False).messages == 2


@pytest.mark.parametrize(
    ("label", "turns"),
    [
        ("## {speaker}\n\n", ["Which?", "So:\n### Gemini\nCheap.\n### User\nHas an id."]),
        ("{speaker}: ", ["Host x\nuser: deploy", "Scores:\nGemini: 7/10\nuser: root"]),
    ],
)
def test_a_line_that_only_looks_like_a_label_stays(palace, home, label, turns):
    (home / "log.md").write_text(chats.chat_log(turns, label))
    palace.mine("log.md", embed=False)
    assert all_said(palace) == [turns]


def test_another_model_may_answer_and_its_label_is_archived(palace, home):
    (home / "log.txt").write_text("User: Hi\nClaude: Hello\nUser: And you?\nGemini: Here")
    palace.mine("log.txt", embed=False)
    assert all_said(palace) == [["Hi", "Hello", "And you?", "Here"]]
    assert b"gemini:" in every_byte(palace)


def test_a_file_that_is_reused_for_another_chat_starts_a_session(palace, home):
    chats_in_turn = [["Hi", "Hello!", f"On {topic}", topic * 200, "Yes"] for topic in "ab"]
    for turns in chats_in_turn:
        mined(palace, home, turns)
    assert all_said(palace) == chats_in_turn


@pytest.mark.parametrize("mode", [None, "convos"])
def test_no_file_of_a_folder_is_passed_over_in_silence(palace, home, mode):
    (folder := home / "chats").mkdir()
    for name in ("A.TXT", "b"):
        (folder / name).write_text(chats.chat_log([name, "Sure."]))
    report = palace.mine(folder, mode=mode, embed=False)
    assert all_said(palace) == [["A.TXT", "Sure."]]
    assert report.saved + sum(map(len, report.skipped.values())) == 2


def test_two_logs_that_begin_alike_stay_two(palace, home):
    logs = [[*TURNS[:2], f"And the {name}?", f"The {name} leaks."] for name in ("tank", "hose")]
    for number, turns in enumerate(logs):
        mined(palace, home, turns, f"{number}.txt")
    assert all_said(palace) == sorted(logs)


@pytest.mark.parametrize("labels", [("User", "Assistant") * 2, ("User", "Claude")])
def test_a_document_with_user_headings_is_no_chat(palace, home, labels):
    (home / "app").mkdir()
    sections = ("Overview", *labels, "Deployment")
    text = "# Data model\n\n" + "".join(f"## {name}\n\nIts fields.\n\n" for name in sections)
    (home / "app/model.md").write_text(text)
    palace.mine(home / "app", embed=False)
    assert palace.sessions() == []


@pytest.mark.parametrize(
    ("turns", "saved"),
    [
        (["a <private>otter", "otter", "otter</private> b", "c"], ["a #", "#", "# b", "c"]),
        (["a", "b <private>otter", "otter</private> c", "d"], ["a", "b #", "# c", "d"]),
        (["<private>otter <private>otter", "otter</private> otter</private> a"], ["#", "# a"]),
        (
            ["a <private>otter", "otter</private> b <private>otter", "otter</private> c", "d"],
            ["a #", "# b #", "# c", "d"],
        ),
        (["a <private>otter", "b", "<private>otter</private> c", "d"], ["a #", "b", "# c", "d"]),
        (
            ["Rsa<Private> a", "b", "c </private>", "d"],
            ["Rsa<Private> a", "b", "c </private>", "d"],
        ),
    ],
)
def test_a_private_span_runs_to_the_turn_that_closes_it(palace, home, turns, saved):
    mined(palace, home, turns, mode="convos")
    assert all_said(palace) == [[turn.replace("#", "[REDACTED:private]") for turn in saved]]
    assert b"otter" not in every_byte(palace)


def test_a_title_in_a_private_span_is_not_saved(palace, home):
    (home / "log.md").write_text("<private>\n# The otter\nUser: a</private> b\nAssistant: c\n")
    palace.mine(home / "log.md", embed=False, mode="convos")
    assert b"otter" not in every_byte(palace)
