"""Decides whose text a query may see. Every query that picks text for a reader takes a `Scope`."""

from typing import NamedTuple


class Scope(NamedTuple):
    """The kinds of text that are visible, beyond the user's own current words.

    Each method builds an SQL condition on a row, given the alias of its table.
    """

    teammates: bool = False  # what other people saved
    rewound: bool = False  # what the user went back from
    superseded: bool = False  # old versions of files, and imported copies of sessions

    def key(self, key: str) -> str:
        """Build SQL that hides an item that a teammate saved, given SQL for the item's id."""
        if self.teammates:
            return "1"
        return f"NOT EXISTS (SELECT 1 FROM origins WHERE key = {key} AND is_foreign)"

    def message(self, alias: str = "m") -> str:
        """Build SQL that hides teammates' messages, unless this scope shows them."""
        return self.key(f"{alias}.uuid")

    def session(self, alias: str = "s") -> str:
        """Build SQL that hides the sessions that teammates began, unless this scope shows them."""
        return self.key(f"{alias}.name")

    def title(self, session: str) -> str:
        """Build SQL that hides a session's title if its first message is a hidden teammate's."""
        return self.key(
            f"""(SELECT m.uuid FROM threads t JOIN entries e ON e.thread = t.id
                 JOIN messages m ON m.id = e.message WHERE t.session = {session} AND t.agent = ''
                 ORDER BY e.id LIMIT 1)"""
        )

    def entry(self, alias: str = "e") -> str:
        """Build SQL that hides the messages that the user rewound, unless this scope shows them."""
        return "1" if self.rewound else f"NOT {alias}.is_rewound"

    def drawer(self, alias: str = "d") -> str:
        """Build SQL that hides teammates' and superseded drawers, unless this scope shows them."""
        conditions = []
        if not self.teammates:
            conditions.append(f"NOT {alias}.is_foreign")
        if not self.superseded:
            conditions.append(f"NOT {alias}.superseded")
        return " AND ".join(conditions) or "1"


def visible_from(entry: str) -> str:
    """Build SQL that is true if the entry `e` was part of the conversation at another entry.

    Rewound messages count only if the other entry, given as SQL for its row, was rewound too.
    """
    return f"e.is_rewound <= (SELECT is_rewound FROM entries WHERE id = {entry})"


OWN = Scope()  # for what an agent is told unasked
TEAM = Scope(teammates=True)  # for what a user asks to see
EVERYTHING = Scope(teammates=True, rewound=True, superseded=True)  # for deleting and exporting
