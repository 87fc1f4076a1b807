"""Chooses a palace's model: the quick English one, unless it cannot read much of the talk."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from mempalace.core.config import ENGLISH_MODEL, MULTILINGUAL_MODEL, Config
from mempalace.core.skipping import SkippedOnError
from mempalace.store import keywords, markers, vectors
from mempalace.store.connection import Ledger
from mempalace.text import prose

if TYPE_CHECKING:
    from mempalace.vectors.embedders.base import Embedder

_CODE = r"(?s)```.*?(?:```|$)|`[^`\n]*`"
_PUNCTUATION = "\"'“”„«».,:;!?¿¡()*"
_MOST_WORDS = 40  # of a text, which tell its language as well as all would
_LEAST_BYTES = 20  # of words, from which a passage counts
_PALACE_SAMPLE, _PROJECT_SAMPLE = 400, 150  # drawers
_FEW_WORDS = 3  # up to which a query in Latin letters is taken for English
_KNOWN_SHARE = 0.6  # of an English text, at least, is whole words of the model's vocabulary
_LEAST_DISTINCT = 3  # foreign passages
_FOUND_FOREIGN = -1  # is recorded in place of the drawer up to which the talk is English

NOT_ENGLISH = "Much of this palace is not in English"


class _Limit(NamedTuple):
    """The share and the number of foreign passages from which the multilingual model is needed."""

    share: float
    number: int


# The second is for a new palace, which has only a few passages.
_PALACE_LIMITS = (_Limit(share=0.1, number=5), _Limit(share=0.5, number=0))
_PROJECT_LIMITS = (_Limit(share=0.5, number=25),)


def palace_model(ledger: Ledger, config: Config) -> str:
    """Name the model that embeds a palace: the configured one, or else the one that it chose."""
    if config.model:
        return config.model
    found = vectors.spaces(ledger)
    return MULTILINGUAL_MODEL if found and found[-1].model == MULTILINGUAL_MODEL else ENGLISH_MODEL


def vector_set_of(ledger: Ledger, model: str) -> vectors.Space | None:
    """Find the latest set of vectors that a model made; raise if another made them all."""
    found = vectors.spaces(ledger)
    own = [space for space in found if space.model in (None, model)]
    if found and not own:
        found[0].require_model(model)
    return own[-1] if own else None


def can_read(embedder: Embedder, text: str) -> bool:
    """False if the English model is given a query in another language.

    A few Latin words may be jargon, and the model does no harm with them if they are not.
    """
    words = _plain_words(text) if embedder.model == ENGLISH_MODEL else []
    if len(words) <= _FEW_WORDS and all(map(str.isascii, words)):
        return True
    return not _is_foreign(words, embedder)


def judge_language(ledger: Ledger, english: Embedder, since: int = 0) -> str:
    """Name the model that a palace's talk needs, and record the verdict."""
    latest = latest_talk(ledger)
    is_foreign = _needs_multilingual_model(ledger, english, since)
    with ledger.writing():
        markers.set_english_until(ledger, _FOUND_FOREIGN if is_foreign else latest)
    return MULTILINGUAL_MODEL if is_foreign else ENGLISH_MODEL


def awaits_multilingual_model(ledger: Ledger, config: Config) -> bool:
    """True if a palace was found to need the multilingual model, and does not use it yet."""
    if config.model or markers.english_until(ledger) != _FOUND_FOREIGN:
        return False
    return all(space.model != MULTILINGUAL_MODEL for space in vectors.spaces(ledger)[:1])


def latest_talk(ledger: Ledger) -> int:
    """Find the row of the newest drawer of speech, or 0."""
    return ledger.number("SELECT id FROM drawers WHERE kind = 'speech' ORDER BY id DESC LIMIT 1")


def _needs_multilingual_model(ledger: Ledger, english: Embedder, since: int) -> bool:
    """True if the English model cannot read a real share of the talk, or most of one project's.

    Only projects that have talk after the drawer `since` are judged by themselves. Only a message's
    first drawer counts, so that one long paste weighs no more than a remark.
    """
    query = (
        "SELECT id, wing FROM drawers WHERE kind = 'speech' AND NOT continues ORDER BY timestamp"
    )
    every = ledger.execute(query).fetchall()
    spread = [row for row, _ in every[:: max(1, len(every) // _PALACE_SAMPLE)]]
    if _has_enough_foreign_talk(ledger, english, spread, _PALACE_LIMITS):
        return True
    by_wing: dict[int, list[int]] = {}
    for row, wing in every:
        by_wing.setdefault(wing, []).append(row)
    return any(
        _has_enough_foreign_talk(ledger, english, rows[-_PROJECT_SAMPLE:], _PROJECT_LIMITS)
        for rows in by_wing.values()
        if max(rows) > since
    )


def _has_enough_foreign_talk(
    ledger: Ledger, english: Embedder, rows: list[int], limits: Sequence[_Limit]
) -> bool:
    """True if the foreign prompts of these drawers, or their foreign replies, reach any limit.

    Prompts and replies are counted apart, since an agent may answer at length in English whatever
    it is asked in.
    """
    drawers = keywords.entries(ledger, rows)
    prompts = [_typed_part(each.text[: each.prompt_length]) for each in drawers]
    replies = [each.text[each.prompt_length :] for each in drawers]
    for texts in (prompts, replies):
        passages = [words for words in map(_plain_words, texts) if _size(words) >= _LEAST_BYTES]
        foreign = [" ".join(words) for words in passages if _is_foreign(words, english)]
        is_enough = any(
            len(foreign) >= max(limit.number, limit.share * len(passages)) for limit in limits
        )
        # A line of jargon may look foreign by chance, but several different ones together do not.
        distinct = sorted(set(foreign))
        if is_enough and len(distinct) >= _LEAST_DISTINCT and not _looks_english(distinct):
            return True
    return False


def _typed_part(prompt: str) -> str:
    """Join the sentences of a prompt that come before or after anything pasted."""
    sentences = []
    with SkippedOnError("the language of a prompt"):
        sentences = prose.typed_sentences(prompt)
    return " ".join(prompt[start:stop] for start, stop in sentences)


def _plain_words(text: str) -> list[str]:
    """List a text's first words, without code, paths, numbers and compound names."""
    words = []
    for token in re.sub(_CODE, " ", text).split():
        word = token.strip(_PUNCTUATION)
        if word.isascii():
            is_plain = word.isalpha() and word[1:] == word[1:].lower()
        else:  # which may be a whole sentence, in a script without spaces
            is_plain = any(letter.isalpha() and not letter.isascii() for letter in word)
        if is_plain:
            words.append(word)
    return words[:_MOST_WORDS]


def _is_foreign(words: list[str], english: Embedder) -> bool:
    """True if too few of these words are whole in the model's vocabulary, and they look foreign."""
    known = [word for word in words if word.isascii() and english.count_tokens(word) == 1]
    return _size(known) < _KNOWN_SHARE * _size(words) and not _looks_english(words)


def _looks_english(words: list[str]) -> bool:
    """True if the letters of these words look English, as those of its jargon and typos do."""
    import chardet  # slow to load, and few texts get here

    return chardet.detect(" ".join(words).encode(errors="replace"))["language"] == "en"


def _size(words: list[str]) -> int:
    """Measure words in bytes, in which a Chinese character says about as much as three letters."""
    return len("".join(words).encode(errors="replace"))
