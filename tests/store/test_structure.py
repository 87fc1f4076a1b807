"""What only the store may know, and the page that shows its tables."""

import re

from tests.support import schema
from tests.support.running import ROOT

PACKAGE = ROOT / "mempalace"


def files_matching(pattern):
    paths = (path for path in PACKAGE.rglob("*.py") if re.search(pattern, path.read_text()))
    return {path.relative_to(PACKAGE).as_posix() for path in paths}


def test_few_files_know_how_a_message_is_cut():
    assert files_matching(r'(FROM|JOIN|INTO|UPDATE|TABLE|ON) (old_)?spans\b|"spans", "') == {
        "store/migrations/format_1.py",
        "store/migrations/format_2.py",
        "store/migrations/format_3.py",
        "store/drawer_packer.py",
        "store/editing.py",
        "store/salvage_reader.py",
        "store/texts.py",
    }


def test_only_the_scope_decides_whose_text_is_visible():
    """Export and sync copy these marks, so they may name them."""
    hiding = files_matching(r"(NOT|AND|WHERE) \+?(\w\.)?(is_foreign|is_rewound|superseded)\b")
    hiding |= files_matching(r"FROM origins\b")
    assert "store/threads.py" in hiding
    assert {path for path in hiding if not path.startswith(("store/", "transfer/"))} == set()


def test_the_schema_page_is_current():
    assert schema.PATH.read_text() == schema.current(), "run python -m tests.support.schema"
