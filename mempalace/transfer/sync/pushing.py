"""Sends what the outbox names, as it is now. Sending it twice changes nothing."""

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
from mempalace.transfer.records import encode_bytes, key_of
from mempalace.transfer.sync import drawers, records, search_indexes, unsent
from mempalace.transfer.sync.records import PushedRow
from mempalace.transfer.sync.server import Server

_CHANGES_AT_ONCE = 400
_CHUNKS_AT_ONCE = 20
_TRIES = 3


class Pusher:
    """Sends the outbox to the server. `transactions` lists the ids of those it has committed."""

    def __init__(self, ledger: Ledger, server: Server, config: Config) -> None:
        self.pushed: Counter[str] = Counter()
        self.transactions: list[str] = []
        self._ledger = ledger
        self._server = server
        self._public = aliases.for_server(ledger)
        self._machine = label(config.machine)
        active = [share for share in shares.all_shares(ledger) if share.is_active]
        self._wings = {share.wing: share.server_wing for share in active}
        self._archived = {share.wing for share in active if share.has_archive}

    def push(self, progress: Progress) -> None:
        """Send all queued changes to the sync server in batches, dequeuing each batch once sent."""
        ledger, model = self._ledger, self._register_model()
        count = shares.count_waiting(ledger)
        progress.start("Pushing", count)
        search_indexes.drop_if_large_push(self._server.connection, count)
        while changes := shares.waiting(ledger, _CHANGES_AT_ONCE):
            keys: defaultdict[str, dict[str, None]] = defaultdict(dict)
            for _, kind, key in changes:
                keys[kind][key] = None
            for left in reversed(range(_TRIES)):
                try:
                    self._send_batch(keys, model)
                    break
                except errors.DeadlockDetected:  # with another machine of the same person
                    if not left:
                        raise
            with ledger.writing():
                shares.mark_sent(ledger, changes[-1][0])
            progress.advance(len(changes))

    def _register_model(self) -> int | None:
        """Register this palace's embedding model, if any, on the server, and return its id."""
        spaces = vectors.spaces(self._ledger)
        if not (spaces and self._wings):
            return None
        space = spaces[-1]
        if not (space.model and space.probe):
            return None
        return self._server.add_model(space.model, space.probe, space.baseline)

    def _send_batch(self, keys: defaultdict[str, dict[str, None]], model: int | None) -> None:
        """Send one batch of queued changes to the sync server, in one transaction."""
        ledger, connection = self._ledger, self._server.connection
        with ledger.snapshot(), connection.transaction():
            self._public = aliases.for_server(ledger)
            rows = self._delete_forgotten(keys[shares.DELETION])
            # A drawer may have been moved here from a wing that is not shared.
            uuids = list(keys[shares.MESSAGE] | keys[shares.REWRITTEN])
            uuids += unsent.messages_in(ledger, keys[shares.PLACE])
            texts = [*self._message_rows(uuids), *self._note_rows(uuids)]
            partly_forgotten = (row.body["session"] for row in rows)
            sessions = {*keys[shares.SESSION], *partly_forgotten, *(row.session for row in texts)}
            rows += texts
            rows += self._session_rows([name for name in sessions if name])
            rows += self._place_rows(keys[shares.PLACE])
            if shares.FACT in keys[shares.REWRITTEN]:
                keys[shares.FACT] |= dict.fromkeys(unsent.fact_ids(ledger))
                records.delete_facts(connection, self._machine, list(self._wings.values()))
            rows += (*self._fact_rows(keys[shares.FACT]), *self._tunnel_rows(keys[shares.TUNNEL]))
            records.delete_outdated(connection, texts)
            if rewritten := list(keys[shares.REWRITTEN]):
                records.delete_texts(connection, rewritten)
            kinds = self._put(rows)
            held = (name for row in texts for name in row.drawers or ())
            self._send_drawers({*keys[shares.DRAWER], *keys[shares.PLACE], *held}, model)
            kinds += self._send_archives(keys[shares.ARCHIVE], keys[shares.CHUNK])
            transaction = records.transaction_id(connection)
        self.transactions.append(transaction)
        self.pushed.update(kinds)

    def _put(self, rows: Iterable[PushedRow]) -> list[str]:
        """Write rows to the server, and list the kind of each that was added or replaced.

        Drawer ids that could reveal masked or deleted text are replaced by aliases.
        """
        public = self._public.applied
        rows = (row._replace(body=public(row.body), drawers=public(row.drawers)) for row in rows)
        return records.put(self._server.connection, self._machine, rows)

    def _delete_forgotten(self, keys: Collection[str]) -> list[PushedRow]:
        """Delete on the server what we saved and have since forgotten, and return tombstones."""
        if not keys:
            return []
        uuids, sessions = (
            {key for key in keys if tombstones.is_ours(self._ledger, kind, key)}
            for kind in (tombstones.MESSAGE, tombstones.SESSION)
        )
        rows, names = records.delete(self._server.connection, uuids, sessions)
        drawers.delete(self._server.connection, names)
        return rows

    def _message_rows(self, uuids: list[str]) -> Iterator[PushedRow]:
        """Build the server rows for the given messages, skipping any not wholly in shared wings."""
        for body in unsent.messages(self._ledger, uuids):
            home, places = body.pop("home"), body.pop("places")
            if self._wings.keys() >= set(places):
                identity = [body[key] for key in ("session_id", "agent", "uuid", "part", "text")]
                wing = self._wings.get(home) or self._wings[places[0]]
                names = [drawer["id"] for drawer in body["drawers"]]
                session, uuid = body["session_id"], body["uuid"]
                yield PushedRow("message", key_of(*identity), wing, body, session, uuid, names)

    def _note_rows(self, uuids: list[str]) -> Iterator[PushedRow]:
        """Build the server rows for the given notes, skipping any outside the shared wings."""
        for body in unsent.notes(self._ledger, uuids):
            if wing := self._wings.get(wings.find_wing(self._ledger, body.pop("wing"))):
                names = [drawer["id"] for drawer in body["drawers"]]
                yield PushedRow("note", key_of(body["uuid"]), wing, body, None, body["uuid"], names)

    def _session_rows(self, names: Collection[str]) -> Iterator[PushedRow]:
        """Build the server rows for shared sessions, and delete emptied sessions from the server.

        An automatic title repeats the first prompt, so it is sent only if that prompt is shared.
        """
        for body in unsent.sessions(self._ledger, names):
            name = body["session_id"]
            is_whole = self._wings.keys() >= set(body.pop("places"))
            is_prompt_shared = body.pop("opens_with_ours") and is_whole
            if not is_prompt_shared and body["title_rank"] < TitleRank.CHOSEN:
                body |= {"title": "", "title_rank": 0}
            if wing := self._wings.get(body.pop("wing")):
                yield PushedRow("session", name, wing, body, name)
            elif not body["title"]:
                records.delete_session_if_empty(self._server.connection, name)

    def _place_rows(self, names: Collection[str]) -> Iterator[PushedRow]:
        """Build the rows that say to which wing and room these drawers were moved."""
        for body in unsent.places(self._ledger, names):
            if wing := self._wings.get(body.pop("wing")):
                uuid, name = body["uuid"], self._public.applied(body["id"])
                if name != body["id"]:
                    records.delete_place(self._server.connection, key_of(body["id"]))
                yield PushedRow("place", key_of(uuid or name), wing, body, None, uuid)

    def _fact_rows(self, ids: Collection[str]) -> Iterator[PushedRow]:
        """Build the server rows for the given facts, skipping any outside the shared wings."""
        for body in unsent.facts(self._ledger, ids):
            if wing := self._wings.get(body.pop("wing")):
                yield PushedRow("fact", key_of(self._public.applied(body)), wing, body)

    def _tunnel_rows(self, keys: Collection[str]) -> Iterator[PushedRow]:
        """Build two server rows for each changed link between rooms, one under each of its wings.

        That way the link arrives with whichever wing is pulled last.
        """
        for key in keys:
            source, source_room, target, target_room = json.loads(key)
            if source not in self._wings or target not in self._wings:
                continue
            source, target = self._wings[source], self._wings[target]
            name = key_of(sorted([[source, source_room], [target, target_room]]))
            found = unsent.tunnel(self._ledger, key)
            if found or records.has_ours(self._server.connection, "tunnel", name):
                body = found or {"is_removed": True}
                body |= {"source_wing": source, "source_room": source_room}
                body |= {"target_wing": target, "target_room": target_room}
                yield PushedRow("tunnel", name, source, body, other_wing=target)
                yield PushedRow("tunnel", name, target, body, other_wing=source)

    def _send_drawers(self, names: set[str], model: int | None) -> None:
        """Update these drawers in the server's search table, and delete those that are gone."""
        found, connection = unsent.drawers(self._ledger, names), self._server.connection
        public = self._public.applied
        sent = {*names, *map(public, names)}
        drawers.delete(connection, sent - {public(each.name) for each in found})
        ours = [each for each in found if each.wing in self._wings and not each.is_foreign]
        rows = drawers.build_rows(self._ledger, ours, self._wings, model)
        drawers.put(connection, self._machine, public(rows))

    def _send_archives(self, sources: Collection[str], chunks: Collection[str]) -> list[str]:
        """Push new archive chunks, and all of any rewritten archive. Lists the rows' kinds."""
        ledger, connection = self._ledger, self._server.connection
        kinds = []
        paths = (unsent.path_of(ledger, int(source)) for source in sources)
        wanted = set(map(int, chunks))
        for transcript in set(map(session_files.transcript_of, paths)):
            own = unsent.chunks_of(ledger, transcript, session_files.side_folder(transcript))
            if own:
                session = session_files.session_of(transcript)
                records.delete_of_sessions(connection, records.ARCHIVE, [session])
                wanted.update(own)
        listed = sorted(wanted) if self._archived else []
        for start in range(0, len(listed), _CHUNKS_AT_ONCE):
            rows = self._chunk_rows(listed[start : start + _CHUNKS_AT_ONCE])
            kinds += self._put(rows)
        return kinds

    def _chunk_rows(self, ids: list[int]) -> Iterator[PushedRow]:
        """Build the server rows for archive chunks, skipping sessions whose archive is private."""
        for body, data in filter(None, (unsent.chunk(self._ledger, row) for row in ids)):
            session = session_files.session_of(body["path"])
            if wing := self._archive_wing(session):
                key = key_of(self._machine, body["path"], body["version"], body["offset"])
                yield PushedRow(records.ARCHIVE, key, wing, body | encode_bytes(data), session)

    def _archive_wing(self, session: str) -> int | None:
        """Find the server's wing for a session's archive. None unless all the session is shared."""
        for found in unsent.sessions(self._ledger, [session]):
            if found["wing"] in self._archived and self._wings.keys() >= set(found["places"]):
                return self._wings[found["wing"]]
        return None
