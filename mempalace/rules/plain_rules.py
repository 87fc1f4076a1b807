"""Finds the sentences of a prompt that plainly announce themselves as rules.

Telling a rule from a request takes a model. This is only the fixed form that works without one.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mempalace.conversation import provenance
from mempalace.conversation.messages import Quotation
from mempalace.rules.kinds import StatementKind
from mempalace.text import prose

OPENER = r"(?i)(?:please,? )?(?:always|never(?! mind\b)|from now on[,:]?) +(?=\S)"

_REMEMBER = r"(?i)(?:please,? )?remember(?: that|[:,]) +(?=\S)"
_ANY_OPENER = r"(?i)always|never|from now on|remember"
_REMARK = r"[^\n]{,500}"  # a paragraph of a long prompt that was surely typed
_STEP = r" *\d+[.)] +"  # the number of an item in a list of steps
_LONGEST = 320  # characters of a sentence
_LONGEST_PROMPT = 1200  # in a longer one, all but the first and last paragraphs may be pasted


class PlainStatement(NamedTuple):
    """A rule or a thing to remember, as a range of its prompt.

    `number` counts the prompt's sentences, so it holds when text in one of them is masked.
    """

    number: int
    kind: StatementKind
    start: int
    stop: int


def find_plain(prompt: str, quotations: Sequence[Quotation] = ()) -> Iterator[PlainStatement]:
    """Yield the typed sentences that begin with "always", "never", "from now on" or "remember"."""
    if not re.search(_ANY_OPENER, prompt):
        return
    sentences = (
        (offset + start, offset + stop)
        for offset, end in provenance.typed_stretches(len(prompt), quotations)
        for start, stop in _own_sentences(prompt[offset:end])
    )
    for number, (start, stop) in enumerate(sentences):
        sentence = prompt[start:stop]
        if len(sentence) > _LONGEST or sentence.endswith(("?", ":")):
            continue
        if re.fullmatch(_STEP, prompt[prompt.rfind("\n", 0, start) + 1 : start]):
            continue
        if re.match(OPENER, sentence):
            yield PlainStatement(number, StatementKind.RULE, start, stop)
        elif lead := re.match(_REMEMBER, sentence):
            is_rule = re.match(OPENER, sentence[lead.end() :])
            kind = StatementKind.RULE if is_rule else StatementKind.NOTE
            yield PlainStatement(number, kind, start, stop)


def _own_sentences(text: str) -> Iterator[prose.Range]:
    """Yield the ranges of a text's typed sentences, up to a colon that may introduce a paste."""
    blocks = prose.typed_blocks(text)
    if len(text) > _LONGEST_PROMPT or re.search(r"(?m)^(?:#+ |\*\*|---)", text):
        ends = sorted({*blocks[:1], *blocks[-1:]})
        blocks = [(start, stop) for start, stop in ends if re.fullmatch(_REMARK, text[start:stop])]
    for offset, end in blocks:
        for start, stop in prose.sentences(text[offset:end], in_any_case=True):
            yield offset + start, offset + stop
            if text[offset + stop - 1] in ":：":
                return
