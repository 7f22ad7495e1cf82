"""The arguments of DataTask, in whatever form they come, as tables, labels and groups."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch

from .._core.checks import some
from . import labels, splitting, torch_datasets
from .rows import Table, container, is_frame


def test_set(test: Any, y: Any) -> tuple[Any, Any]:
    if isinstance(test, tuple if y is None else tuple | list) and len(test) == 2:
        return test[0], test[1]
    if is_frame(test) and np.isscalar(y):
        return test, y
    if isinstance(test, torch.utils.data.Dataset | list):
        return test, None
    raise TypeError(f"test must be a share, a pair (x_test, y_test) or a Dataset, not {test!r:.80}")


def _take_column(frame: Any, name: Any, prefix: str) -> tuple[Any, Any]:
    if not is_frame(frame):
        raise TypeError(f"{name!r} names a column, but {prefix}x is no DataFrame")
    if name not in frame.columns:
        raise ValueError(f"{prefix}x has no column {name!r}; it has {some(frame.columns)}")
    rest = frame.drop(columns=name) if isinstance(frame, pd.DataFrame) else frame.drop(name)
    return rest, frame[name]


def _check_index(x: Any, values: Any, name: str) -> None:
    indexed = all(isinstance(each, pd.DataFrame | pd.Series) for each in (x, values))
    if indexed and len(x) == len(values) and not x.index.equals(values.index):
        raise ValueError(
            f"x and {name} have different indexes, so their rows may not match; pass "
            f"{name}.loc[x.index] to match them by index, or {name}.to_numpy() by position"
        )


def _in_training_order(x: Any, training: Any) -> Any:
    if not (is_frame(x) and is_frame(training)):
        return x
    if odd := sorted({*x.columns} ^ {*training.columns}, key=str):
        raise ValueError(f"x and the test set differ in the columns {some(odd)}")
    return x if list(x.columns) == list(training.columns) else x[list(training.columns)]


def _match(training: Table, test: Table) -> None:
    if training.numbers is None or test.numbers is None:
        return
    shape, test_shape = training.numbers.shape[1:], test.numbers.shape[1:]
    if shape != test_shape:
        raise ValueError(f"test inputs have shape {test_shape}, and training inputs {shape}")
    training.precision = test.precision = torch.promote_types(training.precision, test.precision)


def _group_numbers(groups: Any, rows: int) -> np.ndarray:
    table = Table(container(groups, "groups"))
    if len(table) != rows:
        raise ValueError(
            f"groups must hold one value for each of {rows} rows, those of a test set included, "
            f"and it has {len(table)}"
        )
    if len(getattr(groups, "shape", ())) < 2 and np.ndim(next(iter(groups))) == 0:
        return pd.factorize(labels.column(table.values, rows, "groups"))[0]
    return splitting.copy_numbers(table)


def read(
    parts: Sequence[tuple[Any, Any]], groups: Any
) -> tuple[list[Table], list[pd.Series], np.ndarray | None]:
    """`parts` holds x and y, of the data and then of a test set if there is one."""
    tables: list[Table] = []
    given_labels, group_columns = [], []
    class_numbers: dict[Any, int] = {}
    for (x, y), prefix in zip(parts, ("", "test "), strict=False):
        if np.isscalar(groups):
            x, values = _take_column(x, groups, prefix)
            group_columns.append(np.asarray(values))
        if y is None:
            table, y = torch_datasets.read(x, class_numbers)
        else:
            if np.isscalar(y):
                x, y = _take_column(x, y, prefix)
            _check_index(x, y, "y")
            x = _in_training_order(x, tables[0].values) if tables else x
            table = Table(container(x, f"{prefix}x", copied=True))
        tables.append(table)
        given_labels.append(labels.column(y, len(table), f"{prefix}y"))

    if len(tables) == 2:
        _match(*tables)
    elif tables[0].reread:
        raise ValueError(
            "the Dataset's transform is random, so rows held out from it would be distorted too; "
            "pass test=, a Dataset without that transform"
        )
    if groups is None:
        return tables, given_labels, None
    if groups is parts[0][0]:  # Without its column of labels, and with the test set.
        return tables, given_labels, splitting.copy_numbers(*tables)
    _check_index(parts[0][0], groups, "groups")
    groups = np.concatenate(group_columns) if group_columns else groups
    return tables, given_labels, _group_numbers(groups, sum(map(len, tables)))
