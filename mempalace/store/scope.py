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
        """Build the condition on anything that `origins` knows, given SQL for its key there."""
        if self.teammates:
            return "1"
        return f"NOT EXISTS (SELECT 1 FROM origins WHERE key = {key} AND is_foreign)"

    def message(self, alias: str = "m") -> str:
        """Build the condition that a message's author is visible."""
        return self.key(f"{alias}.uuid")

    def session(self, alias: str = "s") -> str:
        """Build the condition that the person who began a session is visible."""
        return self.key(f"{alias}.name")

    def title(self, session: str) -> str:
        """Build the condition on a session's title, which may repeat its first message."""
        return self.key(
            f"""(SELECT m.uuid FROM threads t JOIN entries e ON e.thread = t.id
                 JOIN messages m ON m.id = e.message WHERE t.session = {session} AND t.agent = ''
                 ORDER BY e.id LIMIT 1)"""
        )

    def entry(self, alias: str = "e") -> str:
        """Build the condition that a message's place in a thread is visible."""
        return "1" if self.rewound else f"NOT {alias}.is_rewound"

    def drawer(self, alias: str = "d") -> str:
        """Build the condition that all of a drawer is visible."""
        conditions = []
        if not self.teammates:
            conditions.append(f"NOT {alias}.is_foreign")
        if not self.superseded:
            conditions.append(f"NOT {alias}.superseded")
        return " AND ".join(conditions) or "1"


OWN = Scope()  # for what an agent is told unasked
TEAM = Scope(teammates=True)  # for what a user asks to see
EVERYTHING = Scope(teammates=True, rewound=True, superseded=True)  # for deleting and exporting
