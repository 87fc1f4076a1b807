"""Takes a query apart into terms, literals and dates."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby, pairwise
from typing import NamedTuple
from unicodedata import normalize

from mempalace.core.errors import PalaceError
from mempalace.search import pasted_output
from mempalace.search.matching import phrase
from mempalace.text import terms
from mempalace.text.english import ACTIVITY_WORDS, FORMS, STOP_WORDS

LONGEST_QUERY = 10_000

_MOST_TERMS = 200
_MOST_LITERALS = 12
_WORD = re.compile(terms.WORD)
_QUOTED = re.compile(r'"([^"]+)"|“([^”]+)”|`([^`]+)`')
_HASH = re.compile(r"(?=.*\d)(?=.*[a-f])[0-9a-f]{4,64}|[0-9]{7,64}|[a-f]{8,64}")
_SHORT_HASHES = (7, 8, 9, 10, 12)  # how git abbreviates
_ZEROS_OF_UNIT = {"k": 3, "m": 6}

# Weights, where a word that the user typed has 1.
_PIECE = 0.4  # a part of an identifier or quotation
_DATE_WORD = 0.2
_WEAK = 0.05  # the exact spelling of what may be no identifier
# Hiragana mostly spells particles and endings, and in katakana one word makes many pairs.
_PAIR_WEIGHTS = {"hiragana": 0.2, "katakana": 0.5, "other": 1.0}
_IN_OUTPUT = 0.1  # scales the literals of pasted output


class Term(NamedTuple):
    """A word or phrase to look up, in any of its `forms`, which are FTS5 phrases."""

    forms: tuple[str, ...]
    weight: float = 1.0
    certainty: float = 1.0  # lower for a pair of characters, which may span two words


class ExactText:
    """A literal: an identifier or quotation that counts most where it is spelled exactly so."""

    def __init__(self, text: str, term: Term, weight: float) -> None:
        self.text = text
        self.term = term
        self.weight = weight

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """The regex that finds the text as a whole: `user_id`, but not within `user_ids`."""
        text = self.text
        body = r"\s+".join(map(re.escape, text.split()))
        edge = r"[A-Za-z0-9_-]" if "-" in text else r"[A-Za-z0-9_]"
        start = "" if text[0] in "/." or terms.is_unspaced(text[0]) else f"(?<!{edge})"
        is_open = _HASH.fullmatch(text) or not re.match(r"[\w-]", text[-1], re.ASCII)
        end = "" if is_open else rf"(?!{edge}|\.\d)"
        return re.compile(start + body + end, re.IGNORECASE)


class Query:
    """A parsed query: its terms, literals and dates."""

    def __init__(self, text: str) -> None:
        self.is_pasted = pasted_output.looks_pasted(text)
        self.text = pasted_output.without_incidentals(text) if self.is_pasted else text
        self.terms: list[Term] = []
        self.literals: list[ExactText] = []
        self.words: list[str] = []  # to highlight
        self.periods: Sequence[tuple[int, int]] = []
        self.has_prose = False  # whether it has words besides identifiers and quotations
        self.is_about_a_date = False  # whether a date is all that it asks for

    def add(self, term: Term) -> Term:
        """Add a search term unless the query has it or is full, and return the term to use."""
        known = next((each for each in self.terms if each.forms == term.forms), None)
        if not known and len(self.terms) < _MOST_TERMS:
            self.terms.append(term)
        return known or term

    def add_literal(self, literal: ExactText) -> None:
        """Add an identifier or quotation to match exactly, unless the query has too many."""
        if len(self.literals) < _MOST_LITERALS:
            self.literals.append(literal)


def parse(text: str, with_dates: bool = True) -> Query:
    """Parse a query's text. Without `with_dates`, dates are read as ordinary words."""
    if len(text) > LONGEST_QUERY:
        raise PalaceError(
            f"The query has {len(text):,} characters; shorten it to {LONGEST_QUERY:,} or fewer."
        )
    query = Query(text)
    for match in _QUOTED.finditer(query.text):
        _add_quotation(query, match[match.lastindex or 0].strip())
    rest = unquoted = _QUOTED.sub(" ", query.text)
    if with_dates and not query.is_pasted:
        from mempalace.text.dates import find_periods  # its patterns would slow a hook

        query.periods, rest = find_periods(unquoted)
    ignored = STOP_WORDS | ACTIVITY_WORDS if query.periods else STOP_WORDS
    for token in _tokens(rest):
        _add_token(query, token, ignored)
    if query.periods:
        query.is_about_a_date = not query.terms
        _add_date_words(query, [token for token in unquoted.split() if token not in rest.split()])
    elif not query.terms:
        _add_words(query, _words(text), 1.0)
        query.has_prose = True
    if query.is_pasted:  # the answer to an error seldom repeats it
        for literal in query.literals:
            literal.weight *= _IN_OUTPUT
    return query


def _words(text: str) -> list[str]:
    """Split a text into words, normalised as the keyword index normalises them."""
    return _WORD.findall(terms.fold(text))


def _tokens(text: str) -> list[str]:
    """Split a text at spaces, and where a script without spaces begins or ends."""
    if text.isascii():
        return text.split()
    runs = groupby(normalize("NFKC", text), key=terms.is_unspaced)
    return [token for _, run in runs for token in "".join(run).split()]


def _add_quotation(query: Query, text: str) -> None:
    """Add quoted text to the query as a phrase to match exactly, and its words as weaker terms."""
    if words := _words(text):
        term = query.add(Term((phrase(words),)))
        query.add_literal(ExactText(text, term, 1.0))
        for word in words:  # people misremember what they quote
            if word.lower() not in STOP_WORDS:
                query.add(Term((phrase([word.lower()]),), _PIECE))


def _add_date_words(query: Query, tokens: list[str]) -> None:
    """Add the words of a date to the query as low-weight terms, since a text may name the date.

    If the query has other words, only dates such as 2024-03-01 are added: an old "yesterday" is not
    the one that is meant.
    """
    for token in tokens:
        words = _words(token)
        if words and (token.lower() not in STOP_WORDS if query.is_about_a_date else len(words) > 1):
            query.add(Term((phrase(words),), _DATE_WORD))
            query.words += words


def _add_token(query: Query, token: str, ignored: frozenset[str]) -> None:
    """Add a token to the query as a number, an identifier, plain words, or text such as Chinese."""
    token = re.sub(r"^[(\[{<'\"“‘`*]+|(?:['’]s)?[(\[)\]}>'\"”’`*.,;:!?]*$", "", token)
    words = _words(token)
    content_words = [word for word in words if word.lower() not in ignored]
    if not words:
        return
    if terms.is_unspaced(token[0]):
        _add_unspaced(query, token, words)
    elif spellings := _number_spellings(token):
        forms = tuple(phrase(_words(each)) for each in spellings)
        query.add_literal(ExactText(token, query.add(Term(forms)), 0.0))
        query.words += [each for each in spellings if each.isalnum()]
    elif _is_identifier(token, words):
        _add_identifier(query, token, words, content_words)
    elif content_words:
        query.has_prose = True
        _add_words(query, content_words, 1.0)
        if "-" in token and len(words) > 1:  # a package's name, or just a compound word
            query.add_literal(ExactText(token, query.add(Term((phrase(words),), _PIECE)), _WEAK))


def _is_identifier(token: str, words: list[str]) -> bool:
    """True if a token looks like code: a flag, path, hash, error code or compound name."""
    if re.match(r"--?[A-Za-z]|[_.$@#/~]", token) or any(map(terms.name_parts, words)):
        return not re.fullmatch(r"\d+(?:st|nd|rd|th|s|am|pm)|[A-Z]+s", token)
    if re.search(r"[_./\\:=@#+(\[]|\d-|-\d", token):
        return not re.fullmatch(r"(?:[A-Za-z]\.)+[A-Za-z]|and/or", token)
    return bool(
        re.fullmatch(r"[A-Z]+\d+[A-Z\d]*|\d+[A-Z]+\d*|\d{5,}", token) or _HASH.fullmatch(token)
    )


def _add_identifier(query: Query, token: str, words: list[str], content_words: list[str]) -> None:
    """Add an identifier to the query as an exact match, with its other spellings and its parts."""
    parts = [part for word in words for part in terms.name_parts(word) or [word]]
    if _HASH.fullmatch(token):
        shorter = [phrase([token[:length]]) for length in _SHORT_HASHES if length < len(token)]
        term = query.add(Term((phrase(words, prefix=True), *shorter)))
        query.add_literal(ExactText(token, term, 1.0))
        return
    # `userId`, `user_id` and `UserID` find one another, and the exact spelling comes first.
    spellings = dict.fromkeys([phrase(words), phrase(parts)])
    query.add_literal(ExactText(token, query.add(Term(tuple(spellings))), 1.0))
    folder, _, name = token.rpartition("/")
    if folder and len(name_words := _words(name)) > 1:
        query.add_literal(ExactText(name, query.add(Term((phrase(name_words),), _PIECE)), _WEAK))
    if len(parts) > 1:
        pieces = [*content_words, *(part for part in parts if part.lower() not in STOP_WORDS)]
        for piece in pieces:
            query.add(Term((phrase([piece.lower()]),), _PIECE))


def _add_unspaced(query: Query, token: str, characters: list[str]) -> None:
    """Add text in a script without spaces, such as Chinese, to the query as pairs of characters.

    In Japanese, a word ends about where the kind of character changes, so no pair spans that.
    """
    query.has_prose = True
    for script, group in groupby(characters, key=_script_of):
        run = list(group)
        if script == "hiragana" and len(run) == 1 and run != characters:
            continue
        certainty = 1.0 if len(run) <= 2 or script == "katakana" else 0.5
        for pair in [list(pair) for pair in pairwise(run)] or [run]:
            query.add(Term((phrase(pair),), _PAIR_WEIGHTS[script], certainty))
            query.words.append(terms.unfold("".join(pair)))
    if len(characters) > 2:
        whole = query.add(Term((phrase(characters),), _PIECE, certainty=0.0))
        query.add_literal(ExactText(token, whole, 1.0))


def _script_of(character: str) -> str:
    """Tell whether a character is hiragana, katakana or of another script."""
    if "\u3040" <= character <= "\u309f":
        return "hiragana"
    return "katakana" if "\u30a0" <= character <= "\u30ff" else "other"


def _add_words(query: Query, words: list[str], weight: float) -> None:
    """Add plain words to the query, each with its irregular forms."""
    for word in map(str.lower, words):
        forms = FORMS.get(word, [word])
        query.add(Term(tuple(phrase([form]) for form in forms), weight))
        query.words += forms


def _number_spellings(token: str) -> list[str]:
    """List the ways to write a large number, as `5k`, `5,000` and `5000`; none for other tokens."""
    if not token[0].isdecimal() or not token.isascii():
        return []
    if short := re.fullmatch(r"([1-9]\d{0,2})(?:\.(\d{1,2}))?([kKM])", token):
        digits = short[1] + (short[2] or "").ljust(_ZEROS_OF_UNIT[short[3].lower()], "0")
    elif re.fullmatch(r"[1-9]\d{0,2}(?:[,_]\d{3}){1,4}|[1-9]\d{3,5}|[1-9]\d{1,9}0{5}", token):
        digits = re.sub("[,_]", "", token)
    else:
        return []
    found = [digits, f"{int(digits):,}"]
    for unit, zeros in _ZEROS_OF_UNIT.items():
        if zeros < len(digits) <= zeros + 3 and digits.endswith("0" * (zeros - 2)):
            found.append(f"{int(digits) / 10**zeros:g}{unit}")
    return found
