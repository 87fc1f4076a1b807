"""The English words by which a rule, and its subject, are known."""

from __future__ import annotations


def phrases(listed: str) -> tuple[str, ...]:
    """Each with a space after it, as in the text that `plain` gives."""
    return tuple(f"{phrase} " for phrase in listed.split(","))


def _words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


# What an agent does in the course of work. "Always" before one of these makes a rule.
WORK_VERBS = _words(
    "amend answer apologise apologize ask assume avoid branch bump cherry-pick commit confirm "
    "consult deploy document edit explain follow force force-push guess hard-code hardcode "
    "install invent lie lint mention merge mock modify prefer publish push rebase refactor "
    "regenerate release reply respond run sign squash stage stash suggest suppress swallow test "
    "touch typecheck use verify weaken write"
)
# A program does these too: "always show the total" asks for a feature.
OTHER_VERBS = _words(
    "access activate add address annotate apply attach be build bypass call cast catch change "
    "check cite clean close comment copy create declare define delete disable do drop end ensure "
    "execute export expose favor favour fetch fix format generate get give go handle have ignore "
    "import include indent introduce keep kill launch leave let link list log look make mark move "
    "name open overwrite pass pin prefix print provide pull put quote read reference reformat "
    "rely remove rename reset restart return revert review rewrite save search send set share "
    "show skip sort speak split start state stick stop store summarise summarize switch tag take "
    "talk tell throw treat trust try update upgrade validate wait work wrap"
)
VERBS = WORK_VERBS | OTHER_VERBS

# Of each family, a project uses one. All of these words are as `stem` gives them.
_FAMILIES = (
    "npm pnpm yarn bun npx bunx deno",
    "pip uv poetry conda pipenv pdm",
    "pytest unittest",
    "jest vitest mocha",
    "playwright cypress selenium",
    "rspec minitest",
    "maven mvn gradl gradlew",
    "docker podman",
    "grep rg ripgrep",
    "black ruff flake8 pylint",
    "eslint biom prettier oxlint",
    "tab spac",
    "rebas squash",
    "camelcas snake_cas kebab-cas pascalcas",
    "english french german spanish portugues italian dutch polish russian chines japanes korean",
    "british american",
)
FAMILY_OF = {word: number for number, each in enumerate(_FAMILIES, 1) for word in each.split()}
# What people have conventions about, and seldom mention for one task alone.
CONVENTIONS = (FAMILY_OF.keys() - {"tab", "spac", "black", "polish"}) | _words(
    "abbreviation apologis apologiz apology attribution co-author co-authored-by coauthor "
    "conventional docstring em-dash emoji filler flattery force-push jargon no-verify "
    "preambl semicolon sign-off sudo trailer ts-ignor unwrap"
)
CONVENTION_PHRASES = phrases(
    "commit messag,em dash,force push,to main,to master,on main,on master,default export,git add,"
    "inline import,inline styl,type hint,type annotation,wildcard import,barrel fil,singl quot,"
    "doubl quot,pr description,pr titl,branch nam,by hand,generat fil,magic number,tab for,"
    "spac for,tab not,not tab,of tab,over tab,tab over,tab instead,obviou comment,nam export,"
    "unnecessary comment,relativ import,absolut import,dev server"
)
# The stuff of a developer's day, as opposed to that of a product.
WORK_TOPICS = CONVENTIONS | _words(
    "branch build changelog ci claude.md agents.md codebas comment commit compiler credential "
    "dependency deploy diff doc documentation env .env error exception fixtur formatter function "
    "git hook import lint linter lockfil main master me merg migration mock pr prod production "
    "project push readm releas repo secret snapshot stag test todo typ typecheck variabl venv "
    "virtualenv warning worktre"
)

FILLERS = phrases(
    "no,nope,ok,okay,yes,yeah,yep,also,and,but,so,oh,hey,btw,please,pls,just,again,actually,"
    "wait,sorry,thanks,good,great,note,important,claude,by the way,one more thing,seriously,ugh,"
    "and then,well,hmm,instead,always remember to,note that,fyi"
)
# These say that what follows is to be done. Longer ones come before their beginnings.
DEMANDS = phrases(
    "make sure to,make sure that you,make sure you,make sure we,be sure to,you should,you must,"
    "you need to,you have to,you are to,i want you to,i need you to,i'd like you to,can you,"
    "could you,try to,i'd prefer you,i prefer that you,i'd rather you"
)
LASTING = phrases(
    "from now on,from here on out,from here on,going forward,moving forward,in the future,"
    "in future,for the future,for future reference,next time,as a rule,as a general rule,"
    "in general,in this project,for this project,new rule,general rule,rule,i told you to,"
    "i told you,i've told you to,i already told you to,i keep telling you to"
)
LASTING_INSIDE = phrases(
    "from now on,going forward,moving forward,in this project,in future sessions,every time you,"
    "whenever you,each time you,any time you,anytime you,before every commit,before each commit,"
    "before every push,after every change,after each change,after every edit,ever again"
)
EVERYWHERE = phrases(
    "in all projects,in all my projects,in all of my projects,in every project,in any project,"
    "for all projects,for all my projects,across all projects,across all my projects,"
    "in any of my projects"
)
REMEMBER = phrases(
    "remember that,remember this,remember,keep in mind that,keep in mind,memorize,"
    "for future reference,for the record,add to memory,save to memory,add to your memory"
)
PASSING = phrases(
    "for now,yet,this time,right now,today,tonight,tomorrow,for the moment,at the moment,"
    "for the time being,temporarily,in that case,the above,above,maybe,perhaps,might,i think,"
    "i guess,i wonder,not sure,that one,the rest of the,you're done,you are done,you finish"
)
POINTERS = _words("this these those here")
PRONOUNS = _words("it that them so one either both anything")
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
    " mustn't ": " must never ", " never ever ": " never ", " don't ever ": " never ",
    " this repo ": " this project ", " this repository ": " this project ",
    " this codebase ": " this project ", " our codebase ": " this project ",
    " repos ": " projects ", " every repo ": " every project ", " any repo ": " any project ",
    " pull request": " pr", " lets ": " let's ", " its fine ": " it's fine ",
}  # fmt: skip
_AROUND_WORDS = "\"'`*_()[]<>,;:!?-–—“”‘"


def tokens(text: str) -> list[str]:
    """Its words as they are written, without the punctuation around them."""
    stripped = (word.rstrip(f"{_AROUND_WORDS}.").lstrip(_AROUND_WORDS) for word in text.split())
    return [word.replace("’", "'") for word in stripped if word]


def plain(text: str) -> str:
    """Lower-case words in one spelling, each with a space after it."""
    spaced = f" {' '.join(tokens(text)).lower()} "
    for spelling, usual in _SPELLINGS.items():
        spaced = spaced.replace(spelling, usual)
    return spaced.lstrip()


def has(words: str, wanted: tuple[str, ...]) -> bool:
    spaced = f" {words}"
    return any(phrase in spaced and f" {phrase}" in spaced for phrase in wanted)


def stem(word: str) -> str:
    """Enough to make one word of `commits`, `committed` and `committing`."""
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


def is_name(word: str) -> bool:
    """Whether it is written as an identifier or a path is."""
    is_camel = not (word[1:].islower() or word.isupper()) and word.isalpha() and len(word) > 4
    return is_camel or (len(word) > 3 and any(mark in word for mark in "_/."))
