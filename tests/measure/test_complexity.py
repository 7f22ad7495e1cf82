import numpy as np
import pandas as pd
import pytest

import fcvscnn_utils as fc
from tests.measure.known_curves import SEARCHES, coverage, drawn_search, repeated, table, width


class UnitInterval:
    """Uniform inputs, all labeled +1, so that `x >= e` has error exactly e."""

    def sample(self, n, seed):
        return np.random.default_rng(seed).random((n, 1)), np.ones(n)


def with_error(error):
    def learner(x, y):
        threshold = error(len(x))
        return lambda new: new >= threshold

    return learner


def search(error, eps, **options):
    return fc.sample_complexity(with_error(error), UnitInterval(), eps, **options)


@pytest.mark.parametrize("name", SEARCHES)
def test_coverage_on_exactly_known_curves(name):
    errors, eps, truth = SEARCHES[name]
    needs = repeated(lambda rng: drawn_search(rng, errors, eps), 40)
    assert len(needs) == 40 and coverage(needs, truth) >= 0.95
    assert all(need.low <= need.n <= need.high for need in needs)
    assert np.median([need.n for need in needs]) == pytest.approx(truth, rel=0.15)
    assert width(needs) < 3


def test_a_search_gives_more_trials_to_a_late_size_in_doubt():
    """Four noisy trials do not show the bump at 127, and a decreasing fit would average it away."""

    def errors(rng, n, count):
        return (0.29 if 100 <= n < 150 else 0.45 if n < 10 else 0.2) + rng.normal(0, 0.06, count)

    assert coverage(repeated(lambda rng: drawn_search(rng, errors, 0.25), 20), 150) >= 0.9


def test_a_tiny_eps_is_refused_for_the_trials_that_it_calls_for():
    with pytest.raises(ValueError, match="eps = 1e-09 calls for 4,000,000,000 trials"):
        search(lambda n: 0, 1e-9)


def test_coverage_on_a_real_learner():
    def largest_safe_threshold(x, y):
        return lambda new: new - x.min()

    options = {"eps": 0.15, "test_size": 200}  # The mean error is 1 / (n + 1), so the answer is 6.
    needs = [
        fc.sample_complexity(largest_safe_threshold, UnitInterval(), seed=seed, **options)
        for seed in range(20)
    ]
    assert sum(need.low <= 6 <= need.high for need in needs) >= 18


def test_a_sharp_drop_is_located_closely():
    need = search(lambda n: 0.5 if n < 100 else 0, 0.25)
    assert 95 <= need.low <= 100 <= need.high <= 105


def test_more_trials_narrow_the_interval():
    few, many = (
        search(lambda n: np.random.beta(1, n), 0.05, trials=t, test_size=100) for t in (80, 640)
    )
    assert many.high - many.low < few.high - few.low


@pytest.mark.parametrize("dip", [range(3, 20), range(8, 100), range(300, 900)])
def test_a_lucky_dip_is_not_the_answer(dip):
    need = search(lambda n: 0.05 if n in dip or n >= 2 * dip.stop else 0.45, 0.25)
    assert need.low <= 2 * dip.stop <= need.high
    assert need.low > dip.stop


def test_a_learner_that_is_always_right_needs_one_example():
    need = search(lambda n: 0, 0.1)
    assert (need.low, need.n, need.high) == (1, 1, 1)


@pytest.mark.parametrize("error", [0.5, 0.25])
def test_never_reaching_eps_is_an_error(error):
    sizes = []
    with pytest.raises(RuntimeError, match="not shown to reach eps = 0.25 by max_n = 500"):
        search(lambda n: sizes.append(n) or error, 0.25, max_n=500)
    assert max(sizes) == 500


@pytest.mark.parametrize("eps", [0, 0.5, -0.1, 25, float("nan"), "0.1", None])
def test_eps_must_lie_between_zero_and_a_half(eps):
    with pytest.raises((TypeError, ValueError), match="^eps must"):
        search(lambda n: 0, eps)


def test_reading_a_measured_curve():
    curve = fc.learning_curve(with_error(lambda n: 2 / n), UnitInterval(), [4, 8, 16, 32, 64])
    need = fc.SampleComplexity.from_curve(curve, 0.1)
    assert (need.low, need.high, need.checked_to) == (17, 32, 64)
    assert 20 <= need.n <= 23
    with pytest.raises(RuntimeError, match="by n = 64"):
        fc.SampleComplexity.from_curve(curve, 0.01)
    with pytest.raises(ValueError, match="select one learner"):
        fc.SampleComplexity.from_curve(pd.concat([curve, curve]), 0.1)
    with pytest.raises(ValueError, match="must be a table"):
        fc.SampleComplexity.from_curve(curve[:0], 0.1)


def test_an_uncertain_peak_is_not_averaged_away_by_the_dip_before_it():
    errors = np.array([[0.1], [0.27], [0.2], [0.05]]) + np.tile([0.05, -0.05], 10)
    need = fc.SampleComplexity.from_curve(table([1, 2, 3, 4], errors), 0.25)
    assert (need.low, need.n) == (1, 3)
