"""`Palace.wings`: list the projects, and rename, merge or split them."""

from contextlib import suppress

from mempalace.core.config import Config
from mempalace.core.errors import NotFoundError, PalaceError
from mempalace.core.files import is_absolute, resolved
from mempalace.core.project_folders import lies_in, resolve
from mempalace.core.wording import printable
from mempalace.projects import wing_changes, wing_roots, wing_splits
from mempalace.projects.results import Wing
from mempalace.projects.splitting import root_of_folder
from mempalace.store import lookup, shares, wings
from mempalace.store.connection import Ledger
from mempalace.store.opening import open_for_writing, open_snapshot

_LONGEST_NAME = 200


class Wings:
    """Lists and reorganizes wings. Old names keep working, and a folder's new sessions follow."""

    def __init__(self, config: Config) -> None:
        self._config = config

    def every(self) -> list[Wing]:
        """List the wings, the most recently used first."""
        with open_snapshot(self._config.palace) as ledger:
            return list(wing_changes.list_wings(ledger))

    def rename(self, old: str, new: str) -> Wing:
        """Rename a wing, and return it. Its old name keeps working."""
        new = _valid_name(new)
        self.find(old)  # a wrong name must not create a palace
        with open_for_writing(self._config) as ledger, ledger.writing():
            wing = lookup.wing(ledger, old)
            if wings.find_current(ledger, new) not in (0, wing):
                raise PalaceError(f"There is a wing {new!r} already; to join the two, merge them.")
            wing_changes.rename(ledger, wing, new)
            wing_changes.mark_chosen(ledger, wing)
        return self.find(new)

    def merge(self, *names: str, into: str, dry_run: bool = False) -> list[Wing]:
        """Move all that these wings hold into another, and return them as they were."""
        found = {wing.name: wing for wing in map(self.find, names)}
        with open_snapshot(self._config.palace) as ledger:
            _require_mergeable(ledger, list(found), into)
        if not dry_run:
            with open_for_writing(self._config) as ledger, ledger.writing():
                _require_mergeable(ledger, list(found), into)
                target = lookup.wing(ledger, into)
                for name in found:
                    wing_changes.merge(ledger, lookup.wing(ledger, name), target)
                wing_changes.mark_chosen(ledger, target)
                wing_changes.pin_roots(ledger, target)
        return list(found.values())

    def split(self, name: str, *parts: str, into: str) -> Wing:
        """Move some of a wing's folders or sessions to a new wing, and return that wing.

        A folder takes along the sessions, notes and facts that were saved in it, and its new ones.
        """
        into = _valid_name(into)
        name = self.find(name).name
        if not parts:
            raise PalaceError(f"Name at least one folder or session to take out of {name!r}.")
        with open_for_writing(self._config) as ledger, ledger.writing():
            if wings.find_current(ledger, into):
                raise PalaceError(f"There is a wing {into!r} already; choose a new name.")
            source = lookup.wing(ledger, name)
            wing_changes.drop_former_name(ledger, into)
            target = wings.add(ledger, into)
            for part in parts:
                _split_off(ledger, self._config, source, target, part)
            wing_changes.pin_roots(ledger, target)
            for wing in (source, target):
                wing_changes.mark_chosen(ledger, wing)
        return self.find(into)

    def find(self, name: str) -> Wing:
        """Find a wing by its name or a former one."""
        with open_snapshot(self._config.palace) as ledger:
            name = wings.wing_name(ledger, lookup.wing(ledger, name))
            found = (wing for wing in wing_changes.list_wings(ledger) if wing.name == name)
            return next(found, Wing(name, 0, 0, None, [], [], []))


def _split_off(ledger: Ledger, config: Config, source: int, target: int, part: str) -> None:
    """Move one folder, or else the session with that id, from a wing to another wing."""
    spelled = resolve(part)
    path = spelled.rstrip("/") if is_absolute(spelled) else resolved(part)
    roots = wing_roots.roots(ledger, source)
    moved = [root for root in roots if path and lies_in(root.path, path)]
    has_roots = bool(moved)
    moved = moved or [wing_roots.Root(path, source, is_repository=False)]
    folders = [
        folder
        for folder in wing_splits.folders_in(ledger, source)
        if path and root_of_folder(folder, [*moved, *roots], config) in moved
    ]
    if folders or has_roots:
        return wing_splits.split(ledger, source, target, moved, folders)
    with suppress(NotFoundError):
        session = lookup.session(ledger, part)
        if lookup.session_place(ledger, session).wing == source:
            return wing_splits.split(ledger, source, target, [], [], [session])
    raise NotFoundError(
        f"{part!r} is neither a folder nor a session of {wings.wing_name(ledger, source)!r}; "
        "`mempalace wings` and `mempalace sessions` list them."
    )


def _valid_name(name: str) -> str:
    """Normalize the spaces in a wing's name, and raise if it is empty, too long or unprintable."""
    name = " ".join(name.split())
    if not 0 < len(name) <= _LONGEST_NAME or printable(name) != name:
        raise PalaceError(f"A wing's name is 1 to {_LONGEST_NAME} printable characters; give one.")
    return name


def _require_mergeable(ledger: Ledger, names: list[str], into: str) -> None:
    """Raise if there is no wing to merge, or if one is the target itself or is shared."""
    target = lookup.wing(ledger, into)
    shared = {share.wing for share in shares.all_shares(ledger) if share.is_active}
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
