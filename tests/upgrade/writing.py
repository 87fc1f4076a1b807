"""Writes what an earlier release makes of sessions that today's reader files differently.

In a scratch home, with that release first on the path: python -m tests.upgrade.writing FOLDER
"""

import gzip
import json
import sys
from pathlib import Path

from mempalace import Palace
from tests.support.postgres import running_postgres
from tests.support.transcripts import Transcript

SERVER_ROWS = "kind, key, machine, session, uuid, drawers, body"


def write_sessions(projects):
    edit = {"file_path": "/work/shop/cart.py", "old_string": "float", "new_string": "Decimal"}
    shop = Transcript(projects, session="5" * 8).exchange("Fix the rounding", "On it.")
    shop.refuse("Bash", {"command": "rm -r logs"}, "Keep the logs").reply("Kept.")
    shop.tool("Edit", edit, "Updated").tool("Bash", {"command": "make"}, "Exit code 2", is_error=1)
    shop.bash("git commit -am 'Round once'", "[main 1a2b3c4] Round once")
    shop.user('<teammate-message teammate_id="qa">Drop the heron</teammate-message>')
    shop.user('<channel source="chat" user="ana">\nShip on Friday\n</channel>', isMeta=True)
    shop.reply("Will do.").tool("Agent", {"prompt": "Count the owls"}, "Nine")
    shop.subagent().user("Count the owls").reply("Nine owls")
    shop.exchange("Hello again").refuse("Bash", {"command": "make zoo"}, "Ask the marmot")
    shop.exchange("Forget the walrus", "Which walrus?").exchange("Thanks").fork().exchange("Forked")
    Transcript(projects, "/work/shop/.worktrees/2").exchange("In a worktree")


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir(parents=True)
    write_sessions(Path.home() / ".claude/projects")
    (palace := Palace()).mine()
    for word in ("marmot", "walrus"):
        palace.forget(palace.search(word, keyword=True)[0].id)
    palace.notes.update(palace.search("Kept", keyword=True)[0].id, room="rules")
    palace.mine()
    palace.transfer.export(folder / "export.jsonl.gz")
    palace.transfer.export(folder / "text-only.jsonl.gz", archive=False)
    ledger = Path(palace.maintenance.backup(Path.home() / "written.sqlite3"))
    (folder / "palace.sqlite3.gz").write_bytes(gzip.compress(ledger.read_bytes(), mtime=0))
    with running_postgres() as server:
        palace.config.sync_url = (database := server.new_database()).url()
        palace.config.machine = "laptop"
        palace.sync("shop")
        rows = database.sql(f"SELECT {SERVER_ROWS} FROM mempalace.records ORDER BY position")
        (folder / "server.json.gz").write_bytes(gzip.compress(json.dumps(rows).encode(), mtime=0))
