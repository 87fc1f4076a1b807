"""Describes where a session left its work: what the record shows, and what was said last."""

from collections.abc import Iterator

from mempalace.agents import registry
from mempalace.conversation.messages import CallOutcome, Role
from mempalace.core.repositories import head_moved_at
from mempalace.core.wording import counted
from mempalace.recall.wakeup import wakeup_queries
from mempalace.recall.wakeup.page import Line
from mempalace.recall.wakeup.wakeup_queries import PastSession
from mempalace.store import lookup, texts
from mempalace.store.connection import Ledger
from mempalace.store.scope import Scope
from mempalace.store.texts import has_written, message_text, own_text
from mempalace.text import prose
from mempalace.work.work_state import WorkState

_COMMITS, _FILES, _TASKS = 3, 4, 5
_CLAIMS = ("tests pass", "checks pass", "still passes", "lint clean", "lint is clean")
_ROOM, _LONGEST = 260, 450  # characters of a quotation, and of one sentence


def work_lines(ledger: Ledger, session: int, work: WorkState, scope: Scope) -> Iterator[Line]:
    """Describe a session's failing test, open tasks, edits, pull requests and commits.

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


def last_words(
    ledger: Ledger, session: PastSession, wing: int, work: WorkState, scope: Scope
) -> Iterator[Line]:
    """Quote a session's last request and the start of its answer, as lines of the wake-up.

    Nothing is quoted if the session's title, commits and edits already show what came of it.
    """
    asked = answer = None
    lead = "The user last asked"
    for message, role in wakeup_queries.last_messages(ledger, session.id, wing, scope):
        if role == Role.ASSISTANT and not answer:
            answer = message
        elif role in (Role.USER, Role.PLAN, Role.IMPORTED):
            asked = message
            if role == Role.PLAN:
                lead = "The last plan was"
            break
    if asked:
        drawer, time = texts.place_of(ledger, asked)
        request = prose.request_in(own_text(ledger, asked), _ROOM)
        is_title = bool(session.title) and request.startswith(session.title.removesuffix("…"))
        done = [each.time for each in work.commits]
        if is_title:
            done += [each.time for each in work.files]
        if max(done, default=0) > time:
            return  # the title and the work record already tell what came of the request
        if 0 < len(request) <= _LONGEST and request != session.title:
            yield Line(f'{lead}: "{request}"', drawer)
    if answer and (found := _gist(message_text(ledger, answer))):
        start, gist = found
        speaker = registry.agent_named(session.client).assistant
        drawer, _ = texts.place_of(ledger, answer, start)
        yield Line(f'{speaker} answered: "{gist}"', drawer)


def _gist(reply: str) -> tuple[int, str] | None:
    """Return the position and text of a reply's first few whole sentences that say something."""
    first = last = 0
    for start, stop in prose.sentences(reply):
        sentence = reply[start:stop]
        is_whole = prose.is_whole(sentence) and len(sentence) <= _LONGEST
        is_whole = is_whole and not sentence.startswith(prose.NARRATION)
        is_whole = is_whole and not any(claim in sentence.lower() for claim in _CLAIMS)
        if last and not (is_whole and reply[last:start] in (" ", "") and stop - first <= _ROOM):
            break
        if is_whole and (last or prose.says_something(sentence)):
            if not last:
                first = start
            last = stop
        elif start > _ROOM:
            break
    return (first, reply[first:last]) if last else None
