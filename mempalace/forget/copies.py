"""Finds the places in which a client, or mempalace itself, has repeated messages that are to go.

A compaction's summary lists prompts, a subagent's task and answer are saved twice, an approved plan
opens the next session, and a handoff is given as a prompt. Only the copy in each is masked.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import accumulate, pairwise, product

from mempalace.conversation import provenance
from mempalace.conversation.messages import Role
from mempalace.forget import mentions
from mempalace.masking.masker import mask_for, may_be_same_text
from mempalace.store import editing
from mempalace.store.calls import patches_of
from mempalace.store.connection import IN_LIST, LISTED, Ledger, id_list
from mempalace.store.texts import (
    drawers_holding,
    message_text,
    messages_at,
    messages_held_by,
    pieces_of,
)
from mempalace.text.prose import PLAN_TAIL

Ranges = list[tuple[int, int]]
Phrase = tuple[str, ...]

_PHRASE_WORDS = 4
# In scripts without spaces, each character counts as a word.
_WORD = r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W\u0e00-\u0eff\u3040-\u9fff]+"
_SENTENCE = r"\S.*?(?:[.!?](?=\s)|[。！？]|$)"
_OF_SESSIONS = f"""SELECT t.session FROM entries e JOIN threads t ON t.id = e.thread
                   WHERE e.message {IN_LIST.replace("?", "?1")}"""
_IS_LATER = f"""m.timestamp >= (SELECT min(timestamp) FROM messages
                                WHERE id {IN_LIST.replace("?", "?1")})"""


def phrases_to_seek(text: str) -> Iterator[Phrase]:
    """Yield each run of four words in a deleted text, or all its words if it has fewer."""
    words = re.findall(_WORD, text)
    return _runs(words, min(_PHRASE_WORDS, len(words)))


def phrases_in(text: str) -> Iterator[Phrase]:
    """Yield each phrase of a text that could match a deleted one: any run of two to four words.

    A single word counts only if it is the whole text, or is not a plain word, like a password.
    """
    words = re.findall(_WORD, text)
    for size in range(2, _PHRASE_WORDS + 1):
        yield from _runs(words, size)
    for word in words:
        if len(words) == 1 or (len(word) > 5 and not word.isalpha()):
            yield (word,)


def _runs(words: list[str], size: int) -> Iterator[Phrase]:
    """Yield every run of `size` consecutive words."""
    return zip(*(words[start:] for start in range(size)), strict=False)


def copies_of(ledger: Ledger, messages: Collection[int]) -> dict[int, Ranges]:
    """Map each other message that repeats part of these to the ranges in which it does."""
    found = _copies_in_own_sessions(ledger, messages) | _copies_in_plans(ledger, messages)
    found |= _copies_in_handoffs(ledger, messages)
    return {row: ranges for row, ranges in found.items() if ranges}


def mask(ledger: Ledger, message: int, ranges: Ranges) -> None:
    """Replace these ranges of a stored message with the mask for forgotten text."""
    pieces = {piece.drawer: piece.text for piece in pieces_of(ledger, message)}
    text = "".join(pieces.values())
    masked = {}
    bounds = pairwise([0, *accumulate(map(len, pieces.values()))])
    for drawer, (first, end) in zip(pieces, bounds, strict=True):
        kept = []
        position = first
        for start, stop in ranges:
            if start < end and stop > first:
                kept += [text[position:start], mask_for("forgotten")]
                position = stop
        masked[drawer] = "".join(kept) + text[position:end]
    editing.rewrite_message(ledger, message, masked, patches_of(ledger, message))


def adopt_masks(ledger: Ledger, uuid: str, part: int, text: str) -> None:
    """Mask the parts of a stored message that are masked as forgotten in its author's copy."""
    if mask_for("forgotten") not in text or not (found := messages_at(ledger, uuid, part)):
        return
    message = found[0]
    stored = message_text(ledger, message)
    if stored == text or not may_be_same_text(stored, text):
        return
    ranges = []
    position = 0
    for start, _, length in [*provenance.unmasked_pieces(stored, text), (len(stored), 0, 0)]:
        if start > position and not re.fullmatch(provenance.MASK, stored[position:start]):
            ranges.append((position, start))
        position = start + length
    if ranges:
        mask(ledger, message, ranges)
        mentions.request_purge(ledger, ())


def _copies_in_own_sessions(ledger: Ledger, messages: Collection[int]) -> dict[int, Ranges]:
    """Find where later summaries and subagent messages of the same sessions repeat these.

    A summary rewords what it repeats, so there one shared phrase is enough.
    """
    query = f"""SELECT DISTINCT m.id, m.role FROM threads t
                CROSS JOIN entries e ON e.thread = t.id CROSS JOIN messages m ON m.id = e.message
                WHERE t.session IN ({_OF_SESSIONS}) AND {_IS_LATER} AND (
                    m.role IN ('summary', 'notification', 'subagent_prompt')
                    OR m.role = 'tool_result' AND EXISTS (
                        SELECT 1 FROM messages k JOIN calls c ON c.message = k.id
                        WHERE k.call_id = m.call_id AND k.role = 'tool_call'
                        AND c.action = 'delegate'))"""
    roles = dict(ledger.execute(query, (id_list(messages),)))
    texts = {row: message_text(ledger, row) for row in roles if row not in messages}
    lost = _shared_phrases(ledger, messages, texts.values())
    return {
        row: _sentences_with(text, lost)
        if roles[row] == Role.SUMMARY
        else _lines_within(text, lost)
        for row, text in texts.items()
    }


def _copies_in_plans(ledger: Ledger, messages: Collection[int]) -> dict[int, Ranges]:
    """Find where the plans that open later sessions of the same wings repeat these messages.

    Any two plans share some lines, so most of a plan must come from the calls being deleted.
    """
    query = f"""SELECT DISTINCT m.id FROM sessions s CROSS JOIN threads t ON t.session = s.id
                CROSS JOIN entries e ON e.id IN (
                    SELECT id FROM entries WHERE thread = t.id ORDER BY id LIMIT 3)
                CROSS JOIN messages m ON m.id = e.message
                WHERE s.wing IN (SELECT wing FROM sessions WHERE id IN ({_OF_SESSIONS}))
                AND m.role = 'plan' AND {_IS_LATER}"""
    listed = (id_list(messages),)
    plans = [row for (row,) in ledger.execute(query, listed) if row not in messages]
    texts = {row: message_text(ledger, row) for row in plans}
    calls = ledger.execute(f"SELECT message FROM calls WHERE message {IN_LIST}", listed)
    lost = _shared_phrases(ledger, [row for (row,) in calls], texts.values())
    found = {}
    for row, text in texts.items():
        copied = sum(stop - start for start, stop in _lines_within(text, lost))
        if 2 * copied > len(text.partition(PLAN_TAIL)[0]):
            found[row] = _sentences_with(text, lost)
    return found


def _copies_in_handoffs(ledger: Ledger, messages: Collection[int]) -> dict[int, Ranges]:
    """Find the blocks of mempalace's output, pasted in prompts, that cite these messages."""
    query = f"SELECT name FROM drawers WHERE id IN {drawers_holding(LISTED)}"
    names = {name for (name,) in ledger.execute(query, (id_list(messages),))}
    framed = """SELECT rowid FROM keywords WHERE keywords MATCH 'prompt: "mempalace memory"'"""
    query = f"SELECT DISTINCT * FROM {messages_held_by(framed)}"
    found = {}
    for (row,) in ledger.execute(query).fetchall():
        text = "" if row in messages else message_text(ledger, row)
        found[row] = [
            (start, stop)
            for start, stop, _ in provenance.our_frames(text)
            if not names.isdisjoint(re.findall(r"\[([\w-]+)\]", text[start:stop]))
        ]
    return found


def _shared_phrases(ledger: Ledger, messages: Iterable[int], texts: Iterable[str]) -> set[Phrase]:
    """Find the phrases of these messages that also occur within a line of these texts."""
    lines = (line for text in texts for line in text.split("\n"))
    if not (offered := {phrase for line in lines for phrase in phrases_in(line)}):
        return set()
    lost = (phrase for row in messages for phrase in phrases_to_seek(message_text(ledger, row)))
    return offered.intersection(lost)


def _sentences_with(text: str, lost: set[Phrase]) -> Ranges:
    """Find the ranges of a text's sentences that overlap one of these phrases."""
    found: Ranges = []
    for line in re.finditer(r"\S.*", text):
        if lost.isdisjoint(phrases_in(line[0])):
            continue
        words = list(re.finditer(_WORD, line[0]))
        taken: set[int] = set()
        for first, size in product(range(len(words)), range(1, _PHRASE_WORDS + 1)):
            if tuple(word[0] for word in words[first : first + size]) in lost:
                taken.update(word.start() for word in words[first : first + size])
        for sentence in re.finditer(_SENTENCE, line[0]):
            if not taken.isdisjoint(range(*sentence.span())):
                found.append((line.start() + sentence.start(), line.start() + sentence.end()))
    return _join_close_ranges(text, found)


def _lines_within(text: str, lost: set[Phrase]) -> Ranges:
    """Find the ranges of a text's lines that consist only of these phrases."""
    if not lost:
        return []
    found = []
    for line in re.finditer(r"\S.*", text):
        phrases = set(phrases_to_seek(line[0]))
        if phrases and phrases <= lost:
            found.append(line.span())
    return _join_close_ranges(text, found)


def _join_close_ranges(text: str, ranges: Ranges) -> Ranges:
    """Merge neighbouring ranges of a text if no line between them has four or more words."""
    joined = ranges[:1]
    for start, stop in ranges[1:]:
        between = text[joined[-1][1] : start].split("\n")
        if all(len(re.findall(_WORD, line)) < _PHRASE_WORDS for line in between):
            start = joined.pop()[0]
        joined.append((start, stop))
    return joined
