"""Previews and carries out what a "Forget…" link deletes, and picks the page to show next."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import StrEnum
from typing import NamedTuple

from mempalace.conversation.messages import Role
from mempalace.core.errors import NotFoundError, PalaceError
from mempalace.core.json_lines import Record
from mempalace.forget.results import WHAT_REMAINS, Deletion, Glimpse
from mempalace.palace import Palace
from mempalace.store.results import FACT, Conversation


class Address(NamedTuple):
    """A page of the viewer, and its query parameters."""

    path: str
    params: Record


class Target(StrEnum):
    """The kind of thing that is to be forgotten, as the preview page names it."""

    SESSION = "session"
    EXCHANGE = "exchange"
    DRAWER = "drawer"
    DIARY_ENTRY = "diary entry"


class Forgetting:
    """A request from the viewer to forget a session, an exchange or a drawer.

    The parameter `id` is a session or a drawer. With `exchange`, a drawer stands for its whole
    exchange. `session` is the one that was being read, which may be a fork of the drawer's own.
    """

    def __init__(self, palace: Palace, params: Mapping[str, str]) -> None:
        self._palace = palace
        self._params = params
        self._found = found = palace.show(params.get("id", ""), context=0)
        self._exchange = None
        self._nearby_drawers: list[str] = []
        if isinstance(found, Conversation):
            self._name = self._session = found.session_id
            self._wing = found.wing
            self._kind = Target.SESSION
            return
        drawer = found.drawer
        if drawer.kind == FACT:
            raise PalaceError("A fact is ended, and not forgotten: `mempalace facts invalidate`.")
        self._name = drawer.id
        self._wing = drawer.wing
        self._session = params.get("session") or drawer.session_id or ""
        self._kind = Target.DIARY_ENTRY if drawer.spans[0].role == Role.DIARY else Target.DRAWER
        if self._session and params.get("exchange"):
            with palace.browse.reading(self._session) as reader:
                self._exchange, self._nearby_drawers = reader.exchange(drawer.id)
            self._kind = Target.EXCHANGE

    def preview(self) -> Record:
        """Return the template values for the page that shows what would be deleted."""
        deletion = self._delete(dry_run=True)
        return {
            "found": self._found,
            "kind": self._kind,
            "name": self._name,
            "exchange": self._exchange,
            "note": None if self._session else self._palace.notes.holding(self._name),
            "session": self._session and self._palace.browse.session(self._session),
            "given": self._params,
            "deletion": deletion,
            "others": list(self._also_deleted(deletion)),
            "what_remains": WHAT_REMAINS,
        }

    def carry_out(self) -> Address:
        """Forget the session, exchange or drawer, and return the page to redirect to afterwards."""
        deletion = self._delete(dry_run=False)
        warnings = list(deletion.warnings)
        if failure := self._palace.send_deletions():
            warnings.append(failure)
        path, params = next(self._remaining_pages())
        return Address(path, {**params, "forgot": deletion.messages, "warning": " ".join(warnings)})

    def _also_deleted(self, deletion: Deletion) -> Iterator[Glimpse]:
        """Yield the messages outside the chosen exchange that would be deleted along with it.

        An agent may write the end of one exchange and the start of the next as one record.
        """
        if self._exchange:
            shown = Counter((entry.role, entry.drawers[0]) for entry in self._exchange.entries())
            for each in deletion.listed:
                shown[each.role, each.drawer_id] -= 1
                if shown[each.role, each.drawer_id] < 0:
                    yield each

    def _delete(self, dry_run: bool) -> Deletion:
        """Forget the session, exchange or drawer, or in a dry run only report what would go."""
        return self._palace.forget(
            self._name,
            drawer_only=self._kind != Target.SESSION or bool(self._params.get("drawer")),
            exchange=self._kind == Target.EXCHANGE,
            dry_run=dry_run,
            preview=self._params.get("preview") or None,
        )

    def _remaining_pages(self) -> Iterator[Address]:
        """Yield the pages that still exist after the deletion, the nearest first."""
        if self._kind == Target.DIARY_ENTRY:
            yield Address("/diary", {"offset": self._params.get("offset")})
        for drawer in self._nearby_drawers:
            with suppress(NotFoundError):
                self._palace.drawer(drawer, context=0)
                self._palace.browse.session(self._session)
                yield Address("/session", {"id": self._session, "near": drawer})
        with suppress(NotFoundError):
            self._palace.browse.session(self._session)
            yield Address("/session", {"id": self._session})
        with suppress(NotFoundError):
            self._palace.wings.find(self._wing)
            yield Address("/project", {"wing": self._wing})
        yield Address("/", {})
