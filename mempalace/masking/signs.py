"""Finds which masking rules could apply to a line of JSON, in one pass over its bytes.

A sign is a short text without which a rule cannot match. Most lines have none, and need no more
work. For the others, only the rules of their signs are tried.
"""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cache

import re2

from mempalace.masking import credentials, logins, names, random_values
from mempalace.masking.credentials import Signs
from mempalace.masking.private_spans import FROM_BEFORE, GOES_ON, TAG_END

_UNKNOWN = "any sign"
_MEMORY = 32 << 20  # bytes, for the states that RE2 builds as it reads
_IN_A_VALUE = "[A-Za-z0-9+/_-]"
_SHORT_START = 3  # characters
# No letter or digit, or one that ends an escape or a terminal's colour code.
_WORD_START = r"(?:[^A-Za-z0-9]|\\[a-z]|\\u....|%..|\[[0-9;]*m)"


class _PatternSet:
    """Patterns that are all searched for at once, each of which stands for a sign."""

    def __init__(self, patterns: Iterable[tuple[str, str]]) -> None:
        options = re2.Options()
        options.encoding = re2.Options.Encoding.LATIN1  # bytes: a line may not be valid UTF-8
        options.max_mem = _MEMORY
        self._set = re2.Set.SearchSet(options)
        self._signs = []
        # RE2 reports a failure as no match at all, so the first pattern matches any line.
        for sign, pattern in [("", "^"), *patterns]:
            self._set.Add(pattern.encode())
            self._signs.append(sign)
        self._set.Compile()

    def found_in(self, line: bytes) -> set[str]:
        """Find the signs whose patterns match somewhere in a line."""
        if not (numbers := self._set.Match(line)):
            return {_UNKNOWN}
        return {self._signs[number] for number in numbers if number}


def signs_in(line: bytes) -> Signs:
    """Find the signs in a line of JSON, or return None if every rule must be tried."""
    fixed, random = _pattern_sets()
    found = fixed.found_in(line) | random.found_in(line)
    for sign in found & logins.SIGNS.keys():
        if not any(needed.encode() in line for needed in logins.SIGNS[sign]):
            found.remove(sign)
    return None if _UNKNOWN in found else found


@cache
def _pattern_sets() -> tuple[_PatternSet, _PatternSet]:
    """Compile the patterns. In one set, their states would multiply, and take twice the time."""
    return _PatternSet(_fixed_signs()), _PatternSet([(random_values.SIGN, _random_value())])


def _fixed_signs() -> Iterator[tuple[str, str]]:
    """Yield each sign that is a fixed text, with a pattern for how it stands in JSON."""
    for _, starts, _ in credentials.RULES:
        for start in starts:
            is_common = len(start) <= _SHORT_START and start[0].isalpha()  # as `sk_` in `task_id`
            yield start, (_WORD_START if is_common else "") + re.escape(start)
    for sign in (*logins.SIGNS, FROM_BEFORE, GOES_ON):
        yield sign, re.escape(sign)
    yield TAG_END, f"(?i){TAG_END}"
    yield "a clipped copy", r'(?i)(?:…|\\u2026|persisted-output>)"'
    for word in names.WORDS:
        if word.isascii():  # a name ends a word, so `input_tokens` is none
            yield word, f"(?i:{word})[^a-z]"
        else:  # bytes have no letter case beyond ASCII, so each usual spelling is listed
            for cased in (word, word.upper(), word.title()):
                yield _UNKNOWN, f"(?i){cased}|{re.escape(json.dumps(cased)[1:-1])}"
    # Escapes that could spell any sign, and the two letters whose lower case is in ASCII.
    yield _UNKNOWN, r"(?i)\\u00[2-7]|(?:^|[^\\])(?:\\\\)*\\/|\\u212a|\\u0130"
    yield _UNKNOWN, "\N{KELVIN SIGN}|\N{LATIN CAPITAL LETTER I WITH DOT ABOVE}"


def _random_value() -> str:
    """Build the pattern for a long word that switches between small letters, capitals and digits.

    One that begins a string or a line, or follows a dot, is never a secret by what is before it.
    That spares every id, and leaves the fields whose names can: see `is_random_field`.
    """
    in_line = r'[^".\\A-Za-z0-9+/_-]|\\(?:[^nu]|u....)'
    switch = "(?:[a-z][A-Z]|[0-9][A-Za-z])"
    others = random_values.SHORTEST - 2
    words = [f"{_IN_A_VALUE}{{{n}}}{switch}{_IN_A_VALUE}{{{others - n}}}" for n in range(others)]
    words.append(f"{_IN_A_VALUE}{{{others},}}{switch}")
    name = r'"(?:[^"]?|[^"i][^"]|i[^"d]|[^"]{3})|[\\\x80-\xff][^"]*|[Vv]alue'
    no_path = f"(?:[A-Za-z0-9+_-]|/[A-Za-z0-9+_-]{{{random_values.TOP_FOLDER - 1}}})"
    in_field = rf'(?:{name})"\s*:[\s\[]*"{no_path}{_IN_A_VALUE}{{8}}'
    return f"(?:{in_line})(?:{'|'.join(words)})|{in_field}"
