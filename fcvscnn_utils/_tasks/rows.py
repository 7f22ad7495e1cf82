"""Inputs in the reader's own container, and rows chosen from them."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from scipy import sparse

from .._core import checks, memory
from .._core.checks import some
from .image_files import stacked

ALL = slice(None)
# Whole numbers beyond this are not all distinct in float32.
FLOAT32_EXACT = 2**24
# A sparse table is hashed as if it were dense, up to this many entries.
DENSE_ENTRIES = 2**30
BLOCK_ENTRIES = 2**20


def is_frame(x: Any) -> bool:
    """Whether `x` is a DataFrame of pandas or of polars."""
    return type(x).__name__ == "DataFrame" or isinstance(x, pd.DataFrame)


def is_sparse(x: Any) -> bool:
    return sparse.issparse(x)  # Whose stubs would narrow x to a class without methods.


def as_pandas(frame: Any) -> pd.DataFrame:
    if isinstance(frame, pd.DataFrame):
        return frame
    return pd.DataFrame({name: frame[name].to_numpy() for name in frame.columns})


def _frame_numbers(frame: pd.DataFrame) -> np.ndarray:
    frame = frame.infer_objects()
    if others := [name for name, kind in frame.dtypes.items() if kind.kind not in "biuf"]:
        raise TypeError(f"the columns {some(others)} do not hold numbers")
    # Nullable columns, or booleans beside numbers, would come out as objects.
    dtype = np.result_type(bool, *{getattr(kind, "numpy_dtype", kind) for kind in frame.dtypes})
    nullable = frame.loc[:, [not isinstance(kind, np.dtype) for kind in frame.dtypes]]
    if nullable.isna().any(axis=None):
        return frame.to_numpy(float, na_value=np.nan)
    return frame.to_numpy(dtype)


def _numbers(values: Any) -> Any:
    """An array, or a sparse matrix, with a row for each input."""
    if is_sparse(values):
        return values
    if is_frame(values):
        return _frame_numbers(as_pandas(values))
    if isinstance(values, np.ndarray) and values.dtype == object:
        values = np.where(pd.isna(values), np.nan, values).tolist()
    if not isinstance(values, np.ndarray):
        is_plain = np.isscalar(first := next(iter(values)))
        if isinstance(first, str | dict):
            raise TypeError(f"the inputs are no numbers: the first is {first!r:.60}")
        values = np.array(values) if is_plain else stacked(list(values))
    if values.dtype.kind not in "biuf":
        raise TypeError(f"the inputs are no numbers: their dtype is {values.dtype}")
    return values[:, None] if values.ndim == 1 else values


def container(x: Any, name: str = "x", *, copied: bool = False) -> Any:
    """`x` in a container that rows can be taken from. Later changes to `x` reach no copy."""
    if is_sparse(x):
        x = x.tocsr(copy=True)
        x.sum_duplicates()
    elif is_frame(x) or isinstance(x, pd.Series):
        x = copy.deepcopy(x)
    elif isinstance(x, list | tuple | range):
        x = list(x)
    elif not hasattr(x, "__array__") or hasattr(x, "column_names") or np.ndim(x) == 0:
        raise TypeError(
            f"{name} must be an array, a tensor, a DataFrame, a list or a torch Dataset, with one "
            f"input a row, not {x!r:.80}"
        )
    elif not (isinstance(x, np.memmap) and x.mode == "r"):
        x = checks.array(x).copy() if copied else checks.array(x)
    if 0 in ([len(x)] if isinstance(x, list) else x.shape):
        raise ValueError(f"{name} is empty")
    return x


class Table:
    """Inputs, one a row. `numbers` is None for those that only an estimator can take.

    `reread` is given for a Dataset with a random transform, and reads some rows anew.
    """

    def __init__(
        self, values: Any, reread: Callable[[np.ndarray], np.ndarray] | None = None
    ) -> None:
        self.values, self.reread = values, reread
        self.numbers: Any = None
        try:
            self.numbers = _numbers(values)
        except (TypeError, ValueError) as error:
            self._obstacle: str | None = str(error)

    def __len__(self) -> int:
        return len(self.values) if isinstance(self.values, list) else self.values.shape[0]

    @cached_property
    def _obstacle(self) -> str | None:
        """Why the inputs cannot be a tensor. They are searched for gaps only once."""
        entries = self.numbers.data if is_sparse(self.numbers) else self.numbers
        if (
            entries.dtype.kind != "f"
            or np.isfinite([entries.min(initial=0), entries.max(initial=0)]).all()
        ):
            return None
        if is_sparse(self.numbers):
            return "the inputs have missing or infinite values"
        gaps = ~np.isfinite(entries).reshape(len(self), -1)
        where = f"rows {some(np.flatnonzero(gaps.any(axis=1)).tolist())}"
        if is_frame(self.values):
            where += f", in the columns {some(pd.Index(self.values.columns)[gaps.any(axis=0)])}"
        return f"the inputs have missing or infinite values in the {where}"

    @property
    def is_numeric(self) -> bool:
        return self._obstacle is None

    @property
    def can_be_dense(self) -> bool:
        is_huge = is_sparse(self.numbers) and np.prod(self.numbers.shape) > DENSE_ENTRIES
        return self.numbers is not None and not is_huge and self.is_numeric

    @property
    def width(self) -> int:
        """The count of numbers in one input."""
        return 1 if self.numbers is None else int(np.prod(self.numbers.shape[1:]))

    @cached_property
    def precision(self) -> torch.dtype:
        """The floats that hold the inputs without loss."""
        dtype = self.numbers.dtype
        if dtype.kind in "iu" and dtype.itemsize > 2:
            is_double = max(int(self.numbers.max()), -int(self.numbers.min())) > FLOAT32_EXACT
        else:
            is_double = dtype.itemsize >= 8
        return torch.float64 if is_double else torch.float32

    def own(self, ids: np.ndarray) -> Any:
        if isinstance(self.values, list):
            return [self.values[row] for row in ids]
        return getattr(self.values, "iloc", self.values)[ids]

    def array(self, ids: np.ndarray) -> np.ndarray:
        rows = self.numbers[ids]
        if not is_sparse(rows):
            return np.asarray(rows)
        needed = int(np.prod(rows.shape)) * rows.dtype.itemsize
        memory.require(needed, memory.CPU, "making sparse inputs dense", "use an estimator")
        return np.asarray(rows.toarray())

    def blocks(self, ids: np.ndarray) -> Iterator[np.ndarray]:
        """The row numbers, a few at a time."""
        size = max(1, BLOCK_ENTRIES // self.width)
        return (ids[first : first + size] for first in range(0, len(ids), size))

    def tensor(self, ids: np.ndarray, *, training: bool = False) -> torch.Tensor:
        """A new tensor, in the inputs' own dtype."""
        if self._obstacle:
            raise ValueError(
                f"this takes a tensor of finite numbers, but {self._obstacle}. Convert, fill or "
                "drop those, or use a scikit-learn pipeline that takes them"
            )
        rows = self.reread(ids) if training and self.reread else self.array(ids)
        return torch.from_numpy(np.ascontiguousarray(rows, rows.dtype.newbyteorder("=")))


@dataclass(frozen=True)
class Rows:
    """The rows `ids` of a table. `y` holds their class numbers, which index `classes`."""

    table: Table
    ids: np.ndarray
    y: np.ndarray
    classes: tuple[Any, ...] = (-1, 1)
    # The same rows before they were scrambled.
    origin: "Rows | None" = None

    @classmethod
    def of(cls, x: Any, y: Any, *, copied: bool = False) -> Self:
        """A whole sample, whose labels are ±1 or class numbers."""
        table = Table(container(x, copied=copied))
        labels = checks.labels(y, len(table)).numpy()
        classes = (-1, 1) if labels.min() < 0 else tuple(range(max(2, labels.max() + 1)))
        return cls(table, np.arange(len(table)), labels.clip(min=0), classes)

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, positions: np.ndarray) -> Self:
        return replace(self, ids=self.ids[positions], y=self.y[positions])

    def tensor(self, part: np.ndarray | slice = ALL, *, training: bool = False) -> torch.Tensor:
        return self.table.tensor(self.ids[part], training=training)

    def floats(self) -> torch.Tensor:
        return self.tensor().to(self.table.precision)

    def labels(self) -> torch.Tensor:
        """±1, as floats, if there are two classes, and otherwise the class numbers."""
        y = torch.tensor(self.y)
        return (2 * y - 1).to(self.table.precision) if len(self.classes) == 2 else y
