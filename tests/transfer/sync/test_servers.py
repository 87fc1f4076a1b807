"""Servers as they are found in the wild."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from mempalace import PalaceError
from mempalace.transfer.sync.server import open_server
from tests.support.inspecting import shared_state
from tests.support.postgres import transaction_pooler


@pytest.fixture
def pooled(database):
    with transaction_pooler(database) as url:
        yield url


def test_sync_and_shared_search_behind_a_transaction_pooler(model, machine, database, pooled):
    database.sql("CREATE SCHEMA extensions; CREATE EXTENSION vector SCHEMA extensions")
    desk, laptop = machine("desk"), machine("laptop")
    desk.config.sync_url = laptop.config.sync_url = pooled
    desk.talk("Why cents?", "Floats round badly.")
    desk.sync("shop")
    hits = laptop.search("money arithmetic", shared=True)
    assert "Floats round badly." in hits[0].text and not hits.notes
    assert laptop.sync("shop").reused == 1
    assert shared_state(laptop) == shared_state(desk)


def test_the_index_behind_a_transaction_pooler(model, session, configure, database, pooled):
    database.sql("CREATE SCHEMA extensions; CREATE EXTENSION vector SCHEMA extensions")
    palace = configure(vector_backend="pgvector", sync_url=pooled)
    palace.mine(session.exchanges(3).path)
    palace.maintenance.compact()
    assert not palace.search("topic").notes
    assert palace.status().backend == "pgvector" and not palace.status().warnings


def test_first_syncs_at_once_set_the_database_up_once(machine, database, pooled):
    database.sql(f"ALTER DATABASE {database.name} SET default_transaction_isolation = serializable")
    config = machine("desk").config
    config.sync_url = pooled

    def identity(_):
        with open_server(config) as server:
            return server.id

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(identity, range(4)))) == 1


def test_a_server_that_is_too_old_is_named(machine, monkeypatch):
    monkeypatch.setattr(psycopg.ConnectionInfo, "server_version", 130021)
    with pytest.raises(PalaceError, match="runs PostgreSQL 13; upgrade it to 14 or later"):
        machine("desk").share("shop")
