"""Keeps the modules that held a released name importable at the paths that they had."""

import sys
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "caretaker": "api.maintenance",
    "digests.keeping": "recall.digests.compress",
    "errors": "core.errors",
    "ledger.schema": "ledger.file.schema",
    "llm.server": "recall.digests.llm.server",
    "locks": "core.locks",
    "maintenance.findings": "core.results.maintenance",
    "mining": "capture.mine",
    "porter": "api.transfer",
    "progress": "core.progress",
    "results.drawers": "core.results.drawers",
    "results.knowledge": "core.results.knowledge",
    "results.sessions": "core.results.sessions",
    "results.upkeep": "core.results.maintenance",
    "sync.schema": "transfer.sync.schema",
    "sync.syncing": "transfer.sync.syncing",
    "transfer.receiving": "transfer.applier",
}


class _Alias(Loader):
    def exec_module(self, module: ModuleType) -> None:
        if target := MOVED.get(module.__name__.partition(".")[2]):
            sys.modules[module.__name__] = import_module(f"mempalace.{target}")


def spec_for(name: str) -> ModuleSpec | None:
    """A folder that is gone comes back as an empty package."""
    old = name.partition(".")[2]
    is_folder = any(path.startswith(f"{old}.") for path in MOVED)
    return ModuleSpec(name, _Alias(), is_package=is_folder) if is_folder or old in MOVED else None
