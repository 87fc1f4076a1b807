"""Finds where a value ends. A password may hold any symbol, so none ends it by itself."""

import re

from mempalace.masking.randomness import looks_like_words

QUOTED = (
    r"(?m)[bru@]?(?P<quote>\"\"\"|'''|\\{0,7}[\"'`])(?P<quoted>.{0,8000}?)"
    r"(?:(?<![^\\]\\)(?P=quote)(?!(?P=quote)\w)|$)"
)
_RUN = r"[^\s\x1b]{0,300}"
_REST_OF_RUN = r"[^\s\x1b\"'`<\\]*"
_CLOSING_TAG = r"</[\w:.-]{1,40}>|\]\]>|<br ?/?>"
# What follows a value on one line: the next property, or an escaped line break and its key.
_NEXT_NAME = (
    r"(?:[,;&]|(?:\\[rn]){1,4})[\"']?([A-Za-z_][A-Za-z_.-]+\d?)(?:=|[\"']:|:$|:(?=[\"'])|$)"
)
_END_OF_PARAMETER = r"&(?:amp;)?[A-Za-z_][\w.-]*=|&$|[\"']|<(?=/|\w+>)"
_CASED_WORDS = r"[A-Z_]+|[A-Za-z][a-z]{2,}(?:[A-Z][a-z]{2,})*"
_SYMBOL = r"[^\w+/=.:~-]"


def unquoted_end(text: str, start: int, before: str, is_setting: bool, whole: bool = False) -> int:
    """Find where an unquoted value, such as a password after `=`, ends in a text.

    A very long value is cut at about 300 characters, unless `whole` is set.
    """
    run = _matched(_RUN, text, start)
    value = re.split(_CLOSING_TAG, run, maxsplit=1)[0]
    if unspaced := re.match(r"[!-~]{8,}+(?=[^\0-\u2fff])", value):  # Chinese follows with no space
        value = unspaced[0]
    if before.endswith(">") and value != run:
        return start + len(value)
    if re.search(r"[:\[]<[\w-]+>$", before):  # a placeholder, and no element
        return start
    if quote := open_quote(before):
        value = re.split(rf"\\*{quote}(?!\w)", value, maxsplit=1)[0]
    if re.search(r"[?&#][\w.-]*=$", before):
        value = re.split(_END_OF_PARAMETER, value, maxsplit=1)[0]
    if before.endswith((":-", ":=")) and "${" in before:
        value = value.rpartition("}")[0] or value
    value = _before_next_name(value, is_followed=text.startswith(" ", start + len(run)))
    core = re.sub(r"(?:\\[rn]){1,4}$", "", value).rstrip(".,;:)]}\"'`\\")
    ends_line = is_setting and text[start + len(value) : start + len(value) + 1] in "\r\n"
    if re.search(_SYMBOL, core) is None and not (ends_line and re.fullmatch(r"[\w ]+=", before)):
        value = core
    elif re.search(r";[\w ]*=$", before) and run == value and value.endswith(";"):
        value = value[:-1]
    if whole and len(value) >= 290:
        value += _matched(_REST_OF_RUN, text, start + len(value))
    return start + len(value)


def _matched(pattern: str, text: str, start: int) -> str:
    """Return the text that a pattern matches at `start`, or ""."""
    match = re.compile(pattern).match(text, start)
    return match[0] if match else ""


def open_quote(before: str) -> str:
    """Return the quote mark of a string that is still open at the end of this text, or ""."""
    before = re.sub(r"(?<=[a-z])'(?=[a-z])", "", before)
    unclosed = [quote for quote in "\"'`" if before.count(quote) % 2]
    return max(unclosed, key=before.rfind, default="")


def _before_next_name(value: str, is_followed: bool) -> str:
    """Cut a value where the name of the next property begins, as in `secret;User=x`."""
    for match in re.finditer(_NEXT_NAME, value):
        name = match[1]
        is_plain = not re.search(_SYMBOL, value[: match.start()])
        if match[0][-1] in "=:":
            is_next = (is_plain and len(name) > 2) or (len(name) > 4 and match[0][0] != "&")
            is_next = is_next and bool(looks_like_words(name) or re.fullmatch(_CASED_WORDS, name))
        else:  # the first word of a name such as `User Id`
            is_next = is_followed and len(name) > 3 and looks_like_words(name)
        if is_next:
            return value[: match.start()]
    return value
