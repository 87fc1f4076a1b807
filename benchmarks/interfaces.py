"""Times every command, MCP tool and viewer page, on copies of palaces that have real sessions.

Missing vectors are made up at random. The questions are about the largest project.
"""

import argparse
import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlencode
from urllib.request import urlopen

from benchmarks.large_palace import add_vectors
from benchmarks.real_speed import cost
from benchmarks.scratch import scratch_home
from mempalace import Palace
from mempalace.core.config import ENGLISH_MODEL
from mempalace.forget import mentions
from mempalace.mcp_server.server import TOOLS
from mempalace.store.connection import peek
from mempalace.store.opening import open_for_reading
from tests.support.browser import address, serving
from tests.support.mcp import McpServer
from tests.support.running import MEMPALACE, wait_for_background, wait_until

QUESTION = "why did the release job keep failing after the upgrade"
ERROR = "error: failed to push some refs"


def subjects_in(ledger):
    """The largest wing, its longest session, its most edited file, and a drawer of speech."""
    wing, name = ledger.execute(
        """SELECT w.id, w.name FROM wings w JOIN drawers d ON d.wing = w.id
           GROUP BY 1 ORDER BY count(*) DESC"""
    ).fetchone()
    queries = {
        "session": """SELECT s.name FROM sessions s JOIN drawers d ON d.session = s.id
                      WHERE s.wing = ? GROUP BY 1 ORDER BY count(*) DESC""",
        "file": """SELECT f.path FROM applied_edits f JOIN spans s ON s.message = f.call
                   JOIN drawers d ON d.id = s.drawer WHERE d.wing = ?
                   GROUP BY 1 ORDER BY count(*) DESC""",
        "drawer": "SELECT name FROM drawers WHERE wing = ? AND kind = 'speech'",
    }
    found = {key: ledger.execute(query, (wing,)).fetchone()[0] for key, query in queries.items()}
    (latest,) = Palace().sessions(agent="claude-code", limit=1)  # only those can be restored
    return {"wing": name, "latest": latest.session_id, **found}


def wait_until_idle():
    """After a deletion, the ledger is rewritten in the background, and other writers wait."""
    wait_for_background(Palace().path)
    wait_until(lambda: peek(Palace().path, mentions.last_purge) == 0)


def time_commands(lines, about):
    for line in lines:
        words = [word.format(question=QUESTION, error=ERROR, **about) for word in line.split()]
        spent = cost([*MEMPALACE, *words])
        print(f"{spent.wall:8.2f} s  {line} ({spent.megabytes:.0f} MB)", flush=True)
        wait_until_idle()


def time_call(label, action, *arguments, **options):
    start = time.perf_counter()
    action(*arguments, **options)
    print(f"{time.perf_counter() - start:8.2f} s  {label}", flush=True)
    wait_until_idle()


def time_tools(about):
    values = {"query": QUESTION, "error": ERROR, "words": "test", "target": about["file"]}
    values |= {"session_id": about["session"], "drawer_id": about["drawer"], "wing": about["wing"]}
    values |= {"content": QUESTION, "text": "Always run the linter.", "room": "decisions"}
    values |= {"start_room": "decisions", "source_room": "decisions", "target_room": "problems"}
    values |= {"source_wing": about["wing"], "target_wing": about["wing"]}
    with McpServer() as server:
        server.text("search", {"query": "This one loads the model."}, is_error=False)
        for tool in TOOLS:
            name = tool.name.removeprefix("mempalace_")
            fields = tool.schema["properties"].keys() & {"wing", "query", "content"}
            fields.update(tool.schema.get("required", []))
            arguments = {field: values.get(field, "linter") for field in fields}
            if name == "retire_rule":
                arguments["rule"] = Palace().rules()[0].drawer_id
            time_call(tool.name, server.text, name, arguments, is_error=False)


def time_pages(about):
    wing, session = {"wing": about["wing"]}, {"id": about["session"]}
    pages = [(name, {}) for name in ("", "project", "diary", "facts", "graph", "health")]
    pages += [(name, wing) for name in ("project", "commands", "errors")]
    pages += [("file", wing | {"path": about["file"]})]
    pages += [("search", {"q": QUESTION}), ("search", wing), ("drawer", {"id": about["drawer"]})]
    pages += [("session", session), ("session", session | {"at": "end"}), ("forget", session)]
    with serving() as viewer:
        for name, parameters in pages:
            url = address(viewer, f"/{name}?{urlencode(parameters)}")
            urlopen(url).read()  # which compiles the page's template
            time_call(f"/{name} {' '.join(parameters)}", lambda url: urlopen(url).read(), url)


def ruin_a_page_of_text(path):
    with closing(sqlite3.connect(path)) as ledger:
        query = "SELECT pageno FROM dbstat WHERE name = 'blocks' AND pagetype = 'leaf'"
        (page,) = ledger.execute(query).fetchone()
    with path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(bytes(4096))


def time_reading(about):
    in_wing = ["log", "why {file}", "how test", "fix {error}", "rules", "wake-up"]
    in_wing += ["recall {question}", "search {question}", "search the --keyword", "sessions"]
    time_commands([f"{line} --wing {{wing}}" for line in in_wing], about)
    lines = ["search {question}", "search --since 2026-01-01", "status", "wings", "rooms", "mine"]
    lines += ["show {session}", "show {drawer}", "graph traverse general", "facts timeline"]
    lines += ["handoff {session}", "restore {latest}", "graph stats", "graph tunnels", "add note"]
    lines += ["diary write entry", "diary read", "facts add a b c", "facts query a", "pause"]
    lines += ["unpause", "edit {drawer} --text new --yes", "learn --dry-run --limit 5"]
    time_commands([*lines, "wings rename {wing} renamed", "wings rename renamed {wing}"], about)


def time_passes(about):
    """The commands that go over all text once."""
    lines = ["verify", "remask --yes", "reread --all", "repair"]
    lines += [f"export -o {Path.home()}/export.jsonl"]
    lines += [f"import {Path.home()}/export.jsonl --no-embed --palace {Path.home()}/imported"]
    time_commands(lines, about)
    ruin_a_page_of_text(Path(Palace().path) / "palace.sqlite3")
    with patch.dict(os.environ, HF_HOME=str(Path.home()), HF_HUB_OFFLINE="1"):  # so it embeds none
        time_commands(["repair"], about)
    add_vectors(Palace())


def time_upkeep(about):
    lines = ["install --no-backfill", "doctor", "backup", "compress", "compact"]
    lines += ["forget {session} --yes", "clean --wing {wing} --yes", "uninstall", "nuke --yes"]
    time_commands(lines, about)


def main():
    parts = {"reading": time_reading, "tools": time_tools, "pages": time_pages}
    parts |= {"passes": time_passes, "upkeep": time_upkeep}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("palace", type=Path)
    parser.add_argument("parts", nargs="*", default=[*parts], help=", ".join(parts))
    given = parser.parse_args()
    with scratch_home():
        os.environ |= {"MEMPALACE_BACKEND": "exact", "MEMPALACE_MODEL": ENGLISH_MODEL}
        Palace(given.palace).maintenance.backup(Palace().path)
        add_vectors(Palace())
        for name in given.parts:
            with open_for_reading(Palace().path) as ledger:
                about = subjects_in(ledger)  # anew, since some commands replace the drawer
            parts[name](about)


if __name__ == "__main__":
    main()
