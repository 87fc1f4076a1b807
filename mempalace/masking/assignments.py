"""Finds the value that a secret's name is given, and tells it from code about secrets."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from mempalace.masking import headers, names
from mempalace.masking.credentials import Secret
from mempalace.masking.extents import QUOTED, bare_end
from mempalace.masking.joints import NEXT_LINE, joint_after
from mempalace.masking.randomness import is_wordy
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
_IN_PACKED_CODE = r"(?:[{,(!|;)}]|&&|[=?:&](?=[\w$]+\.)|\b(?:return|let|var|const|typeof) )[\w.$]*$"
_MIXED = r"(?=.*[A-Za-z]{3})(?=.*\d)[\w!@#$%^&*]{7,}"  # as people choose them
_GOES_ON = r"[^\s,;)}\]>/.\\<+&|\"'`*\x1b]"
_STRING_START = r"[bru@]?\\*([\"'`])(?:\S*?\1|\s)"
_SHORT_NAME = r"(?:[a-z_]{1,12}\d{0,2}|[A-Z_]{2,12}\d{0,3}|\d+)"
_INDEXING = (
    rf"[&*$@]?{_SHORT_NAME}(?:(?:\.|->|::){_SHORT_NAME})*[(\[{{]"
    rf"{_SHORT_NAME}(?:[-+:,.]{_SHORT_NAME})*[\])}}]*[;,]?"
)
# A word in punctuation, a constant, or the fingerprint of a public key.
_NO_VALUE_IN_PROSE = r"\W*[A-Za-z]?[a-z]*\W*|[A-Z\W_]+|[a-z\W_]{,15}|(?:0x)?[0-9A-F]{16,40}"
_LONGEST_NAME, _AHEAD = 120, 200


def find_assignments(text: str, found_names: Iterable[tuple[int, str]]) -> Iterator[Secret]:
    last = range(0)
    for name_end, kind in found_names:
        if name_end not in last and (found := joint_after(text, name_end)):
            for start, end in _values_after(text, *found, kind):
                last = range(name_end, end)
                yield start, end, "secret"


def is_secret_value(name: str, kind: str, value: str) -> bool:
    """For a field whose name is of that kind."""
    if kind in (names.HEADER, names.COOKIE):
        return any(find_assignments(header := f"{name}: {value}", names.find_names(header)))
    return is_random_secret(name, kind, value) or is_chosen_secret(name, kind, value)


def _values_after(
    text: str, joint: re.Match[str], line: str, kind: str
) -> Iterator[tuple[int, int]]:
    if kind == names.COOKIE:
        yield from headers.cookies(text, joint.end())
    elif kind == names.HEADER:
        yield from headers.after_scheme(text, joint, line)
    elif span := _quoted_value(text, joint, line, kind) or _bare_value(text, joint, line, kind):
        yield span
        while joint["block"] and (more := _next_in_block(text, span[1])):
            yield (span := more)


def _quoted_value(text: str, joint: re.Match[str], line: str, kind: str) -> tuple[int, int] | None:
    wrapper = re.compile(_WRAPPER).match(text, joint.end())
    if not (match := re.compile(QUOTED).match(text, (wrapper or joint).end())):
        return None
    value = match["quoted"]
    if joint["argument"] and text.startswith(":", match.end()):
        return None  # the next key of a mapping
    in_string = _in_string(line, joint, match)
    # A quote that is not closed, or closed in mid-word, is one more symbol of a bare value.
    is_open = match.end() == match.end("quoted") or re.compile(_GOES_ON).match(text, match.end())
    if is_open and (joint["assigns"] or joint["space"]) and not in_string:
        end = bare_end(text, joint.end(), line + joint[0], is_setting=True)
        if end >= match.end() and is_random_secret(line, kind, text[joint.end() : end]):
            return joint.end(), end
    if is_random_secret(line, kind, value):
        return match.span("quoted")
    if wrapper or (in_string and not value[:1].isalnum()):
        return None
    is_chosen = _may_be_chosen(match, joint, line) and is_chosen_secret(line, kind, value)
    return match.span("quoted") if is_chosen else None


def _may_be_chosen(quoted: re.Match[str], joint: re.Match[str], line: str) -> bool:
    """Whether the syntax is clear enough for a string that does not look random."""
    value = quoted["quoted"]
    if joint["argument"]:
        is_mixed = re.fullmatch(_MIXED, value) and not is_compound_name(value)
        is_default = re.search(r"(?:\([\"'][A-Z_]+|\.[A-Z_]+|set[A-Z]\w+)$", line)
        return bool(is_mixed or is_default) and not value.isupper()
    if joint["space"]:
        return joint[0].isspace() and bool(re.search(_DIRECTIVE, line))
    is_markdown = quoted["quote"] == "`" and not re.search(r"\d|=", value + joint[0])
    return not (is_markdown or joint["prose"] or joint["below"] or joint["tag"])


def _in_string(line: str, joint: re.Match[str], quoted: re.Match[str]) -> bool:
    """In `input("Password: ")` the quote ends a string; it does not start one."""
    quote = quoted["quote"][-1]
    return line.count(quote) % 2 == 1 and quote not in joint[0]


def _bare_value(text: str, joint: re.Match[str], line: str, kind: str) -> tuple[int, int] | None:
    start = joint.end()
    if joint["argument"] or re.compile(_STRING_START).match(text, start, start + _AHEAD):
        return None
    is_setting = bool(joint["assigns"] or joint["default"]) and bool(re.search(_SETTING, line))
    is_packed = joint[0] in ("=", ":") and not is_setting and re.search(_IN_PACKED_CODE, line)
    end = bare_end(text, start, line + joint[0], is_setting)
    value = text[start:end]
    if is_packed and re.search(r"^[=!]|[(){}`]|&&|\|\|", text[start : end + 1]):
        return None
    if is_random_secret(line, kind, value):
        is_loose = joint["space"] or joint["prose"] or joint["says"] or joint["below"]
        if _is_odd_code(value, bool(is_loose)) or (is_loose and _is_chance(line, kind, value)):
            return None
        # In `--password =x` the sign is the first character of the value.
        first = start - (joint[0] in (" =", " :"))
        return first, bare_end(text, start, line + joint[0], is_setting, whole=True)
    is_chosen = is_chosen_secret(line, kind, value)
    if is_chosen and not _is_code(value, text[end : end + 2], line, joint, is_setting):
        return start, end
    return None


def _is_chance(line: str, kind: str, value: str) -> bool:
    """A vague name in a sentence may stand before code, or before a commit of its branch."""
    is_commit = len(value) == 40 and re.search(r"(?i)(?:/[\w-]*|auth)$", line)
    return kind == names.VAGUE and bool(is_commit or re.search(r"[^\w+/=.~:-]", value))


def _is_odd_code(value: str, is_in_prose: bool) -> bool:
    """Code of short names, such as `buf[i+1]` or `p->pw_gid`, can be as odd as a password."""
    call = re.match(r"[A-Za-z_.]{7,}+[(\[]", value)
    if (call and is_wordy(call[0])) or re.fullmatch(_INDEXING, value):
        return True
    return is_in_prose and bool(re.fullmatch(_NO_VALUE_IN_PROSE, value))


def _is_code(value: str, after: str, line: str, joint: re.Match[str], is_setting: bool) -> bool:
    """Whether an unquoted value is an expression or a word of prose, and not the secret itself."""
    if re.match(_EXPRESSION, value) or joint["prose"] or joint["below"]:
        return True
    if joint["tag"]:
        return after != "</"
    if joint["block"]:
        return after[:1] not in "\r\n"
    if joint["space"] and not (joint[0].isspace() and re.search(_DIRECTIVE, line)):
        return True
    if joint["space"] or joint["says"]:
        if re.search(r"(?:ENV \w+|requirepass|login \S+ password)$", line) and after[:1] in "\r\n":
            return False
        return not re.search(r"[^\W\d].*\d|\d.*[^\W\d]", value) or is_compound_name(value)
    if not re.fullmatch(f"{REFERENCE}[!?]?", value):
        is_mixed = re.search(r"\d|[a-z][@!#$%^&*]", value) and not re.search(r"[(\[{<\"'`]", value)
        is_last = after[:1] in "\r\n\\\"'" and joint[0] in ("=", ": ")
        is_joined = is_last and re.fullmatch(r"\w+(?:[-=]\w+)+", value)
        is_literal = is_setting or is_mixed or is_joined
        return not is_literal or (not value.isascii() and value.isalpha())
    operator, is_argument = joint["assigns"], after[:1] in (",", ")", "}")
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
    more = re.compile(rf"{NEXT_LINE}(?<=[ \t])([\w+/=-]++)(?![^\r\n])").match(text, position)
    return more.span(1) if more else None
