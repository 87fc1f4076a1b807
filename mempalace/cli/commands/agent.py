"""What an agent runs or is given: `hook`, `mcp`, `wake-up` and `instructions`."""

from __future__ import annotations

import click

from mempalace.cli import options
from mempalace.cli.options import named_palace, open_palace
from mempalace.cli.terminal import note, say
from mempalace.mcp_server.protocol import CLAUDE_MD


@click.command("wake-up")
@options.wing_that("This project, not that of the current folder.")
@click.option("--room", metavar="NAME", help="Only this topic.")
@click.option("--budget", type=click.IntRange(500, 10_000), help="At most so many characters.")
def wake_up(wing: str | None, room: str | None, budget: int | None) -> None:
    """Print what a new session in this project is told."""
    if text := open_palace().wake_up(wing=wing, room=room, budget=budget):
        say(text)
    else:
        note("Nothing is saved for this. `mempalace rooms` lists the wings and rooms.")


@click.command()
@click.option("--read-only", is_flag=True, help="Leave out the tools that write.")
def mcp(read_only: bool) -> None:
    """Run the MCP server on stdio. `install` registers it with Claude Code."""
    from mempalace.mcp_server.server import serve

    serve(named_palace(), read_only)


@click.command()
def instructions() -> None:
    """Print a section on using the memory, for your CLAUDE.md."""
    say(CLAUDE_MD)


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, metavar="stop|precompact|session-start|session-end")
def hook(arguments: tuple[str, ...]) -> None:
    """Run a hook, with Claude Code's JSON on stdin.

    Typed in a terminal, it saves this project's latest session. The form
    `hook run --hook NAME --harness claude-code` does the same.
    """
    from mempalace.hooks import runner

    runner.main(list(arguments))
