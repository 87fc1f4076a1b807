"""The history in a file whose records a translator must read."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import IO

from mempalace.agents.chat_log import ChatLog
from mempalace.agents.chat_turns import STYLES
from mempalace.agents.contract import LineBatch
from mempalace.agents.reading import formats, json_line, json_stream, tailing
from mempalace.agents.reading.followed import FollowedFile, Framing
from mempalace.agents.reading.translator import (
    FileContext,
    Translator,
    block_fingerprint,
    derived_id,
)
from mempalace.agents.records import PAUSED_TURNS, PLACE, turn_text
from mempalace.conversation.cursor import SourceCursor
from mempalace.conversation.messages import Client
from mempalace.core import clock
from mempalace.core.json_lines import Record, as_line

DAMAGED = "damaged"  # in a cursor's state, so that mining the file again does not pass for success
TEXT_LOGS = (Client.AIDER, Client.CHAT_LOG)
_SHORT_LOG = 1 << 16  # bytes


class TranslatedFile(FollowedFile):
    """The history in a file of any known format. All but growing logs are read whole each time."""

    def __init__(self, found: formats.Format, surroundings: FileContext) -> None:
        super().__init__(found.translator, surroundings, found.framing)
        self.is_rewritten = found.framing != Framing.LINES
        self._format = found

    def read(self, stored: SourceCursor) -> Iterator[LineBatch]:
        """Yield batches of translated lines: a growing log's new ones, or all of any other file."""
        return self.read_whole(stored) if self.is_rewritten else super().read(stored)

    def read_whole(self, stored: SourceCursor) -> Iterator[LineBatch]:
        """Translate the file from its start, whatever the cursor has read before."""
        seen, cursor = self.change_signature(), stored.started_over()
        self.modified = clock.modified(os.stat(self.path))
        translator = self._make_translator(cursor)
        if translator.client == Client.CHAT_LOG:
            cursor.state["translator"] = stored.state.get("translator", {})
            translator = self._make_translator(cursor)
        if translator.client in (Client.CHATGPT, Client.CLAUDE_AI):
            translator.written_by = 0  # an export's time says nothing of its talk
        if PAUSED_TURNS in stored.state:
            cursor.state[PAUSED_TURNS] = stored.state[PAUSED_TURNS]
        with open(self.path, "rb") as file:
            for lines in _batches(records_in(file, self._format, translator)):
                yield LineBatch(cursor, cursor.offset, lines, file.tell())
        if translator.skipped.keys() & {json_stream.CUT_OFF, json_line.NOT_JSON}:
            cursor.state[DAMAGED] = True
        self.skipped += translator.skipped
        cursor.seen = seen
        yield LineBatch(cursor, cursor.offset, [], 0)

    def _values(self, file: IO[bytes]) -> Iterator[object]:
        """Yield the file's JSON values or text passages, for the translator."""
        return self._format.values(file)


def records_in(file: IO[bytes], found: formats.Format, translator: Translator) -> Iterator[Record]:
    """Translate a whole file into records.

    A text log has no ids, so each turn gets a `PLACE` field by which a pause can recognise it.
    """
    before = ""
    repeats: Counter[str] = Counter()
    for record in translator.translate(found.values(file)):
        if translator.client in TEXT_LOGS and "message" in record:
            key = block_fingerprint({"text": turn_text(record)})
            repeats[key] += 1
            within_file = derived_id(translator.surroundings.path, key, str(repeats[key]))
            record[PLACE] = [before, within_file]
            before = derived_id(before, key)
        yield record


def possible_turns(part: IO[bytes], whole: IO[bytes], path: str) -> Iterator[Record]:
    """Yield the turns in the first `part` of a text log, detecting its format from the `whole`.

    A log that is too short to detect is read in every style of speaker label.
    """
    if found := formats.identify(whole, expects_chat=True):
        forms = [found]
    elif whole.seek(0, os.SEEK_END) < _SHORT_LOG:
        forms = [formats.Format(ChatLog, style) for style in STYLES]
    else:
        return
    for form in forms:
        translator = form.translator({}, FileContext(path))
        yield from (each for each in records_in(part, form, translator) if "message" in each)


def whole_file(path: str, translator: type[Translator], framing: str) -> TranslatedFile:
    """Make the reader for a file whose translator and layout (zstd, one document…) are known."""
    return TranslatedFile(formats.Format(translator, framing), FileContext(path))


def history_in(path: str) -> TranslatedFile | None:
    """Make a reader for a file by its detected format. None if Claude Code's or unknown."""
    with open(path, "rb") as file:
        found = formats.identify(file)
    return TranslatedFile(found, FileContext(path)) if found and not found.is_transcript else None


def _batches(translated: Iterable[Record]) -> Iterator[list[bytes]]:
    """Group records into batches of lines, ending after a message so a header stays with one."""
    batch, size = [], 0
    for record in translated:
        batch.append(as_line(record))
        size += len(batch[-1])
        if size > tailing.BATCH * (1 if "message" in record else 8):
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
