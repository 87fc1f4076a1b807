"""Conditions on drawers, as SQL."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence

from mempalace.core.tuples import NamedTuple
from mempalace.ledger.file.connection import Ledger, id_list


class Where(NamedTuple):
    """SQL about the drawer `d`, and its parameters. False if it lets every drawer through."""

    sql: str = "1"
    parameters: tuple[object, ...] = ()
    is_selective: bool = False

    def __bool__(self) -> bool:
        return self.sql != "1"

    def and_(self, sql: str, *parameters: object) -> Where:
        return Where(f"{self.sql} AND ({sql})", self.parameters + parameters, True)

    def during(self, periods: Sequence[tuple[int, int]]) -> Where:
        either = " OR ".join(["d.timestamp >= ? AND d.timestamp < ?"] * len(periods))
        return self.and_(either, *(bound for period in periods for bound in period))

    def in_wing(self, wing: int) -> Where:
        """With what its sessions share with a fork's parent."""
        return self.and_(
            """d.wing = ? OR NOT d.room_is_chosen AND d.id IN (SELECT drawer FROM sessions s
               JOIN borrowed b ON b.session = s.id WHERE s.wing = ?)""",
            wing,
            wing,
        )

    def current_only(self) -> Where:
        """This leaves out too few drawers to count as a filter."""
        return self.and_("NOT d.superseded")._replace(is_selective=self.is_selective)

    def speech_only(self) -> Where:
        return self.and_("d.kind = 'speech'")


def all_ids(ledger: Ledger, condition: Where) -> list[int]:
    query = f"SELECT json_group_array(d.id) FROM drawers d WHERE {condition.sql}"
    ids: list[int] = json.loads(ledger.execute(query, condition.parameters).fetchone()[0])
    return ids


def keep(ledger: Ledger, ids: Iterable[int], condition: Where) -> list[int]:
    """Those of `ids` that meet the condition, in their order."""
    query = f"""SELECT d.id FROM json_each(?) j CROSS JOIN drawers d ON d.id = j.value
                WHERE {condition.sql} ORDER BY j.key"""
    return [row[0] for row in ledger.execute(query, (id_list(ids), *condition.parameters))]


def most_important(ledger: Ledger, condition: Where, limit: int) -> list[int]:
    query = f"""SELECT d.id FROM drawers d WHERE {condition.sql}
                ORDER BY d.kind = 'speech' DESC, d.importance DESC, d.timestamp DESC LIMIT ?"""
    return [row[0] for row in ledger.execute(query, (*condition.parameters, limit))]
