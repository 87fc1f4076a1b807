"""Restores what a compaction drops: the rules, and the session's prompts, edits and commands."""

from mempalace.conversation.messages import CallOutcome
from mempalace.core import clock
from mempalace.core.config import Config
from mempalace.recall.wakeup import wakeup_queries
from mempalace.recall.wakeup.identity import IDENTITY_HEADING, identity_items
from mempalace.recall.wakeup.page import Page, clipped, escaped, items_within, size
from mempalace.recall.wakeup.rule_lines import rule_line, rules_to_tell
from mempalace.store import lookup
from mempalace.store.connection import Ledger
from mempalace.store.scope import OWN
from mempalace.store.texts import text_ends
from mempalace.text import prose

_LOOKED_AT = 200
_HEADING_ROOM = 110
_COMMAND_LENGTH = 160
_COMMANDS, _LISTED = 40, 12
_LONG_PROMPT = 600
_OUTCOMES: dict[str, str] = {
    CallOutcome.REFUSED: "refused, so not run",
    CallOutcome.UNKNOWN: "outcome unknown",
}


def after_compaction(ledger: Ledger, config: Config, session: int, budget: int) -> Page:
    """Write the context that a session gets back after a compaction, in `budget` characters."""
    page = Page(budget)
    page.add(IDENTITY_HEADING, identity_items(config, page.space // 6))
    wing, folder, _ = lookup.session_place(ledger, session)
    rules = rules_to_tell(ledger, config, wing, folder, clock.LATEST).rules
    page.add_lines("## The user's rules", [rule_line(ledger, r) for r in rules], page.space // 4)
    paths = wakeup_queries.edited_files(ledger, session, OWN, _LOOKED_AT)
    files = [f"- {clipped(path, 200)}" for path in paths[:_LISTED]]
    files += [f"- and {len(paths) - _LISTED} more"] if paths[_LISTED:] else []
    commands = _command_items(ledger, session)
    # The two lists are sure of a sixth of the room each, and get what the prompts leave.
    reserved = sum(min(_section_size(items), page.space // 6) for items in (files, commands))
    _add_prompts(
        page, wakeup_queries.prompts(ledger, session, OWN, _LOOKED_AT), page.space - reserved
    )
    for_files = page.space - min(_section_size(commands), page.space // 2)
    page.add("## Files edited, latest first", items_within(files, for_files - 30))
    page.add("## Commands, latest first, as each last came out", commands)
    return page


def _add_prompts(page: Page, prompts: list[wakeup_queries.Prompt], space: int) -> None:
    """Add a section with as many of the user's prompts as fit to the text after a compaction.

    The first and last prompts are preferred, then those that steer the agent, then recent ones.
    """
    space -= _HEADING_ROOM
    prompts = [each for each in prompts if " " in each.text or not each.text.startswith("/")]
    prompts = [each._replace(text=_without_long_paste(each.text)) for each in prompts]
    items = [f"- [{each.drawer}] {escaped(each.text)}" for each in prompts]
    if _section_size(items) - _HEADING_ROOM > space:
        longest = max(space // 3, 100)
        items = [item if size(item) <= longest else clipped(item, longest) for item in items]

    def priority(number: int) -> tuple[bool, bool, int]:
        """Return a sort key that favours the first and last prompt, then steering, then recency."""
        return number in (0, len(items) - 1), prompts[number].steers, number

    kept = []
    for number in sorted(range(len(items)), key=priority, reverse=True):
        if size(items[number]) < space:
            kept.append(number)
            space -= size(items[number]) + 1
    gaps = "" if len(kept) == len(items) else " (not all fit; mempalace_read_session has them)"
    page.add(
        f"## The user's own words before the compaction{gaps}", [items[n] for n in sorted(kept)]
    )


def _without_long_paste(prompt: str) -> str:
    """Shorten a long prompt with a pasted error to its typed sentences and "[pasted text]"."""
    if len(prompt) < _LONG_PROMPT or not prose.pasted_error(prompt):
        return prompt
    own = " ".join(prompt[start:stop] for start, stop in prose.typed_sentences(prompt))
    return f"{own} [pasted text]"


def _command_items(ledger: Ledger, session: int) -> list[str]:
    """List a session's latest shell commands with their outcomes, except trivial ones like `ls`."""
    lines: dict[str, str] = {}
    for drawer, whole, outcome, result in wakeup_queries.commands(ledger, session, OWN, _COMMANDS):
        # The shell parser is slow to import, and a session may have run no command.
        from mempalace.work.shell.outcomes import overall_outcome, runs_of

        if outcome in (CallOutcome.PASSED, CallOutcome.FAILED, CallOutcome.UNKNOWN):
            output = text_ends(ledger, result)
            if not (work := [run for run in runs_of(whole, outcome, output) if run.is_work]):
                continue
            outcome = overall_outcome(work)
        command = clipped(whole, _COMMAND_LENGTH)
        lines.setdefault(command, f"- [{drawer}] {command} ({_OUTCOMES.get(outcome, outcome)})")
        if len(lines) == _LISTED:
            break
    return list(lines.values())


def _section_size(items: list[str]) -> int:
    """Estimate the characters that a section with these items takes, with its heading."""
    return sum(size(item) + 1 for item in items) + _HEADING_ROOM if items else 0
