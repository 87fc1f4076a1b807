"""Runs git to read a repository. Where git or the repository is missing, there is no answer."""

import subprocess

from mempalace.core.config import child_environment

# A repository's config may name programs and servers, which reading it has no need of.
_GIT = ("git", "--no-pager", "-c", "core.fsmonitor=false", "-c", "core.quotepath=false")
_SETTINGS = {"GIT_ALLOW_PROTOCOL": "none"}
# A git hook that starts us sets these, and they would point every command at its repository.
_LOCATIONS = ("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_OBJECT_DIRECTORY")


def ask(*arguments: str, timeout: float) -> str | None:
    """Run git and return its output, or None if it fails or takes over `timeout` seconds."""
    inherited = {key: value for key, value in child_environment().items() if key not in _LOCATIONS}
    try:
        done = subprocess.run(
            [*_GIT, *arguments],
            env=inherited | _SETTINGS,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout,
            check=True,
        )
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    return done.stdout.decode("utf-8", "replace")
