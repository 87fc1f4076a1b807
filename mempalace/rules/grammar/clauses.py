"""Judges one clause: is it a rule, a change of mind, something to remember, or none of these?"""

from mempalace.rules.grammar import vocabulary as known
from mempalace.rules.grammar.vocabulary import (
    bare,
    has,
    has_a_name,
    is_about_work,
    is_convention,
    phrases,
    plain,
    starts_with_verb,
)
from mempalace.rules.kinds import StatementKind

_FORMULAS = (
    *known.FILLERS,
    *known.LASTING,
    *known.OFTEN_LASTING,
    *known.EVERYWHERE,
    *known.REMEMBER,
    *known.DEMANDS,
)
_NOT_WITHOUT = phrases(
    "without asking,without my,without permission,without checking with,without telling me,"
    "unless i,unless asked,unless explicitly,unless told"
)
_ON_REQUEST = phrases("when i ask,when i tell,when i say,if i ask,when asked")
_CASES = phrases("when the,when there,if the,if there,if it,when it,the user,users")
_STRESSES = ("ALWAYS", "NEVER", " ever ", " EVER ")
_CHOICES = phrases("not,instead of,rather than,over,never")
_EDITS = phrases("edit,modify,touch,update,change")
_UPKEEP = phrases("edited,modified,updated,touched,changed,committed,in sync,reflect")
_WORK_PRODUCTS = phrases(
    "tests,commits,prs,comments,migrations,secrets,functions,docs,dependencies,code,changes"
)
_ONE_OFF = phrases("add,create,make,find,fix,look,search,remove,rename,update,show,set,go,the,it,a")
_GO_AHEADS = phrases("commit,push,merge,deploy,run,release,publish,start,try,continue")
_ALLOWED = phrases("is fine now,are fine now,is ok now,are ok now,is allowed,are allowed")
_REMINDERS = phrases("when,what,how,the time,you,we did,we had,me,which,i said,i told")
_MODALS = (" must ", " should ", " need to ", " needs to ", " have to ")


class Clause:
    """The text from the start of a clause to the end of its sentence, which may state a rule.

    `_core` is that text without its opening formulas. `setting` is what stands before it: the
    earlier clauses, and the heading of its list.
    """

    def __init__(self, text: str, setting: str, is_to_remember: bool) -> None:
        self._text = text
        self._words = words = plain(text)
        core = bare(words, _FORMULAS)
        lead = setting + words[: len(words) - len(core)]
        self._is_for_you = has(lead, ("you ",)) and not has(lead, ("can you ", "could you "))
        if core.startswith("not ") and self._is_for_you:
            core = f"don't {bare(core, ('not to ', 'not '))}"
        if lead.endswith(("remember to ", "forget to ")) and has(lead, ("always ", "never ")):
            core = f"always {core}"
        self._core = core
        self._is_about_work = is_about_work(core) or is_about_work(_condition(setting))
        self._is_second_thought = has(lead, known.SECOND_THOUGHTS)
        is_a_note = has(lead, known.REMEMBER) and not has(lead, ("remember to ",))
        self._is_asked = is_to_remember or (is_a_note and not core.startswith(_REMINDERS))
        self._is_to_keep = is_to_remember or (
            self._is_asked and (has(lead, known.REMEMBER[1:]) or "remember:" in text.lower())
        )
        self.is_lasting = is_to_remember or self._lasts(lead)

    def kind(self) -> str:
        """Classify the clause as a rule, a change or a note. Returns an empty string for none."""
        length = self._core.count(" ")
        if length < 2:
            return ""
        if self._is_order() or self._is_custom() or self._is_taste() or self._is_requirement():
            return StatementKind.RULE
        if self._is_change():
            return StatementKind.CHANGE
        return StatementKind.NOTE if self._is_to_keep and length > 2 else ""

    def dangles(self) -> bool:
        """True if the clause's subject or object is a pronoun, so that it needs context."""
        words = bare(self._core, phrases("we,always,never,don't,stop,only")).split()
        return not known.PRONOUNS.isdisjoint(words[:2])

    def _lasts(self, lead: str) -> bool:
        """True if the clause is marked as holding beyond the task, as by "from now on"."""
        core, markers = self._core, (*known.LASTING, *known.EVERYWHERE)
        if has(core, known.LASTING_INSIDE + known.EVERYWHERE) or has(lead, known.WHENEVER):
            return True
        # In "from now on it is called Orbit, rename it", the marker has a clause of its own.
        rest = bare(lead, _FORMULAS)
        if rest and not _condition(rest):
            return False
        if has(lead, markers):
            return True
        if _is_habit(rest):
            return is_about_work(rest) or core.startswith(("always ", "never "))
        if has(lead, known.OFTEN_LASTING) or has(core, ("in this project ",)):
            is_choice = core.startswith(phrases("use,prefer,we,ask,don't"))
            return is_choice or (self._is_about_work and not core.startswith(_ONE_OFF))
        return self._is_asked

    def _is_order(self) -> bool:
        """True if the clause is a standing order, such as "never push to main"."""
        core = bare(self._core, ("let's ",)) if self.is_lasting else self._core
        first, _, rest = core.partition(" ")
        if first in ("always", "never"):
            return self._is_absolute_order(rest)
        if self.is_lasting:
            is_ban = first in ("don't", "only") and starts_with_verb(rest)
            return is_ban or starts_with_verb(core) or self._text.lower().startswith("no ")
        is_standard = is_convention(core) and _is_general(core)
        if first == "don't":
            is_for_good = has(core, _NOT_WITHOUT) or core.endswith(("anymore ", "ever "))
            return starts_with_verb(rest) and (is_for_good or is_standard)
        if first == "only":
            return starts_with_verb(rest) and has(core, _ON_REQUEST)
        if first in ("use", "prefer"):
            return is_standard and (_chooses(core) or has(core, ("conventional ",)))
        is_habit = first == "stop" and rest.partition(" ")[0].endswith("ing")
        return is_standard and (is_habit or first == "avoid" or self._words.startswith("no more "))

    def _is_absolute_order(self, rest: str) -> bool:
        """True if what follows "always" or "never" is a rule, and not a feature that is wanted."""
        if not starts_with_verb(rest):
            return False
        is_stressed = self._is_for_you or any(map(self._text.__contains__, _STRESSES))
        if self.is_lasting or self._is_about_work or has(rest, _NOT_WITHOUT):
            return True
        is_upkeep = rest.startswith(_EDITS) and has_a_name(self._text)
        is_guard = self._core.startswith(("never delete ", "never overwrite "))
        is_ours = is_stressed or is_upkeep or is_guard or starts_with_verb(rest, known.WORK_VERBS)
        is_logic = rest.startswith("use the ") and has(rest, phrases("when,if,on"))
        return is_ours and not has(rest, _CASES) and (has_a_name(self._text) or not is_logic)

    def _is_custom(self) -> bool:
        """True if the clause says how "we" work, and not what our program does."""
        core = self._core
        if not core.startswith(("we ", "let's ")):
            return False
        rest = bare(core, phrases("we,let's,should,must,only,will,want to"))
        verb = bare(rest, phrases("always,never,don't,not"))
        if self.is_lasting:
            return starts_with_verb(verb, known.WORK_VERBS) or (
                verb != rest and starts_with_verb(verb)
            )
        if not rest.startswith(("always ", "never ")):
            is_choice = has(core, (*_CHOICES, "here ", "don't ", "for everything "))
            is_present = core.startswith(("we use ", "we don't use ", "we only use "))
            return is_present and is_convention(core) and is_choice
        if core.startswith(("we always ", "we never ")):
            is_report = verb.startswith(("run ", "test "))
            return (
                self._is_about_work and starts_with_verb(verb, known.WORK_VERBS) and not is_report
            )
        is_upkeep = rest.startswith("never ") and verb.startswith(_EDITS) and has_a_name(self._text)
        is_work = starts_with_verb(verb, known.WORK_VERBS) or verb.startswith(("write ", "add "))
        return is_upkeep or (is_work and self._is_about_work)

    def _is_taste(self) -> bool:
        """True if the clause states a lasting preference, such as "I prefer pnpm"."""
        core = self._core
        if core.startswith(phrases("i always want,i never want,i always prefer")):
            return self._is_about_work or has(core, ("you ",))
        if core.startswith(phrases("our convention is,the convention is,our rule is")):
            return True
        if not core.startswith(phrases("i prefer,i don't like,i hate,i don't want,i want")):
            return False
        is_standard = is_convention(core) and _is_general(core[2:]) and "i want" not in core
        return self.is_lasting or is_standard or core.endswith(" ever ")

    def _is_requirement(self) -> bool:
        """True if the clause sets a rule with "must" or "should".

        Most such sentences only specify a feature.
        """
        parts = (self._core.partition(modal) for modal in _MODALS if modal in self._core)
        subject, _, rest = next(parts, ("", "", ""))
        subject += " "
        if not rest or subject.count(" ") > 5 or has(subject, phrases("we,you,it,they,that,there")):
            return False
        if self.is_lasting:
            return True
        is_generic = not subject.startswith(("the ", "a "))
        if is_generic and is_convention(subject) and subject.endswith("s "):
            return True
        if not rest.startswith(("always ", "never ")):
            return subject.startswith("all new ") and self._is_about_work
        is_named = has_a_name(self._text.partition(" must ")[0].partition(" should ")[0])
        is_ours = subject.endswith(_WORK_PRODUCTS) or subject.startswith("all new ")
        is_upkeep = (is_named or is_about_work(subject)) and has(rest, _UPKEEP)
        return is_upkeep or (is_generic and is_ours and "pass" not in rest)

    def _is_change(self) -> bool:
        """True if the clause makes no rule but may take one back, as a permission does."""
        core = self._core
        if has(core, ("once ",)):
            return False
        if core.startswith(known.SWITCHES + known.REPEALS) or has(core, ("anymore ", *_ALLOWED)):
            return True
        if core.startswith(known.PERMISSIONS):
            # "You can push now" is a go-ahead.
            is_news = has(core, ("now ", "again ")) and not has(core, _GO_AHEADS)
            return is_news or self._is_second_thought or self.is_lasting
        if self._is_second_thought:
            return starts_with_verb(bare(core, phrases("don't,let's,we,should,not,do")))
        is_ban = core.startswith(("don't ", "stop ", "never ")) or has(
            core, phrases("should not,shouldn't,should never,must never,we never,we don't")
        )
        return is_ban and has_a_name(self._text)


def _condition(words: str) -> str:
    """Return these words if they say when or where something holds, or else an empty string."""
    return words if bare(words, _FORMULAS).startswith(known.CONDITIONS) else ""


def _is_habit(condition: str) -> bool:
    """True if a condition names a recurring activity, as "when writing tests" does."""
    first, second, *_ = [*condition.split(), "", ""]
    doings = ("writing", "committing", "editing", "refactoring", "testing", "debugging")
    return first in ("when", "whenever") and second in doings


def _chooses(words: str) -> bool:
    """True if the words choose one tool or style over another, as in "pnpm, not npm"."""
    sides = (words.partition(f" {choice}") for choice in _CHOICES)
    return any(is_convention(ours) and is_convention(other) for ours, _, other in sides)


def _is_general(words: str) -> bool:
    """True if the words speak of things in general, and not of one thing or of this moment.

    A ban on emojis is general, and one on changing the emoji is not.
    """
    start = words.split()[:4]
    return not ("the" in start or {"that", "it"} & {*start[:3]} or has(words, phrases("now,until")))
