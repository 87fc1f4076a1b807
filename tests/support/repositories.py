"""Makes real git repositories."""

import subprocess


def git(folder, *arguments):
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.org"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def new_repository(path, remote=None):
    path.mkdir(parents=True)
    git(path, "init")
    git(path, "commit", "-m", f"{path} {remote}", "--allow-empty")
    if remote:
        git(path, "remote", "add", "origin", remote)
    return path
