"""Previews a deletion or masking, and asks before doing it. With --json, this goes to stderr."""

from collections.abc import Callable

import click

from mempalace.cli import layout
from mempalace.cli.terminal import dim, note, one_line, print_json, say, suggested_command
from mempalace.core import platform
from mempalace.core.errors import PalaceError
from mempalace.core.wording import counted
from mempalace.forget.results import WHAT_REMAINS, Deletion, Masking
from mempalace.palace import Palace
from mempalace.store.results import Drawer

_MAX_NAMES = 5

_MASKING_LIMITS = (
    "The agents' own transcripts and your backups are not touched, and the model's provider has "
    "seen what they hold. If it was a key, replace it."
)


def is_confirmed(question: str, yes: bool, dry_run: bool, done: str = "deleted") -> bool:
    """True if the change may go ahead, by `--yes` or by asking the user. A dry run never may."""
    if dry_run:
        return False
    if yes:
        return True
    if not platform.is_terminal(0):
        raise PalaceError(f"Nothing was {done}, as there is no terminal to ask in; add --yes.")
    return click.confirm(question, err=True)


def confirm_and_delete(
    palace: Palace,
    heading: list[str],
    delete: Callable[..., Deletion],
    yes: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Preview a deletion, ask the user, and carry it out.

    `delete` takes the keywords `dry_run` and `preview`, as `Palace.forget` does.
    """
    deletion = delete(dry_run=True)
    has_matches = deletion.messages or deletion.tunnels
    if has_matches:
        listed = [one_line(f"  {each.role:<12} {each.text}") for each in deletion.listed]
        click.echo("\n".join([*heading, *listed, *describe_deletion(deletion)]), err=as_json)
    else:
        click.echo("Nothing matches.", err=as_json)
    if has_matches and is_confirmed("Delete it?", yes, dry_run):
        deletion = delete(preview=deletion.preview)
        sync_deletions(palace, deletion.warnings)
        if not as_json:
            say(f"Forgot {counted(deletion.messages, 'message')}.")
    elif has_matches and not dry_run:
        return
    if as_json:
        print_json(deletion)


def confirm_and_mask(
    palace: Palace, mask: Callable[..., Masking], yes: bool, dry_run: bool, as_json: bool
) -> None:
    """Preview a masking, ask the user, and carry it out. `mask` takes the keyword `dry_run`."""
    if dry_run or not yes:
        masking = mask(dry_run=True)
        click.echo(f"This masks text in {_describe_masking(masking)}, for good.", err=as_json)
    if is_confirmed("Mask it?", yes, dry_run, "masked"):
        masking = mask(dry_run=False)
        sync_deletions(palace, masking.warnings)
        if not as_json:
            say(f"Masked text in {_describe_masking(masking)}.")
            click.echo(_MASKING_LIMITS, err=True)
    if as_json:
        print_json(masking)


def _describe_masking(masking: Masking) -> str:
    """Say how many messages, fields and archive chunks a masking changes."""
    messages = counted(masking.messages, "message")
    fields = counted(masking.fields, "other field")
    return f"{messages}, {fields} and {counted(masking.chunks, 'chunk')} of the archive"


def sync_deletions(palace: Palace, warnings: list[str]) -> None:
    """Send deletions to the sync server, and warn about servers that still have a copy.

    A failure to send is added to `warnings`, so that the JSON output has it too.
    """
    if failure := palace.send_deletions():
        warnings.append(failure)
    for warning in warnings:
        note(one_line(f"Warning: {warning}"))


def drawer_preview(drawer: Drawer) -> list[str]:
    """Format a drawer's heading and the start of its text, to show what would be deleted.

    The last line has its id, by which a later purge recognises these lines in a transcript.
    """
    text = layout.clipped(drawer.text, 2 * layout.width())
    return [layout.drawer_heading(drawer), dim(text), dim(suggested_command("show", drawer.id))]


def describe_deletion(deletion: Deletion) -> list[str]:
    """List, as sentences, what a deletion removes and what it leaves."""
    messages = counted(deletion.messages, "message")
    drawers = counted(deletion.drawers, "drawer")
    lines = [f"This deletes {messages} from {drawers}."]
    lines += [_name_a_few(text, names) for text, names in deletion.consequences]
    if deletion.files:
        lines.append(_name_a_few("Lose every version, and are not mined again", deletion.files))
    if deletion.tunnels:
        lines.append(f"It also deletes {counted(deletion.tunnels, 'tunnel')}.")
    return [*lines, WHAT_REMAINS]


def _name_a_few(label: str, names: list[str]) -> str:
    """Format a label, the first few names and a count of the rest as one line."""
    more = f" and {len(names) - _MAX_NAMES:,} more" if len(names) > _MAX_NAMES else ""
    return one_line(f"{label}: {', '.join(names[:_MAX_NAMES])}{more}.")
