"""Writes a session into opencode's database, in the tables of version 1 or 2."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

from tests.support.agent_histories import NEW, OLD, PATCH, Scripted, new_id

_TABLES = """
CREATE TABLE credential (id, value);
CREATE TABLE session (id PRIMARY KEY, parent_id, slug, directory, title, permission,
                      time_created, time_updated);
CREATE TABLE message (id PRIMARY KEY, session_id, time_created, time_updated, data);
CREATE TABLE part (id PRIMARY KEY, message_id, time_updated, data);
CREATE INDEX session_parent ON session (parent_id);
CREATE INDEX message_order ON message (session_id, time_created, id);
CREATE INDEX part_order ON part (message_id, id);
"""
_TABLES_2 = """
CREATE TABLE IF NOT EXISTS session_v2 (id PRIMARY KEY, parent_id, slug, directory, title,
                                       permission, time_created, time_updated);
CREATE TABLE IF NOT EXISTS session_message (id PRIMARY KEY, session_id, type, seq, time_created,
                                            time_updated, data);
CREATE TABLE IF NOT EXISTS session_part (message_id, ordinal, time_updated, data,
                                         PRIMARY KEY (message_id, ordinal));
CREATE INDEX IF NOT EXISTS session_v2_parent ON session_v2 (parent_id);
CREATE INDEX IF NOT EXISTS session_message_order ON session_message (session_id, seq);
"""


class Opencode(Scripted):
    agent, variable, resume = "opencode", "XDG_DATA_HOME", "opencode -s {}"
    settings, servers, sessions = "plugins/mempalace.js", "opencode.json", "session"

    @classmethod
    def root(cls):
        return Path.home() / ".config/opencode"

    def begin(self):
        data = Path(os.environ.get(self.variable) or Path.home() / ".local/share")
        self.session, self.count = f"ses_{new_id()[:8]}", 0
        self.database = data / "opencode/opencode.db"
        self.path = self.database / self.session
        self.database.parent.mkdir(parents=True, exist_ok=True)
        is_new = not self.database.exists()
        with closing(sqlite3.connect(self.database)) as database:
            database.executescript(_TABLES * is_new + _TABLES_2 * (self.sessions != "session"))
            database.execute("PRAGMA journal_mode = WAL")
        time, parent = self.tick(), self.parent and self.parent.session
        title = "New session - today"
        self.insert(self.sessions, self.session, parent, "a", self.folder, title, None, time, time)

    def tick(self):
        self.count += 1
        self.last = max(int(self.now().timestamp() * 1000), getattr(self, "last", 0) + 1)
        return self.last

    def execute(self, sql, *values):
        values = [json.dumps(self.spoil(v)) if isinstance(v, dict) else v for v in values]
        with closing(sqlite3.connect(self.database)) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute(sql, values)

    def insert(self, table, *values):
        self.execute(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(values))})", *values)

    def add(self, role, *parts, again=None, is_open=False, **data):
        """Gives what `again` takes, to change that message in place."""
        now = self.tick()
        name, time, number = again or (f"msg_{new_id()}", now, self.count)
        data["time"] = {"created": time} | ({} if is_open else {"completed": now})
        self.store(name, role, number, time, now, data, parts)
        return name, time, number

    def store(self, name, role, number, time, now, data, parts):
        self.insert("message", name, self.session, time, now, data | {"role": role})
        for place, part in enumerate(parts):
            self.insert("part", f"{name}_{place}", name, now, part)

    def prompt(self, text, context=""):
        given = [{"type": "text", "synthetic": True, "text": context}] * bool(context)
        self.add("user", {"type": "text", "text": text}, *given)

    def reply(self, text, **options):
        parts = {"type": "step-start"}, {"type": "text", "text": text}
        return self.add("assistant", *parts, **options)

    def tool(self, name, arguments, output, **metadata):
        state = {"status": "completed", "input": arguments, "output": output, "metadata": metadata}
        self.add("assistant", {"type": "tool", "tool": name, "callID": new_id(), "state": state})

    def run(self, command, output, code):
        self.tool("bash", {"command": command}, output, exit=code)

    def edit(self, path):
        edit = {"filePath": path, "oldString": OLD, "newString": NEW}
        self.tool("edit", edit, "Edit applied.", diff=f"Index: a\n{PATCH}")

    def search(self, output):
        self.tool("mempalace_mempalace_search", {"query": "that"}, output)

    def compact(self, summary):
        self.add("user", {"type": "compaction", "auto": True})
        self.reply(summary, summary=True)
        self.add("user", {"type": "text", "synthetic": True, "text": "Continue if you can."})

    def store_credentials(self, secret):
        self.insert("credential", "account", secret)

    def payload(self, moment, prompt=""):
        return {"session_id": self.session, "cwd": self.folder, "prompt": prompt}


class Opencode2(Opencode):
    sessions = "session_v2"

    def store(self, name, role, number, time, now, data, parts):
        data |= {"content": parts} if parts else {}
        self.insert("session_message", name, self.session, role, number, time, now, data)

    def prompt(self, text, context=""):
        self.add("user", text=text, files=[])

    def reply(self, text, **options):
        return self.add("assistant", {"type": "text", "text": text}, **options)

    def tool(self, name, arguments, output, **metadata):
        state = {"status": "completed", "input": arguments, "metadata": metadata}
        state["content"] = [{"type": "text", "text": output}]
        self.add("assistant", {"type": "tool", "name": name, "id": new_id(), "state": state})

    def edit(self, path):
        edit = {"path": path, "oldString": OLD, "newString": NEW}
        self.tool("edit", edit, "Edited.", files=[{"patch": f"Index: a\n{PATCH}"}])

    def search(self, output):
        self.tool("execute", {"code": "return tools.mempalace.mempalace_search({})"}, output)

    def compact(self, summary):
        self.add("compaction", status="completed", summary=summary)
