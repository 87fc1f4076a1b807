"""Stores sessions' titles, whoever made them."""

from mempalace.conversation.messages import Title, TitleRank
from mempalace.store.connection import Ledger, raw

ROOM = 80  # for a prompt's sentences; its first may be longer, so that it stays whole
LONGEST = 200

_PLAN_LEAD = "Implement the following plan"


def set_title(ledger: Ledger, title: Title, force: bool = False) -> None:
    """Give a session a title, unless it has one from a better source and `force` is off.

    A title that identifies its session only by a message waits until that message is saved.
    """
    text = _one_line(title.text)
    if text.startswith(_PLAN_LEAD):  # the client names a fork after its first prompt
        return
    if title.leaf_uuid:
        ledger.execute("INSERT OR REPLACE INTO loose_titles VALUES (?, ?)", (title.leaf_uuid, text))
        return
    ledger.execute(
        """INSERT INTO sessions (name, title, title_rank) VALUES (?, CAST(? AS TEXT), ?)
           ON CONFLICT (name) DO UPDATE SET title = excluded.title, title_rank = excluded.title_rank
           WHERE excluded.title_rank >= title_rank OR ?""",
        (title.session_id, raw(text), title.rank, force),
    )


def withdraw(ledger: Ledger, session_name: str, text: str) -> None:
    """Remove a session's title if the agent generated it and it equals this text."""
    query = """UPDATE sessions SET title = '', title_rank = 0
               WHERE name = ? AND title = CAST(? AS TEXT) AND title_rank = ?"""
    ledger.execute(query, (session_name, raw(_one_line(text)), TitleRank.GENERATED))


def needs_title(ledger: Ledger, session: int) -> bool:
    """True if a session needs a title: it has none, one of ours, or the opening words of a plan."""
    query = "SELECT 1 FROM sessions WHERE id = ? AND (title_rank <= ? OR instr(title, ?) = 1)"
    return bool(ledger.number(query, session, TitleRank.DERIVED, _PLAN_LEAD))


def is_title_of(ledger: Ledger, session: int, text: str) -> bool:
    """True if this text, shortened as a title would be, is the session's title."""
    query = "SELECT 1 FROM sessions WHERE id = ? AND title = CAST(? AS TEXT)"
    return bool(ledger.number(query, session, raw(_one_line(text))))


def has_session_with_prefixes(ledger: Ledger, session_start: str, title_start: str) -> bool:
    """True if some session has an id and a title that begin with these two prefixes."""
    query = """SELECT 1 FROM sessions WHERE name >= ? AND name < ? AND title != ''
               AND instr(title, CAST(? AS TEXT)) = 1"""
    return bool(ledger.number(query, session_start, f"{session_start}\U0010ffff", raw(title_start)))


def attach_loose_titles(ledger: Ledger) -> None:
    """Assign the titles that identify their session only by a message, once that is saved.

    Old clients wrote a session's title into another session's file, which may be mined first.
    """
    found = ledger.execute(
        """SELECT l.leaf_uuid, l.title, s.name FROM loose_titles l
           CROSS JOIN messages m ON m.uuid = l.leaf_uuid
           JOIN entries e ON e.message = m.id
           JOIN threads t ON t.id = e.thread
           JOIN sessions s ON s.id = t.session
           ORDER BY m.timestamp"""
    ).fetchall()
    if found:
        with ledger.writing():
            for leaf_uuid, text, session_id in found:
                set_title(ledger, Title(text, TitleRank.GENERATED, session_id))
                ledger.execute("DELETE FROM loose_titles WHERE leaf_uuid = ?", (leaf_uuid,))


def _one_line(text: str) -> str:
    """Shorten text to one line of at most `LONGEST` characters."""
    line = " ".join(text[: LONGEST * 20].split())
    if len(line) <= LONGEST:
        return line
    return (line[:LONGEST].rpartition(" ")[0] or line[: LONGEST - 1]) + "…"


def clear_unless_chosen(ledger: Ledger, session: int) -> None:
    """Remove a session's title, unless the user chose it."""
    query = "UPDATE sessions SET title = '', title_rank = 0 WHERE id = ? AND title_rank < ?"
    ledger.execute(query, (session, TitleRank.CHOSEN))
