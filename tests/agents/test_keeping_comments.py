"""Whatever the user wrote in an agent's settings outlives `install` and `uninstall`."""

import json
import random
import re
import sys
import tomllib

import pytest

from mempalace.agents import jsonc, registry
from mempalace.core.config import Config
from tests.support.agent_histories import Codex, Copilot, Gemini, Pi, Qwen
from tests.support.opencode_history import Opencode
from tests.support.running import run

THEIRS = [
    {"theme": "dark"},
    {"theme": "a // b", "mcp": {"docs": {"command": ["d"]}}, "mcpServers": {"docs": {"url": "/*"}}},
    {"hooks": {"Stop": [{"hooks": [{"command": "say"}]}], "agentStop": [{"bash": "say"}]}},
]


def set_up(writer, wanted, palace=None):
    agent = registry.live_agent(writer.agent)
    for make in (agent.hooks_edit, agent.server_edit):
        if edit := make(Config(palace), None, wanted):
            edit.apply(back_up=False)


def commented_json(text, chance, newline, notes):
    """With comments after some of its tokens."""

    def after(token):
        if token[0].startswith("/") or chance.random() > 0.15:
            return token[0]
        notes.append(
            note := chance.choice(["// note {}, }}", '/* note {} " */']).format(len(notes))
        )
        return f"{token[0]} {note}{newline if note.startswith('//') else ''}"

    return re.sub(r'//.*|/\*.*?\*/|"(?:[^"\\]|\\.)*"|[{}\[\],:]', after, text)


def commented_toml(text, chance, newline, notes):
    def at(place):
        if chance.random() > 0.5:
            return place[0]
        notes.append(note := f"# note {len(notes)} \"'[")
        return f"{place[0]} {note}{newline if place[0] else ''}"

    return re.sub(r'(?<="),(?= ")|(?<!\r)(?=\r?\n)', at, text)


@pytest.mark.parametrize("writer", [Codex, Gemini, Opencode, Copilot, Qwen, Pi])
def test_comments_anywhere_outlive_our_entries(writer):
    names = {writer.settings, writer.servers}
    paths = sorted(writer.root() / name for name in names if not name.endswith(".js"))
    for seed in range(12):
        chance, notes, before = random.Random(seed), [], {}
        newline, mark = chance.choice(["\n", "\r\n"]), chance.choice(["", "\ufeff"])
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.suffix == ".toml":
                text = chance.choice(["", 'model = "a # b"\n', '[mcp_servers.d]\ncommand = "d"\n'])
                before[path] = tomllib.loads(text)
            else:
                before[path] = {"version": 1} | chance.choice(THEIRS)
                text = json.dumps(before[path], indent=2)[:-2] + chance.choice(["\n}", ",\n}\n"])
            path.write_bytes((mark + text.replace("\n", newline)).encode())

        for wanted, palace in ((True, "one"), (True, None), (False, None)):
            for path in paths:
                comment = commented_toml if path.suffix == ".toml" else commented_json
                text = comment(path.read_bytes().decode(), chance, newline, notes)
                path.write_bytes(text.encode())
            set_up(writer, wanted, palace)
            texts = {path: path.read_bytes().decode() for path in paths if path.exists()}
            assert [note for note in notes if "".join(texts.values()).count(note) != 1] == []

        for path, text in texts.items():
            assert text.startswith(mark) and "mempalace" not in text
            load = tomllib.loads if path.suffix == ".toml" else jsonc.loads
            assert filled(load(text.removeprefix(mark))) == before[path]


def filled(values):
    """Without the sections that hold only comments."""
    if not isinstance(values, dict):
        return values
    return {key: filled(value) for key, value in values.items() if filled(value)}


@pytest.mark.parametrize(
    "text",
    [
        '{\n  "mcpServers": {\n    // "db": {}\n  },\n  "hooks": {\n    // "Stop": []\n  }\n}',
        '{\n  "hooks": {\n    "AfterAgent": [\n      /* {"hooks": []} */\n    ],\n  },\n}\n',
    ],
)
def test_a_section_with_only_comments_comes_back_as_it_was(text):
    Gemini.root().mkdir()
    (path := Gemini.root() / "settings.json").write_text(text)
    set_up(Gemini, True)
    set_up(Gemini, False)
    assert path.read_text() == text


def test_claude_codes_settings_keep_their_layout(home):
    original = b'\xef\xbb\xbf{\r\n\t"env": {"A": "\\u00e9"},\r\n\t"rate": 1.50\r\n}\r\n'
    (home / ".claude").mkdir()
    (path := home / ".claude/settings.json").write_bytes(original)
    run("install")
    assert sys.executable in path.read_text()
    run("uninstall")
    assert path.read_bytes() == original


def test_a_cron_line_that_was_commented_out_stays(home):
    run("install", "--cron")
    (home / "crontab").write_text(table := "# " + (home / "crontab").read_text())
    run("uninstall")
    assert (home / "crontab").read_text() == table
