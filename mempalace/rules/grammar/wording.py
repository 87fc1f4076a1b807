"""Finds the statements in a prompt that are meant to outlast it.

A miss costs little, since a rule can be added by hand. A false one is told to every later session.
"""

from collections.abc import Iterator
from itertools import pairwise

from mempalace.rules.grammar import vocabulary as known
from mempalace.rules.grammar.clauses import Clause
from mempalace.rules.grammar.sentences import Sentence, typed_sentences
from mempalace.rules.grammar.vocabulary import bare, has, phrases, plain, starts_with_verb

_LONGEST = 320  # characters
_MOST_CLAUSES = 6
_LISTS_OF_RULES = phrases("rules,conventions,preferences")
_BREAKS = ("; ", ": ", " - ", " -- ", " — ", "—", " – ", ", ")
_JOINTS = (" and ", " but ", " so ")
_NEW_CLAUSES = ("always ", "never ", "from now on", "please always ", "please never ", "don't ever")
_SUBJECTS = (" i", " we", " you", " it", " they", " should", " must", " will", " is", " are")
_GOES_ON = phrases("unless,except,instead,it,it's,they,they're,because")
_OPENERS = known.FILLERS + known.LASTING + known.REMEMBER
_BANS = phrases("never,don't,stop,avoid")
_CORRECTIONS = phrases(
    "no,nope,don't,stop,never,always,only,wrong,that's wrong,that's not,not that,not like,actually,"
    "instead,wait,undo,revert,keep,leave,avoid,use,make sure,i said,i meant,i told you,i asked,"
    "i don't want,i'd rather,i prefer,we should,we shouldn't,we don't,you should,you shouldn't,"
    "you must,you forgot,let's stick,let's not,change of plan,change in plan"
)
_NO_CORRECTIONS = phrases("no problem,no worries,no idea,never mind,don't worry,keep going")


class Statement:
    """A rule, change or note that was found in a prompt, from `start` to `stop`.

    `number` counts the prompt's sentences, so it holds when text in one of them is masked.
    """

    def __init__(self, number: int, kind: str, start: int, stop: int, is_everywhere: bool) -> None:
        self.number = number
        self.kind = kind
        self.start = start
        self.stop = stop
        self.is_everywhere = is_everywhere


def statements(prompt: str, is_to_remember: bool = False) -> Iterator[Statement]:
    """Yield the rules, changes of mind and things to remember in a prompt.

    `is_to_remember` is True if the user has asked to have all of it remembered.
    """
    sentences, taken = [*typed_sentences(prompt)], 0
    for number, sentence in enumerate(sentences):
        found = sentence.start >= taken and _judge(sentence, is_to_remember)
        if not found:
            continue
        kind, start, needs_context = found
        if needs_context:
            before = sentences[number - 1] if number else None
            if not before or before.start < taken or not _gives_context(prompt, before, sentence):
                continue
            start = before.start
        taken = sentence.stop
        for after in sentences[number + 1 : number + 2]:
            taken = after.stop if _goes_on(prompt, sentence, after) else taken
        is_everywhere = has(plain(f"{sentence.heading} {sentence.text}"), known.EVERYWHERE)
        yield Statement(number, kind, start, taken, is_everywhere)


def is_instruction(prompt: str) -> bool:
    """True if a prompt corrects the agent or says how to work, be it only for the task at hand."""
    for sentence in typed_sentences(prompt):
        if sentence.is_beside_paste or len(sentence.text) > _LONGEST or sentence.text[-1] == "?":
            continue
        for _, clause in _clauses(sentence.text):
            words = plain(clause)
            forms = (words, bare(words))
            is_correction = any(form.startswith(_CORRECTIONS) for form in forms) or has(
                words, ("instead ", "rather than ")
            )
            if is_correction and not any(form.startswith(_NO_CORRECTIONS) for form in forms):
                return True
    return any(statements(prompt))


def _judge(sentence: Sentence, is_to_remember: bool) -> tuple[str, int, bool] | None:
    """Find the statement in a sentence, if it has one.

    Returns its kind, its start, and whether it means nothing without the sentence before.
    """
    text, words = sentence.text, plain(sentence.text)
    is_request = bare(words, known.FILLERS + known.LASTING).startswith(("can you", "could you"))
    if len(text) > _LONGEST or has(words, known.PASSING) or ("?" in text and not is_request):
        return None
    if text[0] in '"“' and text[-1] in '"”':
        return None
    clauses, heading = _clauses(text), plain(sentence.heading)
    heading = "rule " if has(heading, _LISTS_OF_RULES) and heading.count(" ") < 6 else heading
    for index, (offset, _) in enumerate(clauses[:_MOST_CLAUSES]):
        start = _opening(text, clauses, index)
        before = plain(text[start:offset])
        clause = Clause(text[offset:], heading + before, is_to_remember)
        if (clause.is_lasting or not sentence.is_beside_paste) and (kind := clause.kind()):
            start = 0 if clause.dangles() else start
            if not is_to_remember and _points_at_the_task(plain(text[start:])):
                return None
            has_context = len(bare(plain(text[start:offset]), _OPENERS).split()) > 2
            return kind, sentence.start + start, clause.dangles() and not has_context
    return None


def _clauses(text: str) -> list[tuple[int, str]]:
    """Split a sentence into clauses, each with its start. Quotes and brackets are not split."""
    lower, starts = text.lower() if text.isascii() else text, {0}
    marks = [(mark, len(mark)) for mark in _BREAKS]
    marks += [(joint + cue, 1) for joint in _JOINTS if joint in lower for cue in _NEW_CLAUSES]
    if bare(plain(text)).startswith(known.CONDITIONS) and ", " not in text:
        marks += [(" always ", 1), (" never ", 1)]
    for mark, length in marks:
        at = lower.find(mark)
        while at >= 0:
            is_quoted = sum(map(text[:at].count, '"`“”()')) % 2
            has_subject = length == 1 and lower[:at].endswith(_SUBJECTS)
            starts.add(0 if is_quoted or has_subject else at + length)
            at = lower.find(mark, at + 1)
    return [(start, text[start:end]) for start, end in pairwise([*sorted(starts), len(text)])]


def _opening(text: str, clauses: list[tuple[int, str]], main: int) -> int:
    """Find where in a sentence the statement starts whose main clause is number `main`.

    It keeps the clauses before that, except interjections and those about the task.
    """
    start = 0
    for index, ((at, clause), (following, _)) in enumerate(pairwise(clauses)):
        words = bare(plain(clause))
        is_task = starts_with_verb(bare(words, known.DEMANDS)) or words.startswith("that")
        is_aside = (is_task or _points_at_the_task(words)) and not words.startswith(
            known.CONDITIONS
        )
        is_aside &= not words.startswith(known.REMEMBER)
        if (is_aside and index < main) or (not words and start == at):
            start = following
    while (joint := text[start:].partition(" ")[0].lower()) in ("and", "but", "also", "so", "ok"):
        start += len(joint) + 1
    return start


def _points_at_the_task(words: str) -> bool:
    """True if the words refer to the task at hand, with a word such as "this" or "here"."""
    general = words.replace("this project", "").replace("from here on", "")
    general = general.replace("remember this", "")
    if has(words, ("we ",)):
        general = general.replace(" here ", " ")
    return not known.POINTERS.isdisjoint(general.split())


def _gives_context(prompt: str, before: Sentence, sentence: Sentence) -> bool:
    """True if the sentence before can explain a pronoun in this one."""
    words = bare(plain(before.text))
    is_task = starts_with_verb(bare(words, known.DEMANDS)) or words.startswith(("you", "that"))
    is_next_to = not prompt[before.stop : sentence.start].strip(" ")
    is_plain = 2 < len(words.split()) < 25 and "?" not in before.text
    return is_next_to and is_plain and not (is_task or _points_at_the_task(words))


def _goes_on(prompt: str, sentence: Sentence, after: Sentence) -> bool:
    """True if the next sentence gives a rule's alternative, an exception or the reason."""
    words = plain(after.text)
    is_close = not prompt[sentence.stop : after.start].strip(" ") and len(after.text) < 120
    is_lasting = not (_points_at_the_task(words) or has(words, (*known.PASSING, "now ")))
    is_remedy = words.startswith(("use ", "ask ")) and has(plain(sentence.text), _BANS)
    is_linked = is_remedy or words.startswith(_GOES_ON) or words.endswith("instead ")
    return is_close and is_linked and is_lasting and after.text[-1] != "?"
