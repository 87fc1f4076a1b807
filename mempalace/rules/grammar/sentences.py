"""Finds the sentences of a prompt that its sender typed, and leaves out what they pasted."""

from collections.abc import Iterator

from mempalace.rules.grammar.vocabulary import has, phrases, plain

_TYPED_AT_MOST = 1200  # characters
_WRAPPED = 60  # a line at least so long may have been broken to fit a width
_ABBREVIATIONS = ("e.g.", "i.e.", "etc.", "vs.", "cf.", "..")
_NOT_PROSE = tuple(">#/$❯➜%|{}[<+@│⎿●⏺=")
_CODE = ("{", "}", "=>", "->", "==", " = ", "\t", "   ", "</")
_BULLETS = ("- ", "* ", "• ")
_SIGNS_OF_A_DOCUMENT = ("\n#", "\n**", "\n- **", ". **", "\n---", "\n|", "Severity", "\n• ")
_OPENS_A_DOCUMENT = ("# ", "## ", "---", "You are a", "You are the", "Your task", "<", "• ")
_INTRODUCES_OWN = phrases(
    "rule,rules,conventions,preferences,remember,from now on,going forward,in the future,"
    "in general,important,note,also,btw,one more thing,again,in this project,keep in mind,"
    "for future reference,correction,change of plan,reminder,no,projects"
)
_INTRODUCES_OTHERS = phrases(
    "say,says,said,wrote,writes,reads,saying,review,reviewer,feedback,comment,comments,error,output,"
    "log,logs,message,email,ticket,issue,spec,plan,prompt,text,translate,proofread,rewrite,"
    "summarize,summarise,readme,docs,following,look,got,suggested,suggests,add,write,put"
)


class Sentence:
    """A sentence of a prompt, with its position.

    `is_beside_paste` is True if it opens or closes a long prompt, and may be part of what was
    pasted. `heading` is the line that introduced the list that it stands in.
    """

    def __init__(self, start: int, text: str, is_beside_paste: bool, heading: str) -> None:
        self.start = start
        self.stop = start + len(text)
        self.text = text
        self.is_beside_paste = is_beside_paste
        self.heading = heading


def typed_sentences(prompt: str) -> Iterator[Sentence]:
    """Yield the sentences of a prompt, without code, quotations and pasted documents."""
    is_document = (
        len(prompt) > _TYPED_AT_MOST
        or any(sign in prompt for sign in _SIGNS_OF_A_DOCUMENT)
        or ("\n" in prompt.strip() and prompt.lstrip().startswith(_OPENS_A_DOCUMENT))
    )
    last_paragraph = prompt.rstrip().rfind("\n\n")
    heading, is_quoting = "", False
    for start, line in _prose(prompt, is_document):
        is_closing = 0 <= last_paragraph < start and "\n" not in prompt[start:].strip()
        item = _without_bullet(line)
        if item != line and not heading:
            continue  # a list of steps or findings
        if is_quoting and not is_closing:
            continue
        for offset, text in _split(item):
            lead, colon, rest = f"{text} ".partition(": ")
            is_own = _introduces_own(lead) if colon else True
            if not (is_own or rest) or (
                colon and not is_own and has(plain(lead), _INTRODUCES_OTHERS)
            ):
                is_quoting, heading = True, ""
                break
            if colon and not rest:
                heading = lead
            at = start + len(line) - len(item) + offset
            yield Sentence(
                at, text, is_document or is_quoting, heading if rest or not colon else ""
            )


def _introduces_own(lead: str) -> bool:
    """True if the words before a colon introduce the user's own rules, and not a quotation."""
    words = plain(lead)
    return has(words, _INTRODUCES_OWN) and not has(words, _INTRODUCES_OTHERS)


def _prose(prompt: str, is_document: bool) -> Iterator[tuple[int, str]]:
    """Yield each line of prose with its start. A document gives only its first and last."""
    lines = [*_lines(prompt)] if not is_document else _ends(prompt)
    is_fenced = False
    for start, line in lines:
        if line.count("```") % 2 or line.count('"""') % 2:
            is_fenced = not is_fenced
        elif not is_fenced and line.strip() and not line.startswith(("  ", "\t")):
            # Some clients take a leading # as the wish to have something remembered.
            text = line.lstrip("# " if len(lines) == 1 else " ")
            outside_code = "".join(text.split("`")[::2]).rstrip()
            is_code = outside_code.endswith(";") or any(sign in outside_code for sign in _CODE)
            if not (is_code or text.startswith(_NOT_PROSE)):
                yield start + len(line) - len(text), text.rstrip()


def _ends(prompt: str) -> list[tuple[int, str]]:
    """Return a prompt's first and last paragraph with their starts, if they are one short line."""
    text = prompt.rstrip()
    first, last = text.partition("\n\n")[0], text.rpartition("\n\n")[2]
    ends = {0: first, len(text) - len(last): last}
    found = [(at, end) for at, end in ends.items() if "\n" not in end and len(end) < 500]
    return [*found, (len(text), "")]


def _lines(prompt: str) -> Iterator[tuple[int, str]]:
    """Yield a prompt's lines with their starts, joining those that were wrapped mid-sentence."""
    start, whole = 0, ""
    for line in prompt.rstrip().split("\n"):
        before = whole.rpartition("\n")[2].rstrip()
        is_open = before.endswith(",") or (len(before) >= _WRAPPED and before[-1] not in ".!?:")
        if is_open and line.lstrip()[:1].islower():
            whole += line
        else:
            if whole:
                yield start, whole[:-1]
            start, whole = start + len(whole), line
        whole += "\n"
    yield start, whole[:-1]


def _without_bullet(line: str) -> str:
    """Remove the bullet or number from the start of a list's item."""
    mark, _, rest = line.partition(" ")
    is_number = mark[:-1].isdecimal() and mark[-1] in ".)"
    return rest.lstrip() if is_number or line.startswith(_BULLETS) else line


def _split(line: str) -> Iterator[tuple[int, str]]:
    """Split a line into sentences, each with its start. None ends inside quotes or backticks."""
    start = end = marks = 0
    for word in line.split(" "):
        end += len(word) + 1
        marks += sum(map(word.count, '"`“”'))
        is_end = word.rstrip('")*').endswith((".", "!", "?")) and word not in (".", "!", "?")
        if end > len(line) or (is_end and not marks % 2 and not word.endswith(_ABBREVIATIONS)):
            if text := line[start:end].strip():
                yield line.index(text, start), text
            start = end
