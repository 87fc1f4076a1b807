"""A palace of MemPalace 3.x, as the records of an export."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from mempalace.agents.reading import json_stream
from mempalace.agents.reading.json_line import Unread
from mempalace.core import clock, encoding, json_lines, platform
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
def opened(folder: str, given: str, extras: Sequence[str], config: Config) -> Iterator[OldPalace]:
    if absent := [extra for extra in extras if not os.path.isdir(extra)]:
        raise NotFoundError(f"{absent[0]} is not a folder; give the one that holds {_FACTS}.")
    path, name = platform.join(folder, predecessor.DRAWERS), None
    with suppress(PalaceError):
        settings = read_json_object(platform.join(os.path.dirname(folder), "config.json"))
        name = settings.get("collection_name")
    with databases.opened(path) as database:
        with databases.explained(path):
            collection = databases.Collection(database, str(name or "mempalace_drawers"))
        sides = predecessor.side_folders(folder, given, extras, config)
        yield OldPalace(folder, collection, sides, config)


class OldPalace:
    def __init__(
        self, folder: str, collection: databases.Collection, sides: list[str], config: Config
    ) -> None:
        self.folder = folder
        self.warnings: list[str] = []
        self._collection = collection
        self._sides = sides
        self._config = config
        self._modified = clock.modified(os.stat(platform.join(folder, predecessor.DRAWERS)))

    def records(self, ledger: Ledger, progress: Progress) -> Iterator[Record | Unread]:
        if self._collection.queue_is_damaged:
            yield Unread("the queue of unfinished writes, which is damaged")
        drawers = LegacyDrawers(self._collection, ledger, self._config, self._modified)
        yield from drawers.records(progress)
        if drawers.left_out:
            self.warnings.append(
                f"Left out {counted(drawers.left_out, 'drawer')} of sessions in which you have "
                "forgotten something, since they may repeat it."
            )
        for path in self._found(_FACTS):
            try:
                yield from self._facts(path)
            except (UnreadableError, KeyError):
                yield Unread(f"the facts in {path}, which is damaged")
        if not self._found(_FACTS):
            self.warnings.append(
                f"Found no {_FACTS}; if there were facts, name its folder with --extras."
            )
        for path in self._found("tunnels.json"):
            yield from self._tunnels(path)
        for path in self._found("identity.txt")[:1]:
            with open(path, "rb") as file:
                yield {"type": "identity", "text": encoding.as_text(file.read())}

    def _found(self, name: str) -> list[str]:
        return [*filter(os.path.isfile, (platform.join(folder, name) for folder in self._sides))]

    def _facts(self, path: str) -> Iterator[Record]:
        with databases.explained(path), databases.opened(path) as database:
            for row in databases.triples(database):
                cited = {
                    "source_drawer": row.get("source_drawer_id"),
                    "source_file": row.get("source_file"),
                }
                yield self._fact(row["subject"], row["predicate"], row["object"], row) | cited
            # Here an entity is only a name, so what else was known of one becomes facts.
            for row in databases.entities(database):
                traits = {"is_a": row["type"]} if row.get("type") not in (None, "unknown") else {}
                with suppress(ValueError, TypeError):
                    traits |= json.loads(row.get("properties") or "{}")
                for trait, value in traits.items():
                    if value not in (None, ""):
                        spelled = value if isinstance(value, str) else json.dumps(value)
                        yield self._fact(row["name"], trait, spelled, row)

    def _fact(self, subject: str, predicate: str, thing: str, row: json_lines.Record) -> Record:
        """Both programs count an end that is a date as that whole day."""
        recorded = clock.parse(row.get("extracted_at") or row.get("created_at")) or self._modified
        fact: Record = {"type": "fact", "subject": subject, "predicate": predicate, "object": thing}
        for key, column, side in (("starts", "valid_from", 0), ("ends", "valid_to", 1)):
            if value := row.get(column):
                try:
                    fact[key] = clock.to_iso(parse_period(str(value))[side])
                except PalaceError:
                    fact[key] = clock.to_iso(recorded) if side else None
                    self.warnings.append(f'"{value}", in a fact about {subject}, is not a date.')
        return fact | {"recorded": clock.to_iso(recorded)}

    def _tunnels(self, path: str) -> Iterator[Record | Unread]:
        """The other kinds were derived, and the graph of rooms has them anyway."""
        with open(path, "rb") as file:
            for tunnel in json_stream.json_values(file):
                if isinstance(tunnel, Unread):
                    yield tunnel
                elif isinstance(tunnel, dict) and tunnel.get("kind", "explicit") == "explicit":
                    created = clock.parse(tunnel.get("created_at")) or self._modified
                    record = {"type": "tunnel", "label": tunnel.get("label")}
                    for side in ("source", "target"):
                        end = tunnel[side] if isinstance(tunnel.get(side), dict) else {}
                        record |= {f"{side}_{key}": end.get(key) for key in ("wing", "room")}
                        record[f"{side}_drawer"] = end.get("drawer_id")
                    yield record | {"created": clock.to_iso(created)}
