import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentsandbox import Template
from agentsandbox.modules.builtin.wording import fitted, readable, utf8_size

SCORES = {"sentiment_score": 0.2, "sentiment_label": "negative", "confidence": 0.9}


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ({"id": 7, "text": "slow"}, "slow\nid: 7"),
        ({"id": 7, "paid": True}, "id: 7, paid: true"),
        (["a", 1], "a, 1"),
        ([{"text": "a\nb"}], "1 record\n• a b"),
        (SCORES, "Negative sentiment (score 0.2)"),
    ],
)
def test_data_reads_as_text(value, text):
    assert readable(value) == text


def test_a_sentiment_is_led_by_the_record_that_most_bears_it_out():
    results = [{"text": "slow", **SCORES}, {"text": "broken", **SCORES, "sentiment_score": 0.1}]
    title, *lines = readable({**SCORES, "results": results}).splitlines()
    assert title == "Negative sentiment (score 0.2) in 2 records: broken"
    assert [line.split()[1] for line in lines] == ["broken", "slow"]


pieces = st.text("a&慢😀", max_size=40)


@given(st.lists(st.tuples(pieces, pieces), max_size=5), pieces, st.integers(20, 200))
def test_a_cut_text_fits_says_so_and_splits_no_escape(pairs, end, limit):
    def escape(value):
        return value.replace("&", "<>")

    text = Template((*(part for part, _ in pairs), end), tuple(value for _, value in pairs))
    result = fitted(text, limit, utf8_size, escape)
    assert utf8_size(result) <= limit
    assert result.count("<") == result.count("<>")
    assert (result == text.join(escape)) != ("(cut to fit)" in result)
