import pytest

from tests.runtime.kit import register_basics


@pytest.fixture(autouse=True)
def started():
    return register_basics()
