"""What every record from another palace passes: this one's masking, exclusions and tombstones."""

from __future__ import annotations

from collections import Counter

from mempalace.capture.exclusions import Outcome
from mempalace.capture.screen import Screen
from mempalace.core import chunking, projects
from mempalace.core.config import Config
from mempalace.core.model import Role
from mempalace.ledger.deletion import tombstones
from mempalace.ledger.file.connection import Ledger
from mempalace.masking.masker import Masker
from mempalace.transfer.fields import Fields


class LeftOutError(Exception):
    """A sound record that must not be filed here."""


class Gate:
    """`added` and `known` count each type of record."""

    def __init__(self, ledger: Ledger, config: Config) -> None:
        self.added: Counter[str] = Counter()
        self.known: Counter[str] = Counter()
        self.roots: dict[str, list[str]] = {}  # of each wing that has arrived
        self.config = config
        self.masker = Masker.configured(config)
        self.screen = Screen(config, ledger)
        self._ledger = ledger

    def require_included(self, folder: str) -> None:
        if projects.is_excluded(folder, self.config):
            raise LeftOutError(Outcome.EXCLUDED)

    def require_included_wing(self, wing: str) -> None:
        """For what has no folder of its own. A wing of several projects stays if one does."""
        roots = self.roots.get(wing, [])
        if roots and all(projects.is_excluded(root, self.config) for root in roots):
            raise LeftOutError(Outcome.EXCLUDED)
        self.require_included(wing)

    def require_remembered(self, kind: str, key: str) -> None:
        if tombstones.has(self._ledger, kind, key):
            raise LeftOutError(f"{Outcome.FORGOTTEN} in this palace")

    def masked_name(self, record: Fields, key: str) -> str:
        return self.masker.mask(record.optional(key))

    def masked(self, record: Fields) -> tuple[str, list[tuple[str, int]]]:
        """The text, and its drawers. If it no longer fits those, it is cut anew under their ids."""
        given = record.text("text")
        text = self.masker.mask(given, typed=record.name("role") == Role.USER)
        layout = [(each.name("id"), each.get("length", 0)) for each in record.each("drawers")]
        if layout and (text != given or any(size > chunking.DRAWER_SIZE for _, size in layout)):
            ids = [name for name, _ in layout]
            layout = [
                (ids[number] if number < len(ids) else f"{ids[-1]}_{number}", len(piece))
                for number, piece in enumerate(chunking.split(text)[1:])
            ]
        return text, layout


def role_of(record: Fields) -> str:
    if (role := record.name("role")) == "forgotten":
        raise record.wrong("role")
    return role
