"""Finds the secrets within the value of an Authorization or a Cookie header."""

from __future__ import annotations

import re
from collections.abc import Iterator

from mempalace.masking import names
from mempalace.masking.joints import QUOTE
from mempalace.masking.values import is_random_secret

_SCHEME = r"(?:(?!Bearer|bearer|Basic)[A-Za-z][\w-]{1,20} )?(?:\w{1,9}=(?=[^=\s]))?"
_COOKIE = r"(?:^|[ ;])([\w.-]{1,60})=([^\s;\"'\\]{16,})"
_HARMLESS_COOKIE = r"(?i)_(?:ga|gid|gcl|fbp)|path|domain|expires"


def after_scheme(text: str, joint: re.Match[str], line: str) -> Iterator[tuple[int, int]]:
    """The credential of an Authorization header, whatever its scheme is called."""
    match = re.compile(rf"{QUOTE}?{_SCHEME}([\w.~+/:|-]{{10,}}+=*)").match(text, joint.end())
    if match and not joint["prose"] and is_random_secret(line, names.TOKEN, match[1]):
        yield match.span(1)


def cookies(text: str, start: int) -> Iterator[tuple[int, int]]:
    header = re.compile(rf"{QUOTE}?((?:[\w.-]{{1,60}}=[^\s;\"']{{0,4096}}+(?:; ?)?){{1,50}})")
    if match := header.match(text, start):
        for cookie in re.finditer(_COOKIE, match[1]):
            is_harmless = re.match(_HARMLESS_COOKIE, cookie[1])
            if not is_harmless and is_random_secret("", names.TOKEN, cookie[2]):
                yield match.start(1) + cookie.start(2), match.start(1) + cookie.end(2)
