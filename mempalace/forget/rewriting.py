"""Changes stored text where it lies, so that drawers keep their ids and their order."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable

from mempalace.conversation import provenance, tool_input
from mempalace.digests import digest_queries
from mempalace.rules import statements
from mempalace.store import aliases, calls, drawer_packer, editing, notes, shares, tombstones
from mempalace.store.connection import Ledger, raw
from mempalace.store.texts import message_text, quotations_of, set_quotations
from mempalace.work import wing_commands

Change = Callable[[str], str]

# Text outside drawers. Ids, and the paths by which files are found, stay.
_FIELDS = {
    "sessions": ("title",),
    "loose_titles": ("title",),
    "drawers": ("branch",),
    "notes": ("topic",),
    "facts": ("subject", "predicate", "object", "subject_key", "object_key"),
    "tunnels": ("label",),
    "commits": ("subject", "branch"),
    "pull_requests": ("url",),
    "task_changes": ("subject",),
    "call_files": ("path",),
}


def message_ids(ledger: Ledger) -> list[int]:
    return [row for (row,) in ledger.execute("SELECT id FROM messages WHERE role != 'forgotten'")]


def pieces_of(ledger: Ledger, message: int) -> tuple[str, dict[int, str]]:
    """Its role, and its text in each of its drawers."""
    query = """SELECT m.role, s.drawer, t.text, s.start, s.stop FROM messages m
               JOIN spans s ON s.message = m.id JOIN drawer_texts t ON t.id = s.drawer
               WHERE m.id = ? ORDER BY s.drawer"""
    rows = ledger.execute(query, (message,)).fetchall()
    return rows[0][0] if rows else "", {row[1]: row[2][row[3] : row[4]] for row in rows}


def patches_of(ledger: Ledger, call: int) -> dict[int, str]:
    query = "SELECT id, patch FROM call_files WHERE call = ? AND patch NOT NULL"
    return {
        row: calls.stored_patch(patch, message_text(ledger, call))
        for row, patch in ledger.execute(query, (call,)).fetchall()
    }


def rewrite_message(
    ledger: Ledger, message: int, pieces: dict[int, str], patches: dict[int, str]
) -> None:
    """A patch is packed against its call's text, so the two change together."""
    old = message_text(ledger, message)
    with editing.reindexed(ledger, [*pieces]) as redone:
        for drawer, piece in pieces.items():
            _put_piece(ledger, message, drawer, piece)
    text = "".join(pieces.values())
    moved = provenance.after_masking(quotations_of(ledger, message), old, text)
    set_quotations(ledger, message, moved)
    for row, patch in patches.items():
        packed = calls.packed_patch(patch, text)
        ledger.execute("UPDATE call_files SET patch = ? WHERE id = ?", (packed, row))
    query = "UPDATE notes SET digest = ? WHERE message = ?"
    ledger.execute(query, (tombstones.text_key(text), message))
    notes.keep_important(ledger, message)
    statements.follow(ledger, message, text)
    digest_queries.drop_of(ledger, [message])
    wing_commands.clear(ledger)
    aliases.add(ledger, message)
    shares.queue_rewritten(ledger, redone)
    shares.queue_results_of(ledger, [message])


def changed_fields(ledger: Ledger, change: Change) -> Iterable[tuple[str, str, str, str]]:
    """The table, column, old and new text of each value that would change."""
    for table, columns in _FIELDS.items():
        for column in columns:
            for (old,) in ledger.execute(f"SELECT DISTINCT {column} FROM {table}").fetchall():
                if (new := change(old)) != old:
                    yield table, column, old, new
    for (old,) in ledger.execute("SELECT DISTINCT shape FROM calls").fetchall():
        if (masked := tool_input.masked_shape(shape := json.loads(old), change)) != shape:
            yield "calls", "shape", old, json.dumps(masked, separators=(",", ":"))


def rewrite_field(ledger: Ledger, table: str, column: str, old: str, new: str) -> None:
    """A fact's names have a key in lower case, which a mask of the name would not match."""
    has_key = table == "facts" and column in ("subject", "object")
    also = f", {column}_key = lower(CAST(:new AS TEXT))" * has_key
    ledger.execute(
        f"""UPDATE OR REPLACE {table} SET {column} = CAST(:new AS TEXT){also}
            WHERE {column} = CAST(:old AS TEXT)""",
        {"new": raw(new), "old": raw(old)},
    )
    if table == "facts":  # a server knows a fact by its words, so all are sent again
        shares.queue_if_sharing(ledger, shares.REWRITTEN, shares.FACT)


def is_part_of_an_id(ledger: Ledger, text: str) -> bool:
    query = """SELECT 1 FROM (SELECT uuid AS id FROM messages UNION ALL SELECT call_id FROM messages
                              UNION ALL SELECT name FROM sessions)
               WHERE instr(id, CAST(? AS TEXT)) LIMIT 1"""
    return bool(ledger.number(query, raw(text)))


def _put_piece(ledger: Ledger, message: int, drawer: int, piece: str) -> None:
    kind, text, typed, start, stop = ledger.execute(
        """SELECT d.kind, t.text, d.prompt_length, s.start, s.stop FROM spans s
           JOIN drawers d ON d.id = s.drawer JOIN drawer_texts t ON t.id = d.id
           WHERE s.message = ? AND s.drawer = ?""",
        (message, drawer),
    ).fetchone()
    growth = len(piece) - (stop - start)
    ledger.execute(
        """UPDATE spans SET start = start + iif(start > :start, :growth, 0), stop = stop + :growth
           WHERE drawer = :drawer AND start >= :start""",
        {"start": start, "growth": growth, "drawer": drawer},
    )
    typed += growth * (typed >= stop)
    drawer_packer.write_text(ledger, drawer, kind, text[:start] + piece + text[stop:], typed)
