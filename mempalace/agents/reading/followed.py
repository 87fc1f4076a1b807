"""A log that grows by lines, each of which a translator reads. Hooks save through this."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import IO

from mempalace.agents import records
from mempalace.agents.contract import History, Stretch, load
from mempalace.agents.reading import tailing
from mempalace.agents.reading.json_line import parse_line
from mempalace.agents.reading.translator import Surroundings, Translator, derived_id
from mempalace.agents.session_files import first_state
from mempalace.conversation.cursor import SourceCursor
from mempalace.core import clock
from mempalace.core.json_lines import as_line, read_line

LINES = "lines"
BESIDE = " beside "  # in a change signature, after that of the file itself


class FollowedFile(History):
    def __init__(
        self, translator: type[Translator], surroundings: Surroundings, framing: str = LINES
    ) -> None:
        super().__init__(surroundings.path)
        self._class = translator
        self._format_name = f"{translator.client} {framing}"
        self.surroundings = surroundings

    def change_signature(self) -> str:
        return super().change_signature() + self._beside()

    def is_behind(self, reply: str) -> bool:
        return self._class.is_behind(self.path)

    def subagents(self) -> Iterator[History]:
        paths = self._class.subagent_files(self.path)
        return (FollowedFile(self._class, Surroundings(path)) for path in paths)

    def read(self, stored: SourceCursor) -> Iterator[Stretch]:
        beside = self._beside()
        is_same_format = stored.state.get("format") == self._format_name
        for stretch in tailing.follow(self, stored if is_same_format else stored.started_over()):
            translator = self._translator(stretch.cursor)
            values = (parse_line(line) for line in stretch.lines if not line.isspace())
            stretch.lines = [*map(as_line, translator.translate(values))]
            self.skipped += translator.skipped
            stretch.cursor.seen += beside if stretch.cursor.seen else ""
            yield stretch

    def starting_folder(self) -> str | None:
        self.modified = clock.modified(os.stat(self.path))
        translator = self._translator(SourceCursor())
        with open(self.path, "rb") as file:
            for record in translator.translate(self._values(file)):
                if "message" in record:
                    return records.folder(record)
        self.skipped += translator.skipped
        return None

    def _beside(self) -> str:
        return BESIDE + mark if (mark := self._class.facts_beside(self.path)) else ""

    def _values(self, file: IO[bytes]) -> Iterator[object]:
        return line_values(file)

    def _translator(self, cursor: SourceCursor) -> Translator:
        if not cursor.state:
            cursor.state = first_state(self.path, self.modified) | {"format": self._format_name}
        cursor.state["file"] = derived_id(self.path)
        self.surroundings.modified = self.modified
        return self._class(cursor.state.setdefault("translator", {}), self.surroundings)


def followed(translator: str, path: str) -> FollowedFile:
    return FollowedFile(load(translator), Surroundings(path))


def line_values(file: IO[bytes]) -> Iterator[object]:
    while line := read_line(file):
        if not line.isspace():
            yield parse_line(line)
