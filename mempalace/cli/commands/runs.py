"""Commands that recall what passed before, and what was tried on an error: `how` and `fix`."""

import re
import sys
import textwrap
from collections.abc import Iterator

import click

from mempalace.cli import layout, options
from mempalace.cli.options import open_palace
from mempalace.cli.terminal import dim, local_time, note, one_line, print_json, styled
from mempalace.core import platform
from mempalace.core.wording import counted
from mempalace.work.results import FixAttempt, WorkingCommand

_COLOURS = {"held": "green", "failed": "red", "unknown": "yellow"}
_wing_option = options.wing_with_help("This project. Default: the current folder's, or else all.")


@click.command()
@click.argument("words", nargs=-1, required=True)
@_wing_option
@options.limit_with_help("Only the best N.")
@options.as_json
def how(words: tuple[str, ...], wing: str | None, limit: int | None, as_json: bool) -> None:
    """List the commands that really passed in this project.

    WORDS say what for: test, lint, deploy staging. They are looked for in each command and in the
    description that Claude gave it. Each command is shown in its usual form, with the folder and
    variables that it needs, and the counts are of that form. A piped run is judged by its output.
    A server, which never exits, is counted as started.
    """
    found = open_palace().how(" ".join(words), wing=wing)[:limit]
    if as_json:
        print_json(found)
    elif found:
        click.echo(
            "\n".join(line for each in found for line in _command_lines(each, with_wing=not wing))
        )
    if not found:
        note("No command with these words is known to have passed. Try others, or another --wing.")


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("error", nargs=-1)
@_wing_option
@options.limit_with_help("Only the best N.")
@options.as_json
def fix(error: tuple[str, ...], wing: str | None, limit: int | None, as_json: bool) -> None:
    """Show what was tried when an error occurred before, and whether it held.

    Give the ERROR or one line of it, or pipe it in. Numbers, paths and hashes may differ. An
    attempt has held if the same command passed afterwards and the error did not come back.
    """
    is_piped = error == ("-",) or not (error or platform.is_terminal(0))
    text = sys.stdin.buffer.read().decode(errors="replace") if is_piped else " ".join(error)
    found = open_palace().fix(text, wing=wing)[:limit]
    if as_json:
        print_json(found)
    elif found:
        click.echo("\n\n".join(_attempt_blocks(found, with_wing=not wing)))
    if not found:
        note(
            "No earlier failure like this was found. Give the line that says what went wrong, or "
            "try another --wing, or `mempalace search`."
        )


def _command_lines(found: WorkingCommand, with_wing: bool) -> Iterator[str]:
    """Yield the two lines that `how` prints: a shell command, and how often it succeeded."""
    times = {
        "passed": found.passes,
        "started": found.starts,
        "failed": found.failures,
        "outcome unknown": found.unknown,
    }
    counts = ", ".join(f"{verb} {counted(count, 'time')}" for verb, count in times.items() if count)
    if found.since:
        counts += f" since {local_time(found.since)}"
    yield styled(found.command, bold=True)
    yield f"    {counts}  {_provenance(found, with_wing)}"


def _attempt_blocks(found: list[FixAttempt], with_wing: bool) -> Iterator[str]:
    """Yield the text that `fix` prints for each past attempt to fix an error, under that error."""
    previous_error = ""
    for each in found:
        error = re.sub(r"(?<!\S)\S*[\d/]\S*", "", each.error)  # numbers and paths may differ
        if error != previous_error:
            yield styled(one_line(each.error), bold=True)
        previous_error = error
        evidence = f"{each.evidence[:1].upper()}{each.evidence[1:]}."
        lines = [_wrap_indented(f"{each.text}."), _wrap_indented(evidence)]
        if each.remark:
            speaker = "You" if each.remark_role == "user" else "The agent"
            remark = f'{speaker} said: "{each.remark}" [{each.remark_drawer_id}]'
            lines.append(dim(_wrap_indented(remark)))
        label = styled(f"{each.outcome:<{layout.GUTTER}}", fg=_COLOURS[each.outcome], bold=True)
        lines.append(" " * layout.GUTTER + _provenance(each, with_wing))
        yield label + "\n".join(lines)[layout.GUTTER :]


def _provenance(found: WorkingCommand | FixAttempt, with_wing: bool) -> str:
    """Format the time, optionally the wing, and the drawer id of a `how` or `fix` result."""
    wing = one_line(found.wing) if with_wing else ""
    parts = (local_time(found.timestamp), wing, found.drawer_id)
    return dim("  ".join(filter(None, parts)))


def _wrap_indented(text: str) -> str:
    """Wrap text to the terminal's width, indented past the left column."""
    indent = " " * layout.GUTTER
    return textwrap.fill(
        one_line(text),
        layout.width(),
        initial_indent=indent,
        subsequent_indent=indent,
        break_on_hyphens=False,
        break_long_words=False,
    )
