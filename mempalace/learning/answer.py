"""Reads a model's answer, and keeps only the rules and facts that the session bears out."""

import json
import re
from contextlib import suppress
from typing import NamedTuple

from mempalace.core.errors import LanguageModelError
from mempalace.core.json_lines import Record, objects, text
from mempalace.core.wording import shortened
from mempalace.learning.instructions import MOST_ITEMS
from mempalace.learning.request import AGENT, ID_LENGTH, USER, Request
from mempalace.learning.results import LearnReport
from mempalace.masking.masker import Masker
from mempalace.rules import quoting_notes
from mempalace.rules.kinds import StatementKind
from mempalace.rules.topics import QuotingTopic
from mempalace.screen.by_hand import LONGEST_NAME
from mempalace.store.connection import Ledger
from mempalace.store.texts import own_text

_FIELD_TYPES = {"title": str, "conclusion": str, "rules": list, "facts": list}
_SPEAKERS = {StatementKind.RULE: (USER,), StatementKind.FACT: (USER, AGENT)}
_LONGEST_TITLE, _LONGEST_CONCLUSION = 100, 400
_SHORTEST_QUOTE = 6  # bytes; "ok" or "no" would bear out anything


class Answer(NamedTuple):
    """A model's answer. Its rules and facts are not checked yet."""

    title: str
    conclusion: str
    items: list[tuple[StatementKind, Record]]


def parse_answer(reply: str) -> Answer:
    """Read the JSON object in a model's reply, skipping any reasoning or fence around it."""
    reply = reply.rpartition("</think>")[2]
    with suppress(ValueError, RecursionError):
        fields: Record = json.JSONDecoder(strict=False).raw_decode(reply, reply.index("{"))[0]
        given = {name: fields[name] for name in _FIELD_TYPES if fields.get(name) is not None}
        is_an_answer = not fields or fields.keys() & _FIELD_TYPES.keys()
        if is_an_answer and all(isinstance(given[name], _FIELD_TYPES[name]) for name in given):
            items = [
                (kind, item)
                for kind in _SPEAKERS
                for item in objects(given.get(f"{kind}s"))[: 5 * MOST_ITEMS]
            ]
            title = shortened(_clean(given.get("title")), _LONGEST_TITLE)
            conclusion = shortened(_clean(given.get("conclusion")), _LONGEST_CONCLUSION)
            return Answer(title, conclusion, items)
    raise LanguageModelError("the model's reply was not the JSON that it was asked for")


def store_item(
    ledger: Ledger,
    request: Request,
    kind: StatementKind,
    item: Record,
    model: str,
    report: LearnReport,
) -> None:
    """Store a rule or fact if the session bears it out, and count it in the report."""
    sentence = _clean(item.get(kind))
    source, quote = _find_quote(ledger, request, text(item.get("quote")), _SPEAKERS[kind])
    if not source or not 0 < len(sentence) <= LONGEST_NAME:
        report.rejected += 1
        return
    repeats, replaces = (_known_key(request, kind, item.get(f)) for f in ("repeats", "replaces"))
    if repeats == replaces:
        repeats = ""
    if kind == StatementKind.RULE and item.get("sure") in (False, "false"):
        kind = StatementKind.TENTATIVE
    about = QuotingTopic(kind, repeats=repeats, replaces=replaces)
    if not quoting_notes.add(ledger, source, sentence, quote, model, about):
        return
    if repeats:
        report.repeats += 1
    elif kind == StatementKind.FACT:
        report.facts += 1
    elif kind == StatementKind.TENTATIVE:
        report.tentative += 1
    else:
        report.rules += 1


def _known_key(request: Request, kind: StatementKind, given: object) -> str:
    """Find the key of a known item of the same kind, so that a fact has no say over a rule.

    It goes by its id in the request, or by its drawer's whole id.
    """
    name = text(given).strip("[] ")
    other = request.known.get(name[:ID_LENGTH] if name.isalnum() else name)
    if other and (other.first.kind == StatementKind.FACT) == (kind == StatementKind.FACT):
        return other.first.key
    return ""


def _find_quote(
    ledger: Ledger, request: Request, quote: str, speakers: tuple[str, ...]
) -> tuple[int, str]:
    """Find the message that a quote is from and its exact words there, or else 0 and "".

    Only white space may differ, since a request has each message on one line.
    """
    words = quote.split()
    if len("".join(words).encode(errors="replace")) >= _SHORTEST_QUOTE:
        for passage in request.passages:
            if passage.speaker in speakers and " ".join(words) in passage.text:
                pattern = r"\s+".join(map(re.escape, words))
                if found := re.search(pattern, own_text(ledger, passage.message)):
                    return passage.message, found[0]
    return 0, ""


def _clean(value: object) -> str:
    """Turn a value of the answer into one printable line, with secrets masked."""
    return Masker().mask_to_line(text(value)[: 4 * LONGEST_NAME])
