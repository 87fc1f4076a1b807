"""Runs a checkpoint, which embeds new drawers, in a child process with a time limit."""

import subprocess

from mempalace import failure_log
from mempalace.core.config import Config
from mempalace.core.errors import describe
from mempalace.core.processes import run_child

_STEP = "checkpoint"


def run_checkpoint(config: Config, transcript: str) -> str | None:
    """Run a checkpoint and return a line for the user, or log its failure and return None."""
    try:
        child = run_child(config, "checkpoint", transcript, timeout=config.mine_timeout)
    except subprocess.TimeoutExpired:
        cause = f"it took over {config.mine_timeout:g} s (MEMPAL_MINE_TIMEOUT)"
    except OSError as error:
        cause = describe(error)
    else:
        if child.returncode == 0:
            failure_log.clear_notices(_STEP)
            return _last_line(child.stdout) or "saved."
        cause = _last_line(child.stderr) or f"its process ended with status {child.returncode}"
    text = f"the text is saved, but the checkpoint failed: {cause.rstrip('.')}."
    advice = failure_log.with_palace_named(f"{text} Run `mempalace mine`.", config.palace)
    failure_log.tell_later(_STEP, advice)
    return None


def _last_line(output: bytes) -> str:
    """Decode the last line of a child process's output."""
    return output.decode("utf-8", "replace").strip().rpartition("\n")[2]
