"""Keeps a benchmark away from the real home, all but the cache that holds the model."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

_OTHER_AGENTS = ("CODEX", "GEMINI", "QWEN", "OPENCODE", "COPILOT", "PI_", "XDG_")


@contextmanager
def scratch_home():
    os.environ.setdefault("HF_HOME", str(Path.home() / ".cache" / "huggingface"))
    for name in list(os.environ):
        if name.startswith(("CLAUDE", "ANTHROPIC", "MEMPAL", *_OTHER_AGENTS)):
            del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="mempalace-benchmark-") as home:
        os.environ["HOME"] = home
        yield Path(home)
