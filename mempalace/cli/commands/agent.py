"""Commands that an agent runs, or that show what it is told: `hook`, `wake-up` and others.

The MCP server and the hook runner are slow to import, so each is imported by its own command.
"""

import click

from mempalace.cli import options
from mempalace.cli.options import named_palace, open_palace
from mempalace.cli.terminal import note, print_json, say
from mempalace.core.config import Moment, keep_numpy_to_one_thread
from mempalace.mcp_server.protocol import CLAUDE_MD

_MOMENTS = [
    moment.value for moment in Moment
]  # given the enum, click would want the members' names


@click.command("wake-up")
@options.wing_with_help("This project, not that of the current folder.")
@click.option("--room", metavar="NAME", help="Only this topic.")
@click.option("--budget", type=click.IntRange(500, 10_000), help="At most so many characters.")
@options.as_json
def wake_up(wing: str | None, room: str | None, budget: int | None, as_json: bool) -> None:
    """Print what a new session in this project is told."""
    if as_json:
        print_json(open_palace().recall.wake_up_lines(wing=wing, room=room, budget=budget))
    elif text := open_palace().wake_up(wing=wing, room=room, budget=budget):
        say(text)
    else:
        note(f"Nothing is saved {_end_of_hint(wing)} `mempalace rooms` lists the wings and rooms.")


@click.command()
@click.argument("words", nargs=-1, metavar="[PROMPT]...")
@options.wing_with_help("This project, not that of the current folder.")
@click.option("--keyword", is_flag=True, help="As it is while no MCP server runs.")
@click.option("--on/--off", "is_on", default=None, help="Turn unasked recall on or off.")
@click.option("--at", "moment", type=click.Choice(_MOMENTS), help="Switch only this moment.")
@options.as_json
def recall(
    words: tuple[str, ...],
    wing: str | None,
    keyword: bool,
    is_on: bool | None,
    moment: str | None,
    as_json: bool,
) -> None:
    """Print what the agent would be given, unasked, with a prompt.

    It prints nothing if the agent would get nothing. With no PROMPT, it says at which moments
    recall is on.
    """
    if (moment and is_on is None) or (words and is_on is not None):
        raise click.UsageError("Give either a PROMPT, or --on or --off with an optional --at.")
    if is_on is not None:
        open_palace().recall.switch(is_on, moment)
    if not words:
        moments = open_palace().config.recall_moments
        if as_json:
            print_json({"moments": moments})
        else:
            say(f"Recall is on at: {', '.join(moments)}." if moments else "Recall is off.")
        return
    keep_numpy_to_one_thread()
    text = open_palace().recall.preview(" ".join(words), wing=wing, keyword=keyword)
    if as_json:
        print_json({"text": text})
    elif text:
        say(text)
    else:
        note(f"Nothing would be recalled {_end_of_hint(wing)}")


def _end_of_hint(wing: str | None) -> str:
    """Return the ending of a "nothing found" message, which suggests `--wing` if none was given."""
    return "for that." if wing else "for that in this folder's project; --wing names another."


@click.command()
@click.option("--read-only", is_flag=True, help="Leave out the tools that write.")
def mcp(read_only: bool) -> None:
    """Run the MCP server on stdio. `install` registers it with each agent."""
    from mempalace.mcp_server.server import serve

    serve(named_palace(), read_only)


@click.command()
def instructions() -> None:
    """Print a section on using the memory, for your CLAUDE.md or AGENTS.md."""
    say(CLAUDE_MD)


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument(
    "arguments", nargs=-1, metavar="stop|precompact|session-start|session-end|prompt|tool|subagent"
)
def hook(arguments: tuple[str, ...]) -> None:
    """Run a hook, with the agent's JSON on stdin.

    Typed in a terminal, it saves this project's latest session. The form
    `hook run --hook NAME --harness claude-code` does the same; `--harness` names another agent.
    """
    from mempalace.hooks import runner

    runner.main(list(arguments))
