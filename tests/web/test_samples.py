"""Real sessions, read through the viewer. They are not ours to distribute, so this may skip."""

import json
import re
from collections import defaultdict

from mempalace.core.wording import printable
from mempalace.web.forgetting import Forgetting

# As a reader would: on to the end, and every fold opened. `innerText` has only what is displayed.
READ_ALL = """async () => {
  const links = () => document.querySelectorAll('[data-more="later"], [data-load]');
  for (; links().length; await new Promise((resume) => setTimeout(resume, 50))) {
    links().forEach((link) => link.click());
  }
  document.querySelectorAll("details").forEach((fold) => (fold.open = true));
  // The box around code sets it off from the letters beside it, as in `Method`s.
  document.querySelectorAll(":not(pre) > code").forEach((box) => (box.before(" "), box.after(" ")));
  const shown = () => [...document.querySelectorAll(".exchange .text")].map((e) => e.innerText);
  const formatted = shown();
  document.querySelector("[data-plain-switch]").click();
  const plain = shown();
  sessionStorage.clear();
  return JSON.stringify(formatted.map((text, number) => [text, plain[number]]));
}"""


def words(text):
    return re.findall(r"\w+", printable(text))


def tool_blocks(folder):
    """The call or result in each record that has one, from the transcripts themselves."""
    lines = (line for path in folder.rglob("*.jsonl") for line in path.read_bytes().splitlines())
    return {
        record["uuid"]: block
        for record in map(json.loads, lines)
        if isinstance(blocks := record.get("message", {}).get("content"), list)
        for block in blocks
        if block["type"] in ("tool_use", "tool_result")
    }


def in_reading_order(messages, blocks):
    """The order of the transcript, except that a result follows its call."""
    calls = {blocks[m.uuid]["id"] for m in messages if m.role == "tool_call"}
    results, rest = defaultdict(list), []
    for each in messages:
        call = each.role == "tool_result" and blocks.get(each.uuid, {}).get("tool_use_id")
        (results[call] if call in calls else rest).append(each)
    for each in rest:
        yield each
        yield from results[blocks[each.uuid]["id"]] if each.role == "tool_call" else ()


def strings_in(value):
    if isinstance(value, dict | list):
        values = value.values() if isinstance(value, dict) else value
        return [text for each in values for text in strings_in(each)]
    return [value] if isinstance(value, str) else []


def test_each_messages_words_are_shown_once_and_in_order(palace, samples, visit, page):
    saved = palace.mine(samples / "coding", embed=False)
    blocks, read = tool_blocks(samples / "coding"), set()
    for session in palace.sessions():
        messages = [*in_reading_order(palace.session(session.session_id).messages, blocks)]
        visit(f"/session?id={session.session_id}")
        shown = json.loads(page.evaluate(READ_ALL))
        assert len(shown) == len(messages), session.session_id
        for message, (formatted, plain) in zip(messages, shown, strict=True):
            assert words(plain) == words(message.text), message.uuid
            if message.role == "tool_call":  # a diff has the lines that its sides share only once
                given = words("\n".join(strings_in(blocks[message.uuid]["input"])))
                assert set(given) & set(words(message.text)) <= set(words(formatted)), message.uuid
            else:
                assert words(formatted) == words(message.text), message.uuid
            read.add((message.uuid, message.role, message.text))
    assert len(read) == saved.messages > 1000


def test_a_preview_shows_as_many_messages_as_would_go(palace, samples):
    palace.mine(samples / "coding/git-sync", samples / "recorded/transcripts", embed=False)
    for session in palace.sessions():
        with palace.browse.reading(session.session_id) as reader:
            openers = [exchange.first.drawers[0] for exchange in reader.whole().exchanges]
        for drawer in openers:
            given = {"id": drawer, "session": session.session_id, "exchange": "1"}
            preview = Forgetting(palace, given).preview()
            shown = [*preview["exchange"].entries(), *preview["others"]]
            assert len(shown) == len(preview["deletion"].listed), drawer
