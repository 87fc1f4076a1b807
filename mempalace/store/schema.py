"""Lists the ledger's migrations. The format version is their count."""

from importlib import import_module

APPLICATION_ID = 0x4D50414C  # "MPAL"
# Each module has a `SCRIPT`. They are named and not imported, since a save seldom needs them.
MIGRATIONS = (
    "mempalace.store.migrations.format_1",
    "mempalace.store.migrations.format_2",
    "mempalace.store.migrations.format_3",
)


def scripts_after(version: int) -> list[str]:
    """Load the SQL that brings a ledger from this format to the current one."""
    return [import_module(name).SCRIPT for name in MIGRATIONS[version:]]
