"""Finds the value that is assigned to a secret's name, and tells it from code about secrets.

Throughout, `line` is the text's line up to the end of the name, and `separator` is the match of
what joins the name to its value.
"""

import re
from collections.abc import Iterable, Iterator

from mempalace.masking import names
from mempalace.masking.credentials import Secret
from mempalace.masking.extents import QUOTED, unquoted_end
from mempalace.masking.names import NameKind
from mempalace.masking.randomness import looks_like_words
from mempalace.masking.separators import NEXT_LINE, QUOTE, separator_after
from mempalace.masking.values import REFERENCE, is_chosen_secret, is_compound_name, is_random_secret

_WRAPPER = (
    r"(?:(?:new )?[\w.:\[\]]{3,40}\((?:\w{1,20}=)?|[\[{(])(?=b?[\"'][^\s\"']{8,200}[\"'][,)\]}])"
)
# Names as settings have them: an environment variable, a flag, a dotted or connection property.
_SETTING = r"(?:(?:^|[\s\"'{])(?:[A-Z0-9_]+|--[\w-]+|(?:-D)?[a-z]+(?:\.[\w-]+){2,})|;\w+)$"
# Where a space alone gives a value: flags, Dockerfiles, C, .netrc, SQL and Redis.
_DIRECTIVE = (
    r"(?:(?:^|\s)(?:--[\w-]+|-Password|(?:ENV|#define|setenv|setx) \w+"
    r"|auth_pass|requirepass|login \S+ password"
    r"|(?i:(?:with|encrypted|login|user \S+|role \S+) password))|(?<![\w ])PASSWORD)$"
)
_EXPRESSION = (
    rf"{REFERENCE}(?:!?[(\[<](?![&#^%]\d)|\?\.|\)[.)\[])|[({{\[]|[\w.]+PrivateKey|Final$|SecretStr$"
    r"|(?:process\.env|os\.environ|self|this|settings|config|args|env|var|secrets)\.|\\[nrt]"
)
_IN_MINIFIED_CODE = (
    r"(?:[{,(!|;)}]|&&|[=?:&](?=[\w$]+\.)|\b(?:return|let|var|const|typeof) )[\w.$]*$"
)
_LETTERS_AND_DIGITS = r"(?=.*[A-Za-z]{3})(?=.*\d)[\w!@#$%^&*]{7,}"  # as in a chosen password
_CONTINUES_VALUE = r"[^\s,;)}\]>/.\\<+&|\"'`*\x1b]"
_STRING_START = r"[bru@]?\\*([\"'`])(?:\S*?\1|\s)"
_SHORT_NAME = r"(?:[a-z_]{1,12}\d{0,2}|[A-Z_]{2,12}\d{0,3}|\d+)"
_INDEXING = (
    rf"[&*$@]?{_SHORT_NAME}(?:(?:\.|->|::){_SHORT_NAME})*[(\[{{]"
    rf"{_SHORT_NAME}(?:[-+:,.]{_SHORT_NAME})*[\])}}]*[;,]?"
)
# A word in punctuation, a constant, or the fingerprint of a public key.
_NO_VALUE_IN_PROSE = r"\W*[A-Za-z]?[a-z]*\W*|[A-Z\W_]+|[a-z\W_]{,15}|(?:0x)?[0-9A-F]{16,40}"
_SCHEME = r"(?:(?!Bearer|bearer|Basic)[A-Za-z][\w-]{1,20} )?(?:\w{1,9}=(?=[^=\s]))?"
_COOKIE = r"(?:^|[ ;])([\w.-]{1,60})=([^\s;\"'\\]{16,})"
_HARMLESS_COOKIE = r"(?i)_(?:ga|gid|gcl|fbp)|path|domain|expires"
# The "token" in [REDACTED:github-token] is a rule's name, so what follows it is not its value.
_IN_A_MASK = r"\[REDACTED:[\w-]*$"
_LOOK_AHEAD = 200


def find_assignments(text: str, found_names: Iterable[tuple[int, NameKind]]) -> Iterator[Secret]:
    """Yield each secret value that is assigned to one of the given names, like `password`."""
    last = range(0)
    for name_end, kind in found_names:
        if name_end not in last and (found := separator_after(text, name_end)):
            if re.search(_IN_A_MASK, found[1]):
                continue
            for start, end in _values_after(text, *found, kind):
                last = range(name_end, end)
                yield Secret(start, end, "secret")


def is_secret_value(name: str, kind: NameKind, value: str) -> bool:
    """True if the value of a field is a secret, given the field's name and that name's kind."""
    if kind in (NameKind.HEADER, NameKind.COOKIE):
        header = f"{name}: {value}"
        return any(find_assignments(header, names.find_names(header)))
    return is_random_secret(name, kind, value) or is_chosen_secret(name, kind, value)


def _values_after(
    text: str, separator: re.Match[str], line: str, kind: NameKind
) -> Iterator[tuple[int, int]]:
    """Yield the range of each secret value that follows a name, as in `password = VALUE`."""
    if kind == NameKind.COOKIE:
        yield from _cookie_values(text, separator.end())
    elif kind == NameKind.HEADER:
        yield from _authorization_value(text, separator, line)
    else:
        value = _quoted_value(text, separator, line, kind)
        value = value or _unquoted_value(text, separator, line, kind)
        while value:
            yield value
            value = _next_in_block(text, value[1]) if separator["block"] else None


def _quoted_value(
    text: str, separator: re.Match[str], line: str, kind: NameKind
) -> tuple[int, int] | None:
    """Return the range of the quoted value assigned to a name, if it is a secret, or None."""
    wrapper = re.compile(_WRAPPER).match(text, separator.end())
    if not (match := re.compile(QUOTED).match(text, (wrapper or separator).end())):
        return None
    value = match["quoted"]
    if separator["argument"] and text.startswith(":", match.end()):
        return None  # the next key of a mapping
    in_string = _closes_string(line, separator, match)
    # A quote that is not closed, or closed in mid-word, is one more symbol of a bare value.
    is_open = match.end() == match.end("quoted") or re.compile(_CONTINUES_VALUE).match(
        text, match.end()
    )
    if is_open and (separator["assigns"] or separator["space"]) and not in_string:
        end = unquoted_end(text, separator.end(), line + separator[0], is_setting=True)
        if end >= match.end() and is_random_secret(line, kind, text[separator.end() : end]):
            return separator.end(), end
    if is_random_secret(line, kind, value):
        return match.span("quoted")
    if wrapper or (in_string and not value[:1].isalnum()):
        return None
    is_chosen = _may_be_chosen(match, separator, line) and is_chosen_secret(line, kind, value)
    return match.span("quoted") if is_chosen else None


def _may_be_chosen(quoted: re.Match[str], separator: re.Match[str], line: str) -> bool:
    """True if the syntax is clear enough to mask a quoted value that does not look random."""
    value = quoted["quoted"]
    if separator["argument"]:
        is_mixed = re.fullmatch(_LETTERS_AND_DIGITS, value) and not is_compound_name(value)
        is_default = re.search(r"(?:\([\"'][A-Z_]+|\.[A-Z_]+|set[A-Z]\w+)$", line)
        return bool(is_mixed or is_default) and not value.isupper()
    if separator["space"]:
        return separator[0].isspace() and bool(re.search(_DIRECTIVE, line))
    is_markdown = quoted["quote"] == "`" and not re.search(r"\d|=", value + separator[0])
    return not (is_markdown or separator["prose"] or separator["below"] or separator["tag"])


def _closes_string(line: str, separator: re.Match[str], quoted: re.Match[str]) -> bool:
    """True if the quote after a name ends a string, as in `input("Password: ")`."""
    quote = quoted["quote"][-1]
    return line.count(quote) % 2 == 1 and quote not in separator[0]


def _unquoted_value(
    text: str, separator: re.Match[str], line: str, kind: NameKind
) -> tuple[int, int] | None:
    """Return the range of the unquoted value assigned to a name, if it is a secret, or None."""
    start = separator.end()
    if separator["argument"] or re.compile(_STRING_START).match(text, start, start + _LOOK_AHEAD):
        return None
    is_setting = bool(separator["assigns"] or separator["default"]) and bool(
        re.search(_SETTING, line)
    )
    is_minified = (
        separator[0] in ("=", ":") and not is_setting and re.search(_IN_MINIFIED_CODE, line)
    )
    end = unquoted_end(text, start, line + separator[0], is_setting)
    value = text[start:end]
    if is_minified and re.search(r"^[=!]|[(){}`]|&&|\|\|", text[start : end + 1]):
        return None
    if is_random_secret(line, kind, value):
        is_loose = (
            separator["space"] or separator["prose"] or separator["says"] or separator["below"]
        )
        if _is_random_looking_code(value, bool(is_loose)) or (
            is_loose and _is_coincidence(line, kind, value)
        ):
            return None
        # In `--password =x` the `=` is the first character of the value.
        first = start - 1 if separator[0] in (" =", " :") else start
        return first, unquoted_end(text, start, line + separator[0], is_setting, whole=True)
    is_chosen = is_chosen_secret(line, kind, value)
    if is_chosen and not _is_code(value, text[end : end + 2], line, separator, is_setting):
        return start, end
    return None


def _is_coincidence(line: str, kind: NameKind, value: str) -> bool:
    """True if a value after a vague name like `key`, in prose, is only code or a commit's hash."""
    is_commit = len(value) == 40 and re.search(r"(?i)(?:/[\w-]*|auth)$", line)
    return kind == NameKind.VAGUE and bool(is_commit or re.search(r"[^\w+/=.~:-]", value))


def _is_random_looking_code(value: str, is_in_prose: bool) -> bool:
    """True if a random-looking value is code, such as `buf[i+1]`, or an ordinary word in prose."""
    call = re.match(r"[A-Za-z_.]{7,}+[(\[]", value)
    if (call and looks_like_words(call[0])) or re.fullmatch(_INDEXING, value):
        return True
    return is_in_prose and bool(re.fullmatch(_NO_VALUE_IN_PROSE, value))


def _is_code(value: str, after: str, line: str, separator: re.Match[str], is_setting: bool) -> bool:
    """True if an unquoted value is an expression or a word of prose, and not the secret itself."""
    if re.match(_EXPRESSION, value) or separator["prose"] or separator["below"]:
        return True
    if separator["tag"]:
        return after != "</"
    if separator["block"]:
        return after[:1] not in "\r\n"
    if separator["space"] and not (separator[0].isspace() and re.search(_DIRECTIVE, line)):
        return True
    if separator["space"] or separator["says"]:
        if re.search(r"(?:ENV \w+|requirepass|login \S+ password)$", line) and after[:1] in "\r\n":
            return False
        return not re.search(r"[^\W\d].*\d|\d.*[^\W\d]", value) or is_compound_name(value)
    if not re.fullmatch(f"{REFERENCE}[!?]?", value):
        is_mixed = re.search(r"\d|[a-z][@!#$%^&*]", value) and not re.search(r"[(\[{<\"'`]", value)
        is_last = after[:1] in "\r\n\\\"'" and separator[0] in ("=", ": ")
        is_joined = is_last and re.fullmatch(r"\w+(?:[-=]\w+)+", value)
        is_literal = is_setting or is_mixed or is_joined
        return not is_literal or (not value.isascii() and value.isalpha())
    return _is_variable(value, after, line, separator["assigns"], is_setting)


def _is_variable(value: str, after: str, line: str, operator: str | None, is_setting: bool) -> bool:
    """True if a value that is spelled like an identifier is one, and not a password."""
    is_argument = after[:1] in (",", ")", "}")
    if not operator or (is_setting and operator in ("=", ": ") and not is_argument):
        return operator == ": " and after[:1] == " " and after[1:].isalpha()
    if is_compound_name(value) or (" =" in operator and re.fullmatch(r"(?:pass|pw)\w*\d", value)):
        return True
    if any(character.isdigit() for character in value):
        return False
    if operator == "=":
        return is_argument or line.lower().endswith(value.lower())
    is_yaml = ":" in operator and "=" not in operator and after[:1] in ("", "\n", "\r")
    return not (is_yaml and re.fullmatch(r"[\s\d→+-]*[\w.-]+", line) and not value[0].isupper())


def _next_in_block(text: str, position: int) -> tuple[int, int] | None:
    """Return the range of the next line of a YAML block's value, if there is one."""
    more = re.compile(rf"{NEXT_LINE}(?<=[ \t])([\w+/=-]++)(?![^\r\n])").match(text, position)
    return more.span(1) if more else None


def _authorization_value(
    text: str, separator: re.Match[str], line: str
) -> Iterator[tuple[int, int]]:
    """Yield the range of an Authorization header's credential, whatever its scheme is called."""
    match = re.compile(rf"{QUOTE}?{_SCHEME}([\w.~+/:|-]{{10,}}+=*)").match(text, separator.end())
    if match and not separator["prose"] and is_random_secret(line, NameKind.TOKEN, match[1]):
        yield match.span(1)


def _cookie_values(text: str, start: int) -> Iterator[tuple[int, int]]:
    """Yield the range of each random value in a Cookie header, except for harmless cookies."""
    header = re.compile(rf"{QUOTE}?((?:[\w.-]{{1,60}}=[^\s;\"']{{0,4096}}+(?:; ?)?){{1,50}})")
    if match := header.match(text, start):
        for cookie in re.finditer(_COOKIE, match[1]):
            is_harmless = re.match(_HARMLESS_COOKIE, cookie[1])
            if not is_harmless and is_random_secret("", NameKind.TOKEN, cookie[2]):
                yield match.start(1) + cookie.start(2), match.start(1) + cookie.end(2)
