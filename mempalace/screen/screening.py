"""The one screen that all incoming text passes: masking, exclusions, pauses and tombstones.

Every saving Stop loads this, so the code for tombstones, exclusions, private tags and named secrets
is imported only when a save meets one.
"""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from mempalace.agents import own_output, records, session_files
from mempalace.conversation.cursor import SaveOutcome, SourceKind, source_kind
from mempalace.core import json_lines
from mempalace.core.config import Config
from mempalace.core.errors import PalaceError
from mempalace.core.json_lines import Record
from mempalace.masking.credentials import Signs
from mempalace.masking.json_text import RecordLayout, mask_broken_json, mask_json
from mempalace.masking.masker import Masker
from mempalace.masking.private_spans import TAG_END, has_tag
from mempalace.screen import exclusions
from mempalace.screen.pauses import Pauses, paused_in_sessions, paused_records
from mempalace.store import tombstones
from mempalace.store.connection import Ledger

if TYPE_CHECKING:
    from mempalace.screen.forgotten import Forgotten
    from mempalace.screen.private_talk import PrivateSpan

RECORD_LAYOUT = RecordLayout(records.is_placing_field, records.sole_text)
_BULK = 100_000  # bytes; fewer are screened sooner than the native libraries load
_BINARY_STARTS = (
    b"\x89PNG",
    b"\xff\xd8\xff",
    b"GIF8",
    b"RIFF",
    b"%PDF",
    b"PK\x03\x04",
    b"\x1f\x8b",
)


class LeftOutError(Exception):
    """Raised for a valid record that must not be stored here. Its text is the reason."""


class ScreenedLine(NamedTuple):
    """A line that may be kept, after masking."""

    offset: int
    line: bytes
    record: object


class _NothingForgotten:
    """A stand-in for `Forgotten` in a palace without tombstones. It keeps every line."""

    is_saving = False

    def __init__(self, state: Record) -> None:
        self.learned: list[tuple[str, str]] = []
        self._own = own_output.OwnOutput(state, own_output.REMEMBERED)

    def look_ahead(self, values: object) -> None:
        """Do nothing, as no session is partly forgotten."""

    def covers_file(self, path: str) -> bool:
        """Return False, as no file is forgotten."""
        return False

    def screen(self, line: bytes, record: object, offset: int = -1) -> tuple[bytes, object]:
        """Return a line unchanged, but note any mempalace calls, which a later `forget` needs."""
        if isinstance(record, dict):
            self._own.note(line, record)
        return line, record


def _forgotten_filter(
    ledger: Ledger, state: Record | None = None
) -> "Forgotten | _NothingForgotten":
    """Make the filter for forgotten text, or its stand-in if the ledger has no tombstones."""
    if not tombstones.exist(ledger):
        return _NothingForgotten({} if state is None else state)
    from mempalace.screen.forgotten import Forgotten

    return Forgotten(ledger, state)


class Screen:
    """Masks incoming text, and leaves out what is paused, excluded or forgotten.

    What was said before the time `emptied` is kept out, as if it had been paused.
    """

    is_saving = False  # and not checking what was saved before

    def __init__(self, config: Config, ledger: Ledger, emptied: int = 0) -> None:
        self.masker = _masker_for(config, ledger)
        self.learned: list[tuple[str, str]] = []  # tombstones that follow from what it screened
        self.closed_private_ranges: list[
            PrivateSpan
        ] = []  # each private span that closed in a later turn
        self._config = config
        self._ledger = ledger
        self._emptied = emptied
        self._imported: dict[str, Record] = {}  # the state of each source that `archived` has seen
        self._excluded_cache: dict[tuple[str, str], bool] = {}
        self.left_out: set[str] = set()  # the uuids in which `archived` met an excluded folder

    @property
    def _pauses(self) -> Pauses:
        """The current pauses, read on each use because one may begin during a long mine."""
        return Pauses(self._config.home, self._emptied)

    @property
    def drops_copies(self) -> bool:
        """True if pauses or forgetting may have kept the client's copies of prompts unarchived."""
        return bool(self._pauses) or tombstones.exist(self._ledger)

    def is_excluded(self, folder: str, branch: str = "") -> bool:
        """True if the config excludes this folder or wing. `branch` is that of a session in it."""
        if (folder, branch) not in self._excluded_cache:
            verdict = exclusions.is_excluded(folder, self._config, lambda: branch, self._ledger)
            self._excluded_cache[folder, branch] = verdict
        return self._excluded_cache[folder, branch]

    def is_forgotten(self, kind: str, key: str) -> bool:
        """True if the ledger has a tombstone of this kind for this key."""
        return tombstones.has(self._ledger, kind, key)

    def require_included(self, folder: str) -> None:
        """Raise `LeftOutError` if the config excludes this folder or wing."""
        if self.is_excluded(folder):
            raise LeftOutError(SaveOutcome.EXCLUDED)

    def require_not_forgotten(self, kind: str, key: str) -> None:
        """Raise `LeftOutError` if this key has a tombstone."""
        if self.is_forgotten(kind, key):
            raise LeftOutError(f"{SaveOutcome.FORGOTTEN} in this palace")

    def lines(
        self, lines: list[bytes], offset: int, state: Record, modified: int
    ) -> Iterator[ScreenedLine]:
        """Yield a source's new lines masked, without the paused, excluded and forgotten ones."""
        is_bulk = sum(map(len, lines)) >= _BULK
        if is_bulk:
            json_lines.use_native_library()
        decoded = [piece for line in lines for piece in records.split_records(line)]
        raw_lines = [line for line, _ in decoded]
        found = [value if isinstance(value, dict) else {} for _, value in decoded]
        is_translated = source_kind(state) == SourceKind.TRANSLATED
        find_paused = paused_in_sessions if is_translated else paused_records
        paused = find_paused(self._pauses, found, state, modified)
        forgotten = _forgotten_filter(self._ledger, state)
        forgotten.is_saving = self.is_saving
        self.learned = forgotten.learned
        self.masker = _masker_for(self._config, self._ledger)
        self.closed_private_ranges = []
        excluded = self._find_excluded(raw_lines, found, state)
        signs = self._signs_in(raw_lines, is_bulk)
        forgotten.look_ahead(found)
        for index, (line, value) in enumerate(decoded):
            own = signs[index] if value is not None else None
            closes_span = _has_tag(line, own) and self._closes_span(found[index], state)
            if index not in paused and index not in excluded:
                kept, record = self._mask_line(line, value, own, closes_span)
                kept, record = forgotten.screen(kept, record, offset)
                if kept:
                    yield ScreenedLine(offset, kept, record)
            if not is_translated:  # a translated line has no offset in its file
                offset += len(line)

    def withholds(self, path: str, status: os.stat_result) -> bool:
        """True if a file must not be saved, as it was written during a pause or is forgotten."""
        return self._pauses.covers_file(path, status) or _forgotten_filter(
            self._ledger
        ).covers_file(path)

    def mask_side_file(self, path: str, data: bytes) -> bytes:
        """Mask a side file's content, as JSON or as text. Images and the like stay as they are."""
        if data.startswith(_BINARY_STARTS):
            return data
        if path.endswith(".jsonl"):
            return b"\n".join(map(self._mask_document, data.split(b"\n")))
        if path.endswith(".json"):
            return self._mask_document(data)
        return _encode(self.text(data))

    def screen_imported_chunk(self, path: str, data: bytes, kind: str) -> bytes:
        """Apply masking, exclusions and tombstones to a chunk of another palace's archive."""
        state = self._imported.setdefault(path, {"session": session_files.session_of(path)})
        forgotten = _forgotten_filter(self._ledger, state)
        if forgotten.covers_file(path):
            return b""
        if (tombstones.SPILL, session_files.side_file_key(path)) in self.learned:
            return b""
        if kind == SourceKind.SIDE_FILE:
            return self.mask_side_file(path, data)
        lines = list(self._masked_records(data))
        found = [record if isinstance(record, dict) else {} for _, record in lines]
        forgotten.look_ahead(found)
        excluded = self._find_excluded([line for line, _ in lines], found, state)
        self.left_out.update(records.uuid_of(found[n]) for n in excluded)
        kept = (each for index, each in enumerate(lines) if index not in excluded)
        return b"".join(forgotten.screen(*each)[0] for each in kept)

    def remask_chunk(self, path: str, data: bytes, kind: str) -> bytes:
        """Mask a chunk of this palace's own archive again, by the current rules."""
        if kind == SourceKind.SIDE_FILE:
            return self.mask_side_file(path, data)
        return b"".join(line for line, _ in self._masked_records(data))

    def text(self, data: bytes) -> str:
        """Decode some bytes, and mask them as plain text."""
        return self.masker.mask(_decode(data))

    def mask_by_hand(self, text: str) -> str:
        """Mask text that a person or a model files by hand. Raises if saving is paused."""
        if self._pauses.paused_since:
            raise PalaceError(
                "Saving is paused, so nothing was stored; `mempalace unpause` ends that."
            )
        return self.masker.mask(text, typed=True)

    def _find_excluded(self, lines: list[bytes], found: list[Record], state: Record) -> set[int]:
        """Return the indexes of records from excluded folders; queue tombstones for their files."""
        if not self._config.exclude:
            return set()
        from mempalace.screen.excluded_records import ExcludedRecords

        finder = ExcludedRecords(self._config, self.is_excluded, state)
        excluded = finder.find(lines, found)
        self.learned += ((tombstones.SPILL, key) for key in finder.side_files)
        return excluded

    def _masked_records(self, data: bytes) -> Iterator[tuple[bytes, object]]:
        """Yield each line of a chunk of an archive, masked, with its record."""
        json_lines.use_native_library()
        self.masker.clean = None  # or it would come to hold much of the archive
        decoded = list(records.split_all_records(data))
        signs = self._signs_in([line for line, _ in decoded], is_bulk=True)
        for (line, value), own in zip(decoded, signs, strict=True):
            yield self._mask_line(line, value, own)

    def _signs_in(self, lines: list[bytes], is_bulk: bool) -> list[Signs]:
        """Find which masking rules could apply to each line, with None for all of them."""
        # Signs stand for the rules only, and not for the strings that the user has named.
        if not is_bulk or type(self.masker) is not Masker:
            return [None] * len(lines)
        from mempalace.masking.signs import signs_in

        return list(map(signs_in, lines))

    def _closes_span(self, record: Record, state: Record) -> bool:
        """True if a record closes a private span of an earlier turn, which is then noted."""
        if not self.masker.private:
            return False
        from mempalace.screen.private_talk import spans_closed_by

        closed = spans_closed_by(record, state)
        self.closed_private_ranges += closed
        return bool(closed)

    def _mask_document(self, data: bytes) -> bytes:
        """Mask one JSON document."""
        return self._mask_line(data, json_lines.decode(data))[0]

    def _mask_line(
        self, line: bytes, value: object, signs: Signs = None, closes_span: bool = False
    ) -> tuple[bytes, object]:
        """Mask one line of JSON, even a broken one, and return its new bytes and value."""
        if value is None:
            return _encode(mask_broken_json(self.masker, _decode(line))), None
        if signs == set():  # no rule can apply, whereas None means that any may
            return line, value
        typed: set[str] = set()
        inside: set[str] = set()
        if isinstance(value, dict) and _has_tag(line, signs):
            from mempalace.screen.private_talk import typed_and_inside

            typed, inside = typed_and_inside(value, closes_span)
        masker = self.masker.with_signs(signs) if signs else self.masker
        text = _decode(line)
        masked = mask_json(masker, text, value, typed, inside, layout=RECORD_LAYOUT)
        if masked == text:
            return line, value
        return _encode(masked), json_lines.decode(_encode(masked))


def _has_tag(line: bytes, signs: Signs) -> bool:
    """True if a line with these signs may hold a private tag."""
    return (signs is None or TAG_END in signs) and has_tag(_decode(line))


def _decode(data: bytes) -> str:
    """Decode bytes to text that encodes back to them, even if they are not valid UTF-8."""
    return data.decode("utf-8", "surrogateescape")


def _encode(text: str) -> bytes:
    """Encode text back to the bytes that it was decoded from, even invalid ones."""
    return text.encode("utf-8", "surrogateescape")


def _masker_for(config: Config, ledger: Ledger) -> Masker:
    """Make the configured masker, which also knows any strings that the user had masked."""
    if not (known := tombstones.keys_of(ledger, tombstones.SECRET)):
        return Masker.configured(config)
    from mempalace.masking.known import KnownSecretMasker

    return KnownSecretMasker(config.mask_secrets, config.mask_private, known)
