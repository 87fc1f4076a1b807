"""Finds secrets by the name that they are given, and tells them from code about secrets."""

from __future__ import annotations

import re

from mempalace.redact.credentials import Span

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

# A name counts when it ends in one of these. People choose passwords, so any word may be one;
# machines make tokens and keys, so those must look the part.
_PASSWORDS = ("password", "passwd", "passphrase", "_pass", "pwd", "secret")
_KEYS = tuple(
    f"{kind}{joint}key"
    for kind in ("api", "access", "secret", "private", "auth", "account", "encryption", "signing")
    for joint in ("", "_", "-")
)
_NAMES = (*_PASSWORDS, *_KEYS, "token", "secret_key_base")
_STEMS = ("pass", "pwd", "secret", "token", "key")
_SEPARATOR_STARTS = tuple("=: \t\"'\\]*`")

_ASSIGNMENT = r"""(?x)
    (?:\\*["'`]|\*\*)? \]?
    (?P<operator>
        (?: [ ]?:[ ]?(?:&?str|[Ss]tring|SecretStr) )?
        [ \t]{0,40} (?: := | => | =(?![=~]) ) [ \t]{0,40}
      | [ ]? :(?!:) (?:\*\*)? [ \t]{0,40}
      | [ ]is[ ]
      | [ ] )
    (?: [br]? (?P<quote>\\*["'`]) (?P<quoted>.{0,4000}?) (?: (?<!\\)(?P=quote) | $ )
      | (?P<bare>[^\s"'`,;\\]{1,4000}+) )
"""
_PLACEHOLDER = (
    r"(?i)\$[a-z_{(]|[<{\[(]|%[s(]|%\w+%$|[#f]\{|your[\W_]|(?:[\W_]|x)*$|.*(?:\.\.\.|…|\*\*\*)$|~?/|\./"
    r"|(?:none|null|nil|true|false|undefined|str|string|bytes|text|bool|boolean|int|any|required"
    r"|optional|redacted|hidden|empty|yes|no|await|new|password|secret|token)$"
)
# A name in code has a number or two in it at most; a random string has them all over.
_WORDS = r"[A-Za-z_$][A-Za-z_]{0,79}+(?:\d{1,3}+[A-Za-z_]{0,79}+)?"
_REFERENCE = rf"[&*!@]*{_WORDS}(?:(?:\??\.|::|->){_WORDS})*"
_EXPRESSION = rf"{_REFERENCE}(?:!?[(\[<](?![&#^%]\d)|\?\.|\)[.)\[])"
_CONSTANT = r"_*[A-Z]+\d{0,3}(?:_[A-Z]+\d{0,3})+"
_COMPOUND_NAME = (
    rf"[&*!@]*(?:.*(?:\.|::|->).*|{_CONSTANT}|_*[a-z]+\d{{0,2}}(?:_[a-z]+)+"
    r"|[A-Za-z][a-z]*\d?(?:[A-Z][a-z]{2,})+)"
)


def find_assignments(text: str) -> Iterator[Span]:
    # U+0130 is the one character whose lower case is longer, which would shift every position.
    lowered = text.replace("\u0130", "i").lower()
    for stem in _STEMS:
        position = lowered.find(stem)
        while position >= 0:
            end = position + len(stem)
            for tail in ("word", "wd", "phrase", "_base"):
                end += len(tail) * lowered.startswith(tail, end)
            named = lowered.endswith(_NAMES, 0, end) and text.startswith(_SEPARATOR_STARTS, end)
            if named and (span := _value_after(text, end)):
                yield span
                end = span[1]
            position = lowered.find(stem, end)


def is_secret_field(name: str, value: str) -> bool:
    """Whether a JSON field holds a secret, going by its name."""
    name = name.lower()
    return name.endswith(_NAMES) and _is_secret_literal(name, value)


def _value_after(text: str, name_end: int) -> Span | None:
    line = text[max(0, name_end - 120) : name_end].rpartition("\n")[2]
    name = line.rpartition(" ")[2]
    is_prose = text.startswith(" ", name_end) and text[name_end + 1 : name_end + 2].isalnum()
    if is_prose and not name.startswith("--") and not text.startswith(" is ", name_end):
        return None
    match = re.compile(_ASSIGNMENT, re.MULTILINE).match(text, name_end)
    if not match or (match["operator"] == " " and not name.startswith("--")):
        return None
    if match["quote"]:
        is_secret = _is_secret_literal(name.lower(), match["quoted"])
        # In `input("Password: ")` the quote ends a string; it does not start one.
        closes_string = line.count(match["quote"][-1]) % 2 and match.start("operator") == name_end
        if closes_string and not match["quoted"][:1].isalnum():
            return None
        return (*match.span("quoted"), "secret") if is_secret else None
    value = _trimmed(match["bare"], in_url=bool(re.search(r"[?&#]\w*$", name)))
    start = match.start("bare")
    after = text[start + len(value) : start + len(value) + 1]
    if _is_secret_literal(name.lower(), value) and not _is_code(value, after, line, match[1]):
        return start, start + len(value), "secret"
    return None


def _trimmed(value: str, in_url: bool) -> str:
    """A bare value without the punctuation of the sentence, call or URL around it."""
    return (value.partition("&")[0] if in_url else value).rstrip(".:)]}") or value


def _is_secret_literal(name: str, value: str) -> bool:
    if re.match(_PLACEHOLDER, value) or re.fullmatch(_CONSTANT, value):
        return False
    if name.endswith(_PASSWORDS):
        is_label = " " in value and re.search(r"(?i)password|secret", value)
        return len(value) >= 4 and not is_label
    if " " in value or "://" in value:
        return False
    has_digit = any(character.isdigit() for character in value)
    return len(value) >= 8 if has_digit else len(value) >= 16 and not _is_compound_name(value)


def _is_code(value: str, after: str, line: str, operator: str) -> bool:
    """Whether an unquoted value is an expression or a word of prose, and not the secret itself."""
    if re.match(_EXPRESSION, value):
        return True
    if operator in (" is ", " "):
        return not re.search(r"[^\W\d].*\d|\d.*[^\W\d]", value) or _is_compound_name(value)
    if not re.fullmatch(f"{_REFERENCE}[!?]?", value):
        return not value.isascii() and value.isalpha()
    is_argument = after in (",", ")", "}")
    if (
        operator == "="
        and not is_argument
        and re.search(r"(?:^|[\s\"'])(?:[A-Z0-9_]+|--[\w-]+)$", line)
    ):
        return "." in value  # an environment variable or a flag
    if _is_compound_name(value):
        return True
    if any(character.isdigit() for character in value):
        return False
    if operator == "=":
        return is_argument or line.lower().endswith(value.lower())
    is_yaml = ":" in operator and "=" not in operator and after in ("", "\n", "\r")
    return not (is_yaml and re.fullmatch(r"[\s\d→+-]*[\w.-]+", line) and not value[0].isupper())


def _is_compound_name(value: str) -> bool:
    return bool(re.fullmatch(_REFERENCE, value) and re.fullmatch(_COMPOUND_NAME, value))
