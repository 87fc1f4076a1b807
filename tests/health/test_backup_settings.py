"""A backup has the settings without which a mine would save what was kept out."""

import pytest

from mempalace.core.errors import PalaceError

NAMES = ("config.json", "pauses.json", "identity.txt")


@pytest.mark.parametrize(("place", "prefix"), [("b", "b/"), ("b.sqlite3", "b.sqlite3.")])
def test_the_settings_go_with_the_ledger(configure, session, home, place, prefix):
    (palace := configure(exclude=["diary"])).mine(session.exchanges(1).path, embed=False)
    (home / ".mempalace/identity.txt").write_text("Me")
    palace.pause()
    palace.maintenance.backup(place)
    for name in NAMES:
        copy = home / f"{prefix}{name}"
        assert copy.read_bytes() == (home / ".mempalace" / name).read_bytes()
        assert copy.stat().st_mode & 0o777 == 0o600


def test_a_file_of_the_same_name_is_not_replaced(configure, session, home):
    (palace := configure()).mine(session.exchanges(1).path, embed=False)
    (home / "config.json").write_text("Mine")
    with pytest.raises(PalaceError, match="exists already"):
        palace.maintenance.backup(home)
    assert (home / "config.json").read_text() == "Mine"
