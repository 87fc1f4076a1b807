"""An excerpt is the same in every process."""

from itertools import permutations
from math import log

from mempalace.search.excerpts import best_excerpts
from mempalace.search.query import Term


def test_rounding_does_not_decide_between_equal_excerpts():
    words = ("apple", "pear", "plum")
    sentences = [f"This sentence is long, and it is about one {word}." for word in words]
    filler = "Nothing of interest is said in this sentence. " * 6
    first, last = " ".join(sentences), " ".join(reversed(sentences))
    for values in permutations([log(number) for number in range(2, 10)], 3):
        rarities = {Term((word,)): value for word, value in zip(words, values, strict=True)}
        assert best_excerpts([f"{first} {filler}{last}"], rarities, len(last) + 1) == [last]
