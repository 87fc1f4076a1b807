"""Commands that save and embed, or stop saving: `mine`, `reembed`, `pause` and `unpause`."""

import click

from mempalace.cli import options
from mempalace.cli.options import open_palace
from mempalace.cli.reports import print_embedding, print_failures, print_mine_report
from mempalace.cli.terminal import TerminalProgress, note, print_json, say
from mempalace.core.config import adopt_variables
from mempalace.core.wording import counted
from mempalace.palace import Palace


@click.command()
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option(
    "--mode",
    type=click.Choice(["convos", "projects"]),
    help="What the paths hold. Default: told by content.",
)
@options.wing_with_help("File new sessions here, not under their project.")
@options.no_embed
@click.option("-q", "--quiet", is_flag=True, help="Print nothing but errors.")
@click.option("--scheduled", is_flag=True, help="As from cron: do not refill after `nuke`.")
@click.option(
    "--environment",
    type=click.Path(exists=True, dir_okay=False),
    callback=lambda context, option, path: adopt_variables(path) if path else None,
    expose_value=False,
    metavar="FILE",
    help="Take variables from this JSON file, which `install --cron` writes.",
)
@options.as_json
def mine(
    paths: tuple[str, ...],
    mode: str | None,
    wing: str | None,
    no_embed: bool,
    quiet: bool,
    scheduled: bool,
    as_json: bool,
) -> int:
    """Save conversations, or a project's files, and embed them.

    A PATH is a file or a folder: a coding agent's transcripts, a ChatGPT or Claude.ai export, chat
    logs, or code and notes. With no PATH, this mines the history of each agent on this machine,
    within the limits given to `install`. It is safe to interrupt and to repeat.
    """
    palace = open_palace()
    palace.config.is_unattended = scheduled
    with TerminalProgress(quiet) as progress:
        report = palace.mine(
            *paths, mode=mode, wing=wing, embed=not no_embed, scheduled=scheduled, progress=progress
        )
    if as_json:
        print_json(report)
    elif quiet:
        print_failures(report)
    else:
        print_mine_report(report)
        if wing and report.unchanged:
            note("Sessions that were saved before keep their wing; --wing applies to new ones.")
        print_embedding(report)
        if report.sync_error:
            note(f"Warning: not synced. {report.sync_error}")
    return 1 if report.failed or report.cut_off else 0


@click.command()
@click.option("--model", metavar="NAME", help="Switch to this model, and keep it in the config.")
def reembed(model: str | None) -> None:
    """Embed every drawer again, after a change of model.

    If no model is configured, it takes the one that fits the palace's language.
    Search keeps working meanwhile. If it is interrupted, run it again to go on.
    """
    palace = open_palace()
    with TerminalProgress() as progress:
        embedded = palace.reembed(model, progress=progress)
    say(f"Embedded {counted(embedded, 'drawer')} with {palace.status().model}.")


@click.command()
def pause() -> None:
    """Go off the record. What is said until `unpause` is never saved."""
    started = Palace.pause()
    state = "Paused" if started else "Already paused"
    say(f"{state}. Nothing said in any session is saved until you run `mempalace unpause`.")


@click.command()
def unpause() -> None:
    """Go back on the record."""
    ended = Palace.unpause()
    say("Saving again. What was said meanwhile stays off the record." if ended else "Not paused.")
