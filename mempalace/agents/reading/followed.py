"""A log that grows by lines, each of which a translator reads. Hooks save through this."""

import os
from collections.abc import Iterator
from enum import StrEnum
from typing import IO

from mempalace.agents import records
from mempalace.agents.contract import History, LineBatch, load_class
from mempalace.agents.reading import tailing
from mempalace.agents.reading.json_line import parse_line
from mempalace.agents.reading.translator import FileContext, Translator, derived_id
from mempalace.agents.session_files import initial_state
from mempalace.conversation.cursor import SourceCursor
from mempalace.core import clock
from mempalace.core.json_lines import as_line, read_line

SIGNATURE_SEPARATOR = " beside "  # in a change signature, after that of the file itself


class Framing(StrEnum):
    """How a file holds its JSON records. A text log's framing is its style instead."""

    LINES = "lines"
    DOCUMENT = "document"
    ZIP = "zip"
    ZSTD = "zstd"


class FollowedFile(History):
    """The history in a growing log, whose new lines are translated as they come."""

    def __init__(
        self, translator: type[Translator], surroundings: FileContext, framing: str = Framing.LINES
    ) -> None:
        super().__init__(surroundings.path)
        self._translator_class = translator
        self._format_name = f"{translator.client} {framing}"
        self.surroundings = surroundings

    def change_signature(self) -> str:
        """Return a string that changes when the log does, or what other files say about it."""
        return super().change_signature() + self._outside_signature()

    def is_turn_unwritten(self, reply: str) -> bool:
        """True if the agent has not yet written the end of its finished turn to the log."""
        return self._translator_class.is_turn_unwritten(self.path)

    def subagents(self) -> Iterator[History]:
        """Yield a reader for the log of each of the session's subagents."""
        paths = self._translator_class.subagent_files(self.path)
        return (FollowedFile(self._translator_class, FileContext(path)) for path in paths)

    def read(self, stored: SourceCursor) -> Iterator[LineBatch]:
        """Yield the log's lines after the stored cursor, translated, in batches."""
        beside = self._outside_signature()
        is_same_format = stored.state.get("format") == self._format_name
        for stretch in tailing.follow(self, stored if is_same_format else stored.started_over()):
            translator = self._make_translator(stretch.cursor)
            values = (parse_line(line) for line in stretch.lines if not line.isspace())
            lines = list(map(as_line, translator.translate(values)))
            self.skipped += translator.skipped
            if stretch.cursor.seen:
                stretch.cursor.seen += beside
            yield stretch._replace(lines=lines)

    def starting_folder(self) -> str | None:
        """Return the working folder of the log's first message, or None if it has no message."""
        self.modified = clock.modified(os.stat(self.path))
        translator = self._make_translator(SourceCursor())
        with open(self.path, "rb") as file:
            for record in translator.translate(self._values(file)):
                if "message" in record:
                    return records.folder(record)
        self.skipped += translator.skipped
        return None

    def _outside_signature(self) -> str:
        """Fingerprint what other files say of the log, such as its title, to notice a change."""
        return (
            SIGNATURE_SEPARATOR + signature
            if (signature := self._translator_class.outside_signature(self.path))
            else ""
        )

    def _values(self, file: IO[bytes]) -> Iterator[object]:
        """Yield the JSON value of each line of the file, for the translator."""
        return line_values(file)

    def _make_translator(self, cursor: SourceCursor) -> Translator:
        """Make a translator that keeps its state in this cursor."""
        if not cursor.state:
            cursor.state = initial_state(self.path, self.modified) | {"format": self._format_name}
        cursor.state["file"] = derived_id(self.path)
        self.surroundings.modified = self.modified
        return self._translator_class(cursor.state.setdefault("translator", {}), self.surroundings)


def open_log(translator: str, path: str) -> FollowedFile:
    """Make the reader for an agent's growing log, given the name of its translator's class."""
    return FollowedFile(load_class(translator), FileContext(path))


def line_values(file: IO[bytes]) -> Iterator[object]:
    """Yield each line's JSON value, or an `UnreadableRecord`. Blank lines are skipped."""
    while line := read_line(file):
        if not line.isspace():
            yield parse_line(line)
