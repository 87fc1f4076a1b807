"""Sends what the outbox names, as it is now. Sending it twice changes nothing."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator

from mempalace.agents import session_files
from mempalace.conversation.messages import TitleRank
from mempalace.core.config import Config
from mempalace.core.json_lines import label
from mempalace.core.postgres import errors
from mempalace.core.progress import Progress
from mempalace.store import aliases, shares, tombstones, vectors, wings
from mempalace.store.connection import Ledger
from mempalace.transfer.records import key_of, spelled
from mempalace.transfer.sync import drawers, records, search_indexes, unsent
from mempalace.transfer.sync.records import PushedRow
from mempalace.transfer.sync.server import Server

_CHANGES_AT_ONCE = 400
_CHUNKS_AT_ONCE = 20
_TRIES = 3


class Pusher:
    """`transactions` are the server's ids for those that it has committed."""

    def __init__(self, ledger: Ledger, server: Server, config: Config) -> None:
        self.pushed: Counter[str] = Counter()
        self.transactions: list[str] = []
        self._ledger = ledger
        self._server = server
        self._public = aliases.for_server(ledger)
        self._machine = label(config.machine)
        active = [share for share in shares.every(ledger) if share.is_active]
        self._wings = {share.wing: share.server_wing for share in active}
        self._archived = {share.wing for share in active if share.has_archive}

    def push(self, progress: Progress) -> None:
        ledger, model = self._ledger, self._model()
        progress.start("Pushing", count := shares.count_waiting(ledger))
        search_indexes.drop_before(self._server.connection, count)
        while changes := shares.waiting(ledger, _CHANGES_AT_ONCE):
            keys: defaultdict[str, dict[str, None]] = defaultdict(dict)
            for _, kind, key in changes:
                keys[kind][key] = None
            for left in reversed(range(_TRIES)):
                try:
                    self._commit(keys, model)
                    break
                except errors.DeadlockDetected:  # with another machine of the same person's
                    if not left:
                        raise
            with ledger.writing():
                shares.sent(ledger, changes[-1][0])
            progress.advance(len(changes))

    def _model(self) -> int | None:
        for space in vectors.spaces(self._ledger)[-1:]:
            if space.model and space.probe and self._wings:
                return self._server.add_model(space.model, space.probe, space.baseline)
        return None

    def _commit(self, keys: defaultdict[str, dict[str, None]], model: int | None) -> None:
        ledger, connection = self._ledger, self._server.connection
        with ledger.snapshot(), connection.transaction():
            self._public = aliases.for_server(ledger)
            rows = self._deletions(keys[shares.DELETION])
            # A drawer may have been moved here from a wing that is not shared.
            uuids = [*(keys[shares.MESSAGE] | keys[shares.REWRITTEN])]
            uuids += unsent.messages_in(ledger, keys[shares.PLACE])
            texts = [*self._messages(uuids), *self._notes(uuids)]
            partly_forgotten = (row.body["session"] for row in rows)
            sessions = {*keys[shares.SESSION], *partly_forgotten, *(row.session for row in texts)}
            rows += (
                *texts,
                *self._sessions([*filter(None, sessions)]),
                *self._places(keys[shares.PLACE]),
            )
            if shares.FACT in keys[shares.REWRITTEN]:
                keys[shares.FACT] |= dict.fromkeys(unsent.fact_ids(ledger))
                records.delete_facts(connection, self._machine, [*self._wings.values()])
            rows += (*self._facts(keys[shares.FACT]), *self._tunnels(keys[shares.TUNNEL]))
            records.delete_outdated(connection, texts)
            if rewritten := [*keys[shares.REWRITTEN]]:
                records.delete_texts(connection, rewritten)
            kinds = self._put(rows)
            held = (name for row in texts for name in row.drawers or ())
            self._drawers({*keys[shares.DRAWER], *keys[shares.PLACE], *held}, model)
            kinds += self._archives(keys[shares.ARCHIVE], keys[shares.CHUNK])
            transaction = records.transaction_id(connection)
        self.transactions.append(transaction)
        self.pushed.update(kinds)

    def _put(self, rows: Iterable[PushedRow]) -> list[str]:
        public = self._public.applied
        rows = (row._replace(body=public(row.body), drawers=public(row.drawers)) for row in rows)
        return records.put(self._server.connection, self._machine, rows)

    def _deletions(self, keys: Collection[str]) -> list[PushedRow]:
        """The server knows which of them we saved, and only those go."""
        if not keys:
            return []
        uuids, sessions = (
            {key for key in keys if tombstones.is_ours(self._ledger, kind, key)}
            for kind in (tombstones.MESSAGE, tombstones.SESSION)
        )
        rows, names = records.delete(self._server.connection, uuids, sessions)
        drawers.delete(self._server.connection, names)
        return rows

    def _messages(self, uuids: list[str]) -> Iterator[PushedRow]:
        for body in unsent.messages(self._ledger, uuids):
            home, places = body.pop("home"), body.pop("places")
            if self._wings.keys() >= set(places):
                identity = [body[key] for key in ("session_id", "agent", "uuid", "part", "text")]
                wing = self._wings.get(home) or self._wings[places[0]]
                names = [drawer["id"] for drawer in body["drawers"]]
                about = body["session_id"], body["uuid"], names
                yield PushedRow("message", key_of(*identity), wing, body, *about)

    def _notes(self, uuids: list[str]) -> Iterator[PushedRow]:
        for body in unsent.notes(self._ledger, uuids):
            if wing := self._wings.get(wings.find_wing(self._ledger, body.pop("wing"))):
                names = [drawer["id"] for drawer in body["drawers"]]
                yield PushedRow("note", key_of(body["uuid"]), wing, body, None, body["uuid"], names)

    def _sessions(self, names: Collection[str]) -> Iterator[PushedRow]:
        """A title that nobody chose repeats the first prompt, so it goes only if that may."""
        for body in unsent.sessions(self._ledger, names):
            name, is_whole = body["session_id"], self._wings.keys() >= {*body.pop("places")}
            if (
                not (body.pop("opens_with_ours") and is_whole)
                and body["title_rank"] < TitleRank.CHOSEN
            ):
                body |= {"title": "", "title_rank": 0}
            if wing := self._wings.get(body.pop("wing")):
                yield PushedRow("session", name, wing, body, name)
            elif not body["title"]:
                records.delete_if_empty(self._server.connection, name)

    def _places(self, names: Collection[str]) -> Iterator[PushedRow]:
        for body in unsent.places(self._ledger, names):
            if wing := self._wings.get(body.pop("wing")):
                uuid, name = body["uuid"], self._public.applied(body["id"])
                if name != body["id"]:
                    records.delete_place(self._server.connection, key_of(body["id"]))
                yield PushedRow("place", key_of(uuid or name), wing, body, None, uuid)

    def _facts(self, ids: Collection[str]) -> Iterator[PushedRow]:
        for body in unsent.facts(self._ledger, ids):
            if wing := self._wings.get(body.pop("wing")):
                yield PushedRow("fact", key_of(self._public.applied(body)), wing, body)

    def _tunnels(self, keys: Collection[str]) -> Iterator[PushedRow]:
        """Each goes under both of its wings, so that it comes with whichever is pulled last."""
        for key in keys:
            source, source_room, target, target_room = json.loads(key)
            if source in self._wings and target in self._wings:
                ends = [[self._wings[source], source_room], [self._wings[target], target_room]]
                found, name = unsent.tunnel(self._ledger, key), key_of(sorted(ends))
                if found or records.has_ours(self._server.connection, "tunnel", name):
                    body = (found or {"is_removed": True}) | {
                        f"{side}_{field}": value
                        for side, end in zip(("source", "target"), ends, strict=True)
                        for field, value in zip(("wing", "room"), end, strict=True)
                    }
                    for (wing, _), (other, _) in (ends, ends[::-1]):
                        yield PushedRow("tunnel", name, wing, body, other_wing=other)

    def _drawers(self, names: set[str], model: int | None) -> None:
        found, connection = unsent.drawers(self._ledger, names), self._server.connection
        public = self._public.applied
        sent = {*names, *map(public, names)}
        drawers.delete(connection, sent - {public(each.name) for each in found})
        ours = [each for each in found if each.wing in self._wings and not each.is_foreign]
        rows = drawers.rows_for(self._ledger, ours, self._wings, model)
        drawers.put(connection, self._machine, public(rows))

    def _archives(self, sources: Collection[str], chunks: Collection[str]) -> list[str]:
        """A source is named when its archive was rewritten, so its session's is replaced."""
        ledger, connection, kinds = self._ledger, self._server.connection, []
        paths = (unsent.path_of(ledger, int(source)) for source in sources)
        wanted = set(map(int, chunks))
        for transcript in set(map(session_files.transcript_of, paths)):
            own = unsent.chunks_of(ledger, transcript, session_files.side_folder(transcript))
            if own:
                records.delete_of_sessions(
                    connection, records.ARCHIVE, [session_files.session_of(transcript)]
                )
                wanted.update(own)
        listed = sorted(wanted) if self._archived else []
        for start in range(0, len(listed), _CHUNKS_AT_ONCE):
            rows = self._chunks(listed[start : start + _CHUNKS_AT_ONCE])
            kinds += self._put(rows)
        return kinds

    def _chunks(self, ids: list[int]) -> Iterator[PushedRow]:
        for body, data in filter(None, (unsent.chunk(self._ledger, row) for row in ids)):
            session = session_files.session_of(body["path"])
            if wing := self._archive_wing(session):
                key = key_of(self._machine, body["path"], body["version"], body["offset"])
                yield PushedRow(records.ARCHIVE, key, wing, body | spelled(data), session)

    def _archive_wing(self, session: str) -> int | None:
        """None unless all of the session is shared, since the archive has all of it."""
        for found in unsent.sessions(self._ledger, [session]):
            if found["wing"] in self._archived and self._wings.keys() >= {*found["places"]}:
                return self._wings[found["wing"]]
        return None
