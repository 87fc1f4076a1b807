"""Tells by its content which agent wrote a file, and how its records are framed."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO, NamedTuple, cast

from mempalace.agents import aider, chat_turns, records
from mempalace.agents.chat_log import ChatLog
from mempalace.agents.contract import load_class
from mempalace.agents.reading import json_line, json_stream, zips
from mempalace.agents.reading.followed import Framing, line_values
from mempalace.agents.reading.translator import Translator, Untranslated
from mempalace.agents.registry import AGENTS
from mempalace.core import encoding
from mempalace.core.errors import UnreadableError
from mempalace.core.json_lines import Record

_PROBED = 200  # records
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_PACKED_PIECE = 1024  # bytes, which unpack to 32 MB at most
_HEAD = 4096
_ENCODING_SAMPLE = 8 << 20


_TRANSLATORS: list[type[Translator]] = [
    load_class(each.translator) for each in AGENTS if each.translator
]


class Format(NamedTuple):
    """A file's format: which translator reads it, and how its records are framed."""

    translator: type[Translator]
    framing: str  # a `Framing`, or a text log's style

    @property
    def name(self) -> str:
        """The format's name: the agent's name and the file's layout, such as "codex lines"."""
        return f"{self.translator.client} {self.framing}"

    @property
    def is_transcript(self) -> bool:
        """True if the file is a Claude Code transcript, as that wrote it."""
        return self.translator is Untranslated and self.framing == Framing.LINES

    def values(self, file: IO[bytes]) -> Iterator[object]:
        """Yield the JSON values or text passages for the translator, from the file's start."""
        file.seek(0)
        if self.framing == Framing.ZIP:
            with zips.reporting_damage():
                for member in zips.json_members(file):
                    if _translator_of(_json_values(member)) is self.translator:
                        member.seek(0)
                        yield from _json_values(member)
        elif self.framing == Framing.LINES:
            yield from line_values(file)
        elif self.framing == Framing.ZSTD:
            yield from _compressed_values(file)
        elif self.framing == Framing.DOCUMENT:
            yield from _json_values(file)
        else:
            with _open_as_text(file) as text:
                if self.translator is aider.Aider:
                    yield from aider.passages(text)
                else:
                    yield from chat_turns.passages(text, self.framing)


def identify(file: IO[bytes], expects_chat: bool = False) -> Format | None:
    """Detect a file's format by its content, or return None if it is no conversation."""
    file.seek(0)
    head = file.read(_HEAD)
    if head.startswith(zips.MAGIC):
        with zips.reporting_damage():
            found = (_translator_of(_json_values(each)) for each in zips.json_members(file))
            translator = next(filter(None, found), None)
        return Format(translator, Framing.ZIP) if translator else None
    if head.startswith(_ZSTD_MAGIC):
        translator = _translator_of(_compressed_values(file))
        return Format(translator, Framing.ZSTD) if translator else None
    if head.lstrip().startswith(aider.HEADING.encode()):
        return Format(aider.Aider, "text")
    start = head.decode(json.detect_encoding(head), "replace").lstrip()[:1]
    refusals: list[str] = []
    # Prose may quote a record, so a file that does not begin as JSON must be named as such.
    name = str(getattr(file, "name", ""))
    is_json = start in ("[", "{", "") or name.endswith((".json", ".jsonl"))
    if is_json and start != "[" and not json_stream.is_wide(head):
        file.seek(0)
        translator = _translator_of(filter(_is_log_line, line_values(file)))
        if translator and translator.grows_by_lines:
            return Format(translator, Framing.LINES)
    file.seek(0)
    if is_json and (translator := _translator_of(_json_values(file), refusals)):
        return Format(translator, Framing.DOCUMENT)
    with _open_as_text(file) as text:
        if style := chat_turns.detect_style(text, expects_chat):
            return Format(ChatLog, style)
    if refusals and start in ("[", "{"):
        raise UnreadableError(f"Its first record is {refusals[0]}; get a new copy of it.")
    return None


def _translator_of(
    values: Iterator[object], refusals: list[str] | None = None
) -> type[Translator] | None:
    """Find the translator that recognises one of the first values.

    If the very first value is unreadable, the reason is added to `refusals`.
    """
    for number, value in enumerate(islice(values, _PROBED)):
        if isinstance(value, dict):
            if found := next((each for each in _TRANSLATORS if each.recognises(value)), None):
                return found
        elif isinstance(value, json_line.UnreadableRecord) and refusals is not None and not number:
            refusals.append(value.reason)
    return None


def _is_log_line(value: object) -> bool:
    """True unless a value is a whole Gemini chat, whose file is rewritten and not appended to."""
    return not (isinstance(value, dict) and "messages" in value and "sessionId" in value)


def _compressed_values(file: IO[bytes]) -> Iterator[object]:
    """Yield the values in zstd-compressed JSON Lines, and an `UnreadableRecord` if cut off."""
    import zstandard  # slow to import, and few files need it

    file.seek(0)
    reader = zstandard.ZstdDecompressor().stream_reader(
        file, read_across_frames=True, closefd=False
    )
    try:
        yield from line_values(io.BufferedReader(cast("io.RawIOBase", reader)))
        file.seek(0)  # the reader says nothing if the file ends within a frame
        frame, rest = None, b""
        while piece := rest or file.read(_PACKED_PIECE):
            if not frame or frame.eof:
                frame = zstandard.ZstdDecompressor().decompressobj()
            frame.decompress(piece)
            rest = frame.unused_data
        if frame and not frame.eof:
            yield json_line.UnreadableRecord(json_stream.CUT_OFF)
    except zstandard.ZstdError as error:
        raise UnreadableError(f"It is damaged ({error}); get a new copy of it.") from None


@contextmanager
def _open_as_text(file: IO[bytes]) -> Iterator[IO[str]]:
    """Wrap a binary file as text from its start, with newlines unified. The file stays open."""
    file.seek(0)
    head = file.read(_ENCODING_SAMPLE)
    file.seek(0)
    text = io.TextIOWrapper(file, encoding.encoding_of(head), "replace")
    try:
        yield text
    finally:
        if not file.closed:
            text.detach()


def _json_values(file: IO[bytes]) -> Iterator[object]:
    """Stream a file's JSON objects. After damage, resume at one that a translator recognises."""
    return json_stream.json_values(file, _is_known)


def _is_known(record: Record) -> bool:
    """True if any translator recognises a record."""
    return any(translator.recognises(record) for translator in _TRANSLATORS)


def retranslated(record: object, state: Record) -> object:
    """Return an archived record as its translator would make it today."""
    if isinstance(record, dict) and (client := record.get(records.TRANSLATED)):
        for translator in _TRANSLATORS:
            if translator.client == client:
                return translator.retranslate(record, state)
    return record
