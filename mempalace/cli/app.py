"""The `mempalace` command: lists the subcommands, and turns errors into one sentence."""

import io
import sys
from functools import cache
from importlib import import_module

import click

from mempalace import __version__
from mempalace.cli.options import palace_option
from mempalace.cli.terminal import adapt_advice, note
from mempalace.core import platform
from mempalace.core.errors import PalaceError, describe

# Each section of the help, its commands, and their modules. Only the one that runs is imported.
SECTIONS = {
    "Every day": {
        "search": "search",
        **dict.fromkeys(("log", "why"), "history"),
        **dict.fromkeys(("how", "fix"), "runs"),
        "rules": "rules",
        **dict.fromkeys(("sessions", "show", "serve"), "read"),
    },
    "Set up": {
        **dict.fromkeys(("install", "uninstall"), "setup"),
        **dict.fromkeys(("doctor", "status"), "maintenance"),
        "wings": "wings",
        "completion": "setup",
    },
    "What an agent is told": {
        **dict.fromkeys(("wake-up", "recall"), "agent"),
        "learn": "learn",
        "handoff": "history",
        "instructions": "agent",
    },
    "Save and share": {
        **dict.fromkeys(("mine", "pause", "unpause"), "save"),
        **dict.fromkeys(("import", "export"), "transfer"),
        "sync": "transfer",
    },
    "Notes, facts and digests": {
        **dict.fromkeys(("add", "edit", "diary"), "notes"),
        **dict.fromkeys(("facts", "rooms", "graph"), "knowledge"),
        **dict.fromkeys(("compress", "llm"), "digests"),
    },
    "Delete": dict.fromkeys(("forget", "remask", "clean", "nuke"), "delete"),
    "Look after the palace": {
        **dict.fromkeys(
            ("restore", "verify", "repair", "reread", "compact", "backup"), "maintenance"
        ),
        "reembed": "save",
    },
    "For an agent to run": dict.fromkeys(("hook", "mcp"), "agent"),
}
_MODULES = {name: module for section in SECTIONS.values() for name, module in section.items()}


class _LazyGroup(click.Group):
    """The root command group, which imports a subcommand's module only when it is needed."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        """List the subcommands' names, in the order of the help."""
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Load the subcommand with this name, or return None if there is none."""
        if cmd_name not in _MODULES:
            for name in _MODULES:  # click suggests a near name only from `commands`
                self.commands[name] = _load_command(name)
            return None
        return _load_command(cmd_name)

    def invoke(self, ctx: click.Context) -> object:
        """Run the subcommand, and add `--palace` to any command that its error suggests."""
        try:
            return super().invoke(ctx)
        except PalaceError as error:
            raise PalaceError(adapt_advice(str(error))) from error

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write the subcommands into the help, grouped by section."""
        width = max(map(len, _MODULES))
        for title, names in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [
                        (name.ljust(width), _load_command(name).get_short_help_str(100))
                        for name in names
                    ]
                )


@cache
def _load_command(name: str) -> click.Command:
    """Import a subcommand, and give it the `--palace` option."""
    attribute = "import_" if name == "import" else name.replace("-", "_")
    command: click.Command = getattr(
        import_module(f"mempalace.cli.commands.{_MODULES[name]}"), attribute
    )
    if name not in ("hook", "completion"):
        leaves = list(command.commands.values()) if isinstance(command, click.Group) else [command]
        for leaf in leaves:
            palace_option(leaf)
    return command


@click.group(
    cls=_LazyGroup,
    help=f"mempalace {__version__}: saves every conversation with a coding agent, verbatim, and "
    "gives it back when it matters.\n\nStart with `mempalace install`.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, "-V", "--version", message="mempalace %(version)s")
@palace_option
def app() -> None:
    pass


def run(arguments: list[str]) -> int:
    """Run a command line and return its exit status. Expected errors go to stderr."""
    platform.prepare_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        status = app.main(arguments, prog_name="mempalace", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        if isinstance(error, click.NoSuchOption) and error.cmd is _load_command("search"):
            note(f"To search for it, put it last, after two dashes: search -- {error.option_name}")
        return error.exit_code
    except click.Abort:
        note("Interrupted. What was saved is kept; run the command again to go on.")
        return 130
    except (PalaceError, OSError) as error:
        note(f"Error: {describe(error)}")
        return 1
    return status if isinstance(status, int) else 0
