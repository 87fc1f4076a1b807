import pytest

from mempalace.agents.reading.json_line import parse_line
from mempalace.core.encoding import as_text

TEXTS = [
    "Café au lait, s’il vous plaît",
    "naïve “quoted” €5",
    "Größe ändern\r\n",
    "a+b-c +AGE- ~{ x ~}",
]


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_text_comes_back_as_it_was_saved(text, encoding):
    assert as_text(text.encode(encoding)) == text


@pytest.mark.parametrize("text", ["\x1b[1mé\x1b[0m", "     1→日本語 ├── ✓", "x" * 300_000 + "é."])
def test_utf_8_is_never_taken_for_something_else(text):
    assert as_text(text.encode()) == text


def test_each_record_has_its_own_encoding():
    assert {parse_line('"Café noir"'.encode(each)) for each in ("utf-8", "cp1252")} == {"Café noir"}
