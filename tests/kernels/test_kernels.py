import numpy as np
import pytest

from ppum_sql.kernels import kernel, run_tasks, trailing_zeros


@kernel
def lowest_bit(bits):
    return trailing_zeros(bits)


def test_trailing_zeros_finds_the_lowest_set_bit():
    assert [lowest_bit(bits) for bits in (1, 12, -(2**63), 0, np.uint32(2**31))] == [0, 2, 63, 64, 31]


@pytest.mark.parametrize("steps", [1, 10**9])
@pytest.mark.parametrize("count", [0, 1, 50])
def test_tasks_answer_in_order_on_any_number_of_threads(monkeypatch, steps, count):
    monkeypatch.setenv("PPUM_THREADS", "3")
    assert run_tasks(lambda index, _: index * index, count, steps) == [index**2 for index in range(count)]
