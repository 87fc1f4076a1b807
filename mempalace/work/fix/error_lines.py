"""Finds the lines of an output that say what went wrong, and compares them.

Numbers, paths and hashes are ignored.
"""

from __future__ import annotations

import re

_LONGEST = 1_000  # characters of a line that count
_SAYS_ERROR = (
    r"(?:[Ee]rror|ERROR|[Ff]atal|FATAL|panic|Exception|failed)s?(?:\[\w+\]| \w+\d)?(?::\s|=\")"
    r"|^\W*(?:FAIL(?:ED)?\b|ERROR\b|not ok\b|\(fail\)|npm (?:ERR!|error)|E {3}|e: )|^\s*[×✗✖✘●❌] "
    r"|\.[a-z]{1,6}:\d+(?::\d+:?|:) (?!warning|note|info|in )|\d:\d+ +error "
    r"| FAILED$|^[A-Z]{1,4}\d{3,4} |^! \[(?:remote )?rejected|command not found"
    r"|No such file or dir|Permission denied|Segmentation fault"
)
_COMPLAINS = (
    r"(?i)\b(?:error|fail|can ?not|can't|could ?not|couldn't|unable|not |denied|refused|invalid"
    r"|no (?:such |\w+ (?:found|left|named|added|to)\b)"
    r"|unknown|unexpected|unsupported|missing|timed out|exceed|too many|illegal|conflict|reject)"
)
# Quoted source, frames of a stack, and tests that passed.
_BESIDE_THE_POINT = (
    r"\s*+(?:>? *+\d[\d ]*[|│]|at \S+ \(|File \"|(?:raise|throw|except|return) |[✓✔]|\(pass\)"
    r"|ok\s|--- PASS|=== RUN|PASS|[$❯] )"
)
_TIME = r"\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d[\d.,:+]*Z?"
# What a task runner, CI or a container's build puts before each line.
_LEAD = rf"^(?:.*\t\S*?{_TIME}|\s*\[[^\]]*\]|\s*(?:#\d+ )?\d+\.\d+ )+"
# A runner's report that something which it started has failed.
_SUMMARY = (
    r"script \".*\" exited|\*\*\* \[|^FAIL\s+\S+\s+[\d\[(]|to rerun pass|could not compile `"
    r"|Execution failed for task|did not complete successfully|failed to push some refs"
    r"|npm (?:ERR!|error) (?:path|workspace|location|command|Lifecycle) "
)
_VARIES = (
    rf"{_TIME}|\w+://[^\s\"']+|\[REDACTED[^\]]*\]"
    r"|(?<![\w@.-])(?:~|\.{0,2}|[A-Z]:)[/\\][^\s\"':,)]+"  # a path from some root
    r"|(?<![\w\"'@./\\-])[\w.@\\/-]+(?:[/\\][\w.@-]*\.[a-z]{1,6}\b|\.[a-z]{1,6}(?=[:(][\d:]))"
    r"|(?<![\w\"'@./-])(?=\S*/)(?=\S*\d)[\w./-]+"
    r"|(?<!(?i:http) )\b\d[\w.-]*|\b(?=(?:[a-zA-Z]*\d){2})(?![A-Z]+\d+\b)[^\W_]{7,}\b"
)
_FILE = r"(?<![\w.@-])[\w.@-]+\.[a-z]{1,6}(?=[:(]\d|::)|(?<=/)[\w.@-]+\.[a-z]{1,6}(?![\w./-])"
_PASSING = r"\.log$|\d{4}"  # names that are new with each run
# A line with no words but these says only that something failed.
_EMPTY_WORDS = """a above all an and applying are assert assertionerror at be build by can check
    checks code command compile complete completed details due during elifecycle emitted end err
    error errors exception exit exited expect fail failed failing failure failures fatal file files
    finished fixes for found generated has have in info information is issue issues last lifecycle
    lint log logs make many more most ms no non npm occurred of on out output pass passed previous
    problem problems process recent call result returned run running s script see setup skipped some
    status step suite suites task test tests the this to too total traceback unhandled use tool
    warning warnings was were while with x zero"""
# The words of errors that have a thousand causes.
_COMMON_WORDS = """access actual already argument attribute bash cannot connect connection could
    defined denied directory does eacces econnrefused enoent equal errno eval exist exists expected
    false filenotfounderror find got invalid module name named nil none not null object open or
    permission properties read reading received refused sh should such timed timeout true type
    typeerror unable undefined unexpected unknown value valueerror want zsh"""
_EMPTY, _COMMON = frozenset(_EMPTY_WORDS.split()), frozenset(_COMMON_WORDS.split())
_LABELS = ("error", "err", "fatal", "npm", "e", "vet", "stderr", "uncaught", "tool_use_error")
_NEARBY = 8  # lines


class Line:
    """A line of an error, reduced to the words that stay the same from one time to the next.

    `runs` are its stretches of words between the parts that vary.
    """

    def __init__(self, text: str) -> None:
        self.text = text.strip()
        bare = re.sub(_VARIES, "\0", re.sub(_LEAD, "", text[:_LONGEST])).lower()
        self.runs = [words for part in bare.split("\0") if (words := re.findall(r"\w+", part))]
        while self.runs and self.runs[0][0] in _LABELS:
            self.runs = [*filter(None, [self.runs[0][1:], *self.runs[1:]])]
        self.words = tuple(word for run in self.runs for word in run)
        self.telling = [word for word in self.words if word not in _EMPTY and not word.isdecimal()]

    @property
    def is_generic(self) -> bool:
        """True if the line could be said of any failure, as `Exit code 1` can."""
        is_short = len(self.words) < 2 and len("".join(self.words)) < 8
        return not self.telling or is_short or bool(re.search(_SUMMARY, self.text[:_LONGEST]))

    @property
    def rare_words(self) -> set[str]:
        """The line's words that are not common in errors."""
        return set(self.telling) - _COMMON

    def files_in(self, output: str) -> set[str]:
        """Find the names of the files that the line is about, in it or near it in the output."""
        before, _, after = output.partition(self.text or "\n")
        nearby = [*reversed(before.rsplit("\n", _NEARBY)[1:]), *after.split("\n", 2)[:2]]
        named = (re.findall(_FILE, text[:_LONGEST]) for text in (self.text, *nearby))
        named = ([name for name in names if not re.search(_PASSING, name)] for names in named)
        return set(next(filter(None, named), ()))

    def is_same(self, other: Line) -> bool:
        """True if two lines report the same error.

        Either may have a few words more, as when a caller has wrapped the error.
        """
        short, long = sorted((self.words, other.words), key=len)
        if short == long or len(short) < max(4, 0.7 * len(long)):
            return short == long
        rest = iter(long)
        return short[-1] == long[-1] and all(word in rest for word in short)

    def is_alike(self, other: Line) -> bool:
        """True if two lines are the same error, or are long, end alike and share most words."""
        ours, theirs = set(self.words), set(other.words)
        is_close = len(ours) > 11 and len(ours & theirs) >= 0.8 * max(len(ours), len(theirs))
        return (is_close and self.words[-5:] == other.words[-5:]) or self.is_same(other)

    def is_part_of(self, other: Line) -> bool:
        """True if the other line contains this line's words, whose first and last may be cut."""
        return " ".join(self.words) in " ".join(other.words)


def says_error(text: str) -> bool:
    """True if a line has the form of an error message, such as `error: …` or `FAIL`."""
    return bool(re.search(_SAYS_ERROR, re.sub(_LEAD, "", text[:_LONGEST]).lstrip())) and not (
        is_beside_the_point(text)
    )


def complains(text: str) -> bool:
    """True if a line has a word such as `cannot` or `invalid`.

    This is a weaker sign than `says_error`, and only counts in what is known to have failed.
    """
    return bool(re.search(_COMPLAINS, text[:_LONGEST])) and not is_beside_the_point(text)


def is_beside_the_point(text: str) -> bool:
    """True if a line is quoted source, a frame of a stack, or a test that passed."""
    return bool(re.match(_BESIDE_THE_POINT, text))


def signature(output: str) -> list[Line]:
    """Pick the distinct error lines that identify a failure in a command's output, in order."""
    texts = [*dict.fromkeys(filter(None, map(str.strip, output.split("\n"))))]
    return telling_lines([*filter(says_error, texts)]) or telling_lines([*filter(complains, texts)])


def telling_lines(texts: list[str]) -> list[Line]:
    """Parse error lines, and drop the duplicates and the generic ones, such as `Exit code 1`."""
    lines = {line.words: line for line in map(Line, texts) if not line.is_generic}
    return [*lines.values()]
