"""How a tool call looks: a line that sums it up, and its arguments in their best form."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from markupsafe import Markup

from mempalace.conversation import patches, tool_input
from mempalace.conversation.messages import Action, CallOutcome
from mempalace.core.wording import printable
from mempalace.web import markup

if TYPE_CHECKING:
    from mempalace.browse.exchanges import Step

_SHOWN_APART = ("old_string", "new_string", "content", "new_source", "edits", "input")
_COMMANDS: tuple[str, ...] = ("command", "cmd")
_ARGUMENTS = Markup('\n<p class="arguments">{}</p>')
_GIVEN = Markup('<details class="given"><summary>The whole input</summary>{}</details>')


class CallView:
    """Until a session has been read again after an upgrade, its calls have only their text."""

    def __init__(self, step: Step, folder: str) -> None:
        self._entry = entry = step.entry
        self.name, _, self._text = entry.text.partition("\n")
        self.edits = entry.action == Action.EDIT
        self._input = entry.input
        self._has_result = bool(step.results)
        self._folder = folder
        self.path = tool_input.argument(self._input, *tool_input.PATHS)

    @property
    def gist(self) -> str:
        return tool_input.gist(self._input, self._folder) or " ".join(self._text[:200].split())

    @property
    def trouble(self) -> str:
        """How it came out, unless that was well or the agent does not say."""
        outcome, code = self._entry.outcome, self._entry.exit_code
        if outcome == CallOutcome.UNKNOWN and not self._has_result:
            return "no result"
        if outcome in (None, CallOutcome.PASSED, CallOutcome.UNKNOWN):
            return ""
        return f"{outcome}, exit {code}" if code else str(outcome)

    def body(self) -> Markup:
        parts, apart = self._parts()
        if not parts:
            return markup.code(self._text) if self._text else Markup()
        named = self._input if isinstance(self._input, dict) else {}
        rest = tool_input.as_text("", {key: named[key] for key in named if key not in apart})
        body = Markup().join(parts) + _ARGUMENTS.format(printable(rest[1:]))
        # The patch of a file that was written anew has only the lines that differ.
        told = "\n".join(text for pair in patches.replacements(named) for text in pair)
        if self._entry.packed_patch and _words(told) - _words(self._entry.patch):
            body += _GIVEN.format(markup.code(self._text))
        return body

    def _parts(self) -> tuple[list[Markup], tuple[str, ...]]:
        """What is shown in a form of its own, and the arguments that this stands for."""
        if self._entry.action == Action.RUN and (command := tool_input.command_of(self._input)):
            return [markup.code(command, "bash")], _COMMANDS
        if not self.edits:
            return [], ()
        if patch := self._entry.patch or tool_input.given_patch(self._input):
            return [markup.patch(patch, self.path)], _SHOWN_APART
        pairs = patches.replacements(self._input)
        return [markup.diff(old, new, self.path) for old, new in pairs], _SHOWN_APART


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))
