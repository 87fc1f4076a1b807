import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mempalace.agents import jsonc

words = st.sampled_from(["a", "b", "//c", '/* "d', "é\n"])
values = st.recursive(
    st.none() | st.integers(2, 4) | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=8,
)
objects = st.dictionaries(words, values, max_size=3)
gaps = st.lists(st.sampled_from(["", " ", "\n  ", "\r\n", " // note\n", "/* , } */"]), min_size=1)


def written(value, gaps):
    """With those between its tokens, by turns."""
    tokens = json.dumps(value, indent=0).split("\n")
    return "".join(token + gaps[number % len(gaps)] for number, token in enumerate(tokens))


@given(objects, objects, gaps)
def test_any_change_gives_the_wanted_value(before, after, gaps):
    assert jsonc.loads(text := written(before, gaps)) == before
    assert jsonc.loads(jsonc.updated(text, after)) == after


@given(objects, values, gaps)
def test_adding_and_removing_a_key_keeps_every_comment(before, ours, gaps):
    text = written(before, gaps)
    added = jsonc.updated(text, before | {"ours": ours})
    for changed in (added, jsonc.updated(added, before)):
        assert all(changed.count(each) == text.count(each) for each in ("// note", "/* , } */"))


@pytest.mark.parametrize("text", ["", "{", '{"a" 1}', '{"a": NaN}', "{} {}", "{a: 1}", "[1 2]"])
def test_what_is_not_json_is_refused(text):
    with pytest.raises(ValueError, match=r"unexpected|too early"):
        jsonc.loads(text)
