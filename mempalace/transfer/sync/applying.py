"""Applies pulled records. Anyone may add, but only who saved something may change or delete it."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import groupby
from typing import NamedTuple

from mempalace.agents.claude_code import transcripts
from mempalace.agents.reading.json_stream import parse_line
from mempalace.capture.screen import Screen
from mempalace.core import projects
from mempalace.core.config import Config
from mempalace.core.json_lines import Record
from mempalace.core.model import Role, Title
from mempalace.ledger.conversations import archive, wings
from mempalace.ledger.conversations.titles import set_title
from mempalace.ledger.deletion import erasing, tombstones
from mempalace.ledger.file.connection import Ledger
from mempalace.ledger.knowledge import notes, tunnels
from mempalace.ledger.sharing import inbound, origins, pulled, shares
from mempalace.ledger.sharing.origins import Author
from mempalace.masking.masker import Masker
from mempalace.transfer.applier import Receiver
from mempalace.transfer.fields import Fields, MalformedError
from mempalace.transfer.sync.records import TOMBSTONE, PulledRow, key_of


class _Arrival(NamedTuple):
    kind: str
    key: str
    wing: int  # here
    author: Author
    body: Record
    fields: Fields


class Applier:
    def __init__(self, ledger: Ledger, config: Config, person: str) -> None:
        self._ledger = ledger
        self._config = config
        self._person = person
        self._receiver = Receiver(ledger, config, only_new=True)
        self._masker = Masker.configured(config)
        self._screen = Screen(config, ledger)
        self._wings = {s.server_wing: s.wing for s in shares.every(ledger)[::-1] if s.is_active}
        self._server_wings = {share.wing: share.server_wing for share in shares.every(ledger)}
        self._sources: dict[str, int] = {}
        self._again: list[str] = []  # deletions of ours that the server has yet to carry out
        self._takers: dict[str, Callable[[_Arrival], bool | None]] = {
            "note": self._note,
            "session": self._session,
            "place": self._place,
            "fact": self._fact,
            "tunnel": self._tunnel,
            "archive": self._archive,
        }

    @property
    def pulled(self) -> Counter[str]:
        return self._receiver.added

    @property
    def skipped(self) -> Counter[str]:
        return self._receiver.skipped

    def apply(self, page: list[PulledRow]) -> None:
        """Within the caller's transaction. What a deletion changes here is pushed in its turn."""
        arrivals = [*map(self._arrival, page)]
        self._delete([each for each in arrivals if each.kind == TOMBSTONE])
        for _, group in groupby(arrivals, key=_run_key):
            run = [*group]
            if run[0].kind == "message":
                with shares.unqueued(self._ledger):
                    self._messages(run)
            elif take := self._takers.get(run[0].kind):
                for arrival in run:
                    with shares.unqueued(self._ledger), self._checked():
                        is_new = take(arrival)
                        self.pulled[arrival.kind] += bool(is_new)
        shares.queue(self._ledger, shares.DELETION, self._again)
        self._again.clear()

    def _arrival(self, change: PulledRow) -> _Arrival:
        value = parse_line(change.body.encode())
        body = value if isinstance(value, dict) else {}
        author = Author(change.person, change.machine, change.person != self._person)
        wing = self._wings[change.wing]
        return _Arrival(change.kind, change.key, wing, author, body, Fields(body, change.kind))

    @contextmanager
    def _checked(self) -> Iterator[None]:
        try:
            yield
        except MalformedError as error:
            self.skipped[str(error)] += 1

    def _delete(self, arrivals: list[_Arrival]) -> None:
        ledger, doomed = self._ledger, set[int]()
        for _, _, _, author, _, fields in arrivals:
            with self._checked():
                session, uuid = fields.optional("session"), fields.optional("uuid")
                found = pulled.messages_of(ledger, uuid or session, is_session=not uuid)
                theirs = {
                    row: key
                    for row, key in found.items()
                    if origins.saved_by(ledger, key, author)
                    and not pulled.is_withdrawn(ledger, row)
                }
                doomed.update(theirs)
                tombstones.add(ledger, tombstones.MESSAGE, theirs.values(), author.is_foreign)
                if not author.is_foreign and len(theirs) == len(found):
                    tombstones.add(ledger, tombstones.PARTLY_FORGOTTEN, filter(None, [session]))
                    kind = tombstones.MESSAGE if uuid else tombstones.SESSION
                    tombstones.add(ledger, kind, [uuid or fields.name("session")])
        if doomed:
            # The deletion took their titles off the server, and this palace may have more of them.
            shares.queue(ledger, shares.SESSION, erasing.sessions_of(ledger, doomed).values())
            erasing.erase(ledger, doomed)
            self.pulled[TOMBSTONE] += len(doomed)

    def _is_wanted(self, arrival: _Arrival) -> bool:
        """Not if it was deleted here, or is here as someone else's."""
        uuid, session = arrival.fields.name("uuid"), arrival.fields.optional("session_id")
        for kind, key in ((tombstones.SESSION, session), (tombstones.MESSAGE, uuid)):
            if tombstones.has(self._ledger, kind, key):
                if not arrival.author.is_foreign:
                    self._again.append(key)
                return False
        is_new = not origins.is_here(self._ledger, uuid)
        return is_new or origins.saved_by(self._ledger, uuid, arrival.author)

    def _messages(self, run: list[_Arrival]) -> None:
        """They have one session, file and author."""
        wanted = []
        for arrival in run:
            with self._checked():
                if self._is_wanted(arrival):
                    wanted.append(arrival)
        if not wanted:
            return
        first, last = wanted[0], wanted[-1]
        with self._checked():
            about = {key: first.fields.optional(key) for key in ("session_id", "folder", "client")}
            period = {"started": first.body.get("timestamp"), "ended": last.body.get("timestamp")}
            session = {"type": "session", "wing": self._name_of(first.wing), **about, **period}
            source = self._source(first.fields.text("path"))
            bodies = (each.body | {"type": "message", "source": source} for each in wanted)
            keys = [about["session_id"], *(each.fields.name("uuid") for each in wanted)]
            with self._saved(keys, first.author):
                self._receiver.receive([session, *bodies])

    def _source(self, path: str) -> int:
        if path not in self._sources:
            self._sources[path] = number = len(self._sources) + 1
            self._receiver.receive([{"type": "source", "id": number, "path": path}])
        return self._sources[path]

    @contextmanager
    def _saved(self, keys: list[str], author: Author) -> Iterator[None]:
        """Note the author of those that the block brings."""
        ledger = self._ledger
        new = [key for key in keys if not origins.is_here(ledger, key)]
        yield
        for key in new:
            if origins.is_here(ledger, key):
                origins.add(ledger, key, author)
        origins.mark_foreign_drawers(ledger, new)

    def _note(self, arrival: _Arrival) -> None:
        fields = arrival.fields
        if fields.name("role") == Role.FILE:
            raise fields.wrong("role")
        if self._is_wanted(arrival):
            for first in fields.each("drawers")[:1]:
                pulled.settle_name(
                    self._ledger, first.name("id"), fields.name("uuid"), fields.text("text")
                )
            with self._saved([fields.name("uuid")], arrival.author):
                self._receiver.receive(
                    [arrival.body | {"type": "note", "wing": self._name_of(arrival.wing)}]
                )

    def _session(self, arrival: _Arrival) -> None:
        ledger, fields = self._ledger, arrival.fields
        row = inbound.session_here(ledger, name := fields.name("session_id"))[0]
        if row and origins.saved_by(ledger, name, arrival.author):
            started, ended = fields.time("started"), inbound.period(ledger, row)[1]
            inbound.set_period(ledger, row, started, max(started, ended))
            title = self._masker.mask(fields.get("title", ""), typed=True)
            rank = min(fields.get("title_rank", 0), Title.CHOSEN)
            # Its saver does not hear of what is forgotten here, and a title may repeat that.
            is_scarred = arrival.author.is_foreign and tombstones.has(
                ledger, tombstones.PARTLY_FORGOTTEN, name
            )
            is_safe = not (is_scarred and title and rank < Title.CHOSEN)
            if is_safe and not shares.is_waiting(ledger, shares.SESSION, name):
                set_title(ledger, Title(title, rank, name), insist=True)

    def _place(self, arrival: _Arrival) -> None:
        ledger, fields = self._ledger, arrival.fields
        for row, name, uuid, wing in pulled.drawers_at(
            ledger, fields.name("id"), fields.optional("uuid")
        ):
            is_unsent = shares.is_waiting(ledger, shares.PLACE, name)
            if origins.saved_by(ledger, uuid, arrival.author) and not is_unsent:
                # Two clones of a repository have a wing each here, and one there.
                stays = self._wings.get(self._server_wings.get(wing, 0)) == arrival.wing
                notes.move(ledger, [row], wing if stays else arrival.wing, fields.name("room"))

    def _fact(self, arrival: _Arrival) -> None:
        self._receiver.receive(
            [arrival.body | {"type": "fact", "wing": self._name_of(arrival.wing)}]
        )

    def _tunnel(self, arrival: _Arrival) -> bool:
        ledger, fields = self._ledger, arrival.fields
        source, target = (
            tunnels.End(
                self._wings.get(fields.get(f"{side}_wing", 0), 0),
                fields.name(f"{side}_room"),
                fields.optional(f"{side}_drawer") or None,
            )
            for side in ("source", "target")
        )
        known, key = tunnels.find(ledger, source, target), key_of("tunnel", arrival.key)
        is_unsent = known and shares.is_waiting(
            ledger, shares.TUNNEL, tunnels.key_of(ledger, known)
        )
        if is_unsent or not (source.wing and target.wing):
            return False
        if fields.get("is_removed", False):
            if known and origins.saved_by(ledger, key, arrival.author):
                tunnels.drop(ledger, known)
                origins.remove(ledger, key)
            return False
        tunnels.add(ledger, source, target, self._masker.mask(fields.optional("label")))
        if not known:
            origins.add(ledger, key, arrival.author)
        return not known

    def _archive(self, arrival: _Arrival) -> bool:
        fields, author = arrival.fields, arrival.author
        state = parse_line(fields.get("state", "{}").encode(errors="replace"))
        if not isinstance(state, dict):
            raise fields.wrong("state")
        path, folder = fields.text("path"), Fields(state, "archive").optional("folder")
        session = transcripts.session_of(path)
        if "session" in state:
            is_excluded = projects.is_excluded(folder, self._config)
        else:  # a side file names no folder, but comes after its session's messages
            is_excluded = bool(self._config.exclude) and not origins.is_here(self._ledger, session)
        if is_excluded or not origins.saved_by(self._ledger, session, author):
            return False
        data = self._screen.archived(path, fields.data(), "session" in state)
        chunk = archive.Chunk(*fields.range(), data)
        version = key_of(author.person, author.machine, fields.get("version", 0))
        pulled.put_chunk(self._ledger, path, version, json.dumps(state), chunk)
        return True

    def _name_of(self, wing: int) -> str:
        return wings.wing_name(self._ledger, wing)


def _run_key(arrival: _Arrival) -> tuple[object, ...]:
    session = [arrival.body.get(key) for key in ("session_id", "path")]
    return arrival.kind, arrival.wing, vars(arrival.author), session
