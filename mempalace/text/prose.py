"""Finds the whole sentences in a reply, and what a prompt asks apart from what it pastes.

The filler words are mostly English ones. Hooks import this, so patterns compile on first use.
"""

import re
from collections.abc import Iterator

from mempalace.core.wording import shortened

Range = tuple[int, int]

PLAN_LEAD = "Implement the following plan"
PLAN_TAIL = "If you need specific details from before exiting plan mode"  # the client adds both
NARRATION = ("Let me ", "Now ", "I'll ", "First, let ")  # how an agent announces its next step

_LONGEST_PROMPT = 20_000  # characters of a prompt
_LONGEST_OPENING = 4_000
_LONGEST_HEADING = 120
_FENCES = ("```", "~~~")
_NOT_PROSE = (
    r"\s*(?:#|\||<|::\w|[-=*_]{3}|.{0,20}───)|    |\t"
    r"|\s*(?:[-*+\d.]+ )?\*\*[^*]+\*\*(?:\W*|[^\w(]*\(.*\))$"
)
_BULLET = r"\s*(?:[-*+•>]\s+|\d+[.)]\s+)*(?:\[[ x]\]\s+)?"
_AFTER_A_STOP = r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!vs\.)\s+"
_SENTENCE_END = rf"{_AFTER_A_STOP}(?=[^a-z\s])|(?<=[。！？])"
_SENTENCE_END_IN_ANY_CASE = rf"{_AFTER_A_STOP}(?=\S)|(?<=[。！？])"
_DELIMITED = r"(?ms)^[ \t]*(```|~~~).*?(?:\1|\Z)|^[ \t]*>[^\n]*"  # fenced code, or a quoted line
_PASTED = (
    r"[❯➜$%>λ→✗✖×⨯●⎿│{\[]|\w+=|PS \w:|\S+ on \S* \S+ .*via "  # a shell's prompt
    r"|(?:\(\S+\) )?[^\s@:\\~]*[@:\\~]\S*(?: \S+)? ?[$#%>❯](?: |$)"
    r"|(?:git|gh|go|npx|docker|cargo|make|sudo|curl|\./\S+) (?:\S+ )*-"
    r"|\S*\d[-/:]\d+[-/:]\d|\S+:\d+:|[a-z]+: \w+:"  # a log's line
    r"|(?:FAIL|FAILED|ERROR|WARN|INFO|DEBUG|FATAL)\b|(?i:error|fatal|panic|warning|remote)[:\[]"
    r"|(?:Uncaught |Unhandled )?[\w.]*(?:Error|Exception)(?: \S+)?:"
    r"|Traceback |npm (?:ERR|WARN|error|warn)|thread '|Exception in "
)
_INLINE_PASTE = r"(?<=:) [\[{❯$]| \[\w+\] [A-Z]| \[?\d+[-/:]\d+[-/:]\d+[ T.\]]\S*\d| ❯"
_PERSONAL = r"(?i)\?|\b(?:i|we|you|my|our|please|let's|fix|why|what|how)\b"
_ERROR = r"(?i)error|exception|fatal|panic|fail|denied|refused"
_ASSENT = """yes yeah yep yup y ok okay k sure fine good great perfect nice cool right no nope lgtm
    thanks thank thx hi hello hey ja oui si sí sim да"""
_FILLER = f"""{_ASSENT} a an the it its this that these those them they both all any each one two
    i we you me us my our your s t ll d m re is are be was and or but so then now just also too
    to of for on in at with up as can could would will should let lets please pls do does did go
    ahead continue proceed resume retry try keep going carry next done sounds looks look take like
    want make apply implement add fix run use option plan following change changes recent new first
    second last here there what how about commit commits push open create pr branch meaningful
    again help understand check explain"""


def sentences(text: str, in_any_case: bool = False) -> Iterator[Range]:
    """Yield the range of each sentence of Markdown prose, skipping code, tables and headings.

    With `in_any_case`, a sentence may begin with a small letter, as typed ones do.
    """
    ending = _SENTENCE_END_IN_ANY_CASE if in_any_case else _SENTENCE_END
    for start, stop in _paragraphs(text):
        yield from _split_paragraph(text, start, stop, ending)


def opening_sentences(text: str) -> list[Range]:
    """Find the sentences with which a reply begins, up to any heading, list, table or code."""
    found: list[Range] = []
    end = 0
    for start, stop in sentences(text[:_LONGEST_OPENING]):
        if text[end:start].strip():
            break
        found.append((start, stop))
        end = stop
    return found


def is_whole(sentence: str) -> bool:
    """True if a sentence is complete: it has end punctuation, and no lower-case start.

    That rules out a list's lead-in and its items. No quote or bracket may be left open.
    """
    bare = sentence.strip("*_ ")
    has_end = bare.rstrip(')"”').endswith((".", "!", "?", "。", "！", "？"))
    return has_end and not bare[0].islower() and _is_balanced(sentence)


def typed_sentences(prompt: str) -> list[Range]:
    """Find the ranges of the sentences that the user typed in a prompt, or of a plan's heading."""
    text = prompt[:_LONGEST_PROMPT]
    if text.startswith(PLAN_LEAD):
        return _plan_heading(text)
    blocks = list(_blocks(text))
    typed = [_typed_part(text, *block) for block in blocks]
    pasted = next((n for n, block in enumerate(blocks) if typed[n] != block), len(blocks))
    own = typed[: pasted + 1]
    # Output may read like prose, so after it only a last remark counts that speaks to someone.
    if pasted + 1 < len(blocks) and re.search(_PERSONAL, text[slice(*typed[-1])]):
        own.append(typed[-1])
    return [
        (start + first, start + end)
        for start, stop in own
        for first, end in sentences(text[start:stop])
    ]


def typed_blocks(prompt: str) -> list[Range]:
    """Find the ranges of a prompt's typed paragraphs, without code, quotations and pasted output.

    Nothing shows where output ends, so after it only the last paragraph counts.
    """
    text = re.sub(_DELIMITED, lambda found: "\n" * len(found[0]), prompt)
    blocks = list(_blocks(text))
    typed = []
    for block in blocks:
        typed.append(_typed_part(text, *block))
        if typed[-1] != block:
            if _typed_part(text, *blocks[-1]) == blocks[-1]:
                typed.append(blocks[-1])
            break
    return [(start, stop) for start, stop in typed if text[start:stop].strip()]


def request_in(prompt: str, room: int) -> str:
    """Extract a prompt's first meaningful typed sentence, and the next ones up to a length."""
    taken = ""
    for start, stop in typed_sentences(prompt):
        sentence = " ".join(prompt[start:stop].split())
        has_run_on = taken[-1:] not in ".!?:。！？" or sentence.endswith(":")
        if taken and (has_run_on or len(taken) + len(sentence) >= room):
            break
        if taken or says_something(sentence) or prompt.startswith(PLAN_LEAD):
            taken = f"{taken} {sentence}".lstrip()
    return taken.rstrip(":, ")


def before_any_paste(prompt: str) -> list[Range]:
    """Find a prompt's typed sentences up to one with a colon, after which prose may be pasted."""
    ranges = typed_sentences(prompt)
    leads = (place for place, (_, stop) in enumerate(ranges) if prompt[stop - 1] in ":：")
    return ranges[: next(leads, len(ranges)) + 1]


def typed_words(prompt: str, room: int) -> str:
    """Quote the first sentences that the user typed in a prompt, cut if even one is too long."""
    ranges = before_any_paste(prompt)
    first = prompt[slice(*ranges[0])] if ranges else ""
    return passage(prompt, ranges, room) or shortened(first, room)


def says_something(sentence: str) -> bool:
    """True if a sentence has a topic, unlike "yes, do it" or "commit and push"."""
    if sentence.startswith("/"):
        sentence = sentence.partition(" ")[2]
    words = _words(sentence)
    topics = len(topic_words(sentence))
    if sum(character >= "\u2e80" for character in sentence[:100] if character.isalpha()) > 5:
        return True  # a script without spaces
    if opens_with_assent(sentence):
        return topics > 1 and len(words) > 3
    return topics > 1 or (topics == 1 and len(words) > 2)


def opens_with_assent(sentence: str) -> bool:
    """True if a sentence opens with a word such as "yes", "ok", "no", "thanks" or "hi"."""
    words = _words(sentence[:100])
    return bool(words) and words[0] in _ASSENT.split()


def topic_words(sentence: str) -> list[str]:
    """List a sentence's words, without filler words, single letters and numbers."""
    empty = set(_FILLER.split())
    return [w for w in _words(sentence) if w not in empty and len(w) > 1 and not w.isdecimal()]


def passage(text: str, ranges: list[Range], room: int) -> str:
    """Put the leading sentences that fit in `room` on one line.

    Bullets and headings between them stay, and "…" stands for code and tables.
    """
    taken = kept = ""
    end = ranges[0][0] if ranges else 0
    for start, stop in ranges:
        gap = text[end:start]
        is_left_out = len(gap) > _LONGEST_HEADING or any(mark in gap for mark in ("```", "|", "─"))
        taken = " ".join(f"{taken}{' … ' if is_left_out else gap}{text[start:stop]}".split())
        if len(taken) > room:
            break
        end = stop
        # What a colon leads to may not fit.
        if not (kept and taken.rstrip("*").endswith((":", "：")) and text[stop:].strip()):
            kept = taken
    return kept


def pasted_text(prompt: str) -> str:
    """Return a prompt without the sentences that the user typed. A plan pastes nothing."""
    if prompt.startswith(PLAN_LEAD):
        return ""
    for start, stop in reversed(typed_sentences(prompt)):
        prompt = prompt[:start] + prompt[stop:]
    return prompt


def pasted_error(prompt: str) -> str:
    """Return the error line of a prompt with pasted output, or else its first line of words.

    The result is empty if nothing was pasted.
    """
    lines = [line.strip() for line in prompt[:_LONGEST_PROMPT].split("\n") if line.strip(" \t\r`")]
    if all(_is_typed(line) for line in lines) or len(_words(prompt[:_LONGEST_PROMPT])) < 5:
        return ""
    errors = (line for line in lines if re.search(_ERROR, line) and not re.search("[❯➜$] ", line))
    return next(errors, "") or next((line for line in lines if len(_words(line)) > 2), "")


def _words(text: str) -> list[str]:
    """Split a text into lower-case words."""
    return re.findall(r"[^\W_]+", text.lower())


def _plan_heading(plan: str) -> list[Range]:
    """Find a plan's first heading that is no label like "Context", or else its first sentence."""
    label = r"(?:(?:Implementation )?Plan\b *[:—–-] *)?"
    for found in re.finditer(rf"(?m)(?:^|: )# +{label}(\S.*\S)", plan):
        if found[1].lower() not in ("plan", "implementation plan", "context", "summary"):
            return [found.span(1)]
    return [(start, stop) for start, stop in sentences(plan) if start > 0][:1]


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield each line with its position. Of fenced code, only the opening fence is given."""
    position = 0
    in_code = False
    for line in text.split("\n"):
        is_fence = line.lstrip().startswith(_FENCES)
        if not in_code:
            yield position, line.rstrip()
        if is_fence and line.count("```") < 2:
            in_code = not in_code
        position += len(line) + 1


def _blocks(text: str) -> Iterator[Range]:
    """Yield the range of each block of lines between empty lines."""
    start = stop = 0
    for position, line in [*_lines(text), (len(text), "")]:
        if line:
            if not stop:
                start = position
            stop = position + len(line)
        elif stop:
            yield start, stop
            stop = 0


def _typed_part(text: str, start: int, stop: int) -> Range:
    """Return the range of a block of a prompt that the user typed, before any pasted text."""
    if inline := re.search(_INLINE_PASTE, text[start:stop]):
        stop = start + inline.start()
    for position, line in _lines(text[start:stop]):
        if not _is_typed(line.strip()):
            return start, start + position
    return start, stop


def _is_typed(line: str) -> bool:
    """True if a line reads as typed prose, and not as pasted code, a command or output."""
    line = re.sub(r"^(?:\[(?:Image|Pasted text) #[^\]]*\] *)+", "", line[:1000])
    if line.startswith(_FENCES) or re.match(_PASTED, line) or line.endswith(("\\", "{", ";")):
        return False
    words = [word.strip("\"'“”.,:;!?()*<>/") for word in re.sub("`[^`]*`", "code", line).split()]
    odd = sum(
        word.isascii() and not re.fullmatch(r"[a-zA-Z][\w'-]*|\w{,3}", word) for word in words
    )
    flags = sum(word.startswith(("--", "$")) for word in words)
    return 2 * odd + flags <= len(words) or not words


def _paragraphs(text: str) -> Iterator[Range]:
    """Yield the range of each line of prose, joined with the lines onto which it wraps."""
    start = stop = 0
    for position, line in [*_lines(text), (len(text), "")]:
        is_wrapped = stop and line.lstrip()[:1].islower() and text[stop - 1] not in ".!?:"
        if stop and not is_wrapped:
            yield start, stop
            stop = 0
        if is_wrapped:
            stop = position + len(line)
        elif line and not line.lstrip().startswith(_FENCES) and not re.match(_NOT_PROSE, line):
            stop = position + len(line)
            start = stop - len(re.sub(_BULLET, "", line, count=1))


def _split_paragraph(text: str, start: int, stop: int, ending: str) -> Iterator[Range]:
    """Yield the ranges of a paragraph's sentences, not cutting within quotes or brackets."""
    origin = start
    for end in re.finditer(ending, text[origin:stop]):
        sentence = text[start : origin + end.start()]
        if len(sentence) > 1000 or _is_balanced(sentence):
            if any(map(str.isalpha, sentence)):
                yield start, origin + end.start()
            start = origin + end.end()
    if any(map(str.isalpha, text[start:stop])):
        yield start, stop


def _is_balanced(text: str) -> bool:
    """True if a text leaves no backtick, bold mark, quotation mark or parenthesis open."""
    is_even = all(text.count(mark) % 2 == 0 for mark in ("`", "**", '"'))
    return is_even and text.count("(") <= text.count(")")
