"""Draw from a reader's own task, and refuse one whose samples are not fresh and alike."""

from typing import Any

import numpy as np

from .._core import seeding
from .._core.devices import plain_torch
from .rows import Rows, Table
from .splitting import ACCIDENTAL_SHARE, copy_numbers

# A task that gives one sample under this many seeds ignores its seed.
SEEDS = 12
# Two large samples are compared, of at most this many numbers and at least this many rows.
LARGE_ENTRIES, LEAST_ROWS = 2**21, 32
# They come from two distributions if some mean differs by this many standard errors.
SURE_DIFFERENCE = 6.5
# A sample may be short by this share, as when it is rounded to equal classes.
SIZE_SLACK = 0.1
# This many inputs in both samples, and hardly any twice in one, is no accident.
SURE_OVERLAP = 20
USE_DATA_TASK = "For a fixed table use fc.DataTask, which holds test rows out"


@plain_torch()
def draw(task: Any, n: int, seed: int, test: bool = False) -> Rows:
    has_test_set = test and hasattr(task, "test_sample")
    with seeding.seeded_globals(seed):
        x, y = (task.test_sample if has_test_set else task.sample)(n, seed=seed)
    rows = Rows.of(x, y, copied=True)  # The task may fill the same buffer again.
    # A test set of the task's own may have the size that it has.
    if not has_test_set and abs(len(rows) - n) > max(1, SIZE_SLACK * n):
        raise ValueError(
            f"the task returned {len(rows):,} examples when asked for {n:,}. {USE_DATA_TASK}"
        )
    return rows


def _has_few_inputs(task: Any, table: Table) -> bool:
    """Inputs made of a few values, such as 0 and ±1, are expected to repeat."""
    is_lattice = table.can_be_dense and len(np.unique(table.array(np.arange(len(table))[:99]))) <= 3
    return hasattr(task, "support") or is_lattice


def _check_one_distribution(*samples: Rows) -> None:
    """By the mean input of each of two classes."""
    for label in np.unique(samples[0].y)[:2]:
        parts = [
            s.table.array(s.ids).reshape(len(s), -1) * (s.y == label)[:, None] for s in samples
        ]
        first, second = (part.mean(axis=0, dtype=float) for part in parts)
        variance = sum(part.var(axis=0, dtype=float) / len(part) for part in parts)
        if ((first - second) ** 2 > SURE_DIFFERENCE**2 * variance + 1e-20).any():
            raise ValueError(
                "two seeds give samples from different distributions, so trials would be tested "
                "on another task than they learn. Draw the task's own parameters once, and let "
                "the seed choose only the examples"
            )


def examine(task: Any, n: int, test_size: int) -> tuple[int, ...]:
    """Try `task` on samples of `n` and on test samples, and return its classes."""
    first = draw(task, n, 0)
    others = (copy_numbers(first.table, draw(task, n, seed).table) for seed in range(1, SEEDS))
    is_fixed = all(np.array_equal(each[: len(first)], each[len(first) :]) for each in others)
    size = min(test_size, LARGE_ENTRIES // first.table.width + 1)
    large = draw(task, size, 0, test=True)
    # Small samples of a few inputs may agree by chance.
    if is_fixed and (n > 2 or not _has_few_inputs(task, large.table)):
        raise ValueError(
            f"the task ignores its seed, so every trial would get one sample. {USE_DATA_TASK}"
        )
    if size >= LEAST_ROWS and large.table.can_be_dense and not hasattr(task, "test_sample"):
        _check_one_distribution(large, draw(task, size, 1))
    count = max(len(first.classes), len(large.classes), len(getattr(task, "classes", ())))
    is_signed = -1 in first.classes + large.classes or (count == 2 and large.y.all())
    return (-1, 1) if is_signed else tuple(range(count))


def check_apart(task: Any, train: Table, test: Table) -> None:
    """Independent draws may meet, but then they also repeat within a sample."""
    seen, fresh = np.split(copy_numbers(train, test), [len(train)])
    is_seen = np.isin(fresh, seen)
    if not is_seen.any():
        return
    shared = len(np.unique(fresh[is_seen]))
    repeats = sum(len(each) - len(np.unique(each)) for each in (seen, fresh))
    is_sure = shared >= SURE_OVERLAP and repeats < shared / 10
    if is_sure or (is_seen.mean() > ACCIDENTAL_SHARE and not _has_few_inputs(task, test)):
        raise ValueError(
            f"the task leaks: {is_seen.mean():.0%} of its test inputs are in the training sample "
            f"too. {USE_DATA_TASK}. If the task's distribution truly has few inputs, say so by "
            "giving it an attribute `support`"
        )
