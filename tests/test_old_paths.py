from importlib import import_module

import pytest

import mempalace

RELEASED_AT = {
    "caretaker": "Maintenance",
    "digests.keeping": "CompressReport",
    "errors": "PalaceError",
    "knowledge.facts": "Facts",
    "llm.server": "ModelServer",
    "locks": "mine_palace_lock",
    "maintenance.findings": "Finding",
    "mining": "MineReport",
    "porter": "Transfer",
    "progress": "Progress",
    "results.drawers": "Hit",
    "results.knowledge": "Fact",
    "results.sessions": "Session",
    "results.upkeep": "Status",
    "sync.syncing": "SyncReport",
    "transfer.receiving": "ImportReport",
    "vectors.contract": "VectorIndex",
}


@pytest.mark.parametrize(("module", "name"), RELEASED_AT.items())
def test_a_released_name_is_the_same_object_at_its_old_path(module, name):
    found = getattr(import_module(f"mempalace.{module}"), name)
    assert found is getattr(import_module(found.__module__), name)
    assert found is getattr(mempalace, name, found)


def test_a_path_that_never_was_is_still_an_error():
    with pytest.raises(ModuleNotFoundError):
        import_module("mempalace.results.nothing")
