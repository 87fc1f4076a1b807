"""Commands that list, rename, merge and split wings."""

import click

from mempalace.cli import options
from mempalace.cli.confirming import is_confirmed
from mempalace.cli.options import complete_wing, open_palace
from mempalace.cli.terminal import local_time, note, print_json, print_rows, say
from mempalace.core import platform
from mempalace.core.wording import counted, printable
from mempalace.projects.results import Wing


@click.group(invoke_without_command=True)
@options.as_json
@options.palace_option
@click.pass_context
def wings(context: click.Context, as_json: bool) -> None:
    """List the projects, or rename, merge or split them."""
    if not context.invoked_subcommand:
        context.invoke(list_wings, as_json=as_json)


@wings.command("list")
@options.as_json
def list_wings(as_json: bool) -> None:
    """List the projects with their folders, the most lately used first."""
    found = open_palace().wings.every()
    if as_json:
        print_json(found)
    elif not found:
        note("Nothing is saved yet. Run `mempalace install`.")
    else:
        print_rows([_wing_row(wing) for wing in found])


def _wing_row(wing: Wing) -> list[str]:
    """List the table cells for a wing: its name, size, last day of use and first folders."""
    folders = ", ".join(wing.folders[:2])
    if len(wing.folders) > 2:
        folders += f" and {len(wing.folders) - 2} more"
    return [
        wing.name,
        counted(wing.sessions, "session"),
        counted(wing.drawers, "drawer"),
        local_time(wing.latest)[:10] if wing.latest else "",
        folders,
    ]


@wings.command()
@click.argument("old", shell_complete=complete_wing)
@click.argument("new")
@options.as_json
def rename(old: str, new: str, as_json: bool) -> None:
    """Give a wing another name. The old one still leads to it."""
    wing = open_palace().wings.rename(old, new)
    if as_json:
        print_json(wing)
    else:
        say(f"Renamed {old} to {wing.name}.")


@wings.command()
@click.argument(
    "names", nargs=-1, required=True, shell_complete=complete_wing, metavar="WING... TARGET"
)
@click.option("--into", shell_complete=complete_wing, metavar="TARGET", help="The same, by name.")
@options.yes
@options.dry_run
@options.as_json
def merge(
    names: tuple[str, ...], into: str | None, yes: bool, dry_run: bool, as_json: bool
) -> None:
    """Move all that some wings hold into the last one named.

    New sessions in their folders follow, and their names still lead there.
    """
    *merged, into = [*names, into] if into else names
    palace = open_palace()
    moved = palace.wings.merge(*merged, into=into, dry_run=True)
    target = palace.wings.find(into)
    sizes = (f"{wing.name} ({counted(wing.sessions, 'session')})" for wing in moved)
    shared = " It is shared, so they will be too." if target.is_shared else ""
    click.echo(printable(f"This moves {', '.join(sizes)} into {target.name}.{shared}"), err=as_json)
    # Nothing is lost, so a script is asked only if this would send text to a server.
    must_ask = platform.is_terminal(0) or target.is_shared
    if is_confirmed("Merge them?", yes or not must_ask, dry_run, "merged"):
        palace.wings.merge(*merged, into=into)
        if not as_json:
            say(f"{target.name} now has {counted(palace.wings.find(into).sessions, 'session')}.")
    if as_json:
        print_json(palace.wings.find(into))


@wings.command()
@click.argument("name", shell_complete=complete_wing, metavar="WING")
@click.argument("parts", nargs=-1, required=True, metavar="FOLDER_OR_SESSION...")
@click.option("--into", required=True, metavar="NAME", help="The name of the new wing.")
@options.as_json
def split(name: str, parts: tuple[str, ...], into: str, as_json: bool) -> None:
    """Move some of a wing's folders or sessions to a new wing.

    A folder takes along the sessions, notes and facts that were saved in it, and its new ones.
    """
    wing = open_palace().wings.split(name, *parts, into=into)
    if as_json:
        print_json(wing)
    else:
        say(f"{wing.name} now has {counted(wing.sessions, 'session')}.")
