"""Drawers that are added or changed by hand, and each agent's diary."""

from contextlib import suppress

from mempalace.conversation.messages import Role
from mempalace.core import clock
from mempalace.core.config import Config
from mempalace.core.errors import PalaceError
from mempalace.core.progress import Progress
from mempalace.facts import fact_queries
from mempalace.forget import erasing
from mempalace.forget.purging import purge
from mempalace.screen.by_hand import Writer, open_writer
from mempalace.store import drawer_reader, editing, lookup, notes, origins
from mempalace.store.connection import Ledger
from mempalace.store.opening import open_for_writing, open_snapshot
from mempalace.store.results import Drawer, Note
from mempalace.text.rooms import DIARY_ROOM, GENERAL
from mempalace.vectors.indexer import Indexer


class Notes:
    """Adds and edits a palace's notes, and keeps its agents' diaries."""

    def __init__(self, config: Config) -> None:
        self._config = config

    def add(
        self,
        text: str,
        *,
        room: str = GENERAL,
        wing: str | None = None,
        author: str = "user",
        source_file: str | None = None,
    ) -> Note:
        """Save a text as a note, by default in the current project, unless it is already there."""
        with open_writer(self._config) as writer:
            text = writer.text("content", text)
            label = notes.NoteLabel(
                writer.wing(wing),
                writer.name("room", room),
                writer.name("author", author),
                clock.now(),
                source_file=writer.optional("source file", source_file),
            )
            known = notes.find_same(writer.ledger, text, label)
            note = notes.read(writer.ledger, known or notes.add(writer.ledger, text, label))
        self._purge_and_embed()
        return note

    def update(
        self,
        drawer_id: str,
        *,
        text: str | None = None,
        wing: str | None = None,
        room: str | None = None,
        dry_run: bool = False,
    ) -> Drawer:
        """Move a drawer, or replace its text. It keeps its id, and the old text is forgotten.

        A note is moved or replaced whole. A conversation must stay verbatim, so the messages in an
        edited drawer leave their session and become a note, with their text outside it kept. A dry
        run returns the drawer as it is, or raises the error.
        """
        if text is None and not wing and not room:
            raise PalaceError("There is nothing to change; give new content, a wing or a room.")
        with open_snapshot(self._config.palace) as ledger:
            drawer = lookup.drawer(ledger, drawer_id)
            if text is not None:
                _require_editable(ledger, drawer)
            if dry_run:
                return drawer_reader.drawers(ledger, [drawer])[0]
        with open_writer(self._config) as writer:
            ledger = writer.ledger
            drawer = lookup.drawer(ledger, drawer_id)
            name, label = lookup.drawer_id(ledger, drawer), notes.label_of(ledger, drawer)
            label = label._replace(
                wing=writer.wing(wing) if wing else label.wing,
                room=writer.optional("room", room) or label.room,
            )
            if text is None:
                moved = editing.drawers_of(ledger, [notes.note_of_drawer(ledger, drawer)]) or [
                    drawer
                ]
                notes.move(ledger, moved, label.wing, label.room)
            else:
                _replace_text(writer, drawer, text, label)
            (updated,) = drawer_reader.drawers(ledger, [lookup.drawer(ledger, name)])
        self._purge_and_embed()
        return updated

    def holding(self, drawer_id: str) -> Note | None:
        """Find the whole note that a drawer is part of. None for a conversation or a fact."""
        with open_snapshot(self._config.palace) as ledger:
            if fact_queries.read_passage(ledger, drawer_id):
                return None
            message = notes.note_of_drawer(ledger, lookup.drawer(ledger, drawer_id))
            return notes.read(ledger, message) if message else None

    def write_diary(
        self, agent: str, entry: str, *, topic: str | None = None, wing: str | None = None
    ) -> Note:
        """Add an entry to an agent's diary."""
        with open_writer(self._config) as writer:
            label = notes.NoteLabel(
                writer.wing(wing),
                DIARY_ROOM,
                writer.name("agent's name", agent),
                clock.now(),
                role=Role.DIARY,
                topic=writer.optional("topic", topic) or "",
            )
            message = notes.add(writer.ledger, writer.text("entry", entry), label)
            note = notes.read(writer.ledger, message)
        self._purge_and_embed()
        return note

    def read_diary(
        self, agent: str, *, limit: int = 10, offset: int = 0, wing: str | None = None
    ) -> list[Note]:
        """List the entries of an agent's diary, latest first."""
        with open_snapshot(self._config.palace) as ledger:
            chosen = lookup.wing(ledger, wing) if wing else None
            return notes.diary(ledger, " ".join(agent.split()), chosen, limit, offset)

    def _purge_and_embed(self) -> None:
        """Purge replaced text from the disk, and embed new text if the model is at hand."""
        with open_for_writing(self._config) as ledger:
            purge(ledger, self._config, is_awaited=True)
            # The text is safe. If the model is missing or in use, a later mine embeds it.
            with suppress(PalaceError):
                Indexer(ledger, self._config, Progress(), foreground=False).run(seconds=0)


def _require_editable(ledger: Ledger, drawer: int) -> None:
    """Raise if someone else saved a drawer, or if it was mined from a project file."""
    if origins.is_foreign_drawer(ledger, drawer):
        raise PalaceError(
            "Someone else saved that drawer, so you cannot change its text; "
            "add a note of your own, or forget it here."
        )
    if (label := notes.label_of(ledger, drawer)).role == Role.FILE:
        raise PalaceError(
            f"That drawer is part of {label.source_file}; change the file, and mine it."
        )


def _replace_text(writer: Writer, drawer: int, text: str, label: notes.NoteLabel) -> None:
    """Erase the messages in a drawer, and file the new text as a note under the same id."""
    ledger = writer.ledger
    name, text = lookup.drawer_id(ledger, drawer), writer.text("content", text)
    messages = erasing.messages_in(ledger, [drawer])
    if not notes.note_of_drawer(ledger, drawer):
        before, after = notes.text_around(ledger, drawer, messages)
        text = before + text + after
        messages |= erasing.dependent_messages(ledger, messages)
    erasing.erase(ledger, messages)
    notes.free_name(ledger, name)
    notes.add(ledger, text, label, name)
