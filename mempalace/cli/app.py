"""The `mempalace` command, and the edge at which errors become one sentence."""

from __future__ import annotations

import io
import sys

import click

from mempalace import __version__
from mempalace.cli import (
    deleting,
    digesting,
    drawers,
    knowledge,
    maintenance,
    memory,
    reading,
    saving,
    searching,
    setup,
    sharing,
    transferring,
    viewing,
)
from mempalace.cli.options import palace_option
from mempalace.cli.terminal import note
from mempalace.errors import PalaceError, describe


@click.group(
    help=f"mempalace {__version__}: saves every Claude Code conversation, verbatim, and finds it "
    "again.\n\nStart with `mempalace install`.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, "-V", "--version", message="mempalace %(version)s")
@palace_option
def app() -> None:
    pass


for _command in (
    *(setup.install, setup.uninstall),
    *(saving.mine, saving.reembed, saving.hook, saving.pause, saving.unpause),
    *(searching.search, reading.sessions, reading.show, reading.status, viewing.serve),
    *(memory.wake_up, memory.mcp, memory.instructions),
    *(drawers.add, drawers.edit, drawers.diary),
    *(deleting.forget, deleting.clean, deleting.nuke),
    *(maintenance.doctor, maintenance.verify, maintenance.restore),
    *(maintenance.repair, maintenance.compact, maintenance.backup),
    *(transferring.import_, transferring.export, sharing.sync),
    *(digesting.compress, digesting.llm),
    *(knowledge.facts, knowledge.rooms, knowledge.graph),
):
    app.add_command(_command)


def run(arguments: list[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        status = app.main(arguments, prog_name="mempalace", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        if isinstance(error, click.NoSuchOption) and error.cmd is searching.search:
            note(f"To search for it, put it last, after two dashes: search -- {error.option_name}")
        return error.exit_code
    except click.Abort:
        note("Interrupted. What was saved is kept; run the command again to go on.")
        return 130
    except (PalaceError, OSError) as error:
        note(f"Error: {describe(error)}")
        return 1
    return status if isinstance(status, int) else 0
