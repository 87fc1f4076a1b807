"""Lists the ledger's migrations. The format version is their count."""

from mempalace.store.migrations import format_1, format_2, format_3

APPLICATION_ID = 0x4D50414C  # "MPAL"
MIGRATIONS = (format_1.SCRIPT, format_2.SCRIPT, format_3.SCRIPT)
