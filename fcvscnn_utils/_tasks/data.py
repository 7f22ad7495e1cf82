"""A reader's own data, as a task."""

import hashlib
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch

from .._core import checks, seeding
from .._core.checks import some
from .._core.warning import warn
from . import labels, reading, splitting
from .rows import Rows

TEST_SHARE = 0.25


class DataTask:
    """Your own labeled data, divided once into training rows and test rows.

    A scikit-learn estimator gets your rows in your own container, with your own labels, so they
    may hold text, categories or gaps. Other learners get tensors, with the labels ±1 if there are
    two classes, and otherwise the class numbers from 0. Inputs keep their shape and their scale.

    Args:
        x: One input a row, of any shape: an array, a tensor, a DataFrame, a sparse matrix or a
            list. Or, without ``y``, a torch ``Dataset`` of ``(input, label)`` pairs, which is read
            into memory. If its transform is random, a :class:`Recipe` reads it anew at each step.
        y: The labels: numbers, booleans or words. For a DataFrame, it may name a column.
        test: The share of each class to hold out. Or your own test set, as ``(x_test, y_test)``
            or in the form of ``x``.
        seed: Fixes the split.
        groups: A value for each row, such as its patient, or the name of a column. The rows of
            one group stay on one side of the split; by default copies do, unless
            chance explains them. ``groups=x`` keeps equal inputs together in any case. The
            groups of your own test set come last, and training rows that share one are left out.
        stratify: Give each sample the classes in the data's proportions, as nearly as its size
            allows.

    Attributes:
        classes: The labels in sorted order. Of two, the first is -1 and the second +1.
        counts: The number of ``"train"`` rows and of ``"test"`` rows.

    Returns:
        A task.

    Raises:
        ValueError: If a label is missing or spelled in two ways, or if so many inputs are equal
            that ``groups`` must say how to split them.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> iris = load_iris()
        >>> task = fc.DataTask(iris.data, iris.target_names[iris.target])
        >>> task.classes, task.counts
        (('setosa', 'versicolor', 'virginica'), {'train': 114, 'test': 36})
    """

    def __init__(
        self,
        x: Any,
        y: Any = None,
        *,
        test: Any = TEST_SHARE,
        seed: int = 0,
        groups: Any = None,
        stratify: bool = False,
    ) -> None:
        rng = seeding.generator(seed)
        checks.flag("stratify", stratify)
        is_share = isinstance(test, int | float | np.number)
        parts = [(x, y)] if is_share else [(x, y), reading.test_set(test, y)]
        self.tables, given_labels, groups = reading.read(parts, groups)
        self.classes, codes = labels.numbered(*given_labels)
        self.stratify, self.is_grouped = bool(stratify), groups is not None
        group = splitting.default_groups(self.tables) if groups is None else groups

        if is_share:
            tested = splitting.held_out(group, codes, checks.number("test", test, 0, 1), rng)
        else:
            tested = np.arange(len(codes)) >= len(self.tables[0])
        trained = ~np.isin(group, group[tested], kind="table")
        _check_sides(codes, trained, tested, self.classes, is_share)
        if left_out := np.count_nonzero(~trained & ~tested):
            what = "are in the test set too" if groups is None else "share a group with test rows"
            warn(f"{left_out:,} training rows {what}, and are left out")

        first_test_row = len(codes) - len(self.tables[-1])
        self._split = codes, trained, tested
        self.training = Rows(self.tables[0], np.flatnonzero(trained), codes[trained], self.classes)
        self.test = Rows(
            self.tables[-1], np.flatnonzero(tested) - first_test_row, codes[tested], self.classes
        )
        # The class and the group of each row of the table that test rows come from.
        self.test_table_y = codes[first_test_row:]
        self.test_table_groups = group if is_share else pd.factorize(group[first_test_row:])[0]
        self.counts = {"train": len(self.training), "test": len(self.test)}

    def __repr__(self) -> str:
        return f"DataTask({self.counts}, {len(self.classes)} classes)"

    def sample(self, n: int, seed: int = 0) -> tuple[torch.Tensor, torch.Tensor]:
        """Draw ``n`` training rows, without replacement.

        Returns:
            Tensors of inputs and of labels. Inputs are float64 if yours are, and else float32.

        Example:
            >>> x, y = fc.DataTask(torch.randn(40, 3, 8, 8), 20 * [False, True]).sample(30)
            >>> x.shape, y.unique()
            (torch.Size([30, 3, 8, 8]), tensor([-1.,  1.]))
        """
        rows = self.choose(n, seed)
        return rows.floats(), rows.labels()

    def test_sample(self, n: int, seed: int = 0) -> tuple[torch.Tensor, torch.Tensor]:
        """Draw ``n`` test rows, without replacement.

        Returns:
            Tensors of inputs and of labels.

        Example:
            >>> task = fc.DataTask([1, 2, 3], ["a", "b", "c"], test=([7], ["c"]))
            >>> task.test_sample(1)
            (tensor([[7.]]), tensor([2]))
        """
        rows = self.choose(n, seed, test=True)
        return rows.floats(), rows.labels()

    def choose(self, n: int, seed: int, *, test: bool = False) -> Rows:
        side, rng = self.test if test else self.training, seeding.generator(seed)
        check_size(checks.integer("n", n), len(side), "test" if test else "train")
        if self.stratify:
            return side.take(splitting.stratified(side.y, n, rng))
        return side.take(rng.choice(len(side), n, replace=False))

    @cached_property
    def digest(self) -> str:
        """A hash of the inputs, the labels and the split, by which a store knows them."""
        content = hashlib.sha256()
        if all(table.can_be_dense for table in self.tables):
            dtypes = [table.numbers.dtype for table in self.tables]
            dtype = np.result_type(*dtypes) if len(dtypes) > 1 else dtypes[0]
            for table in self.tables:
                for block in table.blocks(np.arange(len(table))):
                    content.update(np.ascontiguousarray(table.array(block), dtype).data)
        else:
            content.update(np.concatenate(list(map(splitting.row_hashes, self.tables))).data)
        for array in self._split:
            content.update(array.data)
        return content.hexdigest()[:12]


def check_size(n: int, rows: int, purpose: str = "train") -> None:
    if n > rows:
        raise ValueError(
            f"a sample of {n:,} is larger than the data, which have {rows:,} rows to {purpose} on"
        )


def _check_sides(
    y: np.ndarray, trained: np.ndarray, tested: np.ndarray, classes: tuple[Any, ...], is_share: bool
) -> None:
    if not (trained.any() and tested.any()):
        raise ValueError(
            f"the data give {trained.sum()} training rows and {tested.sum()} test rows, once "
            "each group or equal input is kept on one side; each needs at least one"
        )
    in_training, in_test = (
        np.bincount(y[side], minlength=len(classes)) for side in (trained, tested)
    )
    if unseen := [classes[code] for code in np.flatnonzero(in_training == 0)]:
        raise ValueError(
            f"test rows have the labels {some(unseen)}, and no training row has; name the classes "
            "alike on both sides, or drop those rows"
        )
    is_common = in_training > splitting.ACCIDENTAL_SHARE * len(y)
    untested = [classes[code] for code in np.flatnonzero(is_common & (in_test == 0))]
    if is_share and untested:
        raise ValueError(
            f"the split leaves no test row with the labels {some(untested)}, which have too few "
            "groups or rows; drop those classes, or pass a test set of your own"
        )
