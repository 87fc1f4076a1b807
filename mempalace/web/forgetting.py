"""What a "Forget…" link deletes, and where the reader is afterwards."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress

from mempalace.conversation.messages import Role
from mempalace.core.errors import NotFoundError, PalaceError
from mempalace.core.json_lines import Record
from mempalace.forget.results import WHAT_REMAINS, Deletion, Glimpse
from mempalace.palace import Palace
from mempalace.store.results import FACT, Conversation

Place = tuple[str, Record]  # a page, and its parameters


class Forgetting:
    """`id` is a session or a drawer. With `exchange`, a drawer stands for all of its exchange.

    `session` is the one that was being read, which may be a fork of the drawer's own.
    """

    def __init__(self, palace: Palace, given: Mapping[str, str]) -> None:
        self._palace = palace
        self._given = given
        self._found = found = palace.show(given.get("id", ""), context=0)
        self._exchange, self._around = None, list[str]()
        if isinstance(found, Conversation):
            self._name = self._session = found.session_id
            self._wing, self._kind = found.wing, "session"
            return
        drawer = found.drawer
        if drawer.kind == FACT:
            raise PalaceError("A fact is ended, and not forgotten: `mempalace facts invalidate`.")
        self._name, self._wing = drawer.id, drawer.wing
        self._session = given.get("session") or drawer.session_id or ""
        self._kind = "diary entry" if drawer.spans[0].role == Role.DIARY else "drawer"
        if self._session and given.get("exchange"):
            with palace.browse.reading(self._session) as reader:
                self._exchange, self._around = reader.exchange(drawer.id)
            self._kind = "exchange"

    def preview(self) -> Record:
        deletion = self._delete(dry_run=True)
        return {
            "found": self._found,
            "kind": self._kind,
            "name": self._name,
            "exchange": self._exchange,
            "note": None if self._session else self._palace.notes.holding(self._name),
            "session": self._session and self._palace.browse.session(self._session),
            "given": self._given,
            "deletion": deletion,
            "others": [*self._others(deletion)],
            "what_remains": WHAT_REMAINS,
        }

    def carry_out(self) -> Place:
        deletion = self._delete(dry_run=False)
        warnings = [*deletion.warnings, *filter(None, [self._palace.send_deletions()])]
        page, parameters = next(self._places())
        return page, {**parameters, "forgot": deletion.messages, "warning": " ".join(warnings)}

    def _others(self, deletion: Deletion) -> Iterator[Glimpse]:
        """An agent may write the end of one exchange and the start of the next as one record."""
        if self._exchange:
            shown = Counter((entry.role, entry.drawers[0]) for entry in self._exchange.entries())
            for each in deletion.listed:
                shown[each.role, each.drawer_id] -= 1
                if shown[each.role, each.drawer_id] < 0:
                    yield each

    def _delete(self, dry_run: bool) -> Deletion:
        return self._palace.forget(
            self._name,
            drawer_only=self._kind != "session" or bool(self._given.get("drawer")),
            exchange=self._kind == "exchange",
            dry_run=dry_run,
            preview=self._given.get("preview") or None,
        )

    def _places(self) -> Iterator[Place]:
        """Those that are left, the nearest first."""
        if self._kind == "diary entry":
            yield "/diary", {"offset": self._given.get("offset")}
        for drawer in self._around:
            with suppress(NotFoundError):
                self._palace.drawer(drawer, context=0)
                self._palace.browse.session(self._session)
                yield "/session", {"id": self._session, "near": drawer}
        with suppress(NotFoundError):
            self._palace.browse.session(self._session)
            yield "/session", {"id": self._session}
        with suppress(NotFoundError):
            self._palace.wings.find(self._wing)
            yield "/project", {"wing": self._wing}
        yield "/", {}
