"""Tools that tell what was done, and why."""

from __future__ import annotations

from dataclasses import asdict

from mempalace.core.json_lines import Record
from mempalace.mcp_server.paging import compact, page
from mempalace.mcp_server.registry import Effect, Toolbox
from mempalace.palace import Palace
from mempalace.work.results import Change, Commit, LogEntry

TOOLS = Toolbox()
tool = TOOLS.tool

_CHANGES = 8
_MOST_LISTED = 20  # commits or files of one session


@tool(Effect.READS, since="2026-03-02, 7d or yesterday")
def log(
    palace: Palace,
    wing: str | None = None,
    since: str | None = None,
    before: str | None = None,
    limit: int = 10,
    offset: int = 0,
    agent: str | None = None,
) -> Record:
    """What was done, and what is open? Sessions with commits, PRs, files and last test."""
    limit = max(limit, 1)
    found = palace.log(wing=wing, since=since, before=before, agent=agent, limit=offset + limit + 1)
    return page("sessions", map(_brief_entry, found), offset, limit)


@tool(Effect.READS, target="A path, path:line or commit.")
def why(palace: Palace, target: str, wing: str | None = None, offset: int = 0) -> Record:
    """Why is this code so? The requests and reasons behind its edits, the latest first."""
    found = palace.why(target, wing=wing, limit=offset + _CHANGES + 1)
    nothing = None if found else "No saved edit made this. Try mempalace_search."
    return page("changes", map(_brief_change, found), offset, _CHANGES) | compact(note=nothing)


def _brief_change(change: Change) -> Record:
    request, reason = change.request, change.reason
    return compact(
        session_id=change.session_id,
        wing=change.wing,
        timestamp=change.timestamp,
        saved_by=change.saved_by,
        drawer_id=change.drawer_id,
        request=request and asdict(request),
        reason=reason and asdict(reason),
        files=_some(change.files),
        commit=change.commit and _brief_commit(change.commit),
        pull_request=change.pull_request,
        found_by=change.found_by,
        is_rewound=change.is_rewound or None,
    )


def _brief_entry(entry: LogEntry) -> Record:
    test = entry.last_test
    return compact(
        session_id=entry.session_id,
        wing=entry.wing,
        title=entry.title,
        ended=entry.ended,
        saved_by=entry.saved_by,
        branch=entry.branch,
        commits=_some([_brief_commit(commit) for commit in entry.commits]),
        pull_requests=_some(entry.pull_requests),
        files=_some(entry.files),
        last_test=test and f"{test.outcome}: {test.command[:200]}",
        open_tasks=_some([task.subject for task in entry.open_tasks]),
        no_commit_since_editing=_some(entry.uncommitted),
    )


def _brief_commit(commit: Commit) -> str:
    return f"{commit.sha or ''} {commit.subject[:200]}".strip()


def _some(items: list[str]) -> list[str]:
    more = len(items) - _MOST_LISTED
    return items[:_MOST_LISTED] + [f"and {more} more"] * (more > 0)
