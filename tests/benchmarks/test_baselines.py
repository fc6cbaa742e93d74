import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.sequence_baselines import BASELINES, KIND, pseudo
from tests import oracle
from tests.sequences import as_dict, baskets_of, clicks, event_rows, figures


@pytest.mark.parametrize("name", BASELINES)
@given(rows=event_rows(), threshold=st.integers(1, 3))
def test_a_baseline_agrees_with_the_oracle(name, rows, threshold):
    found = BASELINES[name](baskets_of(rows), threshold)
    assert as_dict(found) == oracle.high(figures(KIND, rows), threshold)


@pytest.mark.parametrize("name", BASELINES)
@pytest.mark.parametrize(("items", "longest", "threshold"), [(8, 40, 90), (60, 80, 60), (900, 60, 4)])
def test_pseudo_projection_agrees_beyond_the_oracles_reach(name, items, longest, threshold):
    baskets = baskets_of(clicks(5, 300, items, longest))
    ours = pseudo(baskets, threshold).ranked()
    assert ours.size > 300
    assert [array.tolist() for array in BASELINES[name](baskets, threshold).ranked()] == [
        a.tolist() for a in ours
    ]
