"""The ways in which people write one large number."""

from __future__ import annotations

import re

_UNITS = {"k": 3, "m": 6}  # and their zeros


def spellings(token: str) -> list[str]:
    """`5k`, `5,000` and `5000` for any one of them; nothing for what is no such number."""
    if not token[0].isdecimal() or not token.isascii():
        return []
    if short := re.fullmatch(r"([1-9]\d{0,2})(?:\.(\d{1,2}))?([kKM])", token):
        digits = short[1] + (short[2] or "").ljust(_UNITS[short[3].lower()], "0")
    elif re.fullmatch(r"[1-9]\d{0,2}(?:[,_]\d{3}){1,4}|[1-9]\d{3,5}|[1-9]\d{1,9}0{5}", token):
        digits = re.sub("[,_]", "", token)
    else:
        return []
    found = [digits, f"{int(digits):,}"]
    for unit, zeros in _UNITS.items():
        if zeros < len(digits) <= zeros + 3 and digits.endswith("0" * (zeros - 2)):
            found.append(f"{int(digits) / 10**zeros:g}{unit}")
    return found
