from hypothesis import given
from hypothesis import strategies as st

from mempalace.text.chunking import DRAWER_SIZE, SEPARATOR, split

pieces_of_text = st.sampled_from(["word ", "\n", "\n\n", "x" * 333, "\t", "。", "🧾", ". ", "\r\n"])


@given(st.lists(pieces_of_text, min_size=1, max_size=300).map("".join), st.integers(0, DRAWER_SIZE))
def test_pieces_fit_and_join_back(text, used):
    first, *rest = split(text, used)
    assert first + "".join(rest) == text
    assert not first or used + len(SEPARATOR) + len(first) <= DRAWER_SIZE
    assert all(0 < len(piece) <= DRAWER_SIZE for piece in rest)


def test_a_paragraph_break_beats_a_later_line_break():
    first = "word " * 100 + "\n\n"
    assert split(first + "more words\n" * 60)[1] == first


def test_a_line_break_beats_a_later_space():
    first = "word " * 100 + "\n"
    assert split(first + "word " * 100)[1] == first


def test_words_stay_whole():
    assert all(piece.endswith("elephant ") for piece in split("elephant " * 500)[1:])


def test_a_long_reply_starts_beside_its_prompt():
    assert len(split("word " * 500, used=40)[0]) > 700
