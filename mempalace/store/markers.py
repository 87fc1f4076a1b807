"""A few numbers about the palace as a whole, kept in the table `markers`."""

from collections.abc import Iterable

from mempalace.store.connection import Ledger, raw

# A marker "underived FIRST" has the last message of a run that begins with the row FIRST.
_UNDERIVED = "name GLOB 'underived *'"


def emptied_at(ledger: Ledger) -> int:
    """Read when `nuke` emptied the palace. It is 0 if it never did, or a mine has refilled it."""
    return ledger.number("SELECT value FROM markers WHERE name = 'emptied'")


def set_emptied(ledger: Ledger, time: int) -> None:
    """Record when `nuke` emptied the palace, or 0 once it is refilled."""
    ledger.execute("REPLACE INTO markers VALUES ('emptied', ?)", (time,))


def deletion_count(ledger: Ledger) -> int:
    """Read the number of deletions so far, so a save can tell if one happened meanwhile."""
    return ledger.number("SELECT value FROM markers WHERE name = 'deletions'")


def count_deletion(ledger: Ledger) -> None:
    """Add one to the number of deletions, and have the language of the talk judged again."""
    set_english_until(ledger, 0)  # new drawers may take the rows of deleted ones
    ledger.execute("REPLACE INTO markers VALUES ('deletions', ?)", (deletion_count(ledger) + 1,))


def note_loss(ledger: Ledger, said: int, deleted: int) -> None:
    """Widen the recorded period in which the palace held text that is now deleted."""
    first, last = period_of_losses(ledger)
    first = min(first, said) if last else said
    ledger.execute("REPLACE INTO markers VALUES ('lost from', ?), ('lost to', ?)", (first, deleted))


def period_of_losses(ledger: Ledger) -> tuple[int, int]:
    """Read the first and last times at which the palace may have held text that is now deleted."""
    query = "SELECT value FROM markers WHERE name = ?"
    return ledger.number(query, "lost from"), ledger.number(query, "lost to")


def last_compared_entry(ledger: Ledger) -> int:
    """Read how far mined messages have been checked for duplicates imported from 3.x."""
    return ledger.number("SELECT value FROM markers WHERE name = 'compared'")


def set_compared(ledger: Ledger, entry: int) -> None:
    """Record how far mined messages have been checked for duplicates imported from 3.x."""
    ledger.execute("REPLACE INTO markers VALUES ('compared', ?)", (entry,))


def is_imported(ledger: Ledger, palace: str) -> bool:
    """True if the MemPalace 3.x palace in this folder has been imported."""
    query = "SELECT value FROM markers WHERE name = CAST(? AS TEXT)"
    return bool(ledger.number(query, raw(f"imported {palace}")))


def set_imported(ledger: Ledger, palace: str) -> None:
    """Record that the MemPalace 3.x palace in this folder has been imported."""
    ledger.execute("REPLACE INTO markers VALUES (CAST(? AS TEXT), 1)", (raw(f"imported {palace}"),))


def needs_regroup(ledger: Ledger) -> bool:
    """True if a project's folder or repository has changed, so wings may need merging."""
    return bool(ledger.number("SELECT value FROM markers WHERE name = 'regroup'"))


def set_regroup(ledger: Ledger, is_needed: bool) -> None:
    """Record whether the wings must be checked again for two that hold one repository."""
    ledger.execute("REPLACE INTO markers VALUES ('regroup', ?)", (is_needed,))


def is_rewrite_due(ledger: Ledger) -> bool:
    """True if the VACUUM after a deletion is still owed, because the disk had no room."""
    return bool(ledger.number("SELECT value FROM markers WHERE name = 'rewrite'"))


def set_rewrite_due(ledger: Ledger, is_due: bool) -> None:
    """Record whether the VACUUM that follows a deletion is still owed."""
    ledger.execute("REPLACE INTO markers VALUES ('rewrite', ?)", (is_due,))


def english_until(ledger: Ledger) -> int:
    """Read which drawer of speech was the newest when the talk was last found to be English."""
    return ledger.number("SELECT value FROM markers WHERE name = 'english until'")


def set_english_until(ledger: Ledger, drawer: int) -> None:
    """Record that the talk up to a drawer is English."""
    ledger.execute("REPLACE INTO markers VALUES ('english until', ?)", (drawer,))


def add_underived(ledger: Ledger, messages: Iterable[int]) -> None:
    """Queue these messages, as ones from which the features' tables are yet to be filled."""
    runs: list[list[int]] = []
    for message in sorted(messages):
        if runs and runs[-1][1] == message - 1:
            runs[-1][1] = message
        else:
            runs.append([message, message])
    ledger.executemany(
        """INSERT INTO markers VALUES ('underived ' || ?, ?)
           ON CONFLICT (name) DO UPDATE SET value = max(value, excluded.value)""",
        runs,
    )


def has_underived(ledger: Ledger) -> bool:
    """True if any message is queued for the features' tables to be filled from it."""
    return bool(ledger.number(f"SELECT 1 FROM markers WHERE {_UNDERIVED} LIMIT 1"))


def take_underived(ledger: Ledger) -> set[int]:
    """Return the messages queued for filling the features' tables, and empty that queue."""
    messages: set[int] = set()
    for name, last in ledger.execute(f"SELECT name, value FROM markers WHERE {_UNDERIVED}"):
        messages.update(range(int(name.removeprefix("underived ")), last + 1))
    ledger.execute(f"DELETE FROM markers WHERE {_UNDERIVED}")
    return messages
