import re

import pytest

from mempalace import Palace
from tests.support.postgres import PASSWORD
from tests.support.running import ROOT
from tests.support.transcripts import Transcript


class Machine(Palace):
    """A palace with transcripts of its own, and a role on the server."""

    def __init__(self, home, name, url):
        super().__init__(home / name / "palace")
        self.config.sync_url, self.config.machine = url, name
        self.folder = home / name

    def talk(self, *exchange, cwd="/work/shop", **options):
        session = Transcript(self.folder / "projects", cwd, **options).exchange(*exchange)
        self.save()
        return session

    def save(self):
        self.mine(self.folder / "projects", embed=False)

    def share(self, *wings, **options):
        return self.sync(*wings, embed=False, **options)

    def texts(self, query):
        return sorted(hit.text for hit in self.search(query, keyword=True))


@pytest.fixture
def machine(home, database):
    return lambda name, role="admin": Machine(home, name, database.url(role))


@pytest.fixture
def member(database, machine):
    """Makes a role with the manual's own statements, and gives a machine of that person's."""
    manual = (ROOT / "docs/sharing.md").read_text()

    def add(name, *examples):
        role = f"{name}_{database.name}"
        for example in examples or ("bob",):
            (script,) = (
                s
                for s in re.findall(r"(?s)```sql\n(.*?)```", manual)
                if f"-- {example}" in s.lower()
            )
            database.sql(
                re.sub(r"\b(bob|carol|dave)\b", role, script).replace("'…'", f"'{PASSWORD}'")
            )
        found = machine(name, role)
        found.role = role
        return found

    return add
