"""Takes out of a pasted error what would be different the next time that it happens."""

import re

_OUTPUT = (
    r"\S[^\S\n]*\n\s*\S|^\s*(?:\[[^\]]+\] |\S+:\d+(?::\d+)?:? \S)|\w: .+\w: "
    r"|(?i:err(?:or|!)?|exception|fail(?:ed|ure)?|fatal|panic|warn(?:ing)?)(?:\[\w+\]| \w+\d)?: "
)
_INCIDENTAL = (
    # The folders of an absolute path, whose file's name stays.
    r"(?<![\w/:.~-])(?:~|[A-Za-z]:)?(?:[/\\][\w.@+-]+){2,}[/\\]|(?:/home|/Users)/[\w.-]+/?"
    r"|(?<=\w)(?::\d+)+\b|\bline \d+"
    r"|\b0x[0-9a-fA-F]+\b|\b(?=[a-f-]{0,64}\d)[0-9a-f]{7,64}(?:-[0-9a-f]{4,12}){0,4}\b"
    # Counts, sizes and times. One of three digits may be a status, and stays.
    r"|(?<![\w.-])(?![45]\d\d(?![\w./%,:-]))\d[\d.,:/T+-]*(?:Z|%|[mµn]?s|[kKMG]i?B)?(?![\w-])"
)


def looks_pasted(text: str) -> bool:
    """True if a query looks like a pasted error or log, and not like typed words."""
    return (":" in text or "\n" in text or "[" in text) and bool(re.search(_OUTPUT, text))


def without_incidentals(text: str) -> str:
    """Strip a pasted error of folders, line numbers, hashes, counts and times, if words remain."""
    rest = re.sub(_INCIDENTAL, " ", text)
    return rest if any(map(str.isalpha, rest)) else text
