import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings

from mempalace import Palace
from mempalace.agents import registry
from mempalace.core import platform
from mempalace.core.config import ENGLISH_MODEL, MULTILINGUAL_MODEL, Config
from mempalace.core.errors import ModelUnavailableError
from mempalace.vectors.embedders.loading import load_embedder
from tests.support.running import ROOT, missing, wait_for_background
from tests.support.transcripts import Transcript

_AGENTS = ("CODEX", "GEMINI", "QWEN", "OPENCODE", "COPILOT", "PI_", "CURSOR", "AIDER")
_DOWNLOAD = """import sys
from mempalace.core.config import Config
from mempalace.vectors.embedders.loading import load_embedder
load_embedder(Config(), sys.argv[1], download=True)"""

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def home_name():
    return "home"


@pytest.fixture(scope="session")
def no_agent_on_the_path(tmp_path_factory):
    """`install` and `doctor` would find the developer's own."""
    folders = [*map(Path, os.get_exec_path())]
    programs = {agent.resume.partition(" ")[0] for agent in registry.all_live()}
    for number, folder in enumerate(folders):
        if any(os.path.exists(folder / name) for name in programs):
            folders[number] = tmp_path_factory.mktemp("path")
            for name in {*os.listdir(folder)} - programs:
                (folders[number] / name).symlink_to(folder / name)
    os.environ["PATH"] = os.pathsep.join(map(str, folders))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, home_name, no_agent_on_the_path):
    """A scratch home with no model, no network, and a crontab that is only a file."""
    for name in list(os.environ):
        if name.startswith(
            ("CLAUDE", "ANTHROPIC", "MEMPAL", "PG", "XDG_", "NO_COLOR", "HF_HUB_CACHE", *_AGENTS)
        ):
            monkeypatch.delenv(name)
    home = tmp_path.resolve() / home_name
    for folder in ("bin", "tmp"):
        (home / folder).mkdir(parents=True)
    crontab = home / "bin" / "crontab"
    crontab.write_text(
        '#!/bin/sh\n[ "$1" = - ] && exec cat > "$HOME/crontab"\n'
        'cat "$HOME/crontab" 2>/dev/null || { echo "no crontab for you" >&2; exit 1; }\n'
    )
    crontab.chmod(0o755)
    variables = {"HOME": home, "TMPDIR": home / "tmp", "HF_HOME": home / "hf", "TZ": "UTC"}
    variables |= {
        "USERPROFILE": home,
        "TEMP": home / "tmp",
        "MEMPALACE_CLAUDE_POLICY": home / "etc",
    }
    for name, value in {**variables, "HF_HUB_OFFLINE": 1, "COLUMNS": 100}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setenv("PATH", str(home / "bin"), prepend=os.pathsep)
    monkeypatch.chdir(home)
    if not platform.IS_WINDOWS:
        time.tzset()
    yield home
    for lock in tmp_path.rglob("background.lock"):
        wait_for_background(lock.parent)
    # The product goes on past its own faults, which must not hide them from a test.
    assert [log.read_text() for log in tmp_path.rglob("skipped.log")] == []


@pytest.fixture
def palace(home):
    return Palace()


@pytest.fixture
def new_session(home):
    return lambda *arguments, **options: Transcript(
        home / ".claude/projects", *arguments, **options
    )


@pytest.fixture
def session(new_session):
    return new_session()


@pytest.fixture
def configure(home):
    """Write config.json, and give a palace that has read it."""

    def write(**values):
        (home / ".mempalace").mkdir(exist_ok=True)
        (home / ".mempalace/config.json").write_text(json.dumps(values))
        return Palace()

    return write


@pytest.fixture
def hub(home, monkeypatch, request):
    """Lets a test download models, into a cache that outlives the run."""
    cache = request.config.cache.mkdir("huggingface")
    monkeypatch.setenv("HF_HOME", str(cache))
    monkeypatch.delenv("HF_HUB_OFFLINE")
    return cache


def _real_model(hub, name):
    with FileLock(hub / "download.lock"):
        with suppress(ModelUnavailableError):
            return load_embedder(Config(), name, download=False)
        # In this process, the hub's library may have been imported while it was to stay offline.
        subprocess.run([sys.executable, "-c", _DOWNLOAD, name], capture_output=True)
    try:
        return load_embedder(Config(), name, download=True)
    except ModelUnavailableError as error:
        missing(str(error))


@pytest.fixture
def model(hub):
    """The real English model. Name this fixture before `palace`."""
    return _real_model(hub, ENGLISH_MODEL)


@pytest.fixture
def multilingual(model, hub, home):
    """The real multilingual model, converted once for all tests."""
    (hub / "converted").mkdir(exist_ok=True)
    (home / ".mempalace").mkdir(exist_ok=True)
    (home / ".mempalace/models").symlink_to(hub / "converted")
    return _real_model(hub, MULTILINGUAL_MODEL)


@pytest.fixture(scope="session")
def postgres():
    from tests.support.postgres import running_postgres

    with running_postgres("fsync=off") as server:
        yield server


@pytest.fixture
def database(postgres):
    return postgres.new_database()


@pytest.fixture
def samples():
    """Recordings that are kept outside the repository."""
    folder = ROOT.parent / "shared" / "samples"
    if not folder.is_dir():
        pytest.skip("there are no sample recordings beside the checkout")
    return folder
