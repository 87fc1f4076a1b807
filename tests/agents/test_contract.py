"""The contract has room for an agent that keeps its history in a database."""

import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from mempalace.agents import registry
from mempalace.agents.contract import History, LineBatch
from mempalace.agents.reading.translator import FileContext, Translator
from mempalace.agents.session_files import initial_state
from mempalace.core.json_lines import as_line
from tests.support.inspecting import every_byte

KEY = "ghp_" + "a1B2" * 9


class Rows(Translator):
    client = "rows"

    def read(self, record):
        yield self.turn(
            self.message_id(str(record["id"])), [self.text_block(record["role"], record["text"])]
        )


class Database(History):
    """Its position is a rowid, and its file never changes, since all is in the WAL."""

    is_rewritten = True

    def __init__(self, path, connection, asked):
        super().__init__(path)
        self.connection, self.asked = connection, asked

    def change_signature(self):
        return str(self.connection.execute("SELECT max(id) FROM said").fetchone()[0])

    def starting_folder(self):
        return "/work/shop"

    def read(self, stored):
        state = stored.state = stored.state or initial_state(self.path, 1) | {"format": "rows"}
        translator = Rows(state.setdefault("translator", {}), FileContext(self.path, 1))
        translator.begin_session("s1", "/work/shop", 1_700_000_000_000)
        self.asked.append(after := state.get("row", 0))
        rows = [*map(dict, self.connection.execute("SELECT * FROM said WHERE id > ?", [after]))]
        state["row"], stored.seen = rows[-1]["id"], self.change_signature()
        yield LineBatch(stored, stored.offset, [*map(as_line, translator.translate(rows))], 0)


@pytest.fixture
def database_agent(home, monkeypatch):
    path, asked = str(home / "agent.db"), []
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.row_factory = sqlite3.Row
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("CREATE TABLE said (id INTEGER PRIMARY KEY, role, text)")
        agent = SimpleNamespace(
            find_histories=lambda config: [path],
            history=lambda path: Database(path, connection, asked),
            say=lambda *row: connection.execute("INSERT INTO said VALUES (NULL, ?, ?)", row),
            asked=asked,
            name="rows",
            history_folders=lambda config: [],
            find_project_histories=lambda config, projects: [],
            moved_memories=lambda config, known: [],
        )
        monkeypatch.setattr(registry, "all_live", lambda: [agent])
        yield agent


def test_a_database_is_followed_by_its_own_position_and_screened(palace, database_agent):
    database_agent.say("user", f"Use {KEY}")
    database_agent.say("assistant", "Done.")
    assert palace.mine(embed=False).messages == 2
    assert palace.mine(embed=False).unchanged == 1
    database_agent.say("user", "Thanks.")
    assert palace.mine(embed=False).messages == 1
    assert database_agent.asked == [0, 2]
    session = palace.session("s1")
    assert [m.text for m in session.messages] == ["Use [REDACTED:github-token]", "Done.", "Thanks."]
    assert (session.wing, session.client) == ("shop", "rows")
    assert b"a1b2" not in every_byte(palace)
