import json
import os
import subprocess

import pytest

from tests.support.running import missing


@pytest.fixture
def client():
    return os.environ.get("TEST_CLAUDE_CLIENT") or missing(
        "set TEST_CLAUDE_CLIENT to a Claude Code executable to test with the real client"
    )


@pytest.fixture
def project(home):
    (home / ".claude").mkdir()
    permissions = {"defaultMode": "default", "allow": ["Bash", "mcp__mempalace"]}
    (home / ".claude/settings.json").write_text(json.dumps({"permissions": permissions}))
    subprocess.run(["git", "init", "-q", home / "shop"], check=True)
    return home / "shop"
