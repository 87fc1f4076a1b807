"""Other ids for the drawers whose own must not leave the machine.

A drawer's id is a digest of its first message as it was saved. Once some of that is masked or
deleted, the id would confirm a guess at it.
"""

import re
from collections.abc import Iterable
from typing import TypeVar, cast

from mempalace.store import former_drawers, keywords, tombstones
from mempalace.store.connection import LISTED, Ledger, id_list
from mempalace.store.texts import drawers_holding, messages_held_by, opening_message, pieces_of

T = TypeVar("T")

# A word of 8 to 16 hex digits. Testing for its start after the first digit makes it twice as fast.
_ID_OR_ITS_START = r"[0-9a-f](?<!\w.)[0-9a-f]{7,15}\b"
_GONE = "0" * 16


class Aliases:
    """Replaces the ids of certain drawers with their aliases, in records that leave the machine."""

    def __init__(self, ledger: Ledger, names: Iterable[str]) -> None:
        self._aliases = {name: _alias(ledger, name) for name in names}
        self._by_start = {name[:8]: name for name in self._aliases}

    def applied(self, value: T) -> T:
        """Copy a record, replacing drawer ids with their aliases, also inside its text."""
        return cast(T, self._applied(value)) if self._aliases else value

    def _applied(self, value: object) -> object:
        """Replace drawer ids with their aliases in a JSON value, at any depth."""
        if isinstance(value, str):
            return self._aliases.get(value) or re.sub(_ID_OR_ITS_START, self._quoted, value)
        if isinstance(value, dict):
            return {key: self._applied(each) for key, each in value.items()}
        return [self._applied(each) for each in value] if isinstance(value, list) else value

    def _quoted(self, match: re.Match[str]) -> str:
        """Return the alias for a matched drawer id, shortened alike, or else the match."""
        name = self._by_start.get(match[0][:8], "")
        return self._aliases[name][: len(match[0])] if name.startswith(match[0]) else match[0]


def add(ledger: Ledger, message: int) -> None:
    """Give a masked message's drawers stand-in ids, for use in exports and on a server.

    The real id is a hash of the unmasked text. A stand-in also opens the drawer in this palace.
    """
    query = """SELECT f.name FROM former_drawers f JOIN messages m USING (uuid, part)
               WHERE m.id = ?"""
    names = [name for (name,) in ledger.execute(query, (message,))]
    query = "SELECT uuid, part FROM messages WHERE id = ?"
    uuid, part = ledger.execute(query, (message,)).fetchone()
    position = 0
    for piece in pieces_of(ledger, message):
        if piece.start == 0:
            alias = _alias(ledger, piece.drawer_id)
            former_drawers.add(ledger, alias, uuid, part, position)
            names = [each for each in (*names, piece.drawer_id) if each != alias]
        position += len(piece.text)
    tombstones.add(ledger, tombstones.MASKED, names)


def for_server(ledger: Ledger) -> Aliases:
    """Collect the stand-in ids under which masked drawers are sent to a server.

    An edited drawer keeps its id, so that others know what it replaces.
    """
    return Aliases(ledger, tombstones.keys_of(ledger, tombstones.MASKED))


def for_export(ledger: Ledger) -> Aliases:
    """Collect the stand-in ids under which masked, edited and deleted drawers are exported.

    A drawer that began with the end of a long deleted message keeps its id, which nobody can guess.
    """
    query = """SELECT key FROM tombstones WHERE kind = ? OR kind = ?
               AND NOT EXISTS (SELECT 1 FROM drawers WHERE name = key AND session)"""
    rows = ledger.execute(query, (tombstones.MASKED, tombstones.DRAWER)).fetchall()
    if tombstones.keys_of(ledger, tombstones.SECRET):  # a palace may have masks but no such list
        masked = keywords.drawers_containing(ledger, "[REDACTED:forgotten]")
        query = f"""SELECT d.name FROM {messages_held_by(LISTED)} held
                    CROSS JOIN drawers d ON d.id IN {drawers_holding("held.message")}
                    WHERE {opening_message("d.id")} = held.message"""
        rows += ledger.execute(query, (id_list(masked),))
    return Aliases(ledger, [name for (name,) in rows])


def _alias(ledger: Ledger, name: str) -> str:
    """Make a drawer's stand-in id from its position in its message, the same in every palace."""
    query = f"""SELECT m.uuid, m.part,
                       (SELECT count(*) FROM {drawers_holding("m.id")} WHERE drawer < d.id)
                FROM drawers d JOIN messages m ON m.id = {opening_message("d.id")}
                WHERE d.name = ?"""
    place = ledger.execute(query, (name,)).fetchone()
    return tombstones.text_key(str(place))[:16] if place else _GONE
