"""Describes where a session left its work: what the record shows, and what was said last."""

from collections.abc import Iterator

from mempalace.agents import registry
from mempalace.conversation.messages import CallOutcome
from mempalace.core.repositories import head_moved_at
from mempalace.core.wording import counted
from mempalace.recall.wakeup import wakeup_queries
from mempalace.recall.wakeup.page import Line
from mempalace.store import lookup
from mempalace.store.connection import Ledger
from mempalace.store.scope import Scope
from mempalace.store.texts import drawer_id_of, has_written, message_text, own_text
from mempalace.text import prose
from mempalace.work import work_queries
from mempalace.work.conclusions import conclusion_of, summary
from mempalace.work.latest_sessions import PastSession
from mempalace.work.work_state import WorkState

_COMMITS, _FILES, _TASKS = 3, 4, 5
_CONCLUSION = 760  # characters
_ROOM = 240  # and of a prompt


def work_lines(ledger: Ledger, session: int, work: WorkState, scope: Scope) -> Iterator[Line]:
    """Describe a session's failing test, open tasks, edits, pull requests, tickets and commits.

    What is open comes first, since a small budget drops lines from the end.
    """
    yield from _failing_test(ledger, session, work, scope)
    for task in work.open_tasks[:_TASKS]:
        yield Line(f"Open task: {task.subject}", task.drawer)
    if files := work.uncommitted:
        names = ", ".join(file.path for file in files[:_FILES])
        more = f" and {len(files) - _FILES} more" if len(files) > _FILES else ""
        yield Line(f"Edited, with no commit seen since: {names}{more}", files[0].drawer)
    for request in work.pull_requests[-2:]:
        opened = " opened" if request.is_opened else ""
        yield Line(f"Pull request{opened}: {request.url}", request.drawer)
    for ticket in work_queries.tickets(ledger, session, scope)[-2:]:
        yield Line(f"Ticket opened: {ticket.name}", ticket.drawer)
    for number, commit in enumerate(reversed(work.commits[-_COMMITS:]), 1):
        elsewhere = "" if commit.branch in (work.branch, "", "HEAD") else f" on {commit.branch}"
        earlier = len(work.commits) - _COMMITS if number == _COMMITS else 0
        sha = f" {commit.sha[:8]}" if commit.sha else ""
        more = f" (after {counted(earlier, 'other commit')})" if earlier else ""
        # A commit that was picked or merged has a subject that anyone may have written.
        subject = f": {commit.subject}" if has_written(ledger, commit.call, commit.subject) else ""
        yield Line(f"Committed{sha}{elsewhere}{subject}{more}", commit.drawer)


def _failing_test(ledger: Ledger, session: int, work: WorkState, scope: Scope) -> Iterator[Line]:
    """Report the last test run if it failed, and nothing was edited or committed after it."""
    if not wakeup_queries.has_commands(ledger, session):
        return
    from mempalace.work.last_test import last_test  # it loads the slow shell parser

    changed = max((each.time for each in work.commits), default=0)
    changed = max([changed, *(file.time for file in work.files)])
    test = last_test(ledger, session, scope, changed)
    folder = lookup.session_place(ledger, session).folder
    if test and test.outcome == CallOutcome.FAILED and head_moved_at(folder) < test.time:
        yield Line(f"The last test run failed: `{test.command}`", test.drawer)


def last_words(ledger: Ledger, session: PastSession, scope: Scope) -> Iterator[Line]:
    """Quote a session's conclusion with its request, and what the user said afterwards."""
    text, drawer, exchange, later = conclusion_of(ledger, session.id, scope, _CONCLUSION)
    speaker = registry.agent_named(session.client).assistant
    asked = prose.typed_words(own_text(ledger, exchange.prompt), _ROOM)
    if asked and asked != session.title:
        yield Line(f'The user asked: "{asked}"', drawer_id_of(ledger, exchange.prompt))
    if text:
        yield Line(f'{speaker} answered: "{text}"', drawer)
    for each in later:
        if words := prose.typed_words(own_text(ledger, each.prompt), _ROOM):
            answer = summary(message_text(ledger, each.reply), _ROOM, with_end=False)
            yield Line(f'The user then said: "{words}"', drawer_id_of(ledger, each.prompt))
            if answer and each is later[-1]:
                yield Line(f'{speaker} answered: "{answer}"', drawer_id_of(ledger, each.reply))
