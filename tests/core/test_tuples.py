"""The stand-in for `typing.NamedTuple`."""

from __future__ import annotations

import typing

import pytest

from mempalace.core import tuples


@pytest.mark.parametrize("base", [typing.NamedTuple, tuples.NamedTuple])
def test_it_has_fields_defaults_and_methods_as_the_real_one_does(base):
    class Span(base):
        start: int
        end: int = 9

        def __bool__(self):
            return self.end > self.start

    assert Span(2) == (2, 9)
    assert (Span(2).end, Span(2, end=4).end, Span._make([1, 3]).end) == (9, 4, 3)
    assert Span(2)
    assert not Span(2)._replace(end=2)
    assert repr(Span(2)) == "Span(start=2, end=9)"
    with pytest.raises(AttributeError):
        Span(2).other = 1
