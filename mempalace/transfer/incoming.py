"""Holds what the handlers of incoming records share: the screen, the author and the counts."""

from collections import Counter

from mempalace.conversation.cursor import SaveOutcome
from mempalace.conversation.messages import Role
from mempalace.core.config import Config
from mempalace.screen.screening import LeftOutError, Screen
from mempalace.store import origins, tombstones
from mempalace.store.connection import Ledger
from mempalace.text import chunking
from mempalace.transfer.records import Fields


class Incoming:
    """The state of one import or pull.

    An export has no `author`, and only adds. Records from a server have one, who may also change or
    delete what they saved. `added` and `known` count each type of record.
    """

    def __init__(self, ledger: Ledger, config: Config) -> None:
        self.ledger = ledger
        self.config = config
        self.screen = Screen(config, ledger)
        self.masker = self.screen.masker
        self.author: origins.Author | None = None
        self.colleague: origins.Author | None = None  # who wrote the export, if not the user
        self.added: Counter[str] = Counter()
        self.known: Counter[str] = Counter()
        self.roots: dict[str, list[str]] = {}  # the top folders of each wing that has arrived
        self.new_keys: list[str] = []  # of messages and sessions whose author is yet to be noted
        self.undeleted: list[str] = []  # deletions of ours that the server has yet to carry out

    def is_saved_by_author(self, key: str) -> bool:
        """True if the sender of the records being pulled saved this message, session or tunnel."""
        return self.author is not None and origins.saved_by(self.ledger, key, self.author)

    def admit(self, record: Fields) -> bool:
        """True if an incoming message or note may be stored. Also notes who saved it.

        One from the sync server is refused if it was forgotten here, or someone else saved it
        first.
        """
        uuid, session = record.name("uuid"), record.optional("session_id")
        if not self.author:
            for key in filter(None, (uuid, session)):
                if self.colleague and not origins.is_here(self.ledger, key):
                    origins.add(self.ledger, key, self.colleague)
            return True
        for kind, key in ((tombstones.SESSION, session), (tombstones.MESSAGE, uuid)):
            if self.screen.is_forgotten(kind, key):
                if not self.author.is_foreign:
                    self.undeleted.append(key)
                return False
        new = [key for key in (uuid, session) if key and not origins.is_here(self.ledger, key)]
        is_admitted = uuid in new or self.is_saved_by_author(uuid)
        if is_admitted:
            self.new_keys += new
        return is_admitted

    def require_included_wing(self, wing: str) -> None:
        """Raise if a wing is excluded, by its name or because all of its folders are."""
        roots = self.roots.get(wing, [])
        if roots and all(map(self.screen.is_excluded, roots)):
            raise LeftOutError(SaveOutcome.EXCLUDED)
        self.screen.require_included(wing)

    def masked_name(self, record: Fields, key: str) -> str:
        """Read an optional short field of a record, with its secrets masked."""
        return self.masker.mask(record.optional(key))

    def masked_text(self, record: Fields) -> tuple[str, list[tuple[str, int]]]:
        """Mask a record's text, and return it with the id and length of each of its drawers.

        Text that no longer fits its drawers is cut again, under the same ids.
        """
        given = record.text("text")
        text = self.masker.mask(given, typed=record.name("role") == Role.USER)
        layout = [(each.name("id"), each.get("length", 0)) for each in record.children("drawers")]
        if layout and (text != given or any(size > chunking.DRAWER_SIZE for _, size in layout)):
            ids = [name for name, _ in layout]
            layout = [
                (ids[number] if number < len(ids) else f"{ids[-1]}_{number}", len(piece))
                for number, piece in enumerate(chunking.split(text)[1:])
            ]
        return text, layout
