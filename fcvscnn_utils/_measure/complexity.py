"""How many samples a learner needs, with an interval."""

import math
from dataclasses import dataclass, field
from typing import Self

import pandas as pd

from .._core import checks
from .evidence import Evidence, check_curve

# The scan starts at a size that most learners accept, and goes lower only if it has to.
FIRST_SIZE = 16
# Small sizes are cheap, so the scan always goes this far, however early the curve dips.
LEAST_SCAN = 256
SCAN_TRIALS = 4
# Each end of the interval is located to within this ratio of sizes.
RESOLUTION = 1.05
# A size in doubt, this far beyond one that is not, gets up to this multiple of the trials.
STRAY_FACTOR, MOST_REPEATS = 1.3, 4


@dataclass(frozen=True)
class SampleComplexity:
    """An estimate of the size from which on a learner's mean error stays at most ``eps``.

    The interval rests on t-tests. It assumes that a learner's rare failures, if they matter, show
    in some trial at a size within a factor of three; with few trials in all, they may not. For a
    :class:`DataTask` it allows for the luck of the test rows, but not of the training rows.

    Attributes:
        n: The estimate.
        low: The lower end of a 95% interval: one more than the largest size whose mean error is
            significantly above ``eps``.
        high: The upper end: the smallest size from which on every measured mean error is
            significantly below ``eps``.
        checked_to: The largest size measured. Nothing is known of the curve beyond it.
        curve: The trials behind the estimate, laid out as by :func:`learning_curve`.

    Example:
        >>> need = fc.sample_complexity(fc.Convolutional(steps=50), fc.QuadraticTask(8), eps=0.1)
        >>> 4 < need.low <= need.n <= need.high < 32
        True
    """

    n: int
    low: int
    high: int
    checked_to: int
    curve: pd.DataFrame = field(repr=False, compare=False)

    @classmethod
    def from_curve(cls, curve: pd.DataFrame, eps: float) -> Self:
        """Read the estimate off one learning curve that is already measured.

        The interval is no finer than the spacing of the curve's sizes.

        Returns:
            The estimate.

        Raises:
            RuntimeError: If the curve does not end significantly below ``eps``.

        Example:
            >>> curve = fc.load_results("convolution").query("d == 32")
            >>> fc.SampleComplexity.from_curve(curve, eps=0.05)
            SampleComplexity(n=19, low=12, high=32, checked_to=8192)
        """
        check_curve(curve)
        evidence = Evidence(curve, checks.number("eps", eps, 0, 1), tests=curve["n"].nunique())
        return cls(*_interval(evidence, 1, "n"), curve)


def _interval(evidence: Evidence, min_n: int, limit_name: str) -> tuple[int, int, int, int]:
    if evidence.first_safe is None:
        raise evidence.not_reached(limit_name)
    low = max(evidence.last_above + 1, min_n)
    return evidence.estimate(evidence.first_safe), low, evidence.first_safe, evidence.sizes[-1]


def _next_measurement(
    evidence: Evidence, trials: int, look_ahead: int, min_n: int, max_n: int
) -> tuple[int, int] | None:
    """The size to measure next and the number of trials to bring it to; None when done."""
    sizes, above, safe = evidence.sizes, evidence.last_above, evidence.first_safe
    largest = sizes[-1]
    larger = min(round(largest * math.sqrt(2)), max_n), SCAN_TRIALS
    last_high = max((n for n in sizes if evidence.mean[n] > evidence.eps), default=0)
    # A few failed trials can cast doubt on a size far beyond the crossing. More trials settle it.
    stray = evidence.last_not_below
    is_stray = any(above < n <= stray / STRAY_FACTOR for n in evidence.surely_below)
    if is_stray and evidence.count[stray] < MOST_REPEATS * trials:
        return stray, min(2 * int(evidence.count[stray]), MOST_REPEATS * trials)
    if largest < min(max(look_ahead * last_high, LEAST_SCAN), max_n):
        return larger
    if above == max_n:
        return None

    # The ends of the interval, and what lies between them, get the full number of trials.
    for n in reversed(sizes):
        if above <= n <= (safe or n) and evidence.count[n] < trials:
            return n, min(4 * int(evidence.count[n]), trials)
    if safe is None:
        return larger if largest < max_n else None
    if not above and sizes[0] > min_n:
        return max(round(sizes[0] / math.sqrt(2)), min_n), SCAN_TRIALS

    after_above = min(n for n in sizes if n > above)
    for left, right in [(above, after_above), (evidence.last_not_below, safe)]:
        if left >= min_n and right > max(left + 1, left * RESOLUTION):
            return max(left + 1, math.isqrt(left * right)), trials
    return None


@dataclass(frozen=True)
class Scan:
    """Where a search measures next, and what it concludes."""

    eps: float
    trials: int
    look_ahead: int
    min_n: int
    max_n: int

    def _evidence(self, curve: pd.DataFrame) -> Evidence:
        return Evidence(curve, self.eps, int((curve["n"].value_counts() >= self.trials).sum()))

    def next_step(self, curve: pd.DataFrame) -> tuple[int, int] | None:
        """A size and the number of trials to bring it to; None when done."""
        if curve.empty:
            return min(max(FIRST_SIZE, self.min_n), self.max_n), SCAN_TRIALS
        limits = self.trials, self.look_ahead, self.min_n, self.max_n
        return _next_measurement(self._evidence(curve), *limits)

    def result(self, curve: pd.DataFrame, limit_name: str) -> SampleComplexity:
        return SampleComplexity(*_interval(self._evidence(curve), self.min_n, limit_name), curve)
