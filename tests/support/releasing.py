"""Writes a small palace, its export and its contents, which every later release must open.

For a new format, in a scratch home that has the model: python -m tests.support.releasing FOLDER
"""

import gzip
import json
import sys
from dataclasses import asdict
from pathlib import Path

from mempalace import Palace
from tests.support.edits import commit, edit, todos
from tests.support.inspecting import query
from tests.support.running import hook
from tests.support.transcripts import Transcript


def fill(palace):
    """Something of each kind, in each form in which it is stored."""
    projects = Path.home() / ".claude/projects"
    first = Transcript(projects).exchange("Which type for currency?", "Let's use Decimal. \ud83d")
    first.spill("seq", "a line of parseHTTPHeader\0\n" * 90).subagent().user("Look.").reply("Seen.")
    commit(edit(first.prompt("Never push to main."), "cart.py"), "Round once")
    todos(first.bash("gh pr create", "https://github.com/acme/shop/pull/7"), Write_docs="pending")
    first.exchange("A marmot to forget.")
    first.fork().exchange("更多关于价格的问题", "Round once. " * 100)
    palace.mine()
    palace.forget(palace.search("marmot", keyword=True)[0].id)
    hook("stop", Transcript(projects, "/work/blog").exchange("Saved by a hook."))
    note = palace.notes.add("Refunds need a second approval.", wing="shop", room="policy")
    palace.notes.write_diary("claude", "Chose Decimal.", wing="blog")
    palace.rules.add("Keep commits small.", wing="shop")
    palace.forget_matching("second approval")
    palace.facts.add(
        "shop", "uses", "Redis", valid_from="2026-01-01", source_drawer_id=note.drawer_id
    )
    palace.graph.create_tunnel("shop", "policy", "blog", "diary", label="refunds")
    palace.mine()


def described(palace):
    """As JSON would give it back."""
    names = [name for (name,) in query(palace, "SELECT name FROM drawers ORDER BY name")]
    found = {
        "sessions": [palace.session(each.session_id) for each in palace.sessions()],
        "drawers": [palace.drawer(name).drawer for name in names],
        "work": [palace.work(each.session_id) for each in palace.sessions()],
        "rules": palace.rules(wing="shop"),
        "facts": palace.facts.timeline(),
        "tunnels": palace.graph.tunnels(),
    }
    return json.loads(json.dumps(found, default=asdict))


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir(parents=True)
    fill(palace := Palace())
    palace.transfer.export(folder / "export.jsonl.gz")
    ledger = Path(palace.maintenance.backup(Path.home() / "released.sqlite3"))
    (folder / "palace.sqlite3.gz").write_bytes(gzip.compress(ledger.read_bytes(), mtime=0))
    (folder / "contents.json").write_text(json.dumps(described(palace)) + "\n")
