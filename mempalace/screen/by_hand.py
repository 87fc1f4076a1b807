"""Checks, masks and writes the notes, facts and tunnels that are added by hand."""

from collections.abc import Iterator
from contextlib import contextmanager

from mempalace.core.config import Config
from mempalace.core.errors import PalaceError
from mempalace.core.wording import encodable
from mempalace.projects import wing_splits
from mempalace.projects.wing_choice import find_or_make_wing, find_wing_here
from mempalace.screen import exclusions
from mempalace.screen.screening import Screen
from mempalace.store import lookup, wings
from mempalace.store.connection import Ledger
from mempalace.store.opening import open_for_writing

LONGEST_TEXT = 1_000_000
LONGEST_NAME = 500


class Writer:
    """Checks and masks the parts of a note, fact or tunnel, within one write transaction."""

    def __init__(self, ledger: Ledger, config: Config) -> None:
        self.ledger = ledger
        self._config = config
        self._screen = Screen(config, ledger)

    def text(self, what: str, value: str, longest: int = LONGEST_TEXT) -> str:
        """Mask a text's secrets, or raise if it is empty or too long. `what` names it in errors."""
        if not value.strip():
            raise PalaceError(f"The {what} is empty; give one.")
        if len(value) > longest:
            raise PalaceError(
                f"The {what} has {len(value):,} characters; shorten it to {longest:,} or fewer."
            )
        return self._screen.mask_by_hand(value)

    def name(self, what: str, value: str) -> str:
        """Check a short text's length, mask its secrets, and put it on one line."""
        text = self.text(what, value, LONGEST_NAME)
        return " ".join(encodable(text).replace("\0", " ").split())

    def optional(self, what: str, value: str | None) -> str | None:
        """Check and mask a short text that may be missing. A blank one gives None."""
        return self.name(what, value) if value and value.strip() else None

    def mask_value(self, name: str, value: str) -> str:
        """Mask a named value: all of it if the name suggests a secret, else any secrets in it."""
        return self._screen.masker.mask_value(name, value)

    def wing(self, name: str | None) -> int:
        """Find or create the wing with this name, or else the current project's wing."""
        if name:
            _require_included(name, self._config, self.ledger)
            return wings.unclaimed_wing(self.ledger, self.name("wing", name))
        return find_or_make_wing(self.ledger, self._config, self._config.current_folder)

    def drawer(self, drawer_id: str | None) -> str | None:
        """Expand the start of a cited drawer's id to the whole id."""
        if not drawer_id:
            return None
        return lookup.drawer_id(self.ledger, lookup.drawer(self.ledger, drawer_id))


def _require_included(project: str, config: Config, ledger: Ledger) -> None:
    """Raise if the config excludes this folder or wing."""
    if exclusions.is_excluded(project, config, ledger=ledger):
        raise PalaceError(f"Nothing was stored: this project is excluded in {config.file}.")


@contextmanager
def open_writer(config: Config) -> Iterator[Writer]:
    """Open the ledger and yield a `Writer`, whose changes commit as one transaction."""
    with open_for_writing(config) as ledger, ledger.writing():
        _require_included(config.current_folder, config, ledger)
        last = wing_splits.last_note_and_fact(ledger)
        folder = config.current_folder
        yield Writer(ledger, config)
        wing = find_wing_here(ledger, config, folder)
        wing_splits.set_folder_since(ledger, last, wing, encodable(folder))
