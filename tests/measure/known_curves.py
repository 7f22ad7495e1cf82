"""Learning curves whose crossings are known exactly, and the estimates that they are put to.

`python -m tests.measure.known_curves` prints the table of coverage in docs/intervals.md.
"""

from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

import fcvscnn_utils as fc
from fcvscnn_utils._measure.complexity import Scan

EPS, BLOCKS = 0.25, 16

# The error of `count` trials at u times the size where the mean is 1/4.
SHAPES = {
    "smooth": lambda rng, u, count: 0.5 / (1 + u) + rng.normal(0, 0.02, count),
    "power": lambda rng, u, count: min(0.25 / u**0.5, 0.9) * rng.gamma(25, 1 / 25, count),
    "nearly exact": lambda rng, u, count: 0.5 / (1 + u**3) + rng.normal(0, 0.001, count),
    "all or nothing": lambda rng, u, count: 0.5 * (rng.random(count) < 0.5**u),
    "step": lambda rng, u, count: 0.4 - 0.3 * (u >= 1) + rng.normal(0, 0.01, count),
    "rare failures": lambda rng, u, count: np.where(
        rng.random(count) < 0.03, 1, 0.44 / 0.97 / (1 + u)
    ),
}


def _failing(rate, failure, rng, n, count):
    """The other trials err 0.5 / (1 + n / 30), and by themselves would need 30 examples."""
    error = np.where(rng.random(count) < rate, failure, 0.5 / (1 + n / 30))
    return rng.binomial(2000, error) / 2000


# Each is (the errors of `count` trials at size n, eps, the exact answer).
SEARCHES = {
    # Mean 1 / (n + 1), with a deviation about as large.
    "skewed": (lambda rng, n, count: rng.beta(1, n, count), 0.03, 33),
    # Mean (1 - 1/20)**n / 2, from trials that are perfect or useless.
    "all or nothing": (lambda rng, n, count: (rng.random(count) < 0.95**n) / 2, 0.1, 32),
    # Mean n**-0.1 / 2, which is nearly flat.
    "shallow": (lambda rng, n, count: n**-0.1 / 2 + rng.normal(0, 0.02, count), 0.26, 692),
    "3% wrong on everything": (partial(_failing, 0.03, 1), 0.25, 37),
    "5% at chance": (partial(_failing, 0.05, 0.5), 0.25, 34),
}


def table(sizes, errors):
    """A curve from one row of trials' errors for each size."""
    errors = np.clip(errors, 0, 1)
    n, trial = np.meshgrid(sizes, range(errors.shape[1]), indexing="ij")
    return pd.DataFrame({"n": n.ravel(), "trial": trial.ravel(), "test_error": errors.ravel()})


def known_curve(rng, shape, need, trials=20):
    """Sizes that double, and fall anywhere around `need`."""
    sizes = (need * 2 ** (np.arange(-3, 5) - rng.random())).round().astype(int)
    return table(sizes, [SHAPES[shape](rng, n / need, trials) for n in sizes])


def known_curves(rng, shape, dims, need):
    return pd.concat(known_curve(rng, shape, need(d)).assign(d=d) for d in dims)


def scored(sizes, mistakes, block):
    """A curve as a `DataTask` gives it, from mistakes by size, trial and row; NaN if unscored."""
    error = np.nanmean(mistakes, axis=2, keepdims=True)
    shares = np.nan_to_num(mistakes - error) / np.isfinite(mistakes).sum(axis=2, keepdims=True)
    values = (error + BLOCKS * shares @ np.eye(BLOCKS)[block]).reshape(-1, BLOCKS)
    blocks = pd.DataFrame(values).add_prefix("block_")
    return table(sizes, error[..., 0]).assign(test_rows=len(block)).join(blocks)


def on_shared_rows(rng, needs, rows=300, test_size=None, trials=10):
    """Curves on one test set. A row is as hard for one learner as for another, but for noise."""
    hardness, block, curves = rng.random(rows), rng.integers(BLOCKS, size=rows), []
    for need in needs:
        sizes = (need * 2 ** (np.arange(-4, 6) - rng.random())).round().astype(int)
        shape = len(sizes), trials, rows
        chance = np.where(rng.random(shape) < 0.2, rng.random(shape), hardness)
        mistakes = (chance < 0.5 / (1 + sizes[:, None, None] / need)).astype(float)
        if test_size:
            mistakes[rng.random(shape).argsort(axis=2) >= test_size] = np.nan
        curves.append(scored(sizes, mistakes, block))
    return curves


def twice_the_data(rng, trials=40):
    """Ridge regression on a new split of the digits, from half of each sample and from all."""
    x, y = load_digits(return_X_y=True)
    x, (test, train) = x / 16, np.split(rng.permutation(len(y)), [len(y) // 4])
    sizes, block = 20 * 2 ** np.arange(7), rng.integers(BLOCKS, size=len(test))

    def mistakes(rows):
        gram = x[rows].T @ x[rows] + 3 * np.eye(64)
        weights = np.linalg.solve(gram, x[rows].T @ np.eye(10)[y[rows]])
        return (x[test] @ weights).argmax(axis=1) != y[test]

    samples = [[rng.permutation(train)[:n] for _ in range(trials)] for n in sizes]
    for part in (2, 1):
        wrong = [[mistakes(rows[: len(rows) // part]) for rows in each] for each in samples]
        yield scored(sizes, np.array(wrong, float), block)


def bump_above_the_target(rng):
    """The first is back at 0.255 at n = 128, and so needs 135 examples; the second needs 8."""
    n = 2 ** np.arange(1, 12)
    bump = 0.5 / (1 + n / 20) + 0.1875 * np.exp(-4 * np.log(n / 128) ** 2)
    for mean in (bump, 0.5 / (1 + n / 8)):
        yield table(n, mean[:, None] + rng.normal(0, 0.02, (len(n), 20)))


def drawn_search(rng, errors, eps):
    """A search whose trials' errors are drawn directly, so that many are affordable."""
    scan, found = Scan(eps, max(32, int(np.ceil(4 / eps))), 8, 1, 30_000), {}
    curve = pd.DataFrame()
    while step := scan.next_step(curve):
        n, count = step
        before = found.get(n, [])
        found[n] = [*before, *errors(rng, n, count - len(before))]
        rows = [(n, *trial) for n in found for trial in enumerate(found[n])]
        curve = pd.DataFrame(rows, columns=["n", "trial", "test_error"])
    return scan.result(curve, "max_n")


def ratio_of(shape, rng):
    return fc.data_ratio(known_curve(rng, shape, 1000), known_curve(rng, shape, 200), EPS)


def ratio_at_n(shape, rng):
    curves = {"slow": known_curve(rng, shape, 1000), "fast": known_curve(rng, shape, 200)}
    return fc.compare(curves, n=1000).table.loc["fast"]


def exponent_of(shape, rng, dims=(4, 8, 16)):
    return fc.Scaling.from_curves(known_curves(rng, shape, dims, lambda d: 10 * d * d), EPS)


def repeated(estimate, runs):
    """Failures at the last sizes may leave a curve unproven. That is no miss, but must be rare."""
    rng, found = np.random.default_rng(0), []
    for _ in range(runs):
        with suppress(RuntimeError):
            found.append(estimate(rng))
    assert len(found) >= 0.9 * runs
    return found


def coverage(found, truth):
    return np.mean([each.low <= truth <= each.high for each in found])


def width(found):
    return np.median([each.high / each.low if each.low else np.inf for each in found])


def report(name, estimate, truth, runs=400):
    found = repeated(estimate, runs)
    print(f"{name:44}{coverage(found, truth):7.1%}{width(found):7.2f}{len(found):5}", flush=True)


if __name__ == "__main__":
    print(f"{'':44} covers  width runs")
    for shape in SHAPES:
        report(f"data_ratio, {shape}", partial(ratio_of, shape), 5)
        if shape != "step":  # Beside a step, many sizes share one error.
            report(f"compare at n, {shape}", partial(ratio_at_n, shape), 5)
        report(f"scaling, {shape}", partial(exponent_of, shape), 2)
    report("bump", lambda rng: fc.data_ratio(*bump_above_the_target(rng)), 16.9)
    report("twice the data", lambda rng: fc.data_ratio(*twice_the_data(rng), 0.12), 2)
    report("300 shared rows", lambda rng: fc.data_ratio(*on_shared_rows(rng, (1000, 200))), 5)
    for name, (errors, eps, truth) in SEARCHES.items():
        report(f"search, {name}", partial(drawn_search, errors=errors, eps=eps), truth, 200)
