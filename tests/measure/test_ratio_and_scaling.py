"""Intervals cover the truth on curves that are known exactly, and are not wide for nothing."""

import math
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fcvscnn_utils as fc
from tests.measure.known_curves import (
    EPS,
    SHAPES,
    bump_above_the_target,
    coverage,
    exponent_of,
    known_curve,
    known_curves,
    on_shared_rows,
    ratio_at_n,
    ratio_of,
    repeated,
    twice_the_data,
    width,
)
from tests.measure.test_complexity import UnitInterval, with_error

RUNS = 100


def assert_covers(fits, truth):
    covered = sum(fit.low <= truth <= fit.high for fit in fits)
    assert stats.binomtest(covered, len(fits), 0.95, alternative="less").pvalue > 0.05


@pytest.mark.parametrize("shape", SHAPES)
def test_coverage_of_the_ratio(shape):
    gains = repeated(partial(ratio_of, shape), RUNS)
    assert_covers(gains, 5)
    assert np.nanmedian([gain.ratio for gain in gains]) == pytest.approx(5, rel=0.1)
    # The two sizes on each side of each crossing would only place it within a factor of 4.
    if shape in ("smooth", "power", "nearly exact"):
        assert width(gains) < 1.8


@pytest.mark.parametrize("shape", ["power", "nearly exact"])
def test_coverage_at_the_error_that_the_baseline_has(shape):
    assert_covers(repeated(partial(ratio_at_n, shape), RUNS), 5)


def test_a_bump_above_the_target_is_not_smoothed_away():
    gains = repeated(lambda rng: fc.data_ratio(*bump_above_the_target(rng)), RUNS)
    assert coverage(gains, 16.9) >= 0.9
    assert np.median([gain.ratio for gain in gains]) == pytest.approx(16.9, rel=0.15)


def test_half_of_each_sample_is_worth_half():
    gains = repeated(lambda rng: fc.data_ratio(*twice_the_data(rng), eps=0.12), 30)
    assert coverage(gains, 2) >= 0.93 and width(gains) <= 1.4


@pytest.mark.parametrize(("rows", "test_size"), [(300, None), (1000, 100), (40, None), (12, None)])
def test_blocks_cover_the_luck_of_the_test_rows(rows, test_size):
    def compared(rng):
        slow, fast = on_shared_rows(rng, (1000, 200), rows, test_size)
        return fc.compare({"slow": slow, "fast": fast}, eps=EPS).table.loc["fast"]

    found = repeated(compared, 60)
    assert_covers(found, 5)
    assert_covers([row[["n_low", "n_high"]].set_axis(["low", "high"]) for row in found], 200)


def test_shared_luck_cancels_only_where_both_curves_have_blocks():
    slow, fast = on_shared_rows(np.random.default_rng(0), (1000, 200))
    blocks = fast.filter(like="block_").columns

    def spread(fast):
        return width([fc.data_ratio(slow, fast)])

    assert spread(fast) < 1.6 and spread(fast.drop(columns=blocks)) > 2
    assert spread(fast[fast.columns[::-1]]) == spread(fast)
    # Rows from an older store have no blocks. That matters only if a size has no others.
    older, newer = fast.query("trial < 3").drop(columns=blocks), fast.query("trial >= 3")
    assert spread(pd.concat(each.reset_index(drop=True) for each in (older, newer))) < 1.7
    fast.loc[fast.n == fast.n.min(), blocks] = np.nan
    assert spread(fast) == spread(fast.drop(columns=blocks))


def test_without_blocks_each_curve_has_test_luck_of_its_own():
    rng, gains = np.random.default_rng(0), []
    # Here the interval has nothing to spare: it covers 94.4% in 1,000 runs.
    for _ in range(4 * RUNS):
        curves = [known_curve(rng, "smooth", need).assign(test_rows=300) for need in (1000, 200)]
        for curve in curves:
            luck = rng.binomial(300, EPS) / 300 - EPS
            curve["test_error"] = (curve.test_error + luck).clip(0, 1)
        gains.append(fc.data_ratio(*curves, EPS))
    assert_covers(gains, 5)


@pytest.mark.parametrize(
    ("shape", "dims"),
    [
        ("smooth", [4, 8]),
        ("power", [4, 8, 16]),
        ("rare failures", [4, 8, 16]),
        ("step", [4, 8, 16]),
    ],
)
def test_coverage_of_the_exponent(shape, dims):
    fits = repeated(partial(exponent_of, shape, dims=dims), RUNS)
    assert_covers(fits, 2)
    narrowest = 2 * np.quantile([abs(fit.exponent - 2) for fit in fits], 0.95)
    assert np.median([fit.high - fit.low for fit in fits]) < 2 * narrowest
    assert np.median([fit.constant for fit in fits]) == pytest.approx(10, rel=0.2)


def test_points_that_stray_from_the_line_widen_the_interval():
    rng = np.random.default_rng(0)

    def stray(d):
        return 100 * d * rng.lognormal(0, 0.3)

    studies = (known_curves(rng, "smooth", [2, 4, 8, 16], stray) for _ in range(RUNS))
    assert_covers([fc.Scaling.from_curves(curves, EPS) for curves in studies], 1)


def test_an_uncertain_point_counts_for_less():
    rng = np.random.default_rng(0)
    sure = known_curves(rng, "nearly exact", [4, 8, 16], lambda d: 100 * d)
    vague = known_curve(rng, "smooth", 1.6 * 3200).assign(d=32, test_rows=30)
    fit = fc.Scaling.from_curves(pd.concat([sure, vague]), EPS)
    unweighted = np.polyfit(np.log(fit.table.d), np.log(fit.table.n), 1)[0]
    assert abs(fit.exponent - 1) < 0.05 < 0.1 < unweighted - 1


def study(need, dims, **options):
    def make_learner(d):
        return with_error(lambda n: 0.5 / (1 + n / need(d)))

    return fc.scaling(make_learner, lambda d: UnitInterval(), dims, look_ahead=2, **options)


def test_a_study_finds_a_known_power_and_draws_it():
    fit = study(lambda d: 5 * d**1.5, np.geomspace(4, 16, 3), test_size=500)
    assert 1.3 < fit.low < 1.5 < fit.high < 1.7
    assert (fit.table.low <= [40, 114, 320]).all() and (fit.table.high >= [40, 114, 320]).all()

    ax = fit.plot(floor=True)
    assert ax.lines[0].get_xydata().tolist() == fit.table[["d", "n"]].to_numpy().tolist()
    d, n = next(corner for corner in ax.patches[0].get_xy() if corner[0] > 1000)
    assert fc.error_floor(round(n), round(d)) == pytest.approx(EPS, abs=1e-3)
    assert ax.get_xlim()[1] < 32


def test_a_study_that_fails_keeps_every_curve():
    with pytest.raises(RuntimeError, match="(?s)not shown.*at d = 100") as failure:
        study(lambda d: 10 * d, [2, 100], max_n=100, test_size=100)
    assert set(failure.value.curve.d) == {2, 100}


def test_the_ratio_is_drawn_between_the_two_sizes():
    rng = np.random.default_rng(0)
    gain = fc.data_ratio(*(known_curve(rng, "nearly exact", need) for need in (1000, 200)))
    arrow, label = gain.plot().texts
    assert math.isclose(arrow.xy[0] / arrow.xyann[0], 5, rel_tol=0.1) and arrow.xy[1] == EPS
    assert float(label.get_text().rstrip("×")) == pytest.approx(5, rel=0.1)


def test_curves_that_do_not_cross_eps_are_named():
    curve = known_curve(np.random.default_rng(0), "smooth", 200)
    late, early = curve.query("n > 300"), curve.query("n < 150")
    with pytest.raises(RuntimeError, match="`slow`.*already at the smallest size"):
        fc.data_ratio(late, late)
    with pytest.raises(RuntimeError, match="`slow`.*not shown to reach"):
        fc.data_ratio(early, early)
    with pytest.raises(RuntimeError, match="d = 2.*already at the smallest size"):
        fc.Scaling.from_curves(pd.concat([curve.assign(d=1), late.assign(d=2)]), EPS)
    with pytest.raises(RuntimeError, match="d = 2.*not shown to reach"):
        fc.Scaling.from_curves(pd.concat([curve.assign(d=1), early.assign(d=2)]), EPS)
    with pytest.raises(ValueError, match="no share between 0 and 1"):
        fc.data_ratio(curve.assign(test_error=100 * curve.test_error), curve)
    with pytest.raises(ValueError, match="select one learner"):
        fc.Scaling.from_curves(fc.load_results("separation"), EPS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"make_learner": fc.FullyConnected()}, "make_learner must be a function of d"),
        ({"make_task": fc.QuadraticTask(2)}, "make_task must be a function of d"),
        ({"dims": [4]}, "at least two"),
        ({"trails": 8}, "trails"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    good = {"make_learner": fc.FullyConnected, "make_task": fc.QuadraticTask, "dims": [2, 4]}
    with pytest.raises((TypeError, ValueError), match=message):
        fc.scaling(**good | arguments)
