"""`Palace.wings`: list the projects, rename one, or merge several."""

from __future__ import annotations

from mempalace.core.config import Config
from mempalace.core.errors import PalaceError
from mempalace.core.results.sessions import Wing
from mempalace.core.wording import printable
from mempalace.ledger.conversations import lookup, wing_changes, wings
from mempalace.ledger.file.connection import Ledger, open_for_writing, open_snapshot
from mempalace.ledger.sharing import shares

_LONGEST_NAME = 200


class Wings:
    """A wing's old name keeps leading to it, and its folders' new sessions follow."""

    def __init__(self, config: Config) -> None:
        self._config = config

    def every(self) -> list[Wing]:
        """The most lately used first."""
        with open_snapshot(self._config.palace) as ledger:
            return [*wing_changes.listed(ledger)]

    def rename(self, old: str, new: str) -> Wing:
        if not 0 < len(new := " ".join(new.split())) <= _LONGEST_NAME or printable(new) != new:
            raise PalaceError(
                f"A wing's name is 1 to {_LONGEST_NAME} printable characters; give one."
            )
        self.find(old)  # a wrong name must not create a palace
        with open_for_writing(self._config) as ledger, ledger.writing():
            wing = lookup.wing(ledger, old)
            if wings.find_current(ledger, new) not in (0, wing):
                raise PalaceError(f"There is a wing {new!r} already; to join the two, merge them.")
            wing_changes.rename(ledger, wing, new)
            wing_changes.mark_chosen(ledger, wing)
        return self.find(new)

    def merge(self, *names: str, into: str, dry_run: bool = False) -> list[Wing]:
        """Move all that these wings hold, which cannot be undone. Gives them as they were."""
        found = {wing.name: wing for wing in map(self.find, names)}
        with open_snapshot(self._config.palace) as ledger:
            _require_mergeable(ledger, [*found], into)
        if not dry_run:
            with open_for_writing(self._config) as ledger, ledger.writing():
                _require_mergeable(ledger, [*found], into)
                target = lookup.wing(ledger, into)
                for name in found:
                    wing_changes.merge(ledger, lookup.wing(ledger, name), target)
                wing_changes.mark_chosen(ledger, target)
        return [*found.values()]

    def find(self, name: str) -> Wing:
        """By its name or a former one."""
        with open_snapshot(self._config.palace) as ledger:
            name = wings.wing_name(ledger, lookup.wing(ledger, name))
            found = (wing for wing in wing_changes.listed(ledger) if wing.name == name)
            return next(found, Wing(name, 0, 0, None, [], [], []))


def _require_mergeable(ledger: Ledger, names: list[str], into: str) -> None:
    target = lookup.wing(ledger, into)
    shared = {share.wing for share in shares.every(ledger) if share.is_active}
    if not names:
        raise PalaceError(f"Name at least one wing to merge into {into!r}.")
    for name in names:
        if (wing := lookup.wing(ledger, name)) == target:
            raise PalaceError(
                f"{name!r} is the wing to merge into; name only the others before it."
            )
        if wing in shared:
            raise PalaceError(
                f"The wing {name!r} is shared; merge the other way, or stop sharing it with "
                "`mempalace sync --stop`."
            )
