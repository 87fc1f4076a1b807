"""Tells whether two rules are on the same subject, so that the later replaces the earlier."""

from __future__ import annotations

from mempalace.rules.grammar import vocabulary as known
from mempalace.rules.grammar.vocabulary import stem, tokens

_AGAINST = frozenset("never don't dont not no stop avoid quit shouldn't mustn't longer".split())  # noqa: SIM905
_EMPTY = frozenset(
    "a about actually after again all allowed also always an and any anymore anything are as at "  # noqa: SIM905
    "back be because before but by can changed directly do does drop each ever every everything "
    "feel file files fine for forget forward free from future general go going have here i i'd if "
    "in instead into is it it's its just let's like may me mind more moved must my need new now of "
    "ok okay on only or our over please prefer project rather remember repo rule said should so "
    "sure switch switched than that the them then this time to told us use used uses using want we "
    "we're we've what when whenever will with yes you you're your".split()
)
_SYNONYMS = {
    **dict.fromkeys(("modify", "touch", "chang", "updat", "rewrit"), "edit"),
    **dict.fromkeys(("includ", "writ", "put", "leav"), "add"),
    **dict.fromkeys(("reply", "respond", "speak"), "answer"),
    "remov": "delet",
    "master": "main",
}
_ACTS = frozenset(_SYNONYMS.get(verb, verb) for verb in map(stem, known.VERBS))
_BROAD = frozenset(("commit", "test", "cod", "branch", "pr", "push", "run", "add", "edit", "ask"))


class Subject:
    """What a rule is about. `act` is its verb, and `choices` are the tools or styles it names."""

    def __init__(self, text: str) -> None:
        words = tokens(text.lower())
        opening = words[1:] if words[:1] == ["no"] and text[2:3] == "," else words
        telling = [word for word in opening if word not in _EMPTY]
        # In "use pnpm, not npm" the denial comes too late to be that of the rule.
        self.is_ban = not _AGAINST.isdisjoint(telling[:1]) or any(
            f" {modal} {denial} " in f" {' '.join(words)} "
            for denial in ("never", "not")
            if denial in words
            for modal in ("should", "must")
        )
        stems = [_SYNONYMS.get(each, each) for each in map(stem, telling) if each not in _AGAINST]
        self.act = next((each for each in stems[:2] if each in _ACTS), "")
        self.choices = {each for each in stems if each in known.FAMILY_OF}
        self.families = {known.FAMILY_OF[each] for each in self.choices}
        self.terms = {each for each in stems if not each.isdecimal()} - self.choices

    @property
    def keys(self) -> set[object]:
        """Keys for finding candidates: two subjects that are the same share at least one."""
        return {*(self.terms - {self.act} or self.terms), *self.families}

    def is_same(self, other: Subject) -> bool:
        """True if two rules are about the same thing, whether they agree or not."""
        ours, theirs = self.terms, other.terms
        if self.families & other.families:
            get_along = (self.is_ban or other.is_ban) and not self.choices & other.choices
            scopes = sorted((ours - _ACTS, theirs - _ACTS), key=len)
            return not get_along and 2 * len(scopes[0] & scopes[1]) >= len(scopes[0])
        if self.families and other.families:
            return False
        ours, theirs = ours | self.choices, theirs | other.choices
        shared = ours & theirs
        if 4 * len(shared) >= 3 * len(ours | theirs) > 0:
            return True
        is_opposed = self.is_ban != other.is_ban
        small, large = sorted((self, other), key=lambda subject: len(subject.terms))
        objects = small.terms - {small.act}
        if small.act and large.act and small.act != large.act:
            return False
        is_telling = len(shared) > 1 or not shared <= _BROAD
        if is_opposed:
            return is_telling and 3 * len(objects & shared) >= 2 * len(objects) > 0
        return len(shared) > 2 and small.terms <= large.terms

    def differs_from(self, other: Subject) -> bool:
        """True if two rules on the same subject say different things."""
        return self.is_ban != other.is_ban or self.choices != other.choices
