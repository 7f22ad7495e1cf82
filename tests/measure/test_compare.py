"""The table and the figure of a comparison, its bounds, and what it refuses."""

import math

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import fcvscnn_utils as fc
from tests.measure.known_curves import table

SIZES = 100 * 2 ** np.arange(7)


def curve(need, noise=0.004):
    """Its error is 1/4 at `need`, and falls by 0.03 at each doubling."""
    mean = 0.25 - 0.03 * np.log2(SIZES / need)
    return table(SIZES, mean[:, None] + noise * np.array([-1, -1, 1, 1]))


FC, CNN = curve(3200), curve(400)
CURVES = {"FC": FC, "CNN": CNN, "pretrained": curve(30), "linear": curve(50_000)}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_a_row_is_the_data_ratio_whatever_else_is_compared():
    found, gain = fc.compare(CURVES, eps=0.25).table, fc.data_ratio(FC, CNN, 0.25)
    assert found.index.tolist() == list(CURVES)
    assert found.loc["FC", ["ratio", "low", "high", "n"]].tolist() == [1, 1, 1, 3200]
    assert found.loc["CNN", ["ratio", "low", "high"]].tolist() == [8, gain.low, gain.high]
    assert 6 < gain.low < 8 < gain.high < 10 and gain.sizes == (3200, 400)
    backward = fc.compare(dict(reversed(CURVES.items())), baseline="FC", eps=0.25).table
    assert backward.loc[found.index].equals(found)


@pytest.mark.parametrize("n", [1131, 1600, 6400])
def test_the_target_is_the_error_that_the_baseline_has(n):
    found = fc.compare({"FC": FC, "CNN": CNN}, n=n)
    assert found.eps == pytest.approx(0.25 - 0.03 * math.log2(n / 3200))
    assert found.table.loc["FC", ["n", "n_low", "n_high"]].tolist() == [n, n, n]
    assert found.table.ratio["CNN"] == pytest.approx(8, rel=0.01)


def test_an_uncertain_target_widens_the_interval():
    sure, vague = (
        fc.compare({"FC": curve(3200, noise), "CNN": curve(400, 0)}, n=3200).table.loc["CNN"]
        for noise in (0, 0.02)
    )
    assert sure.high / sure.low < 1.01 and vague.high / vague.low > 2


def test_a_curve_that_does_not_cross_gives_a_bound_and_no_estimate():
    found = fc.compare(CURVES, n=3200)
    better, worse = found.table.loc["pretrained"], found.table.loc["linear"]
    assert better[["low", "high", "n_low", "n_high"]].tolist() == [32, math.inf, 0, 100]
    assert worse[["low", "high", "n_low", "n_high"]].tolist() == [0, 0.5, 6400, math.inf]
    assert found.table.loc[["pretrained", "linear"], ["ratio", "n"]].isna().all(axis=None)
    lines = [" ".join(line.split()) for line in str(found).splitlines()]
    assert lines[0] == "For error 0.25, against FC:" and lines[2] == "FC 3,200 1"
    assert lines[3].startswith("CNN 400 8.0 (")
    assert lines[4:] == ["pretrained ≤ 100 more than 32", "linear > 6,400 less than 0.50"]


def test_a_baseline_that_never_gets_there_bounds_those_that_do():
    found = fc.compare(CURVES | {"constant": curve(10**6)}, baseline="linear", eps=0.25)
    assert found.table.loc["pretrained", ["low", "high"]].tolist() == [64, math.inf]
    assert found.table.loc["constant", ["low", "high"]].tolist() == [0, math.inf]
    assert str(found).endswith("no bound")


def test_data_ratio_gives_bounds_too():
    gain = fc.data_ratio(FC, CURVES["pretrained"])
    assert math.isnan(gain.ratio) and math.isnan(gain.sizes[1]) and gain.sizes[0] == 3200
    assert 25 < gain.low < 32 and gain.high == math.inf
    assert str(gain) == f"more than {int(gain.low)} times as many examples for error 0.25"
    ax = gain.plot()
    assert not ax.texts and "more than" in ax.get_legend().get_texts()[-1].get_text()


def test_a_crossing_in_doubt_has_an_estimate_and_one_end():
    gain = fc.data_ratio(curve(6000, noise=0.02), CNN)
    assert gain.low < gain.ratio == pytest.approx(15, rel=0.01) and gain.high == math.inf


def test_sizes_with_one_trial_borrow_the_spread_of_others():
    full, thin = (fc.data_ratio(slow, CNN) for slow in (FC, FC.query("n == 100 or trial == 0")))
    assert thin.low < thin.ratio < thin.high and thin.ratio < full.ratio


def test_the_same_table_comes_back_and_the_global_generator_is_left_alone():
    tables = []
    for seed in (0, 1):
        np.random.seed(seed)
        tables.append(fc.compare(CURVES, n=1000).table)
        assert np.random.random() == np.random.RandomState(seed).random()
    assert tables[0].equals(tables[1])


@pytest.mark.parametrize("count", [2, 8])
def test_the_figure_lists_every_ratio_clear_of_the_curves(count):
    curves = {f"a learner, number {i}": curve(3200 / 2**i) for i in range(count)}
    found = fc.compare(curves, eps=0.25)
    ax = found.plot()
    ax.figure.canvas.draw()
    legend = ax.get_legend()
    for name, text, line in zip(
        curves, legend.get_texts(), str(found).splitlines()[2:], strict=True
    ):
        assert text.get_text().startswith(f"{name}: ")
        assert text.get_text().endswith((line.split("  ")[-1], "baseline"))
    assert len({line.get_color() for line in legend.get_lines()}) == count
    box = legend.get_window_extent()
    assert 0 <= box.y0 < box.y1 < ax.xaxis.label.get_window_extent().y0
    assert box.x1 <= ax.figure.bbox.x1
    marked = [line.get_xdata()[0] for line in ax.lines if len(line.get_xdata()) == 1]
    assert marked == found.table.n.dropna().tolist()


def test_the_figure_names_its_metric_and_takes_axes():
    ax = plt.subplots()[1]
    curves = {name: each.assign(balanced=True) for name, each in CURVES.items()}
    assert fc.compare(curves, eps=0.25).plot(ax) is ax
    assert ax.get_ylabel() == "balanced test error"


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({"test_labels": 7}, {"test_labels": 8}, "different test labels.*same labels"),
        ({"balanced": True}, {}, "balanced error and the plain one.*same metric"),
    ],
)
def test_curves_of_different_problems_are_refused(first, second, message):
    slow, fast = FC.assign(**first), CNN.assign(**second)
    with pytest.raises(ValueError, match=message):
        fc.data_ratio(slow, fast)
    with pytest.raises(ValueError, match="mixed in `FC` and `CNN`"):
        fc.compare({"FC": slow, "CNN": fast}, n=800)
    with pytest.raises(ValueError, match=message):
        fc.SampleComplexity.from_curve(
            pd.concat([slow.query("n < 800"), fast.query("n > 800")]), 0.25
        )


def test_labels_may_be_unknown_or_differ_with_d():
    assert fc.data_ratio(FC.assign(test_labels=7), CNN).ratio == 8
    curves = pd.concat([CNN.assign(d=1, test_labels=7), FC.assign(d=2, test_labels=8)])
    assert fc.Scaling.from_curves(curves, 0.25).exponent == pytest.approx(3)
    with pytest.raises(ValueError, match="same metric"):
        fc.Scaling.from_curves(curves.assign(balanced=curves.d == 1), 0.25)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"curves": [FC, CNN]}, "must map names to tables"),
        ({"curves": FC}, "must map names to tables"),
        ({"curves": {"FC": FC}}, "at least two tables"),
        ({"curves": {"FC": FC, "CNN": None}}, "`CNN` must be a table"),
        ({"curves": {"FC": FC, "CNN": CNN.query("trial == 0")}}, "`CNN` has one trial at each"),
        ({"curves": {"FC": FC, "CNN": CNN.assign(n=CNN.n - 100)}}, "`CNN` has an n that"),
        ({"baseline": "fc"}, "baseline must be one of .*'FC'"),
        ({"eps": 0.25}, "either n"),
        ({"n": None}, "either n"),
        ({"n": 0.4}, "n must be a positive integer"),
        ({"n": 10_000}, "baseline `FC`, from 100 to 6,400"),
        ({"n": None, "eps": 25}, "eps must lie in"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fc.compare(**{"curves": CURVES, "n": 800} | arguments)
