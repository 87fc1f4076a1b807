"""Commands that digest sessions, and run a local language model: `compress`, `llm`."""

from collections import Counter

import click

from mempalace.cli import options
from mempalace.cli.options import open_palace
from mempalace.cli.terminal import TerminalProgress, note, print_json, say
from mempalace.core.wording import counted


@click.command()
@options.wing
@click.option("--llm", is_flag=True, help="Have a model write them, as `learn` does.")
@options.dry_run
@options.as_json
def compress(wing: str | None, llm: bool, dry_run: bool, as_json: bool) -> None:
    """Make a digest of each session that is new or has grown.

    A digest quotes the request and the last reply, and lists the files and commits. It replaces
    nothing. `show SESSION --digest` prints one.
    """
    with TerminalProgress() as progress:
        report = open_palace().compress(wing=wing, llm=llm, dry_run=dry_run, progress=progress)
    for reason, count in Counter(report.fell_back.values()).items():
        sessions = counted(count, "session")
        note(f"Warning: fell back to the quoted digest for {sessions}: {reason.rstrip('.')}.")
    if as_json:
        print_json(report)
    elif not report.sessions:
        say("Every digest is up to date.")
    else:
        verb = "Would digest" if dry_run else "Digested"
        by_model = f"; a model wrote {report.model_written:,}" if report.model_written else ""
        say(
            f"{verb} {counted(len(report.sessions), 'session')}, "
            f"from {report.speech:,} characters of speech to {report.digested:,}{by_model}."
        )


@click.group()
def llm() -> None:
    """Run the local model that `learn` may use."""


@llm.command()
def start() -> None:
    """Start its server, and wait until that is ready."""
    server = open_palace().llm
    was_started = server.start()
    say(f"{'Ready' if was_started else 'Already running'} at {server.status().url}.")


@llm.command()
def stop() -> None:
    """Stop the server that `llm start` started."""
    say("Stopped." if open_palace().llm.stop() else "Not running.")


@llm.command()
def restart() -> None:
    """Stop the server if it runs, and start it."""
    server = open_palace().llm
    server.restart()
    say(f"Ready at {server.status().url}.")


@llm.command()
@options.as_json
def status(as_json: bool) -> None:
    """Say whether the server runs and answers."""
    found = open_palace().llm.status()
    if as_json:
        print_json(found)
    elif not found.log:
        say(f"{found.url} {'answers' if found.ready else 'does not answer'}; someone else runs it.")
    elif found.running:
        state = "Ready" if found.ready else "Running, but not ready,"
        say(f"{state} at {found.url}, as process {found.pid}. Its log is {found.log}.")
    else:
        say("Not running. `mempalace llm start` starts it, and so does `learn`.")
