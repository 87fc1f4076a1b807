"""Shows what a command would destroy, and asks. With --json, all of that goes to stderr."""

from __future__ import annotations

from collections.abc import Callable

import click

from mempalace.cli import layout
from mempalace.cli.terminal import command, dim, note, one_line, print_json, say
from mempalace.core import platform
from mempalace.core.errors import PalaceError
from mempalace.core.wording import counted
from mempalace.forget.results import WHAT_REMAINS, Deletion, Masking
from mempalace.palace import Palace
from mempalace.store.results import Drawer

_NAMED = 5

_STILL_THERE = (
    "The agents' own transcripts and your backups are not touched, and the model's provider has "
    "seen what they hold. If it was a key, replace it."
)


def is_confirmed(question: str, yes: bool, dry_run: bool, done: str = "deleted") -> bool:
    if not dry_run and not yes and not platform.is_terminal(0):
        raise PalaceError(f"Nothing was {done}, as there is no terminal to ask in; add --yes.")
    return not dry_run and (yes or click.confirm(question, err=True))


def confirm_and_delete(
    palace: Palace,
    about: list[str],
    delete: Callable[..., Deletion],
    yes: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """`delete` takes `dry_run` and `preview`."""
    deletion = delete(dry_run=True)
    has_any = deletion.messages or deletion.tunnels
    listed = [one_line(f"  {each.role:<12} {each.text}") for each in deletion.listed]
    lines = [*about, *listed, *consequences(deletion)] if has_any else ["Nothing matches."]
    click.echo("\n".join(lines), err=as_json)
    if has_any and is_confirmed("Delete it?", yes, dry_run):
        deletion = delete(preview=deletion.preview)
        pass_on(palace, deletion.warnings)
        if not as_json:
            say(f"Forgot {counted(deletion.messages, 'message')}.")
    elif has_any and not dry_run:
        return
    if as_json:
        print_json(deletion)


def confirm_and_mask(
    palace: Palace, mask: Callable[[bool], Masking], yes: bool, dry_run: bool, as_json: bool
) -> None:
    """`mask` takes whether it is a dry run."""
    if dry_run or not yes:
        masking = mask(True)
        click.echo(f"This masks text in {_places(masking)}, for good.", err=as_json)
    if is_confirmed("Mask it?", yes, dry_run, "masked"):
        masking = mask(False)
        pass_on(palace, masking.warnings)
        if not as_json:
            say(f"Masked text in {_places(masking)}.")
            click.echo(_STILL_THERE, err=True)
    if as_json:
        print_json(masking)


def _places(masking: Masking) -> str:
    messages, fields = counted(masking.messages, "message"), counted(masking.fields, "other field")
    return f"{messages}, {fields} and {counted(masking.chunks, 'chunk')} of the archive"


def pass_on(palace: Palace, warnings: list[str]) -> None:
    """Tell the sync server, and say which servers still have a copy."""
    warnings += filter(None, [palace.send_deletions()])
    for warning in warnings:
        note(one_line(f"Warning: {warning}"))


def glimpse(drawer: Drawer) -> list[str]:
    """With its id, by which a later purge knows these lines in a transcript."""
    text = layout.clipped(drawer.text, 2 * layout.width())
    return [layout.drawer_heading(drawer), dim(text), dim(command("show", drawer.id))]


def consequences(deletion: Deletion) -> list[str]:
    messages, drawers = counted(deletion.messages, "message"), counted(deletion.drawers, "drawer")
    lines = [f"This deletes {messages} from {drawers}."]
    files = [("Lose every version, and are not mined again", deletion.files)] * bool(deletion.files)
    for text, names in deletion.consequences + files:
        more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
        lines.append(one_line(f"{text}: {', '.join(names[:_NAMED])}{more}."))
    if deletion.tunnels:
        lines.append(f"It also deletes {counted(deletion.tunnels, 'tunnel')}.")
    return [*lines, WHAT_REMAINS]
