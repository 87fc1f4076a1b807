"""Tools that tell what was done and why, which commands passed, and what fixed an error."""

from __future__ import annotations

from dataclasses import asdict

from mempalace.core.json_lines import Record
from mempalace.mcp_server.paging import compact, page
from mempalace.mcp_server.registry import Effect, Toolbox
from mempalace.palace import Palace
from mempalace.work.results import Change, Commit, LogEntry

TOOLS = Toolbox()
tool = TOOLS.tool

_CHANGES_PER_PAGE = 8
_MAX_RUNS = 8  # commands or attempts
_OMITTED_FIELDS = ("purpose", "files", "commands", "session_id", "error_drawer_id")
_MAX_LISTED = 20  # commits or files of one session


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
    return page("sessions", map(_log_entry_result, found), offset, limit)


@tool(Effect.READS, target="A path, path:line or commit.")
def why(palace: Palace, target: str, wing: str | None = None, offset: int = 0) -> Record:
    """Why is this code so? The requests and reasons behind its edits, the latest first."""
    found = palace.why(target, wing=wing, limit=offset + _CHANGES_PER_PAGE + 1)
    nothing = None if found else "No saved edit made this. Try mempalace_search."
    return page("changes", map(_change_result, found), offset, _CHANGES_PER_PAGE) | compact(
        note=nothing
    )


@tool(Effect.READS, words="Such as test, lint or deploy.")
def how(palace: Palace, words: str, wing: str | None = None) -> Record:
    """How is this run here? The shell commands that really passed in this project."""
    found = [asdict(command) for command in palace.how(words, wing=wing)]
    return _best_few("commands", found, "No command with these words is known to have passed.")


@tool(Effect.READS, error="Its text, or one line.")
def fix(palace: Palace, error: str, wing: str | None = None) -> Record:
    """Has this error occurred before? What was tried, and whether it held, failed or is unknown."""
    found = [asdict(attempt) for attempt in palace.fix(error, wing=wing)]
    return _best_few("attempts", found, "No earlier failure like this was found.")


def _best_few(key: str, items: list[Record], if_none: str) -> Record:
    """Build the result of `how` or `fix`: the best items, shortened, and a count of the rest."""
    shown = [
        compact(**{name: value for name, value in item.items() if name not in _OMITTED_FIELDS})
        for item in items[:_MAX_RUNS]
    ]
    rest = compact(more=len(items[_MAX_RUNS:]) or None, note=None if items else if_none)
    return {key: shown, **rest}


def _change_result(change: Change) -> Record:
    """Describe one result of `why` for the model: an edit's request, reason, files and commit."""
    return compact(
        session_id=change.session_id,
        wing=change.wing,
        timestamp=change.timestamp,
        saved_by=change.saved_by,
        drawer_id=change.drawer_id,
        request=asdict(change.request) if change.request else None,
        reason=asdict(change.reason) if change.reason else None,
        files=_truncate(change.files),
        commit=_commit_line(change.commit) if change.commit else None,
        pull_request=change.pull_request,
        found_by=change.found_by,
        is_rewound=change.is_rewound or None,
    )


def _log_entry_result(entry: LogEntry) -> Record:
    """Describe a session's work for the model: its commits, files, last test and open tasks."""
    test = entry.last_test
    return compact(
        session_id=entry.session_id,
        wing=entry.wing,
        title=entry.title,
        ended=entry.ended,
        saved_by=entry.saved_by,
        branch=entry.branch,
        commits=_truncate([_commit_line(commit) for commit in entry.commits]),
        pull_requests=_truncate(entry.pull_requests),
        tickets=_truncate(entry.tickets),
        files=_truncate(entry.files),
        last_test=f"{test.outcome}: {test.command[:200]}" if test else None,
        conclusion=asdict(entry.conclusion) if entry.conclusion else None,
        open_tasks=_truncate([task.subject for task in entry.open_tasks]),
        no_commit_since_editing=_truncate(entry.uncommitted),
    )


def _commit_line(commit: Commit) -> str:
    """Format a commit as its hash and the start of its subject."""
    place = f" (in {commit.folder})" if commit.folder else ""
    return f"{commit.sha or ''} {commit.subject[:200]}{place}".strip()


def _truncate(items: list[str]) -> list[str]:
    """Cut a long list short, and end it with "and N more"."""
    if len(items) <= _MAX_LISTED:
        return items
    return [*items[:_MAX_LISTED], f"and {len(items) - _MAX_LISTED} more"]
