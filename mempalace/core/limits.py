"""The largest input that is read. docs/importing.md says how far each is from real use."""

LONGEST_RECORD = 128_000_000  # bytes in a line, a side file, or one conversation of an export
DEEPEST_RECORD = 200
LARGEST_UNZIPPED = 20_000_000_000
TIGHTEST_ZIP = 200  # times smaller than what it unpacks to, once that is past LONGEST_RECORD
LARGEST_PROJECT_FILE = 2_000_000
MAX_TOKENS = 384  # that are embedded; half of all drawers of code pass 256, and few pass this

TOO_LONG = f"longer than {LONGEST_RECORD // 10**6} MB"
TOO_DEEP = f"nested more than {DEEPEST_RECORD} deep"
MOST_HITS = 10_000
