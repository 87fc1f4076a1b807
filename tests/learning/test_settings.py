import pytest

from mempalace import PalaceError
from mempalace.learning.llm import settings


@pytest.mark.parametrize(
    ("llm", "fault"),
    [
        ({"url": "http://localhost/v1", "port": 0}, "out of range"),
        ({"run": "a", "url": "http://localhost/v1"}, "give one"),
        ({"model": "haiku"}, "give one"),
        ({"agent": "aider"}, "choose from claude-code, codex, gemini"),
        ({"run": "say 'hi"}, 'has a "run" that cannot be read'),
        ({"preset": "walrus"}, "has no preset"),
        ({"command": ["serve", 1]}, "give a list of strings"),
        ({"url": "ftp://localhost/v1"}, "cannot be used"),
        ({"url": "http://localhost:walrus/v1"}, "cannot be used"),
    ],
)
def test_a_faulty_setting_is_named(configure, llm, fault):
    with pytest.raises(PalaceError, match=fault):
        settings.load(configure(llm=llm).config)
