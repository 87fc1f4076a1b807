"""Keeps the keyword index in step with the drawers."""

from collections.abc import Callable

from mempalace.store.connection import Ledger
from mempalace.text import terms

# A drawer `d` as `index` takes it. Every reader must agree on this, or `unindex` damages the index.
INPUT = """t.text, d.prompt_length, coalesce(p.text, '') FROM drawers d
           JOIN drawer_texts t ON t.id = d.id
           LEFT JOIN drawer_texts p ON p.id = d.previous AND d.continues"""

_UPDATED_AT_ONCE = 2_000
_SEAM_WORDS = 6
_CUT_WORD = 200  # characters kept on each side of a cut inside a word


def index(ledger: Ledger, drawer: int, text: str, prompt_length: int, before: str) -> None:
    """Add a drawer to the keyword index.

    `before` is the previous drawer's text if a message runs on from it, or else empty.
    """
    ledger.execute(
        "INSERT INTO keywords (rowid, prompt, rest, parts, seam) VALUES (?, ?, ?, ?, ?)",
        (drawer, *_columns_of(ledger, drawer, text, prompt_length, before)),
    )


def unindex(ledger: Ledger, drawer: int, text: str, prompt_length: int, before: str) -> None:
    """Remove a drawer from the keyword index. It must be given exactly what `index` was given."""
    ledger.execute(
        """INSERT INTO keywords (keywords, rowid, prompt, rest, parts, seam)
           VALUES ('delete', ?, ?, ?, ?, ?)""",
        (drawer, *_columns_of(ledger, drawer, text, prompt_length, before)),
    )


def last_of_format_1(ledger: Ledger) -> int:
    """Read the last drawer whose keywords still follow the first ledger format's rules, or 0."""
    return ledger.number("SELECT value FROM markers WHERE name = 'format 1 keywords'")


def bring_up_to_date(ledger: Ledger) -> None:
    """Reindex one batch of the drawers whose keywords follow the first ledger format's rules.

    It runs in the caller's transaction.
    """
    last = last_of_format_1(ledger)
    first = max(0, last - _UPDATED_AT_ONCE)
    rows = ledger.execute(f"SELECT d.id, {INPUT} WHERE d.id > ? AND d.id <= ?", (first, last))
    changed = [row for row in rows if _has_changed(*row[1:])]
    for row in changed:
        unindex(ledger, *row)
    ledger.execute("UPDATE markers SET value = ? WHERE name = 'format 1 keywords'", (first,))
    for row in changed:
        index(ledger, *row)


def clear(ledger: Ledger) -> None:
    """Empty the keyword index."""
    ledger.execute("INSERT INTO keywords (keywords) VALUES ('delete-all')")
    ledger.execute("DELETE FROM markers WHERE name = 'format 1 keywords'")


def _has_changed(text: str, _prompt_length: int, before: str) -> bool:
    """True if the first ledger format's rules give this text other keywords than today's."""
    return terms.fold(before + text) != terms.fold_as_format_1(before + text)


def _columns_of(
    ledger: Ledger, drawer: int, text: str, prompt_length: int, before: str
) -> tuple[str, str, str, str]:
    """Compute a drawer's keyword index columns, by the old rules if it is not reindexed yet."""
    is_old = not (text.isascii() and before.isascii()) and drawer <= last_of_format_1(ledger)
    return columns(text, prompt_length, before, terms.fold_as_format_1 if is_old else terms.fold)


def columns(
    text: str, prompt_length: int, before: str, fold: Callable[[str], str] = terms.fold
) -> tuple[str, str, str, str]:
    """Compute a drawer's four columns in the keyword index.

    They are what the user typed, the rest, the parts of camel-case names, and the words around the
    cut from the previous drawer.
    """
    prompt, rest = fold(text[:prompt_length]), fold(text[prompt_length:])
    cut_word = seam = ""
    if before and not before.endswith("\n"):
        tail, head = before[-_CUT_WORD:], text[:_CUT_WORD]
        if tail[-1].isspace() or head[0].isspace():
            words = [*tail.split()[-_SEAM_WORDS:], *head.split()[:_SEAM_WORDS]]
            seam = fold(" ".join(words))
        else:
            cut_word = fold(tail.split()[-1] + head.split()[0])
    parts = terms.all_name_parts(f"{prompt} {rest} {cut_word}")
    return prompt, rest, f"{cut_word} {parts}", seam
