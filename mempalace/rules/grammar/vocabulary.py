"""The English words by which a rule, and its subject, are known."""

from functools import lru_cache
from itertools import pairwise


def phrases(listed: str) -> tuple[str, ...]:
    """Split a list at its commas, and end each phrase with a space, as `plain` does."""
    return tuple(f"{phrase} " for phrase in listed.split(","))


@lru_cache(maxsize=4096)
def stem(word: str) -> str:
    """Cut a word's ending off, enough to make one of `commits`, `committed` and `committing`."""
    word = word.removesuffix("'s").rstrip("/")
    if len(word) > 4 and word.endswith("ies"):
        return f"{word[:-3]}y"
    if word.endswith(("ing", "ed")) and not word.endswith(("string", "thing")):
        root = word.removesuffix("ing") if word[-1] == "g" else word[:-2]
        if len(root) > 3 or root in ("add", "mak", "tak", "giv", "nam", "typ", "mov", "fix", "ask"):
            return root[:-1] if root[-1] == root[-2] and root[-1] in "gmnpt" else root
    if len(word) > 2 and word.endswith("s") and not word.endswith("ss"):
        word = word[:-1]
    return word[:-1] if len(word) > 3 and word.endswith("e") else word


def _stems(listed: str) -> frozenset[str]:
    """Return the stems of the words in a text."""
    return frozenset(map(stem, listed.split()))


def _words(listed: str) -> frozenset[str]:
    """Split a text into the set of its words."""
    return frozenset(listed.split())


# What an agent does in the course of work. "Always" before one of these makes a rule.
WORK_VERBS = _words(
    "amend answer apologise apologize ask assume avoid branch bump cherry-pick commit consult "
    "deploy document edit explain force-push guess hand-edit hard-code hardcode install invent "
    "lie lint mention merge mock modify prefer push rebase refactor regenerate run say squash "
    "stash suggest swallow test touch typecheck use weaken"
)
# A program does these too: "always show the total" asks for a feature.
VERBS = WORK_VERBS | _words(
    "abbreviate access activate add address annotate apply attach be build bypass call cast catch "
    "change check cite clean clear close comment compile confirm copy create declare define delete "
    "disable discard do drop duplicate end ensure execute export expose favor favour fetch fix "
    "follow force format generate get give go handle have ignore import include indent inline "
    "introduce keep kill launch leave let link list log look make mark mix move name nest open "
    "overwrite pass pin prefix print provide publish pull put quote read reference reformat "
    "release rely remove rename reply reproduce reset respond restart return reuse revert review "
    "rewrite save search send set share show sign skip sort speak split stage start state stick "
    "stop store summarise summarize suppress switch tag take talk target tell throw treat trust "
    "try update upgrade validate verify wait work wrap write"
)

# Of each family, a project uses one.
_FAMILIES = (
    "npm pnpm yarn bun deno",
    "npx bunx",
    "pip uv poetry conda pipenv pdm",
    "pytest unittest",
    "jest vitest mocha",
    "playwright cypress selenium",
    "rspec minitest",
    "maven mvn gradle gradlew",
    "docker podman",
    "grep rg ripgrep",
    "ruff flake8 pylint",
    "eslint biome prettier oxlint",
    "tabs spaces",
    "rebase squash",
    "camelcase snake_case kebab-case pascalcase",
    "english french german spanish portuguese italian dutch russian chinese japanese korean",
    "british american",
)
FAMILY_OF = {word: number for number, each in enumerate(_FAMILIES, 1) for word in _stems(each)}
# What people have conventions about, and seldom mention for one task alone.
_CONVENTIONS = (FAMILY_OF.keys() - _stems("tabs spaces docker rebase squash")) | _stems(
    "abbreviations apologies apologising apologizing attribution claude co-author co-authored-by "
    "coauthor conventional docstrings em-dashes emojis filler flattery force-push jargon no-verify "
    "preamble sed semicolons sign-off sudo trailer ts-ignore unwrap"
)
_CONVENTION_PAIRS = frozenset(
    tuple(map(stem, pair.split()))
    for pair in phrases(
        "commit messages,em dashes,force push,to main,to master,on main,on master,default exports,"
        "named exports,git add,inline imports,inline styles,type hints,type annotations,use any,"
        "wildcard imports,barrel files,single quotes,double quotes,pr descriptions,pr titles,"
        "branch names,by hand,generated files,magic numbers,use tabs,use spaces,tabs over,"
        "spaces over,obvious comments,unnecessary comments,adding comments,relative imports,"
        "absolute imports,asking me"
    )
)
# The stuff of a developer's day, as opposed to that of a product.
_WORK_TOPICS = _stems(
    "agents.md branch changelog ci claude.md codebase comment commit compiler credentials "
    "dependencies deploy diff docs documentation docker .env exceptions fixtures formatter git "
    "imports lint linter lockfile logs main master me my merge migrations mocks pr prod production "
    "push readme rebase release secrets snapshots squash staging tests todo typecheck typechecker "
    "types venv virtualenv warnings worktree"
)

FILLERS = phrases(
    "no,nope,ok,okay,yes,yeah,yep,also,and,but,so,oh,hey,btw,please,pls,just,again,wait,sorry,"
    "thanks,good,great,note,important,claude,by the way,one more thing,seriously,ugh,and then,well,"
    "hmm,instead,note that,fyi"
)
# These say that what follows is to be done.
DEMANDS = phrases(
    "make sure to,make sure that you,make sure you,make sure we,be sure to,you should,you must,"
    "you need to,you have to,you are to,i want you to,i need you to,i'd like you to,can you,"
    "could you,try to,i'd prefer you,i prefer that you,i'd rather you,remember to,i told you,"
    "i told you to,always remember to,never forget to,actually,change of plan,i changed my mind,"
    "i've changed my mind,scratch that,i was wrong,on second thought,on second thoughts,correction"
)
LASTING = phrases(
    "from now on,from here on out,from here on,going forward,moving forward,for future reference,"
    "as a rule,as a general rule,new rule,general rule,rule,i keep telling you to"
)
# As often, these open a wish or a task.
OFTEN_LASTING = phrases(
    "in the future,in future,for the future,next time,in general,in this project,for this project"
)
WHENEVER = phrases("every time you,whenever you,each time you,any time you,anytime you")
LASTING_INSIDE = WHENEVER + phrases(
    "from now on,going forward,moving forward,in future sessions,before every commit,"
    "before each commit,before every push,after every change,after each change,after every edit,"
    "ever again"
)
EVERYWHERE = phrases(
    "in all projects,in all my projects,in all of my projects,in every project,in any project,"
    "for all projects,for all my projects,across all projects,across all my projects,"
    "in any of my projects"
)
CONDITIONS = phrases("when,whenever,if,before,after,for,in,on,unless,while,every,each,any,once")
# By itself, the first more often reminds than asks.
REMEMBER = phrases(
    "remember,remember that,remember this,please remember,memorize,for future reference,"
    "add to memory,save to memory,add to your memory"
)
PASSING = phrases(
    "for now,yet,this time,right now,today,tonight,tomorrow,for the moment,at the moment,"
    "for the time being,temporarily,in that case,above,maybe,perhaps,might,i think,i guess,"
    "i wonder,not sure,that one,for that,for it,the rest of the,you're done,you are done,"
    "you finish,while you,while fixing,while doing,each step"
)
POINTERS = _words("this these those here")
PRONOUNS = _words("it that them so either both")
SECOND_THOUGHTS = phrases(
    "actually,change of plan,i changed my mind,i've changed my mind,scratch that,i was wrong,"
    "on second thought,on second thoughts,correction"
)
PERMISSIONS = phrases(
    "you can,you may,feel free to,you're allowed to,you are allowed to,you're free to,it's fine to,"
    "it's ok to,it's okay to,it is fine to,it is ok to,it is okay to,it's now fine to,"
    "it's now ok to,we can"
)
SWITCHES = phrases(
    "we now,we switched,we've switched,we moved to,we've moved to,we moved from,we migrated,"
    "we've migrated,we're switching,let's switch to,go back to using,we no longer,you no longer,"
    "no longer,you can stop,we stopped"
)
REPEALS = phrases(
    "forget what i said,ignore what i said,forget the rule,ignore the rule,drop the rule,"
    "forget my rule,ignore my rule,disregard what i said"
)

_SPELLINGS = {
    " do not ": " don't ", " dont ": " don't ", " must not ": " must never ",
    " mustn't ": " must never ", " you are not allowed to ": " never ",
    " you're not allowed to ": " never ", " you shouldn't ": " you should not ",
    " never ever ": " never ", " don't ever ": " never ",
    " this repo ": " this project ", " this repository ": " this project ",
    " this codebase ": " this project ", " our codebase ": " this project ",
    " repos ": " projects ", " every repo ": " every project ", " any repo ": " any project ",
    " pull request": " pr", " lets ": " let's ", " its fine ": " it's fine ",
}  # fmt: skip
_AROUND_WORDS = "\"'`*_()[]<>,;:!?-–—“”‘"


def tokens(text: str) -> list[str]:
    """Split a text into words as they are written, without the punctuation around them."""
    stripped = (word.rstrip(f"{_AROUND_WORDS}.").lstrip(_AROUND_WORDS) for word in text.split())
    return [word.replace("’", "'") for word in stripped if word]


def plain(text: str) -> str:
    """Normalise a text to lower-case words in one spelling, each with a space after it."""
    spaced = f" {' '.join(tokens(text)).lower()} "
    for spelling, usual in _SPELLINGS.items():
        spaced = spaced.replace(spelling, usual)
    return spaced.lstrip()


def has(words: str, wanted: tuple[str, ...]) -> bool:
    """True if a text that `plain` gave has one of these phrases, as whole words."""
    spaced = f" {words}"
    return any(phrase in spaced and f" {phrase}" in spaced for phrase in wanted)


def is_name(word: str) -> bool:
    """True if a word is written like an identifier or a path."""
    is_camel = not (word[1:].islower() or word.isupper()) and word.isalpha() and len(word) > 4
    return is_camel or (len(word) > 3 and any(mark in word for mark in "_/."))


def has_a_name(text: str) -> bool:
    """True if a text has a word that is written like an identifier or a path."""
    return any(map(is_name, tokens(text)))


def bare(words: str, formulas: tuple[str, ...] = FILLERS) -> str:
    """Strip opening formulas, by default fillers such as "ok" and "please", from some words."""
    while words.startswith(formulas) and not words.startswith(("no longer ", "no more ")):
        words = words[max(len(each) for each in formulas if words.startswith(each)) :]
    return words


def starts_with_verb(words: str, verbs: frozenset[str] = VERBS) -> bool:
    """True if the words start with one of these verbs, perhaps after an adverb."""
    first, _, rest = words.partition(" ")
    is_adverb = first in ("just", "only", "first") or (first.endswith("ly") and first not in VERBS)
    return (rest.partition(" ")[0] if is_adverb else first) in verbs


def is_convention(words: str) -> bool:
    """True if the words name a tool or style that people have conventions about."""
    stems = [*map(stem, words.split())]
    is_alone = len(stems) == 1 and stems[0] in FAMILY_OF
    return is_alone or not (
        _CONVENTIONS.isdisjoint(stems) and _CONVENTION_PAIRS.isdisjoint(pairwise(stems))
    )


def is_about_work(words: str) -> bool:
    """True if the words are about a developer's work, such as commits, and not about a product."""
    return not _WORK_TOPICS.isdisjoint(map(stem, words.split())) or is_convention(words)
