"""Writes a brief of one session, from which another agent can carry its work on."""

from collections.abc import Iterator

from mempalace.agents import registry
from mempalace.conversation.messages import CallOutcome, Role
from mempalace.core.config import Config
from mempalace.core.errors import NotFoundError
from mempalace.projects.wing_choice import find_wing_here
from mempalace.recall.wakeup.page import Page, clipped, day, escaped, items_within, size
from mempalace.rules.rule_queries import has_rule
from mempalace.rules.standing_rules import current_rules
from mempalace.store import lookup, sessions, threads
from mempalace.store.connection import Ledger
from mempalace.store.scope import OWN, TEAM
from mempalace.store.texts import drawer_id_of, has_written
from mempalace.store.threads import Entry
from mempalace.text import prose
from mempalace.text.dates import local_day
from mempalace.work import command_queries, work_queries
from mempalace.work.conclusions import conclusion_of
from mempalace.work.last_test import last_test
from mempalace.work.latest_sessions import (
    LOOKED_BACK,
    last_to_work,
    latest_on_branch,
    latest_sessions,
)
from mempalace.work.work_state import find_work_state

_ASKING = (Role.USER, Role.COMMAND, Role.PLAN)
_STOPPED = (CallOutcome.REFUSED, CallOutcome.INTERRUPTED)
_MORE = " (There is more at this id.)"
_LISTED = 12  # commits or files
_HEADING = 100  # characters that are reserved for each heading


def session_to_hand_over(ledger: Ledger, config: Config) -> int:
    """Find the last work on the current branch, or else in the current project."""
    folder = config.current_folder
    wing = find_wing_here(ledger, config, folder)
    found = latest_on_branch(ledger, wing, OWN, folder) or latest_sessions(
        ledger, wing, OWN, LOOKED_BACK
    )
    if not (session := last_to_work(ledger, found)):
        raise NotFoundError("This folder has no saved session; give one from `mempalace sessions`.")
    return session.id


def handoff(ledger: Ledger, session: int, budget: int) -> str:
    """Write a brief from which another agent can continue a session, within a character budget.

    The session's later prompts get any spare room.
    """
    page = Page(budget)
    in_session = threads.threads(ledger, session)
    entries = threads.entries(ledger, in_session[0].id, 0) if in_session else ()
    said = [each for each in entries if not each.is_rewound]
    prompts, corrections = _prompts_and_corrections(said)
    start = next((n for n, each in enumerate(prompts) if _states_a_goal(each)), 0)
    goal = [_message_item(prompts[start], page.space // 4)] if prompts else []
    ending = _ending_items(said, page.space // 5)
    conclusion = conclusion_of(ledger, session, TEAM, page.space // 6)
    if conclusion.text and conclusion.later:
        ending.insert(0, f"- [{conclusion.drawer}] The last report: {conclusion.text}")
    work = items_within(list(_work_items(ledger, session)), page.space // 4)
    rules = items_within(_rule_items(ledger, session), page.space // 6)
    used = sum(size(item) + 1 for item in (*goal, *ending, *work, *rules)) + 5 * _HEADING
    others = prompts[:start] + prompts[start + 1 :]
    later = _later_prompt_items(ledger, others, corrections, page.space - used)
    gaps = f" ({len(later)} of {len(others)} prompts)" if len(later) < len(others) else ""
    page.add("## The goal", goal)
    page.add(f"## What else the user said, in order; later words count more{gaps}", later)
    page.add("## Where the work stands", work)
    page.add("## How it ended", ending)
    page.add("## The user's rules for this project", rules)
    return f"{_opening(ledger, session)}\n\n{page.text()}".strip()


def _opening(ledger: Ledger, row: int) -> str:
    """Write the brief's first sentences, which name the agent, session, wing and date."""
    session = sessions.read(ledger, row)
    agent = registry.agent_named(session.client).assistant
    name = clipped(session.session_id, 80)
    return (
        f"Carry on the work of {agent}'s session {name} in {clipped(session.wing, 60)}, which "
        f"ended on {local_day(session.ended)}. "
        "Check the files first: they may have changed since."
    )


def _prompts_and_corrections(said: list[Entry]) -> tuple[list[Entry], set[int]]:
    """List the user's prompts, and the ids of those that followed an interruption or refusal."""
    prompts = []
    corrections = set()
    was_stopped = False
    for each in said:
        if each.role in _ASKING and (each.role != Role.COMMAND or " " in each.text):
            prompts.append(each)
            if was_stopped:
                corrections.add(each.id)
            was_stopped = False
        elif each.role != Role.TOOL_RESULT:
            was_stopped = each.role == Role.INTERRUPTION or each.outcome in _STOPPED
    return prompts, corrections


def _states_a_goal(prompt: Entry) -> bool:
    """True if a prompt asks for something, as a plan or pasted error does and "go on" does not."""
    return "\n" in prompt.text.strip() or bool(prose.request_in(prompt.text, 200))


def _later_prompt_items(
    ledger: Ledger, prompts: list[Entry], corrections: set[int], space: int
) -> list[str]:
    """Format as list items the prompts besides the goal that fit in the brief.

    The last prompt is preferred, then corrections and rules, then recent prompts.
    """

    def priority(each: Entry) -> tuple[bool, bool, bool, int]:
        """Return a sort key that favours the last prompt, corrections, rules and requests."""
        steers = each.id in corrections or has_rule(ledger, each.uuid)
        return each is prompts[-1], steers, _states_a_goal(each), each.id

    longest = max(space // 5, 200)
    kept = {}
    for each in sorted(prompts, key=priority, reverse=True):
        item = _message_item(
            each, longest, "(after stopping the agent) " if each.id in corrections else ""
        )
        if size(item) < space:
            kept[each.id] = item
            space -= size(item) + 1
    return [kept[number] for number in sorted(kept)]


def _ending_items(said: list[Entry], space: int) -> list[str]:
    """Describe how a session ended: its last reply, and any prompt or call after that."""
    last = max((n for n, each in enumerate(said) if each.role == Role.ASSISTANT), default=-1)
    items = [_message_item(said[last], space, "The last reply: ")] if last >= 0 else []
    after = [each for each in said[last + 1 :] if each.role != Role.COMMAND or " " in each.text]
    if asked := [each for each in after if each.role in _ASKING]:
        items.append(f"- [{asked[-1].drawers[0]}] This prompt got no reply.")
    if calls := [each for each in after if each.role == Role.TOOL_CALL]:
        tool, outcome = clipped(calls[-1].tool or "a tool", 60), calls[-1].outcome
        items.append(f"- [{calls[-1].drawers[0]}] It ended in a call of {tool} ({outcome}).")
    return items


def _work_items(ledger: Ledger, session: int) -> Iterator[str]:
    """Yield the brief's lines on a session's branch, tests, tasks, edits and commits.

    Unfinished work goes first, so that it is dropped last.
    """
    work = find_work_state(ledger, session, TEAM)
    if work.branch:
        yield f"- Branch: {clipped(work.branch, 120)}"
    if test := last_test(ledger, session, TEAM):
        outcome = "has no known outcome" if test.outcome == CallOutcome.UNKNOWN else test.outcome
        yield f"- [{test.drawer}] The last test run {outcome}: {clipped(test.command, 200)}"
    if call := _last_failure(ledger, session, test.drawer if test else ""):
        told = f"The last command failed: {clipped(call.command, 200)}"
        yield f"- [{drawer_id_of(ledger, call.id)}] {told}"
    for task in work.open_tasks:
        yield f"- [{task.drawer}] Open task: {clipped(task.subject, 300)}"
    for file in work.uncommitted[:_LISTED]:
        yield f"- [{file.drawer}] Edited, with no commit since: {clipped(file.path, 200)}"
    for request in work.pull_requests:
        yield f"- [{request.drawer}] Pull request: {clipped(request.url, 200)}"
    for ticket in work_queries.tickets(ledger, session, TEAM):
        yield f"- [{ticket.drawer}] Ticket: {clipped(ticket.name, 200)}"
    for commit in work.commits[-_LISTED:]:
        subject = commit.subject if has_written(ledger, commit.call, commit.subject) else ""
        told = clipped(f"{commit.sha or ''} {subject}", 200)
        yield f"- [{commit.drawer}] Committed: {told}"
    if others := [file for file in work.files if file not in work.uncommitted[:_LISTED]]:
        paths = ", ".join(clipped(file.path, 100) for file in others[:_LISTED])
        more = f" and {len(others) - _LISTED} more" if len(others) > _LISTED else ""
        yield f"- [{others[0].drawer}] Edited: {paths}{more}"


def _last_failure(ledger: Ledger, session: int, besides: str) -> command_queries.StoredCall | None:
    """Return a session's last command if it failed and is not in the drawer already reported."""
    for call in command_queries.session_commands(ledger, session, 1, TEAM):
        if call.outcome == CallOutcome.FAILED and drawer_id_of(ledger, call.id) != besides:
            return call
    return None


def _rule_items(ledger: Ledger, session: int) -> list[str]:
    """Format the user's current rules for a session's project."""
    found = current_rules(ledger, lookup.session_place(ledger, session).wing)
    rules = [each for each in found if not each.is_tentative]
    return [f"- [{r.first.drawer_id}] {day(r.timestamp)}: {_indent(r.text)}" for r in rules]


def _message_item(entry: Entry, space: int, lead: str = "") -> str:
    """Format a message as a list item with its drawer's id, shortened to about `space`."""
    if entry.role == Role.PLAN:
        lead += "(an approved plan) "
    text = _indent(_shorten(entry.without_quotations.strip(), space))
    return f"- [{entry.drawers[0]}] {lead}{text}"


def _shorten(text: str, space: int) -> str:
    """Cut an overlong text at the end of a sentence or line, and add a note that there is more."""
    if size(text) <= space:
        return text
    ends = [end for _, end in prose.sentences(text[: 2 * space]) if end <= space]
    end = max((end for end in ends if text[end - 1] != ":"), default=text.rfind("\n", 0, space))
    kept = text[:end].rstrip() if end > 0 else "A long text."
    if kept.count("```") % 2:  # the cut is inside a block of code
        kept += "\n```\n"
    return kept + _MORE


def _indent(text: str) -> str:
    """Escape tags in quoted text and indent it, so its headings are not taken for the brief's."""
    return "\n  ".join(line for line in escaped(text).splitlines() if line.strip())
