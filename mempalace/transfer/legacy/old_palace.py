"""Reads a whole palace of MemPalace 3.x as the records of an export."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from mempalace.agents.reading import json_stream
from mempalace.agents.reading.json_line import UnreadableRecord
from mempalace.core import clock, encoding, platform
from mempalace.core.config import Config
from mempalace.core.errors import NotFoundError, PalaceError, UnreadableError
from mempalace.core.files import read_json_object
from mempalace.core.json_lines import Record
from mempalace.core.progress import Progress
from mempalace.core.wording import counted
from mempalace.install import predecessor
from mempalace.store.connection import Ledger
from mempalace.text.dates import parse_period
from mempalace.transfer.legacy import databases
from mempalace.transfer.legacy.drawers import LegacyDrawers

_FACTS = "knowledge_graph.sqlite3"


@contextmanager
def open_palace(
    folder: str, given: str, extras: Sequence[str], config: Config
) -> Iterator[OldPalace]:
    """Open a 3.x palace, and find the folders that may hold its facts, tunnels and identity."""
    if absent := [extra for extra in extras if not os.path.isdir(extra)]:
        raise NotFoundError(f"{absent[0]} is not a folder; give the one that holds {_FACTS}.")
    path = platform.join(folder, predecessor.DATABASE_NAME)
    name = None
    with suppress(PalaceError):
        settings = read_json_object(platform.join(os.path.dirname(folder), "config.json"))
        name = settings.get("collection_name")
    with databases.open_unchanged(path) as database:
        with databases.explaining_errors(path):
            collection = databases.Collection(database, str(name or "mempalace_drawers"))
        side_folders = predecessor.side_folders(folder, given, extras, config)
        yield OldPalace(folder, collection, side_folders, config)


class OldPalace:
    """An open palace of MemPalace 3.x. Reading its records also collects `warnings`."""

    def __init__(
        self, folder: str, collection: databases.Collection, side_folders: list[str], config: Config
    ) -> None:
        self.folder = folder
        self.warnings: list[str] = []
        self._collection = collection
        self._side_folders = side_folders
        self._config = config
        self._modified = clock.modified(os.stat(platform.join(folder, predecessor.DATABASE_NAME)))

    def records(self, ledger: Ledger, progress: Progress) -> Iterator[Record | UnreadableRecord]:
        """Yield the records of the palace's drawers, facts, tunnels and identity."""
        if self._collection.queue_is_damaged:
            yield UnreadableRecord("the queue of unfinished writes, which is damaged")
        drawers = LegacyDrawers(self._collection, ledger, self._config, self._modified)
        yield from drawers.records(progress)
        if drawers.left_out:
            self.warnings.append(
                f"Left out {counted(drawers.left_out, 'drawer')} of sessions in which you have "
                "forgotten something, since they may repeat it."
            )
        for path in self._side_files(_FACTS):
            try:
                yield from self._fact_records(path)
            except (UnreadableError, KeyError):
                yield UnreadableRecord(f"the facts in {path}, which is damaged")
        if not self._side_files(_FACTS):
            self.warnings.append(
                f"Found no {_FACTS}; if there were facts, name its folder with --extras."
            )
        for path in self._side_files("tunnels.json"):
            yield from self._tunnel_records(path)
        if identities := self._side_files("identity.txt"):
            with open(identities[0], "rb") as file:
                yield {"type": "identity", "text": encoding.as_text(file.read())}

    def _side_files(self, name: str) -> list[str]:
        """Find the files of this name, such as tunnels.json, in and around the 3.x palace."""
        paths = (platform.join(folder, name) for folder in self._side_folders)
        return list(filter(os.path.isfile, paths))

    def _fact_records(self, path: str) -> Iterator[Record]:
        """Yield a fact for each triple in a 3.x graph, and for each property of its entities."""
        with databases.explaining_errors(path), databases.open_unchanged(path) as database:
            for row in databases.triples(database):
                cited = {
                    "source_drawer": row.get("source_drawer_id"),
                    "source_file": row.get("source_file"),
                }
                yield (
                    self._fact_record(row["subject"], row["predicate"], row["object"], row) | cited
                )
            # Here an entity is only a name, so what else was known of one becomes facts.
            for row in databases.entities(database):
                traits = {"is_a": row["type"]} if row.get("type") not in (None, "unknown") else {}
                with suppress(ValueError, TypeError):
                    traits |= json.loads(row.get("properties") or "{}")
                for trait, value in traits.items():
                    if value not in (None, ""):
                        spelled = value if isinstance(value, str) else json.dumps(value)
                        yield self._fact_record(row["name"], trait, spelled, row)

    def _fact_record(self, subject: str, predicate: str, thing: str, row: Record) -> Record:
        """Build the export record of a 3.x fact. An end date includes that day, as in 3.x."""
        recorded = clock.parse(row.get("extracted_at") or row.get("created_at")) or self._modified
        fact: Record = {"type": "fact", "subject": subject, "predicate": predicate, "object": thing}
        for key, column in (("starts", "valid_from"), ("ends", "valid_to")):
            if value := row.get(column):
                try:
                    period = parse_period(str(value))
                    fact[key] = clock.to_iso(period.end if key == "ends" else period.start)
                except PalaceError:
                    fact[key] = clock.to_iso(recorded) if key == "ends" else None
                    self.warnings.append(f'"{value}", in a fact about {subject}, is not a date.')
        return fact | {"recorded": clock.to_iso(recorded)}

    def _tunnel_records(self, path: str) -> Iterator[Record | UnreadableRecord]:
        """Yield an export record for each link between rooms that was made by hand in 3.x."""
        with open(path, "rb") as file:
            for tunnel in json_stream.json_values(file):
                if isinstance(tunnel, UnreadableRecord):
                    yield tunnel
                elif isinstance(tunnel, dict) and tunnel.get("kind", "explicit") == "explicit":
                    created = clock.parse(tunnel.get("created_at")) or self._modified
                    record = {"type": "tunnel", "label": tunnel.get("label")}
                    for side in ("source", "target"):
                        end = tunnel[side] if isinstance(tunnel.get(side), dict) else {}
                        record |= {f"{side}_{key}": end.get(key) for key in ("wing", "room")}
                        record[f"{side}_drawer"] = end.get("drawer_id")
                    yield record | {"created": clock.to_iso(created)}
