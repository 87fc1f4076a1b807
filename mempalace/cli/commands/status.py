"""`status`."""

from __future__ import annotations

import click

from mempalace.cli import options
from mempalace.cli.options import open_palace
from mempalace.cli.terminal import dim, for_this_palace, local_time, one_line, print_json
from mempalace.core.results.upkeep import Status
from mempalace.core.wording import counted, megabytes


@click.command()
@options.as_json
def status(as_json: bool) -> None:
    """Say what the palace holds. Writes nothing."""
    found = open_palace().status()
    if as_json:
        print_json(found)
        return
    for label, value in _status_lines(found):
        click.echo(f"{dim(label.ljust(10))}{one_line(for_this_palace(value))}")
    column = max(map(len, found.wings), default=0)
    for number, (wing, drawers) in enumerate(found.wings.items()):
        label = dim(("" if number else "Wings").ljust(10))
        click.echo(f"{label}{one_line(wing).ljust(column)}  {counted(drawers, 'drawer')}")


def _status_lines(found: Status) -> list[tuple[str, str]]:
    lines = [("Palace", f"{found.palace} ({megabytes(found.size)})")]
    sizes = {
        "index": found.index_size,
        "quarantined": found.quarantine_size,
        "free": found.free_space,
    }
    lines.append(("Disk", ", ".join(f"{megabytes(n)} {what}" for what, n in sizes.items() if n)))
    lines += [("Warning", f"{text}; see `mempalace doctor`") for text in found.warnings]
    if found.paused_since:
        lines.append(("Paused", f"since {local_time(found.paused_since)}; run `mempalace unpause`"))
    if not found.drawers:
        advice = "`mempalace install` saves every turn, and `mine` those so far"
        return [*lines, ("Saved", f"nothing yet; {advice}")]
    totals = {"session": found.sessions, "message": found.messages, "drawer": found.drawers}
    lines.append(("Saved", ", ".join(counted(number, noun) for noun, number in totals.items())))
    if found.last_message:
        lines.append(("Latest", local_time(found.last_message)))
    search = f"by keyword and meaning ({found.model})" if found.model else "by keyword only"
    waiting = f"; {counted(found.unembedded, 'drawer')} to embed with `mempalace mine`"
    lines.append(("Search", search + waiting * bool(found.unembedded)))
    if found.unknown_records:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in found.unknown_records.items())
        lines.append(("Unknown", f"{kinds} (records kept in the archive only)"))
    return lines
