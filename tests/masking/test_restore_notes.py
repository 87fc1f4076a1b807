"""A restored file is not the original where that was masked, and `restore` says so."""

import pytest


@pytest.mark.parametrize(
    "prompt", ["Plain words", "Use <private>this</private>", "DB_PASS=Zq7pass"]
)
def test_a_note_names_the_file_that_differs_by_masks(palace, session, prompt):
    original = session.exchange(prompt).path.read_bytes()
    palace.mine(session.path, embed=False)
    session.path.unlink()
    notes = palace.maintenance.restore(session.session).notes
    is_noted = any("masked" in note and session.path.name in note for note in notes)
    assert is_noted == (session.path.read_bytes() != original) == (prompt != "Plain words")
