"""A small share of scripts/soak_report.py."""

import pytest

from tests.durability import soak
from tests.durability.children import Child


@pytest.mark.parametrize("work", [soak.many_runs, soak.one_loop])
def test_long_use_leaks_nothing(work, tmp_path):
    assert soak.leaks(Child(tmp_path, work, 10_000, 4).outcome(patience=110)) == []


def test_a_leak_of_each_kind_is_noticed():
    seen = [soak.Held(n, n * 2**20, n * 1000, n, n, n) for n in range(0, 60, 10)]
    assert [leak.split()[0] for leak in soak.leaks(seen)] == [
        "blocks",
        "resident",
        "tasks",
        "threads",
        "descriptors",
    ]
