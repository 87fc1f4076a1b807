"""Limits on the size of input. docs/importing.md says how far each is from real use."""

LONGEST_RECORD = 128_000_000  # bytes in a line, a side file, or one conversation of an export
DEEPEST_RECORD = 200  # levels of nesting
LARGEST_UNZIPPED = 20_000_000_000
TIGHTEST_ZIP = 200  # compression ratio, for a file that unpacks to more than LONGEST_RECORD
LARGEST_PROJECT_FILE = 2_000_000
MAX_TOKENS = 384  # embedded per text; half of all drawers of code have over 256, few over this

TOO_LONG = f"longer than {LONGEST_RECORD // 10**6} MB"
TOO_DEEP = f"nested more than {DEEPEST_RECORD} deep"
MOST_HITS = 10_000
