"""Which rows belong together, which are held out, and which a sample takes."""

import math
import pickle
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._core import seeding
from .._core.warning import warn
from .rows import Table, as_pandas, is_frame, is_sparse

# Copies of up to this share of the rows are taken for accidents. More are part of the data.
ACCIDENTAL_SHARE = 0.05
# Rows that differ in this many columns, spread over the table, need not be compared in full.
SCREENED_COLUMNS = 4
# Rows of more columns than this do not repeat by chance.
WIDEST_SHUFFLED = 100


def _object_hashes(values: Iterable[Any]) -> np.ndarray:
    texts = [each if isinstance(each, str) else pickle.dumps(each) for each in values]
    return pd.util.hash_array(np.array(texts, dtype=object))


def row_hashes(table: Table) -> np.ndarray:
    """A hash of each row, whatever it holds, that is the same in every process."""
    if is_sparse(table.values):
        parts = (
            np.split(a, table.values.indptr[1:-1])
            for a in (table.values.indices, table.values.data)
        )
        rows = zip(*parts, strict=True)
        return _object_hashes(i.astype(int).tobytes() + v.astype(float).tobytes() for i, v in rows)
    if not is_frame(table.values):
        return _object_hashes(table.values)
    columns = (
        _object_hashes(values) if values.dtype == object else values.array
        for _, values in as_pandas(table.values).items()
    )
    frame = pd.DataFrame(dict(enumerate(columns)), copy=False)
    return pd.util.hash_pandas_object(frame, index=False).to_numpy()


def _among_numbers(parts: list[np.ndarray]) -> np.ndarray:
    # A copy may have been rounded to the lowest precision among the parts.
    floats = [part.dtype for part in parts if part.dtype.kind == "f"]
    dtype = min(floats, key=lambda kind: kind.itemsize, default=np.result_type(*parts))
    parts = [part.reshape(len(part), -1) for part in parts]
    few = np.linspace(0, parts[0].shape[1], SCREENED_COLUMNS + 2)[1:-1].astype(int)
    # Adding zero turns -0.0 into 0.0.
    columns = {k: np.concatenate([part[:, k].astype(dtype) + 0 for part in parts]) for k in few}
    hashes = pd.util.hash_pandas_object(pd.DataFrame(columns, copy=False), index=False)
    numbers = pd.factorize(hashes)[0]
    suspects = np.bincount(numbers)[numbers] > 1
    if not suspects.any():
        return numbers
    by_part = zip(parts, np.split(suspects, [len(parts[0])]), strict=False)
    rows = (part[row] for part, chosen in by_part for row in np.flatnonzero(chosen))
    numbers[suspects] = [hash((row.astype(dtype) + 0).tobytes()) for row in rows]
    return pd.factorize(numbers)[0]


def copy_numbers(*tables: Table) -> np.ndarray:
    """For each row, a number that exactly its copies share, counted in order of appearance."""
    if all(isinstance(table.numbers, np.ndarray) for table in tables):
        return _among_numbers([table.numbers for table in tables])
    return pd.factorize(np.concatenate(list(map(row_hashes, tables))))[0]


def _repeats(copies: np.ndarray, tables: Sequence[Table]) -> float:
    """The share of the rows that repeat an earlier one or, of a test set, a training row."""
    if len(tables) == 1:
        return float(1 - (copies.max() + 1) / len(copies))
    training, test = np.split(copies, [len(tables[0])])
    return float(np.isin(test, training).mean())


def _with_columns_shuffled(table: Table, rng: np.random.Generator) -> Table:
    if isinstance(table.numbers, np.ndarray):
        return Table(rng.permuted(table.numbers.reshape(len(table), -1), axis=0))
    columns = (
        each.array[rng.permutation(len(table))] for _, each in as_pandas(table.values).items()
    )
    return Table(pd.DataFrame(dict(enumerate(columns))))


def default_groups(tables: Sequence[Table]) -> np.ndarray:
    """Copies are one example counted twice, unless the columns' values are bound to recur."""
    copies = copy_numbers(*tables)
    if (share := _repeats(copies, tables)) <= ACCIDENTAL_SHARE:
        return copies
    found = f"{share:.0%} of the {'test ' * (len(tables) - 1)}rows repeat an input"
    if all(is_frame(t.values) or isinstance(t.numbers, np.ndarray) for t in tables):
        width = tables[0].values.shape[1] if is_frame(tables[0].values) else tables[0].width
        rng = seeding.generator(0)
        shuffled = (_with_columns_shuffled(table, rng) for table in tables)
        if 1 < width <= WIDEST_SHUFFLED and _repeats(copy_numbers(*shuffled), tables) > 0.8 * share:
            warn(
                f"{found}, about as many as chance would have, so all rows count as independent. "
                "To test only on inputs that were never trained on, pass groups=x"
            )
            return np.arange(len(copies))
    raise ValueError(
        f"{found}, so say which split is meant: groups=range({len(copies)}) treats all rows as "
        "independent, and groups=x tests only on inputs that were never trained on"
    )


def held_out(groups: np.ndarray, y: np.ndarray, share: float, rng: np.random.Generator) -> Any:
    """Which rows to test on: a share of each class's groups, and never all of them.

    Groups are numbered in order of appearance, and count for the class of their first row.
    """
    first_rows = rng.permutation(np.flatnonzero(np.diff(np.maximum.accumulate(groups), prepend=-1)))
    classes = y[first_rows]
    counts = np.bincount(classes)
    quotas = np.minimum(np.maximum(1, np.round(share * counts)), counts - 1)
    is_chosen = np.empty(len(first_rows), bool)
    is_chosen[groups[first_rows]] = pd.Series(classes).groupby(classes).cumcount() < quotas[classes]
    return is_chosen[groups]


def _by_quotas(y: np.ndarray, quotas: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    chosen = [
        rng.choice(np.flatnonzero(y == label), quotas[label], replace=False)
        for label in np.flatnonzero(quotas)
    ]
    return rng.permutation(np.concatenate(chosen))


def stratified(y: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """`n` positions in `y`, with its classes in proportion: the largest remainders round up."""
    quotas, remainders = np.divmod(n * np.bincount(y), len(y))
    quotas[np.lexsort([rng.random(len(quotas)), -remainders])[: n - quotas.sum()]] += 1
    return _by_quotas(y, quotas, rng)


def evenly(y: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """About `n` positions in `y`, of every class alike, or all of a class that has too few."""
    counts = np.bincount(y)
    return _by_quotas(y, counts.clip(max=math.ceil(n / np.count_nonzero(counts))), rng)
