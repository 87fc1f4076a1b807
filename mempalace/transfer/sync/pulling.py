"""Reads what has changed on the server, a page at a time. A page and its cursor commit together."""

import json
from itertools import groupby
from operator import attrgetter

from mempalace.agents.reading.json_line import parse_line
from mempalace.core.config import Config
from mempalace.core.json_lines import Record
from mempalace.core.locks import give_way
from mempalace.core.progress import Progress
from mempalace.store import shares, wings
from mempalace.store.connection import Ledger
from mempalace.store.origins import Author
from mempalace.store.shares import Share
from mempalace.transfer.applier import Applier
from mempalace.transfer.records import key_of
from mempalace.transfer.sync import records
from mempalace.transfer.sync.records import PullCursor, PulledRow
from mempalace.transfer.sync.server import Server


class Puller:
    """Applies the server's changes to the shared wings of this palace."""

    def __init__(self, ledger: Ledger, server: Server, config: Config) -> None:
        self.applier = Applier(ledger, config)
        self._ledger = ledger
        self._connection = server.connection
        self._palace = config.palace
        self._person = server.person
        active = (share for share in shares.all_shares(ledger)[::-1] if share.is_active)
        self._wings = {share.server_wing: wings.wing_name(ledger, share.wing) for share in active}

    def pull(self, progress: Progress, own: list[str]) -> None:
        """Fetch and store the sync server's new records for all shared wings.

        `own` lists transactions that this palace pushed. Wings at the same cursor are pulled
        together, so that a session in two keeps its order.
        """
        now = records.snapshot(self._connection)
        groups: dict[str, list[Share]] = {}
        for share in shares.all_shares(self._ledger):
            if share.is_active:
                groups.setdefault(share.cursor, []).append(share)
        for stored, group in groups.items():
            cursor = PullCursor.parse(stored)
            if records.is_ahead(cursor, now):
                cursor = PullCursor()
            if cursor.until:  # the last pull was interrupted
                self._pull_group(group, cursor, own, progress)
                cursor = PullCursor(cursor.until)
            if (
                self._pull_group(group, cursor._replace(until=now), own, progress)
                or len(groups) > 1
            ):
                with self._ledger.writing():
                    self._save_cursor(group, PullCursor(now))

    def _pull_group(
        self, group: list[Share], cursor: PullCursor, own: list[str], progress: Progress
    ) -> bool:
        """Fetch and store new records for wings that are at the same cursor. False if none."""
        wings = [share.server_wing for share in group]
        archived = [share.server_wing for share in group if share.has_archive]
        start, count = records.count_unseen(self._connection, wings, cursor)
        cursor = cursor._replace(position=start)
        progress.start("Pulling", count)
        while count and (page := records.next_page(self._connection, wings, cursor, archived, own)):
            give_way(self._palace)
            cursor = cursor._replace(position=page[-1].position)
            with self._ledger.writing():
                self._apply_page(page)
                self._save_cursor(group, cursor)
            progress.advance(len(page))
        return bool(count)

    def _apply_page(self, page: list[PulledRow]) -> None:
        """Store a page of pulled rows, deletions first, so nothing is stored only to be deleted."""
        page = sorted(page, key=lambda row: row.kind != records.TOMBSTONE)
        batch_key = attrgetter("person", "machine", "kind", "wing")
        for (person, machine, *_), rows in groupby(page, key=batch_key):
            author = Author(person, machine, person != self._person)
            self.applier.apply(filter(None, map(self._to_record, rows)), author)

    def _to_record(self, row: PulledRow) -> Record | None:
        """Turn a pulled row into a record with local wing names. None if a wing is not shared."""
        body = parse_line(row.body.encode())
        record: Record = (body if isinstance(body, dict) else {}) | {"type": row.kind}
        if row.kind == "tunnel":
            for end in ("source_wing", "target_wing"):
                if not isinstance(record.get(end), int) or record[end] not in self._wings:
                    return None
                record[end] = self._wings[record[end]]
            record["key"] = key_of("tunnel", row.key)
        return record | {"wing": self._wings[row.wing]}

    def _save_cursor(self, group: list[Share], cursor: PullCursor) -> None:
        """Store how far these shared wings have been pulled."""
        shares.set_cursor(self._ledger, (share.wing for share in group), json.dumps(cursor))
