from mempalace.recall.unasked.subjects import search_text_of


def test_a_long_prompt_is_cut_at_a_word():
    subject = search_text_of("Why does the walrus shop round its prices? " * 20)
    assert 350 < len(subject) <= 400
    assert set(subject.split()) == {
        "Why",
        "does",
        "the",
        "walrus",
        "shop",
        "round",
        "its",
        "prices?",
    }


def test_a_prompt_that_looks_like_code_is_searched_as_it_is():
    assert search_text_of("refund_total(order) {") == "refund_total(order) {"
