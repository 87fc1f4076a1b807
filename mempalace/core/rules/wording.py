"""Finds the statements in a prompt that are meant to outlast it.

A miss costs little, since a rule can be added by hand. A false one is told to every later session.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from mempalace.core.model import StatementKind
from mempalace.core.rules import vocabulary as known
from mempalace.core.rules.sentences import Sentence, typed_sentences
from mempalace.core.rules.vocabulary import has, phrases, plain, stem, tokens

_LONGEST = 320  # characters
_BREAKS = ("; ", ": ", " - ", " -- ", " — ", "—", " – ", ", ")
_JOINED = tuple(
    f" {joint} {cue} "
    for joint in ("and", "but", "so")
    for cue in ("always", "never", "from now on", "remember", "please always", "please never")
)
_CONDITIONS = phrases("when,whenever,if,before,after,for,in,on,unless,while,every,each,any,once")
_GOES_ON = phrases("unless,except,instead,it,it's,they,they're,because")
_NOT_WITHOUT = phrases(
    "without asking,without my,without permission,without checking with,without telling me,"
    "unless i,unless asked,unless explicitly,unless told"
)
_GO_AHEADS = phrases("commit,push,merge,deploy,run,release,publish,start,try,continue")
_CASES = phrases("when the,when there,if the,if there,if it,when it,the user,users")
_BANS = phrases("never,don't,stop,avoid")
_CHOICES = phrases("not,instead of,rather than,over,never")
_CORRECTIONS = phrases(
    "no,nope,don't,stop,not,never,always,only,wrong,that's wrong,that's not,actually,instead,wait,"
    "undo,revert,keep,leave,avoid,use,make sure,i said,i meant,i told you,i asked,i don't want,"
    "i'd rather,i prefer,we should not,we shouldn't,we don't,you should,you must,you forgot"
)
_CORRECTIONS_INSIDE = phrases("instead,rather than,must,should not,shouldn't,but don't,and don't")


class Statement:
    """`number` counts the prompt's sentences, so it holds when text in one of them is masked."""

    def __init__(self, number: int, kind: str, start: int, stop: int, is_everywhere: bool) -> None:
        self.number = number
        self.kind = kind
        self.start = start
        self.stop = stop
        self.is_everywhere = is_everywhere


def statements(prompt: str, is_to_remember: bool = False) -> Iterator[Statement]:
    """`is_to_remember` if the user has asked to have all of it remembered."""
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
    """Whether a prompt corrects the agent or says how to work, be it only for the task at hand."""
    for sentence in typed_sentences(prompt):
        words = plain(sentence.text)
        is_correction = (
            words.startswith(_CORRECTIONS)
            or has(words, _CORRECTIONS_INSIDE)
            or any(
                _bare(plain(each)).startswith(_CORRECTIONS) for _, each in _clauses(sentence.text)
            )
        )
        is_pleasantry = words.startswith(("no problem", "no worries", "not sure", "never mind"))
        if is_correction and not (is_pleasantry or sentence.text.endswith("?")):
            return True
    return any(statements(prompt))


def _judge(sentence: Sentence, is_to_remember: bool) -> tuple[str, int, bool] | None:
    """Its kind, where it starts, and whether it means nothing without the sentence before."""
    text, words = sentence.text, plain(sentence.text)
    is_request = _bare(words, known.FILLERS + known.LASTING).startswith(("can you", "could you"))
    if len(text) > _LONGEST or has(words, known.PASSING) or ("?" in text and not is_request):
        return None
    if text[0] in '"“' and text[-1] in '"”':
        return None
    clauses = _clauses(text)
    lead = plain(sentence.heading)
    is_listed = has(lead, (*known.LASTING, *known.EVERYWHERE, "rules ", "conventions "))
    is_asked = is_to_remember or has(lead, known.REMEMBER)
    for index, (offset, _) in enumerate(clauses):
        before, clause = plain(text[:offset]), _Clause(text[offset:])
        clause.is_lasting |= is_listed or _sets_scope(before)
        clause.is_asked |= is_asked or _bare(before).startswith(known.REMEMBER)
        clause.is_second_thought |= has(before, known.SECOND_THOUGHTS)
        clause.is_about_work |= _is_about_work(before)
        if sentence.is_beside_paste and not (clause.is_lasting or is_to_remember):
            continue
        if kind := clause.kind():
            start = _opening(text, clauses, index)
            kept = plain(text[start:])
            if not is_to_remember and _points_at_the_task(kept):
                return None
            has_context = bool(_bare(plain(text[start:offset]), known.FILLERS + known.LASTING))
            return kind, sentence.start + start, clause.dangles() and not has_context
    return None


class _Clause:
    """The rest of a sentence. `core` is what is left after its opening formulas."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.words = words = plain(text)
        formulas = known.FILLERS + known.LASTING + known.EVERYWHERE + known.REMEMBER + known.DEMANDS
        self.core = core = _bare(words, ("remember to ", *formulas))
        opening = words[: len(words) - len(core)]
        self.is_lasting = has(opening, known.LASTING + known.EVERYWHERE) or has(
            core, known.LASTING_INSIDE + known.EVERYWHERE
        )
        self.is_asked = has(opening, known.REMEMBER) and not has(opening, ("remember to ",))
        self.is_demand = has(opening, known.DEMANDS)
        self.is_second_thought = has(opening, known.SECOND_THOUGHTS)
        self.is_about_work = _is_about_work(core)
        if has(opening, ("always remember to ",)):
            self.core = f"always {core}"

    def kind(self) -> str:
        if len(self.core.split()) < 2:
            return ""
        if self._is_command() or self._is_custom() or self._is_requirement():
            return StatementKind.RULE
        if self._is_change():
            return StatementKind.CHANGE
        is_news = len(self.core.split()) > 2 and not self.core.startswith(
            ("when ", "what ", "how ", "the time ", "you ", "we did ", "we had ", "me ", "which ")
        )
        return StatementKind.NOTE if self.is_asked and is_news else ""

    def dangles(self) -> bool:
        words = _bare(self.core, phrases("we,always,never,don't,stop,only,not,to")).split()
        return not known.PRONOUNS.isdisjoint(words[:1] + words[1:2] * (words[1:2] != ["anything"]))

    def _is_command(self) -> bool:
        """An imperative."""
        core = _bare(self.core, ("let's ",)) if self.is_lasting else self.core
        first, _, rest = core.replace("not to ", "don't ", 1).partition(" ")
        verb, is_meant = _bare(rest, phrases("just,directly,manually,first,only")), self._is_meant()
        if first in ("always", "never"):
            is_ours = self.is_about_work or is_meant or _has_a_name(self.text)
            if has(core, _CASES) and not self.is_about_work:
                return is_meant
            return _starts(verb, known.WORK_VERBS) or (_starts(verb, known.VERBS) and is_ours)
        if first == "don't" and _starts(verb, known.VERBS):
            is_for_good = has(core, _NOT_WITHOUT) or core.endswith(("anymore ", "ever "))
            return is_meant or is_for_good or (_is_convention(core) and _is_general(core))
        if first in ("stop", "quit", "avoid", "no") or self.words.startswith("no more "):
            is_habit = first == "avoid" or rest.partition(" ")[0].endswith("ing") or first == "more"
            return is_meant or (is_habit and _is_convention(core) and _is_general(core))
        if first == "only" and _starts(rest, known.WORK_VERBS):
            return is_meant or has(core, phrases("when i ask,when i tell,when i say,if i ask,ever"))
        if first in ("use", "prefer") and _is_convention(core) and has(core, _CHOICES):
            return _is_general(core)
        # "Add a test in this project" names a place, and not a custom.
        is_placed = has(core, ("in this project ",)) and first not in ("use", "prefer")
        return first in known.VERBS and is_meant and not is_placed

    def _is_custom(self) -> bool:
        """What "we" do, or what "I" like. Either may also describe a program, or a wish for it."""
        core = self.core
        if core.startswith(("we ", "let's ")):
            rest = _bare(core, phrases("we,let's,should,must,only,will,want to"))
            is_absolute, verb = (
                rest.startswith(("always ", "never ")),
                _bare(rest, phrases("always,never,don't,not")),
            )
            is_habit = core.startswith("we ") and not core.startswith(("we should", "we will"))
            if _starts(verb, known.WORK_VERBS) and self._is_meant():
                return True
            if is_absolute:
                is_ours = self.is_about_work and verb.split()[0] not in ("run", "test", "verify")
                is_work = is_ours or _is_convention(core) or (not is_habit and self.is_about_work)
                return _starts(verb, known.WORK_VERBS) and is_work
            is_choice = has(core, (*_CHOICES, "here ", "don't ", "for everything "))
            return is_habit and verb.startswith("use ") and _is_convention(core) and is_choice
        if core.startswith(phrases("i always want,i never want,i always prefer")):
            return self.is_about_work or has(core, ("you ",))
        is_taste = core.startswith(phrases("i prefer,i don't like,i hate,i don't want,i want"))
        is_lasting = _is_convention(core) and _is_general(core) and not core.startswith("i want")
        return is_taste and (self._is_meant() or is_lasting)

    def _is_requirement(self) -> bool:
        """What something must always be. Most such sentences specify a feature."""
        for modal in (" must ", " should ", " need to ", " needs to ", " have to "):
            subject, found, rest = self.core.partition(modal)
            if found and len(subject.split()) <= 5 and not subject.endswith(("we", "you")):
                break
        else:
            return False
        is_absolute = rest.startswith(("always ", "never ")) or subject.endswith("always")
        is_generic = subject.startswith(("all ", "every ", "new ")) or subject.endswith("s")
        is_work = (
            _is_about_work(f"{subject} ") or subject.startswith("all new ")
        ) and "error" not in subject
        if self._is_meant():
            return not subject.startswith(("it", "they", "that", "there"))
        if is_absolute:
            is_named = _has_a_name(" ".join(self.text.split()[: len(subject.split())]))
            is_upkeep = has(rest, phrases("edited,modified,updated,committed,in sync,reflect"))
            return (is_work and is_generic) or (is_named and is_upkeep) or _is_convention(subject)
        is_all = subject.startswith(("all new ", "every ")) and is_work
        return is_all or (is_generic and _is_convention(f"{subject} "))

    def _is_change(self) -> bool:
        """It makes no rule, but may take one back."""
        core, bare = self.core, _bare(self.words)
        if has(core, ("once ",)):
            return False
        if bare.startswith(known.SWITCHES + known.REPEALS) or "anymore " in core:
            return True
        if core.startswith(known.PERMISSIONS):
            # "You can push now" is a go-ahead.
            is_news = has(core, ("now ", "again ")) and not has(core, _GO_AHEADS)
            return is_news or self.is_second_thought or self._is_meant()
        if has(
            core, phrases("is fine now,are fine now,is ok now,are ok now,is allowed,are allowed")
        ):
            return True
        is_order = _starts(_bare(core, phrases("don't,let's,we,should,not,do")), known.VERBS)
        is_ban = core.startswith(("don't ", "stop ")) or has(core, ("should not ", "shouldn't "))
        return (is_order and self.is_second_thought) or (is_ban and _has_a_name(self.text))

    def _is_meant(self) -> bool:
        return self.is_lasting or self.is_asked


def _clauses(text: str) -> list[tuple[int, str]]:
    """Where each starts, outside quotes and brackets, and its text."""
    starts = {0}
    for mark in (*_BREAKS, *_JOINED):
        at = text.find(mark)
        while at >= 0:
            before = text[:at]
            is_quoted = sum(map(before.count, '"`“”()')) % 2
            starts.add(0 if is_quoted else at + (len(mark) if mark in _BREAKS else 1))
            at = text.find(mark, at + 1)
    ordered = sorted(starts)
    return [
        (start, text[start:end]) for start, end in zip(ordered, [*ordered[1:], None], strict=True)
    ]


def _opening(text: str, clauses: list[tuple[int, str]], main: int) -> int:
    """A statement keeps the clauses before its main one, but for interjections and the task."""
    start = 0
    for index, ((at, clause), (following, _)) in enumerate(pairwise(clauses)):
        words = _bare(plain(clause))
        is_task = _starts(_bare(words, known.DEMANDS), known.VERBS) or words.startswith("that")
        is_aside = (is_task or _points_at_the_task(words)) and not words.startswith(_CONDITIONS)
        if (is_aside and index < main) or (not words and start == at):
            start = following
    while (joint := text[start:].partition(" ")[0].lower()) in ("and", "but", "also", "so", "ok"):
        start += len(joint) + 1
    return start


def _sets_scope(before: str) -> bool:
    """Whether the clauses before another make it hold from now on."""
    words, markers = _bare(before), known.LASTING + known.EVERYWHERE
    if words.startswith(markers):
        return not (rest := _bare(words, markers + known.FILLERS)) or rest.startswith(_CONDITIONS)
    first, second, *_ = [*words.split(), "", ""]
    is_habit = first in ("when", "whenever") and second.endswith("ing") and _is_about_work(words)
    return has(words, known.LASTING_INSIDE) or (
        is_habit and stem(second) in map(stem, known.WORK_VERBS)
    )


def _points_at_the_task(words: str) -> bool:
    general = words.replace("this project", "").replace("from here on", "")
    general = general.replace("remember this", "")
    if has(words, ("we ",)):
        general = general.replace(" here ", " ")
    return not known.POINTERS.isdisjoint(general.split())


def _gives_context(prompt: str, before: Sentence, sentence: Sentence) -> bool:
    words = _bare(plain(before.text))
    is_task = _starts(_bare(words, known.DEMANDS), known.VERBS) or words.startswith(("you", "that"))
    is_next_to = not prompt[before.stop : sentence.start].strip(" ")
    is_plain = 2 < len(words.split()) < 25 and "?" not in before.text
    return is_next_to and is_plain and not (is_task or _points_at_the_task(words))


def _goes_on(prompt: str, sentence: Sentence, after: Sentence) -> bool:
    """Whether the next sentence gives the alternative, an exception or the reason."""
    words = plain(after.text)
    is_close = not prompt[sentence.stop : after.start].strip(" ") and len(after.text) < 120
    is_lasting = not (_points_at_the_task(words) or has(words, (*known.PASSING, "now ")))
    is_remedy = words.startswith(("use ", "ask ")) and has(plain(sentence.text), _BANS)
    is_linked = is_remedy or words.startswith(_GOES_ON) or words.endswith("instead ")
    return is_close and is_linked and is_lasting and after.text[-1] != "?"


def _bare(words: str, formulas: tuple[str, ...] = known.FILLERS) -> str:
    while words.startswith(formulas) and not words.startswith("no longer "):
        words = words[max(len(each) for each in formulas if words.startswith(each)) :]
    return words


def _starts(words: str, verbs: frozenset[str]) -> bool:
    return words.partition(" ")[0] in verbs


def _is_about_work(words: str) -> bool:
    return not known.WORK_TOPICS.isdisjoint(map(stem, words.split())) or _is_convention(words)


def _is_convention(words: str) -> bool:
    stems = [stem(word) for word in words.split()]
    is_named = not known.CONVENTIONS.isdisjoint(stems)
    return is_named or has(f"{' '.join(stems)} ", known.CONVENTION_PHRASES)


def _is_general(words: str) -> bool:
    """ "Don't use emojis" is, and "don't change the emoji" is not."""
    return not has(words, phrases("the,that,now,until,it")) or has(words, ("the commit message",))


def _has_a_name(text: str) -> bool:
    return any(map(known.is_name, tokens(text)))
