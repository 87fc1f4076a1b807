"""Writes docs/schema.sql, which shows the current tables: python -m tests.support.schema"""

import re

from mempalace.store.opening import open_in_memory
from tests.support.running import ROOT

PATH = ROOT / "docs/schema.sql"
HEADING = """\
-- The ledger's tables and indexes, as all migrations together leave them. Triggers are left out.
-- This file is generated: change mempalace/store/migrations, then run
-- `python -m tests.support.schema`.
"""


def current():
    query = """SELECT type, sql FROM sqlite_schema
               WHERE sql NOT NULL AND type != 'trigger' AND name NOT GLOB '*keywords_*'
               AND name != 'sqlite_sequence'
               ORDER BY tbl_name, type = 'index', name"""
    with open_in_memory() as ledger:
        definitions = ledger.execute(query).fetchall()
    text = HEADING
    for kind, sql in definitions:
        text += f"{sql};\n" if kind == "index" else f"\n{_with_added_columns_apart(sql)};\n"
    return text


def _with_added_columns_apart(sql):
    """SQLite appends each added column to the line with the table's closing bracket."""
    head, is_altered, added = sql.partition("\n, ")
    if not is_altered:
        return sql
    head = re.sub(r"( +--.*)?\Z", r",\1", head, count=1)
    columns = added.removesuffix(")").replace(", ", ",\n    ")
    return f"{head}\n    {columns}\n)"


if __name__ == "__main__":
    PATH.write_text(current())
