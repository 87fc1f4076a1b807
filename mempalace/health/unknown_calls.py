"""Notices when an agent has changed its tools, so that the work record would go empty."""

from collections import Counter
from collections.abc import Iterator

from mempalace.agents import registry, tools
from mempalace.core.findings import WARNING, Finding
from mempalace.store import refiling, threads
from mempalace.store.connection import Ledger

_SESSIONS = 20
_CALLS = 200
_FEWEST_CALLS = 5  # that are not understood
_LARGE_SHARE = 0.4

# A tool that we know may take its input in a new form. A script is understood if it gave calls.
_LATEST_CALLS = f"""
    SELECT c.name, CASE c.action
        WHEN 'run' THEN c.shape LIKE '%"command":%' OR c.shape LIKE '%"cmd":%'
        WHEN 'edit' THEN c.outcome != 'passed'
            OR EXISTS (SELECT 1 FROM call_files WHERE call = c.message)
        ELSE 1 END,
        EXISTS (SELECT 1 FROM messages WHERE role = 'tool_call'
                AND call_id > m.call_id || '.' AND call_id < m.call_id || '/')
    FROM calls c CROSS JOIN messages m ON m.id = c.message WHERE c.message IN (
        SELECT c.message FROM (
            SELECT id, ended FROM sessions WHERE client = ? AND wing IS NOT NULL
            ORDER BY ended DESC LIMIT {_SESSIONS}) s
        CROSS JOIN threads t ON t.session = s.id CROSS JOIN entries e ON e.thread = t.id
        CROSS JOIN calls c ON c.message = e.message
        ORDER BY s.ended DESC, e.id DESC LIMIT {_CALLS})"""


def check_calls(ledger: Ledger) -> Iterator[Finding]:
    """Warn of each coding agent of whose latest tool calls a large share is not understood."""
    if refiling.count_due(ledger):
        return  # an older version read them
    saved = threads.clients(ledger)
    for agent in (each for each in registry.all_live() if each.name in saved):
        calls = ledger.execute(_LATEST_CALLS, (agent.name,)).fetchall()
        unknown = Counter(
            name
            for name, has_known_input, gave_calls in calls
            if not (gave_calls or (has_known_input and tools.is_known(name)))
        )
        if unknown.total() >= max(_FEWEST_CALLS, _LARGE_SHARE * len(calls)):
            names = ", ".join(name[:40] or "(no name)" for name, _ in unknown.most_common(3))
            detail = (
                f"{unknown.total()} of {agent.title}'s latest {len(calls)} tool calls are not "
                f"understood ({names}). They are saved, but `log`, `why`, `how` and `fix` miss "
                "them; a newer mempalace may read them"
            )
            yield Finding("calls", WARNING, detail)
