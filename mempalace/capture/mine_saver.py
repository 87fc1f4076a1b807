"""Adds to a hook's save what a mine needs: every format, and tighter compression."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from mempalace.agents.archive_reader import ArchiveReader
from mempalace.agents.contract import History, LineBatch
from mempalace.agents.reading import formats
from mempalace.agents.reading.followed import FollowedFile
from mempalace.agents.reading.json_stream import CUT_OFF
from mempalace.agents.reading.translated import DAMAGED, TranslatedFile
from mempalace.agents.reading.translator import FileContext
from mempalace.capture.reread import messages_after_reread
from mempalace.capture.save import Batch, Saver
from mempalace.conversation.cursor import SaveOutcome, SourceKind
from mempalace.conversation.messages import Message
from mempalace.core import export_files
from mempalace.masking.masker import may_be_same_text
from mempalace.screen import exclusions
from mempalace.store import markers, sources, wings
from mempalace.store.compression import ZSTD
from mempalace.store.filing import is_filed
from mempalace.store.lookup import find_session


class MineSaver(Saver):
    """The `Saver` for mines. It reads every format, and derives as it saves."""

    codec = ZSTD
    derives_later = False

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.read_ahead: Callable[[History, str], Iterable[Batch]] = lambda history, main: ()
        self.skipped: Counter[str] = Counter()
        self.cut_off: list[str] = []

    def save_any_format(self, history: History, expects_chat: bool) -> str:
        """Detect a conversation file's format, save what is new in it, and return the outcome."""
        path = history.path
        cursor = sources.load_cursor(self._ledger, path)
        if self._scoped and (refusal := exclusions.quick_refusal(path, cursor, self.coverage)):
            return refusal
        if isinstance(history, FollowedFile):
            history.surroundings.folders = self._known_folders
        if history.kind != SourceKind.TRANSCRIPT:
            outcome = self.save(history)
            self.skipped += history.skipped
            if history.is_rewritten and CUT_OFF in history.skipped:
                self.cut_off.append(path)
            return outcome
        if cursor.offset and cursor.kind != SourceKind.TRANSLATED:
            if (outcome := self.save(history)) != SaveOutcome.FOREIGN:
                return outcome
        elif cursor.seen == history.change_signature():
            if DAMAGED in cursor.state and not self._scoped:
                self.cut_off.append(path)
            return SaveOutcome.UNCHANGED
        with open(path, "rb") as file:
            if export_files.is_export(file.read(export_files.EXPORT_HEAD)):
                return SaveOutcome.OWN_EXPORT
            if not (found := formats.identify(file, expects_chat)):
                return SaveOutcome.FOREIGN
        history = history if found.is_transcript else self._open_translated(path, found)
        outcome = self.save(history)
        self.skipped += history.skipped
        if DAMAGED in sources.load_cursor(self._ledger, path).state:
            self.cut_off.append(path)
        return outcome

    def read_batches(self, history: History, main: History) -> Iterator[Batch]:
        """Yield a transcript's new lines in screened batches, first any that a child has read."""
        if not history.is_rewritten:
            yield from self.read_ahead(history, main.path)
        yield from super().read_batches(history, main)

    def has_unsaved_in_file(self, path: str) -> bool:
        """True if a chat file in another format has a message that a mine would still save."""
        with open(path, "rb") as file:
            if not (found := formats.identify(file, expects_chat=True)):
                return True
        history = self._open_translated(path, found)
        cursor = sources.load_cursor(self._ledger, path)
        return self.has_unsaved_in(history, history.read_whole(cursor))

    def has_unsaved_in(self, history: History, stretches: Iterable[LineBatch]) -> bool:
        """True if these lines of a transcript hold a message that a mine would still save."""
        unsaved: dict[tuple[str, int], Message] = {}
        for stretch in stretches:
            state = stretch.cursor.state
            reader = ArchiveReader(state, lambda folder, name: None)
            reader.read_lines(self.screen.lines(stretch.lines, 0, state, history.modified))
            for message in reader.messages:
                message.revises = False  # or one more mask would count as a revision
                if is_filed(self._ledger, message):
                    unsaved.pop((message.uuid, message.part), None)
                else:
                    unsaved[message.uuid, message.part] = message
        # A message does not count if its session will gain it by being reread.
        for name in {message.origin.session_id for message in unsaved.values()}:
            for future in messages_after_reread(self._ledger, find_session(self._ledger, name)[0]):
                key = (future.uuid, future.part)
                if key in unsaved and may_be_same_text(future.text, unsaved[key].text):
                    del unsaved[key]
        return bool(unsaved)

    def _should_give_way(self, history: History, refused: Batch) -> bool:
        """True if another process is partway through saving this file, which is read whole."""
        if not history.is_rewritten or refused.deletions != markers.deletion_count(self._ledger):
            return False
        # Two mines that each started over would never end.
        return not sources.load_cursor(self._ledger, history.path).seen

    def _open_translated(self, path: str, found: formats.Format) -> TranslatedFile:
        """Open a chat file with the translator that turns its format into common records."""
        earlier = partial(sources.chat_logs_opening, self._ledger)
        return TranslatedFile(found, FileContext(path, 0, self._known_folders, earlier))

    def _known_folders(self) -> list[str]:
        """List the project folders that the palace or the config names."""
        config = self._config
        return [*wings.folders(self._ledger), *config.exclude, *config.scopes, *config.wing_aliases]
