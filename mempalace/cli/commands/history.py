"""Commands that tell what sessions did, and why: `log`, `why` and `handoff`."""

import re
import sys
import textwrap
from collections.abc import Iterator
from typing import Any

import click

from mempalace.cli import layout, options
from mempalace.cli.layout import Row
from mempalace.cli.options import open_palace
from mempalace.cli.terminal import dim, local_time, note, one_line, print_json, say, styled
from mempalace.conversation.messages import CallOutcome, Role
from mempalace.core import clock
from mempalace.core.wording import counted, short_id
from mempalace.text.dates import parse_bound
from mempalace.work.results import Change, LogEntry

_SCREENFUL = 20  # sessions
_NAMED_FILES = 3
_REQUEST_LABELS = {Role.PLAN: "plan", "paste": "pasted"}
_COLOURS = {"open": "yellow"}


@click.command()
@options.wing
@options.agent
@options.since
@options.before
@options.limit_with_help(f"Only the latest N. With no dates, a terminal gets {_SCREENFUL}.")
@click.option("--markdown", is_flag=True, help="Print a stand-up note.")
@options.as_json
def log(as_json: bool, markdown: bool, **filters: Any) -> None:
    """Tell what each session did: the current branch's last one, and then the latest first.

    That is its branch, commits, pull requests, tickets and edited files, how its last test run
    came out, what the agent concluded, and what it left open.

    \b
    mempalace log --wing shop --limit 5
    mempalace log --since yesterday --markdown
    """
    if as_json and markdown:
        raise click.UsageError("--json and --markdown are two forms; choose one.")
    is_bounded = any(filters[name] for name in ("since", "before", "limit"))
    is_cut = sys.stdout.isatty() and not (is_bounded or as_json)
    if is_cut:
        filters["limit"] = _SCREENFUL + 1
    found = open_palace().log(**filters)
    shown = found[:_SCREENFUL] if is_cut else found
    if as_json:
        print_json(found)
    elif not found:
        is_filtered = any(filters[name] for name in ("wing", "agent", "since", "before"))
        nothing = "No sessions are saved yet. Run `mempalace install`."
        note("No session passes these filters; try an earlier --since." if is_filtered else nothing)
    elif markdown:
        start = parse_bound(filters["since"]) or 0
        stop = parse_bound(filters["before"]) or clock.LATEST
        say("\n".join(_stand_up_note(shown, range(start, stop))).strip())
    else:
        for entry in shown:
            if entry is not shown[0]:
                click.echo()
            click.echo(_heading(entry, entry.ended))
            for row in _log_rows(entry):
                _print_row(row)
    if len(shown) < len(found):
        note(f"\nThese are the latest {_SCREENFUL}; for more, give --since or --limit.")


@click.command()
@click.argument("target", metavar="PATH[:LINE]|COMMIT")
@options.wing_with_help("Only this project. Default: this folder's, or else all.")
@options.limit_with_help(f"Only the latest N. A terminal gets {_SCREENFUL}.")
@options.as_json
def why(target: str, wing: str | None, limit: int | None, as_json: bool) -> None:
    """Tell why a file, a line or a commit is as it is.

    It lists the exchanges whose edits made it, the latest first, with what you asked and the
    reason that was given. Changes made by hand are not seen, nor most that a shell command makes.

    \b
    mempalace why src/cart.py
    mempalace why src/cart.py:118
    mempalace why HEAD~2
    """
    is_cut = sys.stdout.isatty() and not (limit or as_json)
    found = open_palace().why(target, wing=wing, limit=_SCREENFUL + 1 if is_cut else limit)
    shown = found[:_SCREENFUL] if is_cut else found
    if as_json:
        print_json(found)
        return
    for change in shown:
        if change is not shown[0]:
            click.echo()
        click.echo(_heading(change, change.timestamp))
        for row in _change_rows(change):
            _print_row(row)
    if not found:
        note(
            f"No saved edit made {one_line(target)}. It may come from a person, a shell command "
            "or a session that is not saved; `mempalace search` finds where it was mentioned."
        )
    elif found[0].found_by == "position":
        note("\nThe file is not here, so lines are counted as its last saved edit left them.")
    elif len(shown) < len(found):
        note(f"\nThese are the latest {_SCREENFUL}; for more, give --limit.")


@click.command()
@click.argument("session", required=False, shell_complete=options.complete_session)
@click.option(
    "--budget",
    type=click.IntRange(2000, 10_000),
    default=8000,
    show_default=True,
    help="About so many characters at most.",
)
@options.as_json
def handoff(session: str | None, budget: int, as_json: bool) -> None:
    """Print a brief from which another agent can carry a session on.

    It has the goal, what else you said, where the work stands, the last reply and your rules.
    SESSION is by default the last one on the current branch, or else in the current project.

    \b
    codex "$(mempalace handoff 498b8e06)"
    """
    brief = open_palace().handoff(session, budget=budget)
    if as_json:
        print_json({"text": brief})
    else:
        say(brief)


def _change_rows(change: Change) -> Iterator[Row]:
    """Yield the rows that `why` prints for a change: request, reason, files, commit and PR."""
    if request := change.request:
        label = _REQUEST_LABELS.get(request.role, "asked" if change.saved_by else "you")
        yield Row(label, request.text, request.drawer_id)
    if change.reason:
        yield Row("reason", change.reason.text, change.reason.drawer_id)
    edits = counted(change.edits, "edit")
    if change.is_rewound:
        edits += ", then rewound"
    if change.files:
        yield Row("edited", f"{_name_files(change.files)} ({edits})", change.drawer_id)
    if commit := change.commit:
        yield Row("commit", f"{commit.sha or ''} {commit.subject}", commit.drawer_id)
    if change.pull_request:
        yield Row("pr", change.pull_request)


def _heading(entry: LogEntry | Change, time: str) -> str:
    """Format the heading line of a session or change, naming the teammate who saved it, if any."""
    by = f" ({entry.saved_by})" if entry.saved_by else ""
    return layout.heading(time, entry.wing + by, entry.title, short_id(entry.session_id))


def _print_row(row: Row) -> None:
    """Print a row's label, text and drawer id. Long text is wrapped, so sentences stay whole."""
    is_hash = re.fullmatch("[0-9a-f]+", row.drawer_id)
    drawer_id = row.drawer_id[:8] if is_hash else row.drawer_id
    tag = f"[{drawer_id}]" if drawer_id else ""
    indent = layout.GUTTER + 2
    lines = textwrap.wrap(
        f"{one_line(row.text)} {one_line(tag)}",
        layout.width() - indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    body = f"\n{' ' * indent}".join(lines).removesuffix(tag)
    label = styled(row.label.ljust(layout.GUTTER), fg=_COLOURS.get(row.label, "green"))
    click.echo(f"  {label}{body}{dim(tag)}")


def _log_rows(entry: LogEntry) -> Iterator[Row]:
    """Yield the rows that `log` prints for a session: branch, commits, edits, tests, open work."""
    if entry.branch:
        yield Row("branch", entry.branch)
    for commit in entry.commits:
        text = f"{commit.sha or ''} {commit.subject}"
        if commit.folder:
            text += f" (in {commit.folder})"
        elif commit.branch not in (entry.branch, "", "HEAD"):
            text += f" (on {commit.branch})"
        yield Row("commit", text, commit.drawer_id)
    for url in entry.pull_requests:
        yield Row("pr", url)
    for ticket in entry.tickets:
        yield Row("ticket", ticket)
    if entry.files:
        yield Row("edited", _name_files(entry.files))
    if test := entry.last_test:
        outcome = "outcome unknown" if test.outcome == CallOutcome.UNKNOWN else test.outcome
        yield Row("tests", f"{outcome}: {layout.clipped(test.command, 160)}", test.drawer_id)
    if entry.conclusion:
        yield Row("said", entry.conclusion.text, entry.conclusion.drawer_id)
    for task in entry.open_tasks:
        yield Row("open", task.subject)
    if entry.uncommitted:
        yield Row("open", f"No commit has followed the edits to {_name_files(entry.uncommitted)}")


def _name_files(files: list[str]) -> str:
    """Join the first few file names, and count the rest."""
    if len(files) <= _NAMED_FILES + 1:  # "and 1 more" would be no shorter than the name
        return ", ".join(files)
    return f"{', '.join(files[:_NAMED_FILES])} and {len(files) - _NAMED_FILES} more"


def _stand_up_note(entries: list[LogEntry], period: range) -> Iterator[str]:
    """Yield the lines of a Markdown stand-up note, grouped by day and project.

    A fork repeats the commits of its parent, which are listed only once.
    """
    entries = sorted(entries, key=lambda entry: entry.ended, reverse=True)
    listed: set[str] = set()
    items = {
        entry.session_id: list(_stand_up_item(entry, period, listed)) for entry in reversed(entries)
    }
    days: dict[str, dict[str, list[str]]] = {}
    for entry in entries:
        wings = days.setdefault(local_time(entry.ended)[:10], {})
        wings[entry.wing] = items[entry.session_id] + wings.get(entry.wing, [])
    for day, wings in days.items():
        yield f"\n## {day}"
        for wing, lines in wings.items():
            yield f"\n### {_escape_markdown(wing)}\n"
            yield from lines


def _stand_up_item(entry: LogEntry, period: range, listed: set[str]) -> Iterator[str]:
    """Yield the Markdown lines that sum up one session in a stand-up note.

    They have the commits made in `period` that are not in `listed` yet, which are added to
    `listed`.
    """
    by = f", by {_escape_markdown(entry.saved_by)}" if entry.saved_by else ""
    branch = f" ({_code_span(entry.branch)})" if entry.branch else ""
    yield f"- {_escape_markdown(entry.title or 'Untitled')}{branch}{by}"
    commits = [
        commit
        for commit in entry.commits
        if (clock.parse(commit.timestamp) or 0) in period and commit.drawer_id not in listed
    ]
    for commit in commits:
        sha = f" ({_code_span(commit.sha)})" if commit.sha else ""
        yield f"  - Committed: {_escape_markdown(commit.subject or 'no subject was shown')}{sha}"
    listed.update(commit.drawer_id for commit in commits)
    yield from (f"  - Pull request: <{one_line(url)}>" for url in entry.pull_requests)
    yield from (f"  - Ticket: {_escape_markdown(ticket)}" for ticket in entry.tickets)
    if entry.files and not commits and entry.files != entry.uncommitted:
        yield f"  - Edited {_name_files(list(map(_code_span, entry.files)))}"
    if entry.last_test and entry.last_test.outcome == CallOutcome.FAILED:
        yield f"  - **The last test run failed:** {_code_span(entry.last_test.command)}"
    yield from (f"  - **Open:** {_escape_markdown(task.subject)}" for task in entry.open_tasks)
    if entry.uncommitted:
        yield f"  - **No commit yet:** {_name_files(list(map(_code_span, entry.uncommitted)))}"


def _escape_markdown(text: str) -> str:
    """Escape text so that none becomes a link, image, tag or emphasis. Inline code stays."""
    marks = r"(?<![`\\])(`[^`]+`)(?!`)|([\\`*<\[]|(?<!\w)_)"
    return re.sub(marks, lambda found: found[1] or f"\\{found[2]}", one_line(text))


def _code_span(text: str) -> str:
    """Format text as Markdown inline code, on one line."""
    return "`{}`".format(one_line(text).replace("`", "'"))
