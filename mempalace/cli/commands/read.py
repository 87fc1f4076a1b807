"""Commands for reading what is saved: `sessions`, `show` and `serve`.

The viewer's libraries are slow to import, so only the commands that render HTML import it.
"""

import sys
from collections import Counter
from typing import Any

import click

from mempalace.cli import layout, options
from mempalace.cli.layout import Row
from mempalace.cli.options import complete_session, open_palace
from mempalace.cli.terminal import (
    dim,
    local_time,
    note,
    one_line,
    print_json,
    say,
    styled,
    suggested_command,
)
from mempalace.conversation import tool_input
from mempalace.conversation.messages import CallOutcome, Role
from mempalace.core.config import has_browser
from mempalace.core.export_files import require_replaceable
from mempalace.core.files import write_atomically
from mempalace.core.wording import counted, printable
from mempalace.digests.results import Digest
from mempalace.palace import Palace
from mempalace.store.results import Conversation, Passage, Said
from mempalace.work.results import WorkRecord

_NEVER_FOLDED = (Role.USER, Role.ASSISTANT, Role.COMMAND, Role.SHELL, Role.IMPORTED, Role.PLAN)
_FOLDED_LINES = 3
_WORK_LABEL_WIDTH = 13
_DEFAULT_PORT = 7683


@click.command()
@options.wing
@options.agent
@options.since
@options.before
@options.limit_with_help("Only the latest N.")
@options.as_json
def sessions(as_json: bool, **filters: Any) -> None:
    """List the saved sessions, the latest first."""
    found = open_palace().sessions(**filters)
    if as_json:
        print_json(found)
        return
    if not found:
        is_filtered = any(filters[name] for name in ("wing", "agent", "since", "before"))
        nothing = "No sessions are saved yet. Run `mempalace install`."
        note("No session passes these filters." if is_filtered else nothing)
    length = _unique_prefix_length([session.session_id for session in found])
    wing_width = max((len(one_line(session.wing)) for session in found), default=0)
    for session in found:
        columns = (
            styled(one_line(session.session_id)[:length].ljust(length), fg="yellow"),
            dim(local_time(session.ended)),
            styled(one_line(session.wing).ljust(wing_width), fg="blue", bold=True),
            layout.clipped(session.title, max(20, layout.width() - length - wing_width - 22)),
        )
        click.echo("  ".join(columns).rstrip())
        if session.gist and sys.stdout.isatty():  # scripts rely on one line for each session
            gist = f"(model) {session.gist}" if session.gist_model else session.gist
            click.echo(" " * (length + 2) + dim(layout.clipped(gist, layout.width() - length - 2)))


@click.command()
@click.argument("any_id", shell_complete=complete_session, metavar="ID")
@click.option(
    "--context",
    type=click.IntRange(0, 1000),
    default=1,
    show_default=True,
    help="How many neighbours on each side of a drawer.",
)
@click.option(
    "--full/--brief",
    default=None,
    help="Show tool traffic and subagents whole, or folded. The default folds them in a terminal.",
)
@click.option("--digest", is_flag=True, help="Print a session's digest.")
@click.option("--work", is_flag=True, help="Print a session's calls, edits, commits and tasks.")
@click.option("--html", is_flag=True, help="Write it as one web page, as `serve` shows it.")
@click.option(
    "-o", "--output", metavar="FILE", help="Where --html goes, if not to standard output."
)
@options.as_json
def show(
    any_id: str,
    context: int,
    full: bool | None,
    digest: bool,
    work: bool,
    html: bool,
    output: str | None,
    as_json: bool,
) -> None:
    """Print a session in order, or a drawer with its neighbours.

    The start of an ID is enough.
    """
    if output and not html:
        raise click.UsageError("--output is for --html; to keep other output, redirect it with >.")
    if html and (as_json or digest):
        raise click.UsageError("--html shows the whole session; leave out --json and --digest.")
    if work and (html or digest):
        raise click.UsageError("--work is a view of its own; leave out --html and --digest.")
    if html:
        _write_html(any_id, output)
        return
    palace = open_palace()
    if work and as_json:
        print_json(palace.work(any_id))
    elif work:
        _print_work(palace.work(any_id), palace.session(any_id).folder)
    elif digest and as_json:
        print_json(palace.digest(any_id))
    elif digest:
        _print_digest(palace.digest(any_id))
    else:
        is_full = not sys.stdout.isatty() if full is None else full
        _print_session_or_passage(palace.show(any_id, context=context), is_full, as_json)


def _print_session_or_passage(found: Conversation | Passage, full: bool, as_json: bool) -> None:
    """Print a whole session, or a drawer with its neighbours, as text or as JSON."""
    if isinstance(found, Conversation):
        if as_json:
            print_json(found)
        else:
            _print_conversation(found, full)
    elif as_json:
        print_json({**vars(found.drawer), "before": found.before, "after": found.after})
    else:
        _print_passage(found)


def _write_html(any_id: str, output: str | None) -> None:
    """Write a session or drawer as one self-contained web page, to a file or to stdout."""
    from mempalace.web.rendering import render_standalone

    if not output and sys.stdout.isatty():
        raise click.UsageError("A web page is no use in a terminal; add -o FILE.")
    page = render_standalone(open_palace(), any_id).encode()
    if output:
        require_replaceable(output)
        write_atomically(output, page)
        say(f"Wrote {output}.")
    else:
        sys.stdout.buffer.write(page)


def _unique_prefix_length(ids: list[str]) -> int:
    """Find the shortest prefix length, from 8 up, that tells all the ids apart."""
    longest = max(map(len, ids), default=0)
    lengths = (n for n in range(8, longest) if len({name[:n] for name in ids}) == len(ids))
    return next(lengths, longest)


def _print_conversation(found: Conversation, full: bool) -> None:
    """Print a session's messages in order. Unless `full`, tool traffic is shortened."""
    click.echo(layout.heading(found.started, found.wing, found.title))
    click.echo(dim(one_line(f"{found.session_id} in {found.folder}")))
    has_folded = False
    for message in found.messages:
        if message.role in (Role.USER, Role.COMMAND, Role.SHELL, Role.PLAN):
            when = local_time(message.timestamp)
            if message.is_rewound:
                when += ", rewound"
            click.echo(dim(f"\n── {when} ".ljust(layout.width() // 2, "─")))
        text = printable(message.text)
        shown = text if full or message.role in _NEVER_FOLDED else _fold(message)
        has_folded = has_folded or "…" in shown.removeprefix(text)
        if message.outcome not in (None, CallOutcome.PASSED, CallOutcome.UNKNOWN):
            shown = styled(f"({message.outcome}) ", fg="red") + shown
        click.echo(layout.with_speaker(message.role, shown, found.client))
    if has_folded:
        click.echo(dim(f"\nUnfolded: {suggested_command('show', found.session_id, '--full')}"))


def _print_digest(digest: Digest) -> None:
    """Print a digest's lines by section, each with the id of its drawer."""
    source = f"written by the model {digest.model}" if digest.model else "quoted"
    click.echo(dim(one_line(f"Digest of {digest.session_id}, {source}")))
    if not digest.lines:
        note("Nothing that was said in this session is prose.")
    previous_section = None
    for line in digest.lines:
        section = "" if line.section == previous_section else line.section
        previous_section = line.section
        label = styled(section.ljust(layout.GUTTER), fg="green")
        ellipsis = "…" if line.is_cut else ""
        click.echo(f"{label}{one_line(line.text)}{ellipsis} {dim(f'[{line.drawer_id}]')}")


def _print_work(work: WorkRecord, folder: str) -> None:
    """Print a session's edits, commits, pull requests and tasks, and the calls that failed."""
    outcomes = Counter(call.outcome for call in work.calls)
    totals = ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.most_common())
    edits = Counter(edit.path.removeprefix(f"{folder}/") for edit in work.edits)
    rows = [Row("calls", totals or "none")]
    rows += [Row("edited", f"{path} ({counted(count, 'edit')})") for path, count in edits.items()]
    for commit in work.commits:
        place = f" (in {commit.folder})" if commit.folder else ""
        rows.append(Row("commit", f"{commit.sha or ''} {commit.subject}{place}", commit.drawer_id))
    rows += [Row("pr", url) for url in work.pull_requests]
    rows += [Row("ticket", ticket) for ticket in work.tickets]
    rows += [Row("task", f"{task.status}: {task.subject}") for task in work.tasks]
    rows += [
        Row(call.outcome, f"{call.name} {tool_input.gist(call.input, folder)}", call.drawer_id)
        for call in work.calls
        if call.outcome not in (CallOutcome.PASSED, CallOutcome.UNKNOWN)
    ]
    for row in rows:
        tag = f" [{row.drawer_id}]" if row.drawer_id else ""
        text = layout.clipped(row.text, layout.width() - _WORK_LABEL_WIDTH - len(tag))
        click.echo(styled(row.label.ljust(_WORK_LABEL_WIDTH), fg="green") + text + dim(tag))


def _fold(message: Said) -> str:
    """Shorten a message to its first few lines, or a tool call to one line."""
    lines = [line for line in printable(message.text).split("\n") if line.strip()]
    width = layout.width() - layout.GUTTER
    if message.role == Role.TOOL_CALL:
        return dim(layout.clipped(" ".join(lines)[: 2 * width], width))
    shown = [layout.clipped(line, width) for line in lines[:_FOLDED_LINES]]
    if len(lines) > _FOLDED_LINES:
        shown.append(f"… {counted(len(lines) - _FOLDED_LINES, 'more line')}")
    return "\n".join(map(dim, shown))


def _print_passage(found: Passage) -> None:
    """Print a drawer between its neighbours, each under a divider line that shows its id."""
    click.echo(layout.drawer_heading(found.drawer))
    for drawer in (*found.before, found.drawer, *found.after):
        is_wanted = drawer is found.drawer
        rule = f"\n{'━━' if is_wanted else '──'} {drawer.id} "
        rule = rule.ljust(layout.width() // 2, "━" if is_wanted else "─")
        click.echo(styled(rule, fg="yellow") if is_wanted else dim(rule))
        for line in layout.call_line(drawer):
            click.echo(line)
        for span in drawer.spans:
            text = printable(drawer.text[span.start : span.end]).rstrip("\n")
            click.echo(layout.with_speaker(span.role, text, drawer.client))
    if found.drawer.session_id:
        click.echo(dim(f"\nWhole session: {suggested_command('show', found.drawer.session_id)}"))


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help=f"0 picks a free one. Default: {_DEFAULT_PORT}, or a free one if that is taken.",
)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
def serve(port: int | None, no_browser: bool) -> None:
    """Read and search the palace in your browser.

    It listens on this machine only, and its address holds a token that is new each time.
    """
    from mempalace.web import app

    def announce(address: str) -> None:
        """Print the viewer's address, and a reminder to keep it private."""
        say(address)
        note("Keep that address to yourself. Ctrl-C stops the viewer.")

    palace = open_palace()
    if palace.config.palace_is_overridden:
        # The commands on its pages are typed in another terminal, from another folder.
        palace = Palace(palace.path)
    with app.listen(_DEFAULT_PORT if port is None else port, or_any=port is None) as listener:
        app.serve(palace, listener, announce, browse=not no_browser and has_browser())
