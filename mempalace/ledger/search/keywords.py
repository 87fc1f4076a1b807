"""Keeps the keyword index in step with the drawers."""

from __future__ import annotations

from mempalace.core import terms
from mempalace.ledger.file.connection import Ledger

# A drawer `d` as `index` takes it. Every reader must agree on this, or `unindex` damages the index.
INPUT = """t.text, d.prompt_length, coalesce(p.text, '') FROM drawers d
           JOIN drawer_texts t ON t.id = d.id
           LEFT JOIN drawer_texts p ON p.id = d.previous AND d.continues"""

_SEAM_WORDS = 6
_CUT_WORD = 200  # characters kept on each side of a cut inside a word


def index(ledger: Ledger, drawer: int, text: str, prompt_length: int, before: str) -> None:
    """`before` is the previous drawer's text if a message runs on from it, else empty."""
    ledger.execute(
        "INSERT INTO keywords (rowid, prompt, rest, parts, seam) VALUES (?, ?, ?, ?, ?)",
        (drawer, *columns(text, prompt_length, before)),
    )


def unindex(ledger: Ledger, drawer: int, text: str, prompt_length: int, before: str) -> None:
    """Takes exactly what `index` was given."""
    ledger.execute(
        """INSERT INTO keywords (keywords, rowid, prompt, rest, parts, seam)
           VALUES ('delete', ?, ?, ?, ?, ?)""",
        (drawer, *columns(text, prompt_length, before)),
    )


def columns(text: str, prompt_length: int, before: str) -> tuple[str, str, str, str]:
    """What the user typed, the rest, the parts of names, and the words around a cut."""
    prompt, rest = terms.fold(text[:prompt_length]), terms.fold(text[prompt_length:])
    cut_word = seam = ""
    if before and not before.endswith("\n"):
        tail, head = before[-_CUT_WORD:], text[:_CUT_WORD]
        if tail[-1].isspace() or head[0].isspace():
            words = [*tail.split()[-_SEAM_WORDS:], *head.split()[:_SEAM_WORDS]]
            seam = terms.fold(" ".join(words))
        else:
            cut_word = terms.fold(tail.split()[-1] + head.split()[0])
    parts = terms.all_name_parts(f"{prompt} {rest} {cut_word}")
    return prompt, rest, f"{cut_word} {parts}", seam
