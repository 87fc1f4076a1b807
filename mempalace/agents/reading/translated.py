"""The history in a file whose records a translator must read."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator

from mempalace.agents import records
from mempalace.agents.contract import History, Stretch
from mempalace.agents.reading import formats, json_stream, tailing
from mempalace.agents.reading.translator import Surroundings, Translator
from mempalace.agents.session_files import first_state
from mempalace.core import clock
from mempalace.core.json_lines import Record, as_line
from mempalace.core.model import Client, SourceCursor

DAMAGED = "damaged"  # in a cursor's state, so that mining the file again does not pass for success


class TranslatedFile(History):
    """A log that grows by lines is followed. Any other file is read whole when it has changed."""

    def __init__(self, found: formats.Format, surroundings: Surroundings) -> None:
        super().__init__(surroundings.path)
        self.is_rewritten = found.framing != formats.LINES
        self._format = found
        self._surroundings = surroundings

    def read(self, stored: SourceCursor) -> Iterator[Stretch]:
        return self.read_whole(stored) if self.is_rewritten else self._follow(stored)

    def starting_folder(self) -> str | None:
        self.modified = clock.modified(os.stat(self.path))
        translator = self._translator(SourceCursor())
        with open(self.path, "rb") as file:
            for record in translator.translate(self._format.values(file)):
                if "message" in record:
                    return records.folder(record)
        self.skipped += translator.skipped
        return None

    def read_whole(self, stored: SourceCursor) -> Iterator[Stretch]:
        seen, cursor = self.appearance(), stored.started_over()
        self.modified = clock.modified(os.stat(self.path))
        translator = self._translator(cursor, stored)
        with open(self.path, "rb") as file:
            for lines in _batches(translator.translate(self._format.values(file))):
                yield Stretch(cursor, cursor.offset, lines, file.tell())
        if translator.skipped.keys() & {json_stream.CUT_OFF, json_stream.NOT_JSON}:
            cursor.state[DAMAGED] = True
        self.skipped += translator.skipped
        cursor.seen = seen
        yield Stretch(cursor, cursor.offset, [], 0)

    def _follow(self, stored: SourceCursor) -> Iterator[Stretch]:
        is_same_format = stored.state.get("format") == self._format.name
        for stretch in tailing.follow(self, stored if is_same_format else stored.started_over()):
            translator = self._translator(stretch.cursor)
            values = (json_stream.parse_line(line) for line in stretch.lines if not line.isspace())
            stretch.lines = [*map(as_line, translator.translate(values))]
            self.skipped += translator.skipped
            yield stretch

    def _translator(self, cursor: SourceCursor, earlier: SourceCursor | None = None) -> Translator:
        if not cursor.state:
            cursor.state = first_state(self.path, self.modified) | {"format": self._format.name}
            if earlier and self._format.translator.client == Client.CHAT_LOG:
                cursor.state["translator"] = earlier.state.get("translator", {})
        surroundings = self._surroundings._replace(modified=self.modified)
        return self._format.translator(cursor.state.setdefault("translator", {}), surroundings)


def _batches(translated: Iterable[Record]) -> Iterator[list[bytes]]:
    """One ends after a message if it can, so that a session's header stays with its first."""
    batch, size = [], 0
    for record in translated:
        batch.append(as_line(record))
        size += len(batch[-1])
        if size > tailing.BATCH * (1 if "message" in record else 8):
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
