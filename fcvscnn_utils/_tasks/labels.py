"""A reader's labels, as class numbers."""

import unicodedata
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from .._core import checks
from .._core.checks import some

# Labels of more kinds than this name no classes, if they are fractions or mostly occur once.
MANY_CLASSES = 20


def column(values: Any, rows: int, name: str) -> pd.Series:
    """One value for each row, none of them missing."""
    if isinstance(values, list | tuple):  # NumPy would turn a NaN among words into the word "nan".
        plain = [each if np.isscalar(each) else checks.array(each).tolist() for each in values]
        values = np.array(plain, dtype=object)
    found = checks.array(values)
    if found.shape not in {(rows,), (rows, 1)}:
        hint = "; for one-hot labels, pass y.argmax(1)" if found.ndim == 2 else ""
        raise ValueError(
            f"{name} must hold one value for each of {rows} rows, not shape {found.shape}{hint}"
        )
    series = pd.Series(found.reshape(rows).astype(found.dtype.newbyteorder("=")))
    blanks = [each for each in series.unique() if isinstance(each, str) and not each.strip()]
    if gaps := np.flatnonzero(series.isna() | series.isin(blanks)).tolist():
        raise ValueError(f"{name} has missing values in the rows {some(gaps)}; drop those rows")
    return series


def _spelling(label: Any) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(label)).casefold().split())


def numbered(*parts: pd.Series) -> tuple[tuple[Any, ...], np.ndarray]:
    """The classes in sorted order, and the class number of each label."""
    same_dtype = len({part.dtype for part in parts}) == 1
    codes, distinct = pd.factorize(
        pd.concat([p if same_dtype else p.astype(object) for p in parts])
    )
    found = [each.item() if isinstance(each, np.generic) else each for each in distinct]
    try:
        classes = tuple(sorted(found))
    except TypeError as error:
        kinds = {type(label): label for label in found}
        raise TypeError(f"the labels mix kinds, such as {some(kinds.values())}") from error
    if len(classes) < 2:
        raise ValueError(f"the labels must name at least two classes, and all are {classes[0]!r}")
    is_quantity = any(isinstance(label, float) and label % 1 for label in classes)
    if len(classes) > MANY_CLASSES and (is_quantity or len(classes) > len(codes) / 2):
        raise ValueError(
            f"the labels must name classes, but take {len(classes):,} values in {len(codes):,} "
            f"rows, such as {some(classes)}; put a measured quantity in bins first"
        )
    spellings = Counter(map(_spelling, classes))
    if alike := [label for label in classes if spellings[_spelling(label)] > 1]:
        raise ValueError(
            f"the labels {', '.join(map(ascii, alike))} differ only in case, spacing or Unicode "
            "form; spell each class in one way or, if they are distinct classes, number them"
        )
    numbers = {label: number for number, label in enumerate(classes)}
    return classes, np.array([numbers[label] for label in found], dtype=np.int64)[codes]
