"""English word lists for search: stop words and irregular forms."""

STOP_WORDS = frozenset(
    """
    a about after again all also am an and any are aren as at be because been before being both
    but by can could couldn d did didn do does doesn doing don done during each either for from
    had has hasn have haven having he her here hers herself him himself his how i if in into is
    isn it its itself just ll m may me might more most much must my myself no nor not of on once
    only onto or other our ours ourselves re s shall she should shouldn so some such t than that
    the their theirs them themselves then there these they this those through to too until upon
    us ve very was wasn we were weren what when where whether which while who whom whose why will
    with would wouldn you your yours yourself
    """.split()  # noqa: SIM905
)

# In "what did we work on yesterday", the date is the whole question.
ACTIVITY_WORDS = frozenset(
    """
    work worked working happen happened discuss discussed talk talked session sessions
    conversation conversations recap summary show everything things stuff up
    """.split()  # noqa: SIM905
)

_IRREGULAR = """
    begin began begun, break broke broken, bring brought, build built, buy bought, catch caught,
    child children, choose chose chosen, come came, draw drew drawn, drive drove driven,
    eat ate eaten, fall fell fallen, feel felt, find found, fly flew flown, forget forgot forgotten,
    freeze froze frozen, get got gotten, give gave given, go went gone, grow grew grown, hang hung,
    hear heard, hide hid hidden, hold held, index indices, keep kept, know knew known, leave left,
    lose lost, make made, mean meant, meet met, override overrode overridden,
    overwrite overwrote overwritten, pay paid, person people, rebuild rebuilt,
    rewrite rewrote rewritten, run ran, say said, see saw seen, sell sold, send sent, sleep slept,
    speak spoke spoken, spend spent, stick stuck, take took taken, teach taught, tell told,
    think thought, throw threw thrown, understand understood, win won, write wrote written
"""
# Each irregular word, with all its forms. The stemmer cannot relate them.
FORMS = {word: group.split() for group in _IRREGULAR.split(",") for word in group.split()}
