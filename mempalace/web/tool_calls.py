"""How a tool call looks: a line that sums it up, and its arguments in their best form."""

from __future__ import annotations

from markupsafe import Markup

from mempalace.core import patches, tool_input
from mempalace.core.model import Action
from mempalace.core.wording import printable
from mempalace.web import markup

TYPE_CHECKING = False
if TYPE_CHECKING:
    from mempalace.ledger.conversations.browsing import Entry

_SHOWN_APART = ("old_string", "new_string", "content", "new_source", "edits", "input")
_COMMANDS: tuple[str, ...] = ("command", "cmd")


class CallView:
    """Until a session has been read again after an upgrade, its calls have only their text."""

    def __init__(self, entry: Entry, folder: str) -> None:
        self.name, _, self._text = entry.text.partition("\n")
        self.edits = entry.action == Action.EDIT
        self._command = tool_input.command_of(entry.input) if entry.action == Action.RUN else ""
        self._input = entry.input
        self._folder = folder

    @property
    def gist(self) -> str:
        return tool_input.gist(self._input, self._folder) or " ".join(self._text[:200].split())

    def body(self) -> Markup:
        path = tool_input.argument(self._input, *tool_input.PATHS)
        if self._command:
            parts, apart = [markup.code(self._command, "bash")], _COMMANDS
        elif self.edits and (patch := tool_input.given_patch(self._input)):
            parts, apart = [markup.patch(patch)], _SHOWN_APART
        else:
            pairs = patches.replacements(self._input) if self.edits else []
            parts, apart = [markup.diff(old, new, path) for old, new in pairs], _SHOWN_APART
        if not parts:
            return markup.code(self._text) if self._text else Markup()
        named = self._input if isinstance(self._input, dict) else {}
        rest = tool_input.as_text("", {key: named[key] for key in named if key not in apart})
        return Markup().join(
            [*parts, Markup('<p class="arguments">{}</p>').format(printable(rest[1:]))]
        )
