"""Masks the stored text that lies outside drawers, such as titles, paths and facts."""

import json
from collections.abc import Callable, Iterator
from typing import NamedTuple

from mempalace.conversation import tool_input
from mempalace.store import features
from mempalace.store.connection import Ledger, raw

# Text outside drawers. Ids, and the paths by which files are found, stay.
_STORE_COLUMNS = {
    "sessions": ("title",),
    "loose_titles": ("title",),
    "drawers": ("branch",),
    "notes": ("topic",),
    "call_files": ("path",),
    "calls": ("folder",),
}


class FieldChange(NamedTuple):
    """A value of one column, and the text that is to replace it."""

    table: str
    column: str
    old: str
    new: str


def message_ids(ledger: Ledger) -> list[int]:
    """List the rows of all messages that are not forgotten."""
    return [row for (row,) in ledger.execute("SELECT id FROM messages WHERE role != 'forgotten'")]


def changed_fields(ledger: Ledger, change: Callable[[str], str]) -> Iterator[FieldChange]:
    """Yield each stored value outside drawers that `change` would alter."""
    of_features = {table.name: table.text_columns for table in features.tables()}
    for table, columns in (_STORE_COLUMNS | of_features).items():
        for column in columns:
            query = f"SELECT DISTINCT {column} FROM {table} WHERE {column} NOT NULL"
            for (old,) in ledger.execute(query).fetchall():
                if (new := change(old)) != old:
                    yield FieldChange(table, column, old, new)
    for (old,) in ledger.execute("SELECT DISTINCT shape FROM calls").fetchall():
        shape = json.loads(old)
        if (masked := tool_input.masked_shape(shape, change)) != shape:
            yield FieldChange("calls", "shape", old, json.dumps(masked, separators=(",", ":")))


def rewrite_field(ledger: Ledger, field: FieldChange) -> None:
    """Replace a value wherever a column has it."""
    table, column, old, new = field
    ledger.execute(
        f"""UPDATE OR REPLACE {table} SET {column} = CAST(? AS TEXT)
            WHERE {column} = CAST(? AS TEXT)""",
        (raw(new), raw(old)),
    )
    for feature in features.all_features():
        feature.after_masking(ledger, table, column, new)


def is_part_of_an_id(ledger: Ledger, text: str) -> bool:
    """True if a text occurs within the id of any message, call or session."""
    query = """SELECT 1 FROM (SELECT uuid AS id FROM messages UNION ALL SELECT call_id FROM messages
                              UNION ALL SELECT name FROM sessions)
               WHERE instr(id, CAST(? AS TEXT)) LIMIT 1"""
    return bool(ledger.number(query, raw(text)))
