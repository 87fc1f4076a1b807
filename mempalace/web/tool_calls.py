"""Presents a tool call in the viewer: a summary line, and its arguments as code or a diff."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from markupsafe import Markup

from mempalace.conversation import patches, tool_input
from mempalace.conversation.messages import Action, CallOutcome
from mempalace.core.wording import printable
from mempalace.web import markup

if TYPE_CHECKING:
    from mempalace.browse.exchanges import Step

_EDIT_ARGUMENTS = ("old_string", "new_string", "content", "new_source", "edits", "input")
_COMMAND_ARGUMENTS = ("command", "cmd")
_OTHER_ARGUMENTS = Markup('\n<p class="arguments">{}</p>')
_WHOLE_INPUT = Markup('<details class="given"><summary>The whole input</summary>{}</details>')


class _Formatted(NamedTuple):
    """HTML blocks for a command or an edit, and the names of the arguments that they show."""

    blocks: list[Markup]
    arguments: tuple[str, ...]


class CallView:
    """One tool call, as the templates show it.

    Until a session has been read again after an upgrade, its calls have only their text.
    """

    def __init__(self, step: Step, folder: str) -> None:
        self._entry = entry = step.entry
        self.name, _, self._text = entry.text.partition("\n")
        self.is_edit = entry.action == Action.EDIT
        self._input = entry.input
        self._has_result = bool(step.results)
        self._folder = folder
        self.path = tool_input.argument(self._input, *tool_input.PATHS)

    @property
    def gist(self) -> str:
        """A one-line summary of the call, such as its command or its file."""
        return tool_input.gist(self._input, self._folder) or " ".join(self._text[:200].split())

    @property
    def problem(self) -> str:
        """A label for what went wrong with the call.

        Empty if it passed or the agent does not say.
        """
        outcome = self._entry.outcome
        if outcome == CallOutcome.UNKNOWN and not self._has_result:
            return "no result"
        if outcome in (None, CallOutcome.PASSED, CallOutcome.UNKNOWN):
            return ""
        code = self._entry.exit_code
        return f"{outcome}, exit {code}" if code else str(outcome)

    def body(self) -> Markup:
        """Render the call's arguments as HTML: a command as code, an edit as a diff."""
        blocks, shown = self._formatted_arguments()
        if not blocks:
            return markup.code(self._text) if self._text else Markup()
        named = self._input if isinstance(self._input, dict) else {}
        rest = tool_input.as_text("", {key: named[key] for key in named if key not in shown})
        body = Markup().join(blocks) + _OTHER_ARGUMENTS.format(printable(rest[1:]))
        # A rewritten file's patch has only the lines that differ, so offer the whole input too.
        written = "\n".join(text for pair in patches.replacements(named) for text in pair)
        if self._entry.packed_patch and _words(written) - _words(self._entry.patch):
            body += _WHOLE_INPUT.format(markup.code(self._text))
        return body

    def _formatted_arguments(self) -> _Formatted:
        """Render the call's command or edit. Other calls give no blocks."""
        if self._entry.action == Action.RUN and (command := tool_input.command_of(self._input)):
            return _Formatted([markup.code(command, "bash")], _COMMAND_ARGUMENTS)
        if not self.is_edit:
            return _Formatted([], ())
        if patch := self._entry.patch or tool_input.given_patch(self._input):
            return _Formatted([markup.patch(patch, self.path)], _EDIT_ARGUMENTS)
        pairs = patches.replacements(self._input)
        return _Formatted([markup.diff(old, new, self.path) for old, new in pairs], _EDIT_ARGUMENTS)


def _words(text: str) -> set[str]:
    """Return the set of words in a text."""
    return set(re.findall(r"\w+", text))
