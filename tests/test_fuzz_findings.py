"""Inputs of the kinds that scripts/fuzz.py looks for, which once broke a parser's rule."""

import pytest

from agentsandbox import PipelineError, StoreError
from agentsandbox.definition import load
from agentsandbox.runtime import records
from agentsandbox.values import encode


@pytest.mark.parametrize("rate", ["9" * 400 + "/s", "1/" + "9" * 400 + "s"], ids=["count", "time"])
def test_a_rate_too_large_for_a_float_is_refused(rate):
    with pytest.raises(PipelineError, match="not a rate"):
        load({"modules": [{"id": "a", "type": "logger", "rate_limit": rate}]})


@pytest.mark.parametrize("content", [None, [], [[0, "a", 1.0, 2, 3, 4]], [[[]]]])
def test_a_record_of_the_wrong_shape_is_a_store_error(content):
    with pytest.raises(StoreError, match="damaged"):
        records.unpack_header(records.HEADER + encode(content), "run")
    with pytest.raises(StoreError, match="damaged"):
        list(records.unpack_events(records.EVENTS + encode([content])))
    with pytest.raises(StoreError, match="damaged"):
        records.unpack_revision(records.REVISION + encode([content] * 9))
