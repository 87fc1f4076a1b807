"""Only `mempalace/agents/` may know how Claude Code lays out its transcripts."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
AGENTS = ROOT / "mempalace" / "agents"
# Words such as `uuid`, `message` and `tool_result` are also in our own exports and tables.
DISTINCTIVE = """
    agentId commandUuid forkedFrom gitBranch isCompactSummary isMeta isSidechain leafUuid
    logicalParentUuid originalCwd parentToolUseID parentUuid persistedOutputPath promptId requestId
    sessionId sourceToolAssistantUUID source_uuid toolUseResult tool_use tool_use_id worktreeSession
    absorbed_mid_turn agent-name ai-title away_summary compact_boundary custom-title
    file-history-snapshot last-prompt pr-link queue-operation queued_command
"""
# These are ordinary words too, so they count only as a whole string.
WHOLE = ("attachment", "cwd")
FIELD_NAME = re.compile(rf"\b(?:{'|'.join(DISTINCTIVE.split())})\b|^(?:{'|'.join(WHOLE)})$")


def field_names_in(source):
    """List the line and name of each such field in a string or bytes constant."""
    found = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
            text = node.value.decode("latin-1") if isinstance(node.value, bytes) else node.value
            found += [(node.lineno, name) for name in FIELD_NAME.findall(text)]
    return found


def test_claude_codes_field_names_stay_inside_agents():
    folders = ("mempalace", "hooks", "plugin")
    sources = [path for folder in folders for path in (ROOT / folder).rglob("*.py")]
    outside = [path for path in sources if AGENTS not in path.parents]
    assert outside
    found = [
        f"{path.relative_to(ROOT)}:{line}: {name}"
        for path in outside
        for line, name in field_names_in(path.read_text(encoding="utf-8"))
    ]
    assert found == []


@pytest.mark.parametrize(
    "source",
    [
        'record["cwd"]',
        "f\"{record.get('sessionId')}\"",
        "rb'\"(?:uuid|leafUuid)\":'",
        "\"SELECT json_extract(line, '$.parentUuid')\"",
    ],
)
def test_the_scan_sees_keys_patterns_and_queries(source):
    assert len(field_names_in(source)) == 1


def test_the_files_that_the_architecture_page_names_exist():
    page = (ROOT / "docs/contributing.md").read_text()
    named = re.findall(r"`([a-z_]+/[a-z_/]*(?:\.py)?)`", page)
    assert "store/features.py" in named
    for path in named:
        assert (ROOT / path).exists() or list((ROOT / "mempalace").rglob(path.rstrip("/"))), path
    folders = {f"{path.parent.name}/" for path in (ROOT / "mempalace").glob("*/__init__.py")}
    assert folders <= set(named)
