"""Reads what joins a name to its value, in code, settings, commands, logs and prose."""

import re

from mempalace.masking.randomness import looks_random

QUOTE = r"(?:\\{0,7}[\"'`])"
_COLOUR = r"(?:\x1b\[[0-9;]{0,20}m){0,3}"
NEXT_LINE = r"\r?\n(?:[ ]{0,8}\d{1,6}[\t→])?\+?[ \t]{0,40}+"
_TYPE = (
    r"(?:[ ]?:[ ]?(?:&?str|[Ss]tring|[&\w\[\]|?.]{1,30}(?:[ ][\w|]{1,9}){0,2}(?=[ ]=))"
    r"|[ ](?:string|String|text)|\[\d{0,3}\])"
)

# What joins a name to its value. Some separators, such as `assigns`, may lead to any password.
# Others, such as `space`, are everyday syntax, and count mostly before a random value.
_SEPARATOR = rf"""(?x)
    {_COLOUR} (?:{QUOTE}|\*\*)? \]? {_COLOUR}
    (?: (?P<field> (?: ,?[ \t]{{0,40}}+(?:{NEXT_LINE})? | </\w{{1,9}}>\s{{0,40}}< )
                   {QUOTE}? (?:Parameter)?(?:[Vv]alue|string(?=>)) {QUOTE}? [ ]{{0,9}}[:=>][ ]?
                 | [ ]\{{ [^{{}}]{{0,200}}? \sdefault[ ]{{1,20}}=[ ] )
      | (?P<block> :[ ][|>][+-]?{NEXT_LINE} )
      | (?P<below> [ ]?[:=][ ]?[(\\]?(?:\r?\n)?{NEXT_LINE}(?:-[ ])? | {NEXT_LINE} )
      | (?P<default> (?<=[A-Z]):[-=](?=[^\s}}]{{1,200}}\}}) )
      | (?P<assigns> {_TYPE}? [ \t]{{0,40}}
                     (?: := | =>(?=[ "']) | [ ]\?= | [ ]<-[ ] | =(?!=[ ="']) ) [ \t]{{0,40}}
                   | [ ]?(?::(?!:\w|\?[a-z])|：) (?:\*\*[ ])? [ \t]{{0,40}}
                     (?:!!\w{{1,9}}[ ])? )
      | (?P<argument> (?<=["']),[ ]{{0,20}}(?:{NEXT_LINE})?(?:default=)? | \( | \)[ ]\{{[ ]
                   | \)?[ ](?:\|\||\?\?|or|===?)[ ] | [ ]--body[ ] | [ ]FOR[ ]\S{{1,80}}[ ]=[ ] )
        (?=[bru@]?{QUOTE})
      | (?P<tag> (?:[ ]\w{{1,20}}="[^"]{{0,40}}")?>(?:<!\[CDATA\[)? )
      | (?P<prose> [ ](?:for|of|to|on|has|set|changed|is[ ]\w{{1,20}}ed)[ ]
                   (?:[^\s:]{{1,40}}[ ]){{0,4}}? (?:(?:is|to)[ ]|[^\s:]{{1,40}}:[ ]) | [ ]to[ ] )
      | (?P<says> (?:[ ](?:is|was):?|'s)[ ](?:now[ ])? | [ ]?[是为為は는][:：]?[ ]? )
      | (?P<space> [ \t]{{1,40}} (?:(?:[|│]|->|-|→)[ ]{{1,40}})? ) )
    {_COLOUR}
"""
# The name or type of a cloud resource, a field of a docstring, the shell's folder.
_NO_SETTING = r"arn:\S*$|\"\w+::[\w:]+$|:(?:param|type|[ic]?var) \w*$|(?<![\w;])(?:OLD)?PWD$"
_LOOK_BEHIND = 120
_LOOK_AHEAD = 200


def separator_after(text: str, name_end: int) -> tuple[re.Match[str], str] | None:
    """Match what joins a name to its value, such as `=` or " is ", or return None.

    The match is returned with the text of its line up to the name's end.
    """
    if not _may_have_value(text, name_end):
        return None
    line = text[max(0, name_end - _LOOK_BEHIND) : name_end].rpartition("\n")[2]
    line = re.sub(r"\x1b\[[0-9;]*m", "", line) if "\x1b" in line else line
    separator = re.compile(_SEPARATOR).match(text, name_end)
    return (separator, line) if separator and _fits_line(separator, line) else None


def _may_have_value(text: str, name_end: int) -> bool:
    """True if a value could follow a name. This spares most hooks compiling the big pattern."""
    following = text[name_end : name_end + _LOOK_AHEAD]
    if following[:1] in (".", ",", ";", "/", "") or following[:2] in (").", "),"):
        return False
    if text.endswith("PASS", 0, name_end) and following[0] == ":":
        return text.endswith("_PASS", 0, name_end)  # a bare `PASS:` is a test runner's
    words = following.split(maxsplit=7)[:7]
    if following[0] not in " \n" or not words:
        return bool(words)
    value = next((word for word in words if word not in ("is", "was", "now")), "")
    if not value.rstrip(".,;)").isalpha() or value == "FOR" or "=" in words[1:2]:
        return True
    before = text[max(0, name_end - 60) : name_end].rpartition("\n")[2]
    is_directive = "ENV " in before or "login " in before or before.endswith("requirepass")
    return is_directive or any(map(looks_random, words))


def _fits_line(separator: re.Match[str], line: str) -> bool:
    """True if a separator after a name really introduces a value, given the line before it."""
    name = line.rpartition(" ")[2]
    if separator["tag"]:
        return bool(re.search(r'<[\w:.-]+$|<\w+ (?:name|key)="[\w.-]+$', line))
    if separator["argument"] and separator["argument"][0] == ",":  # a pair, and not a list of words
        return bool(re.search(r"""(?:[({] ?\\*["'][\w.-]+|["'](?:--[\w-]+|[A-Z\d_]+))$""", line))
    if separator["below"] and separator["below"][0] in "\r\n":
        return name.startswith("--")  # an argument list, one to a line
    return not re.search(_NO_SETTING, line)
