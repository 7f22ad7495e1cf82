"""Argument checks that name the argument they refuse."""

import math
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
import torch

# An error lists at most this many rows, columns or labels.
LISTED = 5


def some(items: Iterable[Any]) -> str:
    items = list(items)
    more = f" and {len(items) - LISTED:,} more" if len(items) > LISTED else ""
    return ", ".join(map(repr, items[:LISTED])) + more


def flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r:.80}")


def one_of(name: str, value: Any, choices: Collection[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {tuple(choices)}, not {value!r:.80}")


def integer(name: str, value: Any, *, least: int = 1) -> int:
    wanted = "a positive integer" if least == 1 else f"an integer of at least {least}"
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be {wanted}, not {value!r}")
    if int(value) < least:
        raise ValueError(f"{name} must be {wanted}, not {value}")
    return int(value)


def number(
    name: str, value: Any, low: float, high: float = math.inf, *, low_allowed: bool = False
) -> float:
    """`value` as a float strictly between `low` and `high`, or equal to `low` if allowed."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not (low < float(value) < high or (low_allowed and value == low)):
        bracket = "[" if low_allowed else "("
        raise ValueError(f"{name} must lie in {bracket}{low:g}, {high:g}), not {value}")
    return float(value)


def task(value: Any) -> None:
    if isinstance(value, type | pd.DataFrame) or not hasattr(value, "sample"):
        raise TypeError(
            f"task must be an object with a method sample(n, seed), not {value!r:.80}; "
            "for data of your own, use fc.DataTask(x, y)"
        )


def array(values: Any) -> np.ndarray:
    if torch.is_tensor(values):
        values = values.detach().cpu()
        return (values.float() if values.dtype == torch.bfloat16 else values).numpy()
    if np.ma.is_masked(values):
        return values.astype(float).filled(np.nan)
    return np.asarray(values)


def tensor(values: Any) -> torch.Tensor:
    if torch.is_tensor(values):
        # Autograd refuses what was made in inference mode, but takes a copy of it.
        return values.clone() if values.is_inference() else values.detach()
    # Arrays are copied: torch refuses negative strides and warns about read-only memory.
    return torch.from_numpy(np.array(values))


def inputs(x: Any, dim: int | None = None) -> torch.Tensor:
    """`x` as finite inputs, one a row: float64 if it was, otherwise float32."""
    rows = tensor(x)
    if rows.ndim < 2 or (dim is not None and rows.shape[1:] != (dim,)):
        raise ValueError(f"x must have shape (n, {dim or '...'}), not {tuple(rows.shape)}")
    if not (rows.sum().isfinite() or rows.isfinite().all()):  # The sum is much quicker.
        raise ValueError("x contains NaN or infinity")
    return rows if rows.dtype == torch.float64 else rows.float()


def labels(y: Any, rows: int) -> torch.Tensor:
    """`y` as integers, which are ±1 or class numbers."""
    wanted = "y must hold the labels +1 and -1, or class numbers from 0"
    try:
        found = tensor(y).cpu().double()
    except TypeError as error:
        raise TypeError(f"{wanted}; fc.DataTask takes other labels") from error
    if rows == 0:
        raise ValueError("x is empty")
    if found.shape not in {(rows,), (rows, 1)}:
        raise ValueError(f"y must have shape ({rows},), not {tuple(found.shape)}")
    if not ((found.abs() == 1).all() or ((found >= 0) & (found % 1 == 0)).all()):
        raise ValueError(f"{wanted}, not {found.unique().tolist()!r:.80}")
    return found.reshape(rows).long()
