"""Gives a drawer its room and importance, by rules cheap enough to run in a hook."""

from typing import NamedTuple

from mempalace.conversation.messages import Kind

GENERAL = "general"
DIARY_ROOM = "diary"


class _Room(NamedTuple):
    """A room's base importance and its cue phrases, which are separated by commas."""

    importance: int
    strong_cues: str  # one is enough
    weak_cues: str  # it takes two


# Ties go to the earlier room.
_ROOMS = {
    "decisions": _Room(
        4,
        "decided,decision,we chose,i chose,we agreed,agreed,settled on,let's use,let's go with,"
        "go with,going with,we'll use,from now on,opted for,switch to,switched to,stick with,"
        "always use,never use",
        "instead of,rather than,recommend,prefer,trade off,tradeoff,choose,chose,should use,"
        "better to,because",
    ),
    "problems": _Room(
        3,
        "root cause,traceback,bug,crash,crashes,crashed,segfault,regression,deadlock,workaround,"
        "the cause,the fix,doesn't work,not working,race condition,memory leak,fails,failing",
        "error,errors,exception,failed,failure,broken,broke,fix,fixed,wrong,flaky,timeout,hangs,"
        "why,problem,debug",
    ),
    "architecture": _Room(
        3,
        "architecture,data model,design pattern,microservice,microservices,monolith,"
        "separation of concerns,system design",
        "design,schema,interface,module,modules,layer,layers,component,components,service,"
        "services,abstraction,refactor,protocol,api,dependency,structure,coupling",
    ),
    "planning": _Room(
        3,
        "roadmap,milestone,milestones,next steps,next step,the plan,backlog,sprint,deadline,todo",
        "plan,phase,step,steps,later,tomorrow,next week,priority,schedule,scope,estimate,release",
    ),
}
ROOMS = (*_ROOMS, GENERAL)
_EMPHASIS = ("remember", "from now on", "important", "always", "never", "must", "root cause")
_PUNCTUATION = b'\n\t.,:;!?()[]{}"`*-/'
_TO_SPACE = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))
_CUES = [
    (room, importance, dict.fromkeys(strong.split(","), 2) | dict.fromkeys(weak.split(","), 1))
    for room, (importance, strong, weak) in _ROOMS.items()
]
_LONG_CUES: dict[str, list[str]] = {}  # cues of several words, by their first word
for _cue in {*_EMPHASIS, *(cue for _, _, cues in _CUES for cue in cues)}:
    if " " in _cue:
        _LONG_CUES.setdefault(_cue.partition(" ")[0], []).append(_cue)
_CUE_WORDS = {*_EMPHASIS, *_LONG_CUES, *(cue for _, _, cues in _CUES for cue in cues)}
_SMALL_TALK = 60  # characters


def classify(text: str, kind: str, prompt_length: int) -> tuple[str, int]:
    """Choose a drawer's room, and its importance from 1 (small talk) to 5 (a standing rule)."""
    if kind == Kind.TOOL:
        return GENERAL, 1
    phrases = _phrases(text)
    room = GENERAL
    importance = 1 if len(text) < _SMALL_TALK else 2
    best = 1
    for name, base, cues in _CUES:
        score = sum(cues[cue] for cue in phrases.intersection(cues))
        if score > best:
            room, importance, best = name, base, score
    if kind != Kind.SPEECH:
        return room, min(importance, 2)
    # Replies are full of "must" and "never"; only the user's make a rule.
    if _phrases(text[:prompt_length]).intersection(_EMPHASIS):
        importance += 1
    return room, importance


def weight(text: str) -> int:
    """Score how strongly a sentence speaks of a decision, a problem, a design or a plan."""
    phrases = _phrases(text)
    cued = sum(base * cues[cue] for _, base, cues in _CUES for cue in phrases.intersection(cues))
    return cued + 2 * len(phrases.intersection(_EMPHASIS))


def _phrases(text: str) -> set[str]:
    """Collect the words and phrases of a text that hint at a room or at importance."""
    # By way of bytes, since `str.translate` is slow on any text that is not all ASCII.
    data = text.lower().replace("’", "'").encode("utf-8", "replace")
    words = data.translate(_TO_SPACE).decode().split()
    found = _CUE_WORDS.intersection(words)
    if longer := [cue for word in found & _LONG_CUES.keys() for cue in _LONG_CUES[word]]:
        spaced = f" {' '.join(words)} "
        found.update(cue for cue in longer if f" {cue} " in spaced)
    return found
