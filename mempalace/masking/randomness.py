"""Tells random strings from words, names and code, without compiling any pattern."""

from functools import lru_cache

# The letters that often follow a, b, c and so on, in English and in the names of programs.
_FOLLOWERS = (
    "bcdgiklmnprstuvwxy", "aeijlorsuy", "acehiklmorstu", "abdeilorsu", "abcdefgilmnopqrstvwxy",
    "aefilorstu", "aehilnorsu", "aeiort", "abcdefglmnoprstvxz", "es", "eis", "adefilostuy",
    "abeimopsu", "acdefgiklnopstuv", "abcdfgiklmnoprstuvw", "aeiloprstuy", "u",
    "acdefgiklmnoprstuy", "acehilopstuwy", "acdefhilmoprstuy", "abcefilmnprst", "aei", "adehinor",
    "ceipt", "npst", "e",
)  # fmt: skip
_SEPARATORS = "_-./: "
_WORD_LETTERS = "abcdefghijklmnopqrstuvwxyz_-."
_LONGEST_JUDGED = 80  # characters, which keeps the cost of a long value constant
_ODD_SHARE = 0.33


def looks_random(value: str, shortest: int = 8) -> bool:
    """True if many of a value's adjacent characters are pairs that writing seldom has."""
    value = value[:_LONGEST_JUDGED]
    if len(value) < shortest or not value.isascii() or value.count(" ") > len(value) // 20:
        return False
    if not any(map(str.isalpha, value)):
        return False
    if len(value) >= 16 and len(set(value)) > 5 and not value.lower().strip("0123456789abcdef-"):
        return True
    odd = list(map(_oddness, value, value[1:], value[2:] + " "))
    if not value.lower().strip(_WORD_LETTERS) and (
        value.islower() or value.isupper() or value.istitle()
    ):
        return len(value) >= 16 and sum(odd) >= 0.45 * len(
            odd
        )  # letter pairs are the only evidence
    return (
        sum(odd) >= max(3.5, _ODD_SHARE * len(odd))
        and _letters_in_words(value, odd) < len(value) / 2
    )


def looks_like_words(value: str) -> bool:
    """True if nearly all adjacent characters of a value are pairs that are common in writing.

    That is stricter than not looking random.
    """
    value = value[:_LONGEST_JUDGED]
    return sum(map(_oddness, value, value[1:], value[2:] + " ")) <= len(value) / 6


def _letters_in_words(value: str, odd: list[float]) -> int:
    """Count a value's letters that lie in word-like runs, so markup is not taken for random."""
    marks = (
        " " if is_odd or not letter.islower() else "x"
        for letter, is_odd in zip(value[1:], odd, strict=True)
    )
    return sum(len(run) + 1 for run in "".join(marks).split() if len(run) >= 4)


@lru_cache(maxsize=4096)
def _oddness(first: str, second: str, third: str) -> float:
    """Rate how unusual two adjacent characters are, from 0 to 1. `third` is the one after them."""
    if first.isalpha() and second.isalpha():
        if first.islower() and second.isupper():
            return 0.3 if third.islower() and _is_usual_pair(second, third) else 1
        if first.isupper() and second.isupper() and third.islower():
            return 0.7
        return 0 if _is_usual_pair(first, second) else 1
    if first.isalnum() and second.isalnum():
        return 0 if first.isdigit() == second.isdigit() else 1
    if first == second:
        return 0
    if first.isalnum():
        if second in _SEPARATORS:
            return 0
        return 0.4 if second in "([])}>,;\"'" else 0.8
    if second.isalnum():
        if first in _SEPARATORS:
            return 0
        return 0.4 if first in "([{<$\"'" else 0.8
    pair = first + second
    return 0 if pair in "()._[].->${{}}(\"),'));(']([\"]://" else 1


def _is_usual_pair(first: str, second: str) -> bool:
    """True if the second letter often follows the first in English or in code."""
    index = ord(first.lower()[0]) - ord("a")
    return not 0 <= index < len(_FOLLOWERS) or second.lower() in _FOLLOWERS[index]
