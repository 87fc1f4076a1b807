"""Finds secrets by the name that they are given, and tells them from code about secrets."""

from __future__ import annotations

import re
from collections.abc import Iterator

from mempalace.masking.credentials import Secret

# A name counts when it ends in one of these. People choose passwords, so any word may be one;
# machines make tokens and keys, so those must look the part, and a mere "key" all the more.
_PASSWORDS = ("password", "passwd", "passphrase", "pwd", "secret", "db_pass", "smtp_pass")
_KEYS = tuple(
    f"{kind}{joint}key"
    for kind in ("api", "access", "secret", "private", "auth", "account", "master", "signing")
    for joint in ("", "_", "-", " ")
)
NAMES = (*_PASSWORDS, *_KEYS, "token", "secret_key_base", "pass")
_STEMS = ("pass", "pwd", "secret", "token", "key")
SEPARATOR_STARTS = tuple("=: \t\n\"'\\]*`>")
_SHORTEST_PLAIN_KEY = 24

_ASSIGNMENT = r"""(?xm)
    (?:\\*["'`]|\*\*)? \]?
    (?P<operator>
        (?: [ ]?:[ ]?(?:&?str|[Ss]tring|SecretStr) )?
        [ \t]{0,40} (?: := | => | =(?![=~]) ) [ \t]{0,40}
      | [ ]? :(?!:) (?:\*\*)? [ \t]{0,40}
      | \n[ \t\d→+]{0,40} value:[ ]
      | [ ]is:?[ ]
      | [ >] )
    (?: [br]? (?P<quote>\\*["'`]) (?P<quoted>.{0,4000}?) (?: (?<!\\)(?P=quote) | $ )
      | (?P<bare> [^\s"'`,;\\<]{1,500}+ (?: [,;] [^\s"'`,;\\=]{1,99}+ (?![^\s"'`,;]) ){0,4} ) )
"""
_PLACEHOLDER = (
    r"\$[{(]|\$[A-Z_][A-Z0-9_]*(?![a-z])|\$[a-z_]+(?:$|->|\[)|[<{\[(].*[>}\])]$|[<{\[(]+$|\{\{"
    r"|\[REDACTED|%[s(]|%\w+%$|[#f]\{|[:@][a-z_]+$|[~^<>=]*v?\d+\.\d+\.[\dx]\S*$"
    r"|(?:~|\.\.?)?/[a-z0-9_./-]*$|/(?:Users|home|run|etc|tmp|var)/|[\w/.-]+\.(?:pem|key|json|txt)$"
    r"|(?i:your[\W_]|(?:[\W_]|x)*$|.*(?:\.\.\.|…|\*\*\*)$|(?:sha|aes|md)-?\d+$"
    r"|(?:none|null|nil|true|false|undefined|str|string|bytes|text|bool|boolean|int|any|required"
    r"|optional|redacted|hidden|empty|yes|no|await|new|password|secret|token)$)"
)
# A name in code has a number or two in it at most; a random string has them all over.
_WORDS = r"[A-Za-z_$][A-Za-z_]{0,79}+(?:\d{1,3}+[A-Za-z_]{0,79}+)?"
_REFERENCE = rf"[&*!@]*{_WORDS}(?:(?:\??\.|::|->){_WORDS})*"
_EXPRESSION = rf"{_REFERENCE}(?:!?[(\[](?![&#^%]\d)|\?\.|\)[.)\[])"
_CONSTANT = r"_*[A-Z]+\d{0,3}(?:_[A-Z]+\d{0,3})+"
_COMPOUND_NAME = (
    rf"[&*!@]*(?:.*(?:\.|::|->).*|{_CONSTANT}|_*[a-z]+\d{{0,2}}(?:_[a-z]+)+"
    r"|[A-Za-z][a-z]*\d?(?:[A-Z][a-z]{2,})+)"
)
# Names as settings have them: an environment variable, a flag, a dotted or connection property.
_SETTING = r"(?:(?:^|[\s\"'])(?:[A-Z0-9_]+|--[\w-]+|[a-z]+(?:\.[\w-]+){2,})|;\w+)$"
_OF_CODE = (
    r"(?:process\.env|os\.environ|self|this|settings|config|args|env|var|secrets)\."
    r"|[({]|[\w.]+PrivateKey|Final$"
)
_NOT_A_SECRET = r"(?:existing|reset|forgot|change|show|max|min|num)[_-]?(?:password|secret|token)$"


def find_assignments(text: str) -> Iterator[Secret]:
    # U+0130 is the one character whose lower case is longer, which would shift every position.
    lowered = text.replace("\u0130", "i").lower()
    for stem in _STEMS:
        position = lowered.find(stem)
        while position >= 0:
            end = position + len(stem)
            for tail in ("word", "wd", "phrase", "_base"):
                end += len(tail) * lowered.startswith(tail, end)
            named = lowered.endswith(NAMES, 0, end) or text.endswith("_KEY", 0, end)
            if (
                named
                and text.startswith(SEPARATOR_STARTS, end)
                and (span := _value_after(text, end))
            ):
                yield span
                end = span[1]
            position = lowered.find(stem, end)


def is_secret_field(name: str, value: str) -> bool:
    """Whether a JSON field holds a secret, going by its name."""
    named = name.lower().endswith(NAMES) or name.endswith("_KEY")
    return named and _is_secret_literal(name, value)


def _value_after(text: str, name_end: int) -> Secret | None:
    line = text[max(0, name_end - 120) : name_end].rpartition("\n")[2]
    if not _may_be_assigned(line, text[name_end : name_end + 60]):
        return None
    if not (match := re.compile(_ASSIGNMENT).match(text, name_end)):
        return None
    if match["operator"] in (" ", ">") and match.start("operator") > name_end:
        return None  # as in `fields[password] x2`
    if match["quote"]:
        # In `input("Password: ")` the quote ends a string; it does not start one.
        closes_string = line.count(match["quote"][-1]) % 2 and match.start("operator") == name_end
        if closes_string and not match["quoted"][:1].isalnum():
            return None
        is_secret = _is_secret_literal(line, match["quoted"])
        return (*match.span("quoted"), "secret") if is_secret else None
    is_setting = match["operator"].strip() in ("=", ":") and bool(re.search(_SETTING, line))
    value = _trimmed(match["bare"], line, is_setting)
    start = match.start("bare")
    after = text[start + len(value) : start + len(value) + 2]
    if _is_secret_literal(line, value) and not _is_code(value, after, line, match[1], is_setting):
        return start, start + len(value), "secret"
    return None


def _may_be_assigned(line: str, following: str) -> bool:
    """Rules out most mentions without a pattern, which a hook would have to compile."""
    name = line.rpartition(" ")[2]
    if following[0] == "\n":  # Kubernetes puts the value on the next line
        return "value: " in following
    if following[0] == ">":
        return "<" in name and "</" not in name[name.rindex("<") :]
    if following[0] != " " or following.lstrip(" ").startswith(("=", ":", "is ", "is:")):
        return not line.endswith(f":param {name}")
    is_sql = name == "PASSWORD" and following[1:2] == "'"
    is_header = line.lower().endswith("authorization: token")
    return is_sql or is_header or name.startswith(("--", "aws_"))


def _trimmed(value: str, line: str, is_setting: bool) -> str:
    """A bare value without the punctuation of the sentence, call or URL around it."""
    if not is_setting:
        value = re.split("[,;&]" if re.search(r"[?&#]\w*$", line) else "[,;]", value)[0]
    return value.rstrip(".:)]}") or value


def _is_secret_literal(name: str, value: str) -> bool:
    lowered = name.lower()
    if re.match(_PLACEHOLDER, value) or re.fullmatch(_CONSTANT, value):
        return False
    if re.search(_NOT_A_SECRET, lowered):
        return False
    if lowered.endswith(_PASSWORDS) or name.endswith("_PASS"):
        is_label = " " in value and re.search(r"(?i)password|secret|\b(?:must|is|not|too)\b", value)
        return len(value) >= 4 and not is_label
    if (
        " " in value
        or "://" in value
        or re.fullmatch(r"[\w]+(?:-[a-z]{5,})+|\d+(?:\.\d+)?[a-z%]*", value)
    ):
        return False
    has_digit = any(character.isdigit() for character in value)
    if not lowered.endswith(NAMES):
        return has_digit and len(value) >= _SHORTEST_PLAIN_KEY
    if has_digit:
        return len(value) >= 8
    return len(value) >= 16 and (
        not _is_compound_name(value) or bool(re.search("[a-z][A-Z]{3}", value))
    )


def _is_code(value: str, after: str, line: str, operator: str, is_setting: bool) -> bool:
    """Whether an unquoted value is an expression or a word of prose, and not the secret itself."""
    if re.match(_EXPRESSION, value) or re.match(_OF_CODE, value) or re.match("<[^/]", after):
        return True
    if operator == ">":
        return False
    if operator == " " or operator.startswith(" is"):
        return not re.search(r"[^\W\d].*\d|\d.*[^\W\d]", value) or _is_compound_name(value)
    if not re.fullmatch(f"{_REFERENCE}[!?]?", value):
        return not value.isascii() and value.isalpha()
    is_argument = after[:1] in (",", ")", "}")
    if operator.startswith("\n") or (is_setting and operator in ("=", ": ") and not is_argument):
        return value == "SecretStr"
    if _is_compound_name(value) or (" =" in operator and re.fullmatch(r"password\d", value)):
        return True
    if any(character.isdigit() for character in value):
        return False
    if operator == "=":
        return is_argument or line.lower().endswith(value.lower())
    is_yaml = ":" in operator and "=" not in operator and after[:1] in ("", "\n", "\r")
    return not (is_yaml and re.fullmatch(r"[\s\d→+-]*[\w.-]+", line) and not value[0].isupper())


def _is_compound_name(value: str) -> bool:
    return bool(re.fullmatch(_REFERENCE, value) and re.fullmatch(_COMPOUND_NAME, value))
