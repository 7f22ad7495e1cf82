"""Where a learning curve last crosses an error, by a parametric bootstrap of its means.

Every array of draws holds the measured curve in row 0, so that an estimate and its interval are
read off in the same way.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import optimize, special

TAIL, DRAWS = 0.025, 4000
Z = NormalDist().inv_cdf(1 - TAIL)
# Sizes within this factor of each other are taken to fail about as often.
NEIGHBORHOOD = 3
# A rise of this many standard errors is a real bump, which the decreasing fit must not erase.
RISE = 3
# With fewer mistakes than this among the test rows, their blocks may all agree by chance.
LEAST_MISTAKES = 5
# The curvature beside a flat segment. It lets a step lie anywhere between its two sizes.
STEP = 12


class Estimate(NamedTuple):
    """A positive quantity, and the least and the most that it can be in each draw.

    The two differ where a crossing lies beyond the measured sizes. If that of the measured curve
    does, `value` is NaN.
    """

    value: float
    least: np.ndarray
    most: np.ndarray

    def interval(self, tail: float = TAIL) -> tuple[float, float]:
        low = np.quantile(self.least, tail, method="lower")
        high = np.quantile(self.most, 1 - tail, method="higher")
        return float(min(low, self.least[0])), float(max(high, self.most[0]))

    def over(self, other: "Estimate") -> "Estimate":
        with np.errstate(divide="ignore"):
            least, most = self.least / other.most, self.most / other.least
        return Estimate(self.value / other.value, least, most)


def _normal(stream: int, columns: int) -> np.ndarray:
    draws = np.random.default_rng(stream).standard_normal((DRAWS + 1, columns))
    draws[0] = 0
    return draws


def _student(freedom: np.ndarray | float) -> np.ndarray:
    """The factor that gives a normal draw the 95% interval of Student's t."""
    return np.asarray(special.stdtrit(freedom, 1 - TAIL) / Z)


def _standard_errors(curve: pd.DataFrame, counted: np.ndarray) -> np.ndarray:
    """Of the mean at each size, without the variance that is already `counted`.

    One size's trials may by luck include none of a learner's rare failures, and then have both
    too low a mean and too small a spread. So nearby sizes are pooled, with deviations scaled by √n.
    """
    n, errors = curve["n"].to_numpy(float), curve["test_error"].to_numpy(float)
    sizes, at, count = np.unique(n, return_inverse=True, return_counts=True)
    squares = n * (errors - (np.bincount(at, errors) / count)[at]) ** 2
    near = (sizes[:, None] <= NEIGHBORHOOD * sizes) & (sizes <= NEIGHBORHOOD * sizes[:, None])
    near[near @ (count - 1) == 0] = True
    second, fourth = (near @ np.bincount(at, squares**power) for power in (1, 2))
    freedom, trials = near @ (count - 1), near @ count
    variance = (second - near @ (sizes * counted * (count - 1))).clip(0) / freedom / sizes
    # A variance that rests on a few outliers has few degrees of freedom (Satterthwaite).
    kurtosis = trials * fourth / (second**2).clip(1e-100)
    freedom = np.minimum(freedom, 2 * trials / (kurtosis - 1).clip(1))
    return _student(freedom) * np.sqrt(variance / count)


def _test_luck(curve: pd.DataFrame, eps: float, stream: int) -> tuple[np.ndarray, np.ndarray]:
    """Draws of what other test rows would add to each mean, and the trials' variance in them."""
    rows = curve["test_rows"].astype(float).min() if "test_rows" in curve else math.nan
    # Without blocks nothing is known to cancel, so each curve has binomial luck of its own.
    binomial = math.sqrt(np.nan_to_num(eps * (1 - eps) / rows)) * _normal(stream, 1)
    blocks = curve.filter(regex=r"^block_\d+$").sort_index(axis=1).astype(float)
    by_size = blocks.sub(curve["test_error"], axis=0).dropna().groupby(curve["n"])
    count = blocks.shape[1]
    if count < 2 or by_size.ngroups < curve["n"].nunique():
        return binomial, np.zeros(1)
    # All curves weight the blocks by the same stream, so the luck that they share cancels.
    luck = _normal(0, count) @ by_size.mean().to_numpy().T / math.sqrt(count * (count - 1))
    luck *= _student(np.fmin(count - 1, max(rows - 1, 1)))
    if rows * min(eps, 1 - eps) < LEAST_MISTAKES:
        luck += binomial
    return luck, by_size.var().fillna(0).to_numpy().sum(axis=1) / (count * (count - 1))


class Bootstrap:
    """Draws of a curve's mean errors. Curves with different `side` have independent trials."""

    def __init__(self, curve: pd.DataFrame, eps: float, side: int = 0) -> None:
        table = curve.groupby("n")["test_error"].agg(["mean", "count"])
        self.sizes, self.count = table.index.to_numpy(int), table["count"].to_numpy(int)
        self.mean, self._logs = table["mean"].to_numpy(float), np.log(self.sizes)
        luck, counted = _test_luck(curve.reset_index(drop=True), eps, 1 + 3 * side)
        self._error = _standard_errors(curve, counted)
        self.draws = self.mean + luck + self._error * _normal(2 + 3 * side, len(table))
        self._shares = np.random.default_rng(3 + 3 * side).random((2, DRAWS + 1))

    def _decreasing(self) -> np.ndarray:
        """The isotonic fit to each draw, begun anew at the peak of every significant rise."""
        mean, error, start = self.mean, self._error, 0
        piece = np.zeros(len(mean))
        for i in range(len(mean)):
            rises = mean[i] - mean[start:i] > RISE * np.hypot(error[i], error[start:i])
            if rises.any() and mean[i] == mean[i:].max():
                start, piece[i:] = i, i
        # Each piece of each draw is set below the one before, so that a single call fits them all.
        drop = 4 * (piece + len(mean) * np.arange(DRAWS + 1)[:, None])
        stacked, weights = (self.draws.clip(-1, 2) - drop).ravel(), np.tile(self.count, DRAWS + 1)
        fit = optimize.isotonic_regression(stacked, weights=weights, increasing=False).x
        return (fit.reshape(drop.shape) + drop).round(8)

    def _curvature(self, errors: np.ndarray, left: np.ndarray) -> np.ndarray:
        """For each draw, by how much the logarithm of its slope falls along the segment `left`.

        Each neighboring segment gives one answer, and a draw takes a random share of both. For a
        smooth curve the two agree, and at a step they are large and opposite.
        """
        around = left + np.arange(3)[:, None]
        widths = np.pad(np.diff(self._logs), 1, constant_values=np.nan)[around]
        drops = -np.pad(np.diff(errors), [(0, 0), (1, 1)])[np.arange(DRAWS + 1), around]
        # Adding the noise to all three slopes keeps it from passing for curvature.
        slopes = drops / widths + np.hypot(self._error[left], self._error[left + 1]) / widths[1]
        with np.errstate(divide="ignore", invalid="ignore"):
            change = np.log((slopes[::2] / slopes[1]).clip(0))
        # The sinh leaves a gentle change as it is, and makes a sharp one a step.
        change = np.sinh(change * 2 * widths[1] / (widths[::2] + widths[1])).clip(-STEP, STEP)
        before, after = change[0], -change[1]
        # Where a neighbor is missing, the curve may bend either way.
        first, second = self._shares
        either = np.fmin(np.fmin(2 * abs(before), 2 * abs(after)), STEP) * (first - second)
        curvature = np.where(np.isnan(before + after), either, first * before + second * after)
        curvature[0] = 0
        return np.where(abs(curvature) < 1e-9, 1e-9, curvature)

    def error_at(self, n: float) -> np.ndarray:
        """The error of each draw at a size within the measured ones."""
        place = float(np.interp(np.log(n), self._logs, range(len(self.sizes))))
        left, right = math.floor(place), math.ceil(place)
        if left == right:
            return self.draws[:, left]
        curvature = self._curvature(self.draws, np.full(DRAWS + 1, left))
        share = np.expm1(-curvature * (place - left)) / np.expm1(-curvature)
        return self.draws[:, left] + share * (self.draws[:, right] - self.draws[:, left])

    def crossing(self, eps: float | np.ndarray) -> Estimate:
        """The size from which on the error stays at most `eps`, which may vary with the draw."""
        fit, target = self._decreasing(), np.broadcast_to(np.round(eps, 8), DRAWS + 1)
        last = np.where(fit > target[:, None], np.arange(len(self.sizes)), -1).max(axis=1)
        early, never = last < 0, last == len(self.sizes) - 1
        inside = ~(early | never)
        size = np.where(early, self.sizes[0], self.sizes[-1]).astype(float)
        if inside.any():
            left = last[inside]
            curvature = self._curvature(fit, np.where(inside, last, 0))[inside]
            share = (fit[inside, left] - target[inside]) / -np.diff(fit)[inside, left]
            place = -np.log1p(share * np.expm1(-curvature)) / curvature
            size[inside] = np.exp(self._logs[left] + place * np.diff(self._logs)[left]).round(4)
        # A sample has a whole number of examples, and at least one.
        least = np.where(early & (size > 1), 0, size)
        most = np.where(never, np.inf, np.ceil(size))
        return Estimate(most[0] if least[0] > 0 and not never[0] else math.nan, least, most)


def describe_miss(curve: pd.DataFrame, eps: float, limit_name: str = "n") -> str:
    """Why a curve gives no size for `eps`: it starts below it, or does not surely end there."""
    means = curve.groupby("n")["test_error"].agg(["mean", "count"])
    if means["mean"].max() <= eps and Bootstrap(curve, eps).crossing(eps).interval()[1] < math.inf:
        return (
            f"the mean error is below eps = {eps:g} already at the smallest size, "
            f"n = {means.index[0]}; measure smaller sizes, or lower eps"
        )
    rows = curve["test_rows"].min() if "test_rows" in curve else math.nan
    return (
        f"the learner was not shown to reach eps = {eps:g} by {limit_name} = {means.index[-1]}: "
        f"its mean error there is {means['mean'].iloc[-1]:.3f} over {means['count'].iloc[-1]} "
        "trials" + (f", on {rows:,.0f} test rows" if pd.notna(rows) else "")
    )
