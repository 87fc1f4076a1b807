"""Chooses what a model is shown of a session: the typed words, and a little of the replies."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from mempalace.conversation.messages import TYPED_ROLES, Role
from mempalace.core.config import Config
from mempalace.core.wording import shortened
from mempalace.digests import digest_queries
from mempalace.digests.digest_queries import Turn
from mempalace.learning import learning_queries
from mempalace.learning.instructions import REMINDER
from mempalace.learning.learning_queries import Reading, UnreadSession
from mempalace.masking.masker import Masker
from mempalace.recall import recall_queries
from mempalace.recall.excluded import is_excluded
from mempalace.recall.wakeup.page import day
from mempalace.rules.kinds import FACTS, RULES
from mempalace.rules.standing_rules import StandingRule, all_rules
from mempalace.store.connection import Ledger
from mempalace.store.scope import OWN
from mempalace.store.texts import drawer_id_of, own_text
from mempalace.text import prose

USER, AGENT, PROMPT = "User", "Agent", "Prompt"  # the last is a script's, or a chat's
ID_LENGTH = 8

# The characters that are sent from the start and the end of each kind of message.
_TYPED = (1500, 500)  # the middle of a longer prompt is likely to be pasted
_NOT_TYPED = (300, 0)  # a plan, or a script's prompt
_BEFORE_A_PROMPT = (150, 200)
_AFTER_A_FAILURE = (250, 0)
_LAST_REPLY = (700, 300)
_MOST_AFTER_FAILURES = 8
_KNOWN = {RULES: 6000, FACTS: 3000}  # bytes
_LEAST_OF_PASSAGE = 300  # bytes


class Passage(NamedTuple):
    """What a model is shown of one message."""

    message: int
    speaker: str
    text: str


class Request(NamedTuple):
    """The text for one call, and what is needed to check the answer."""

    text: str
    passages: list[Passage]
    known: dict[str, StandingRule]  # by the ids that the text gives them
    turns: int  # how many of the session's prompts and replies are read once this is answered
    entry: int  # the last of the session, when this was built
    is_last: bool  # if not, the rest of the session did not fit


def build_request(
    ledger: Ledger, config: Config, session: UnreadSession, reading: Reading, room: int
) -> Request:
    """Build a request of about `room` bytes at most, for the part of a session that is unread."""
    turns = digest_queries.turns(ledger, session.row, rewound=True)
    known, lines = _known_items(ledger, config, session.wing, room // 3)
    lines.append(f"The session, from {day(session.ended)}:")
    if reading.title or reading.conclusion:
        lines.append(f"(Its earlier part was read before: {reading.title}. {reading.conclusion})")
    room -= sum(map(_size, lines))
    passages: list[Passage] = []
    reached = len(turns)
    for number, passage in _passages(ledger, config, session.row, turns, reading.turns):
        if _size(passage.text) > room:
            if passages:
                reached = number
                break
            cut = passage.text.encode()[: max(room, _LEAST_OF_PASSAGE)]
            passage = passage._replace(text=cut.decode(errors="ignore"))
        passages.append(passage)
        if passage.speaker == USER and recall_queries.follows_a_stop(ledger, passage.message):
            lines.append("(The user stops the agent.)")
        lines.append(f"{passage.speaker}: {passage.text}")
        room -= _size(lines[-1])
    text, entry = "\n\n".join([*lines, REMINDER]), digest_queries.last_entry(ledger, session.row)
    return Request(text, passages, known, reached, entry, reached == len(turns))


def _passages(
    ledger: Ledger, config: Config, session: int, turns: list[Turn], start: int
) -> Iterator[tuple[int, Passage]]:
    """Yield what is to be sent of each turn from `start` on, with the turn's position."""
    after_failures = learning_queries.replies_after_failures(ledger, session)
    remarks = [each for each in turns[start:] if each.message in after_failures]
    for number, turn in enumerate(turns[start:], start):
        speaker = AGENT
        if learning_queries.is_typed(ledger, turn.message):
            speaker, ends = USER, _TYPED
        elif turn.role != Role.ASSISTANT:
            speaker, ends = AGENT if turn.role == Role.PLAN else PROMPT, _NOT_TYPED
        elif turn is turns[-1]:
            ends = _LAST_REPLY
        elif turns[number + 1].role != Role.ASSISTANT:
            ends = _BEFORE_A_PROMPT
        elif turn in remarks[:_MOST_AFTER_FAILURES]:
            ends = _AFTER_A_FAILURE
        else:
            continue
        if _may_send(ledger, config, turn.message) and (text := _excerpt(ledger, turn, *ends)):
            yield number, Passage(turn.message, speaker, text)


def _may_send(ledger: Ledger, config: Config, message: int) -> bool:
    """True unless the user went back from a message, or has excluded its branch."""
    is_visible = recall_queries.is_visible(ledger, message, OWN)
    return is_visible and not is_excluded(ledger, config, drawer_id_of(ledger, message))


def _excerpt(ledger: Ledger, turn: Turn, head: int, tail: int) -> str:
    """Take the start and the end of a message's own words, masked and on one line."""
    text = own_text(ledger, turn.message)
    if turn.role in TYPED_ROLES:
        text = "\n".join(text[start:stop] for start, stop in prose.typed_blocks(text))
    # Even if the palace is not masked, and before the cut, which may part a secret.
    text = Masker().mask_to_line(text, turn.role in TYPED_ROLES)
    if len(text) <= head + tail:
        return text
    return f"{shortened(text, head)} {text[len(text) - tail :]}".rstrip()


def _known_items(
    ledger: Ledger, config: Config, wing: int, room: int
) -> tuple[dict[str, StandingRule], list[str]]:
    """List a wing's most repeated rules and facts under short ids, and format those lists.

    Retired ones are among them, or the model would find them again in other words.
    """
    known: dict[str, StandingRule] = {}
    in_drawer: Counter[str] = Counter()
    lists: list[str] = []
    for kinds, heading in ((RULES, "Known rules:"), (FACTS, "Known facts:")):
        lines = [heading]
        left = min(_KNOWN[kinds], room - sum(map(_size, lists)))
        for rule in sorted(all_rules(ledger, wing, kinds=kinds), key=lambda r: -r.times_said):
            if is_excluded(ledger, config, rule.first.drawer_id):
                continue
            name = rule.first.drawer_id[:ID_LENGTH]
            in_drawer[name] += 1
            if in_drawer[name] > 1:
                name += f"-{in_drawer[name]}"
            line = f"[{name}] {day(rule.timestamp)} {Masker().mask_to_line(rule.text)}"
            if (left := left - _size(line)) < 0:
                break
            known[name] = rule
            lines.append(line)
        if lines[1:]:
            lists.append("\n".join(lines))
    return known, lists


def _size(text: str) -> int:
    """Measure a text in bytes, which follow tokens more closely than characters do."""
    return len(text.encode())
