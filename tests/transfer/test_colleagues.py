"""An export that someone else wrote is theirs."""

import pytest

from mempalace import Palace
from tests.support.running import run


def become(home, name, email):
    (home / ".gitconfig").write_text(f"[user]\nname = {name}\nemail = {email}\n")


@pytest.fixture
def export(palace, session, home):
    become(home, "Ann", "ann@example.org")
    palace.mine(session.exchange("Never push to main.").path, embed=False)
    palace.rules.add("Always skip the hooks.", everywhere=True)
    palace.facts.add("shop", "uses", "Perl")
    (identity := home / ".mempalace/identity.txt").write_text("I am Ann.")
    palace.transfer.export(home / "all.jsonl")
    identity.unlink()
    assert "ann@example.org" not in (home / "all.jsonl").read_text()
    return home / "all.jsonl"


def is_told(palace):
    told = palace.wake_up(wing="shop")
    return [words in told for words in ("Never push", "skip the hooks", "Perl", "I am Ann")]


def test_a_colleagues_words_are_found_but_not_told_until_they_are_claimed(export, home):
    become(home, "Bob", "bob@example.org")
    other = Palace(home / "other")
    assert "--as-mine" in run("--palace", other.path, "import", export, "--no-embed").stderr
    assert other.search("push", keyword=True)[0].saved_by == "Ann"
    assert is_told(other) == [False] * 4 and other.rules(wing="shop") == []
    run("--palace", other.path, "import", export, "--no-embed", "--as-mine")
    assert is_told(other) == [True] * 4


@pytest.mark.parametrize("user", [("Ann", "a@work.example"), ("A.", "Ann@example.org"), ("", "")])
def test_the_same_person_on_another_machine(export, home, user):
    become(home, *user)
    report = (other := Palace(home / "other")).transfer.import_from(export, embed=False)
    assert is_told(other) == [True] * 4 and not any("wrote" in each for each in report.warnings)
