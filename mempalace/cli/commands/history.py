"""`log`, `why` and `handoff`."""

from __future__ import annotations

import re
import sys
import textwrap
from collections.abc import Iterator
from typing import Any

import click

from mempalace.cli import layout, options
from mempalace.cli.options import open_palace
from mempalace.cli.terminal import dim, local_time, note, one_line, print_json, say, styled
from mempalace.conversation.messages import CallOutcome, Role
from mempalace.core import clock
from mempalace.core.wording import counted, short_id
from mempalace.text.dates import parse_bound
from mempalace.work.results import Change, Commit, LogEntry

_SCREENFUL = 20  # sessions
_NAMED_FILES = 3
_ASKERS = {Role.PLAN: "plan", "paste": "pasted"}
_COLOURS = {"open": "yellow"}


@click.command()
@options.wing
@options.agent
@options.since
@options.before
@options.limit_that(f"Only the latest N. With no dates, a terminal gets {_SCREENFUL}.")
@click.option("--markdown", is_flag=True, help="Print a stand-up note.")
@options.as_json
def log(as_json: bool, markdown: bool, **filters: Any) -> None:
    """Tell what each session did, the latest first.

    That is its branch, commits, pull requests and edited files, how its last test run came out,
    and what it left open.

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
        first, end = (parse_bound(filters[name]) for name in ("since", "before"))
        say("\n".join(_stand_up(shown, range(first or 0, end or clock.LATEST))).strip())
    else:
        for entry in shown:
            click.echo("\n" * (entry is not shown[0]) + _heading(entry, entry.ended))
            for label, text, drawer in _rows(entry):
                _print_row(label, text, drawer)
    if len(shown) < len(found):
        note(f"\nThese are the latest {_SCREENFUL}; for more, give --since or --limit.")


@click.command()
@click.argument("target", metavar="PATH[:LINE]|COMMIT")
@options.wing_that("Only this project. Default: this folder's, or else all.")
@options.limit_that(f"Only the latest N. A terminal gets {_SCREENFUL}.")
@options.as_json
def why(target: str, wing: str | None, limit: int | None, as_json: bool) -> None:
    """Tell why a file, a line or a commit is as it is.

    It lists the exchanges whose edits made it, the latest first, with what you asked and the
    reason that was given. Changes made by hand or by a shell command are not seen.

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
        click.echo("\n" * (change is not shown[0]) + _heading(change, change.timestamp))
        for label, text, drawer in _change_rows(change):
            _print_row(label, text, drawer)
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
@click.argument("session", shell_complete=options.complete_session)
@click.option(
    "--budget",
    type=click.IntRange(2000, 10_000),
    default=8000,
    show_default=True,
    help="About so many characters at most.",
)
@options.as_json
def handoff(session: str, budget: int, as_json: bool) -> None:
    """Print a brief from which another agent can carry a session on.

    It has the goal, what else you said, where the work stands, the last reply and your rules.

    \b
    codex "$(mempalace handoff 498b8e06)"
    """
    brief = open_palace().handoff(session, budget=budget)
    if as_json:
        print_json({"text": brief})
    else:
        say(brief)


def _change_rows(change: Change) -> Iterator[tuple[str, str, str]]:
    if request := change.request:
        asker = _ASKERS.get(request.role, "asked" if change.saved_by else "you")
        yield asker, request.text, request.drawer_id
    if change.reason:
        yield "reason", change.reason.text, change.reason.drawer_id
    rewound = ", then rewound" * change.is_rewound
    yield (
        "edited",
        f"{_some(change.files)} ({counted(change.edits, 'edit')}{rewound})",
        change.drawer_id,
    )
    if commit := change.commit:
        yield "commit", f"{commit.sha or ''} {commit.subject}", commit.drawer_id
    if change.pull_request:
        yield "pr", change.pull_request, ""


def _heading(entry: LogEntry | Change, time: str) -> str:
    by = f" ({entry.saved_by})" if entry.saved_by else ""
    return layout.heading(time, entry.wing + by, entry.title, short_id(entry.session_id))


def _print_row(label: str, text: str, drawer: str = "") -> None:
    """Wrapped, so that a sentence stays whole."""
    tag = f"[{drawer[:8]}]" if re.fullmatch("[0-9a-f]+", drawer) else drawer and f"[{drawer}]"
    room = layout.width() - layout.GUTTER - 2
    lines = textwrap.wrap(
        f"{one_line(text)} {one_line(tag)}", room, break_long_words=False, break_on_hyphens=False
    )
    body = f"\n{' ' * (layout.GUTTER + 2)}".join(lines).removesuffix(tag)
    click.echo(f"  {styled(label.ljust(layout.GUTTER), fg=_COLOURS.get(label, 'green'))}", nl=False)
    click.echo(body + dim(tag))


def _rows(entry: LogEntry) -> Iterator[tuple[str, str, str]]:
    if entry.branch:
        yield "branch", entry.branch, ""
    for commit in _without_amended(entry.commits):
        elsewhere = f" (on {commit.branch})" * (commit.branch not in (entry.branch, "", "HEAD"))
        yield "commit", f"{commit.sha or ''} {commit.subject}{elsewhere}", commit.drawer_id
    for url in entry.pull_requests:
        yield "pr", url, ""
    if entry.files:
        yield "edited", _some(entry.files), ""
    if test := entry.last_test:
        outcome = "outcome unknown" if test.outcome == CallOutcome.UNKNOWN else test.outcome
        yield "tests", f"{outcome}: {layout.clipped(test.command, 160)}", test.drawer_id
    for task in entry.open_tasks:
        yield "open", task.subject, ""
    if entry.uncommitted:
        yield "open", f"No commit has followed the edits to {_some(entry.uncommitted)}", ""


def _without_amended(commits: list[Commit]) -> list[Commit]:
    """Of those with one subject, the last."""
    return [*{commit.subject or commit.drawer_id: commit for commit in commits}.values()]


def _some(files: list[str]) -> str:
    count = _NAMED_FILES + (len(files) == _NAMED_FILES + 1)
    named = ", ".join(files[:count])
    return named + f" and {len(files) - count} more" * (len(files) > count)


def _stand_up(entries: list[LogEntry], period: range) -> Iterator[str]:
    """By day and project. A fork repeats the work of its parent, which is told once."""
    told: set[str] = set()
    items = {entry.session_id: [*_item(entry, period, told)] for entry in reversed(entries)}
    days: dict[str, dict[str, list[str]]] = {}
    for entry in entries:
        wings = days.setdefault(local_time(entry.ended)[:10], {})
        wings[entry.wing] = items[entry.session_id] + wings.get(entry.wing, [])
    for day, wings in days.items():
        yield f"\n## {day}"
        for wing, lines in wings.items():
            yield from (f"\n### {_plain(wing)}\n", *lines)


def _item(entry: LogEntry, period: range, told: set[str]) -> Iterator[str]:
    by = f", by {_plain(entry.saved_by)}" if entry.saved_by else ""
    branch = f" ({_code(entry.branch)})" if entry.branch else ""
    yield f"- {_plain(entry.title or 'Untitled')}{branch}{by}"
    commits = [
        commit
        for commit in _without_amended(entry.commits)
        if (clock.parse(commit.timestamp) or 0) in period and commit.drawer_id not in told
    ]
    for commit in commits:
        sha = f" ({_code(commit.sha)})" if commit.sha else ""
        yield f"  - Committed: {_plain(commit.subject or 'no subject was shown')}{sha}"
    told.update(commit.drawer_id for commit in commits)
    yield from (f"  - Pull request: <{one_line(url)}>" for url in entry.pull_requests)
    if entry.files and not commits and entry.files != entry.uncommitted:
        yield f"  - Edited {_some([*map(_code, entry.files)])}"
    if entry.last_test and entry.last_test.outcome == CallOutcome.FAILED:
        yield f"  - **The last test run failed:** {_code(entry.last_test.command)}"
    yield from (f"  - **Open:** {_plain(task.subject)}" for task in entry.open_tasks)
    if entry.uncommitted:
        yield f"  - **No commit yet:** {_some([*map(_code, entry.uncommitted)])}"


def _plain(text: str) -> str:
    """Code spans stay, and nothing else is taken for a link, an image, a tag or emphasis."""
    marks = r"(?<![`\\])(`[^`]+`)(?!`)|([\\`*<\[]|(?<!\w)_)"
    return re.sub(marks, lambda found: found[1] or f"\\{found[2]}", one_line(text))


def _code(text: str) -> str:
    return "`{}`".format(one_line(text).replace("`", "'"))
