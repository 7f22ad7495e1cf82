"""Read a torch Dataset of (input, label) pairs."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.utils import data

from .._core import checks, memory, seeding
from .image_files import stacked
from .rows import Table

# This many items are read twice, to see whether a transform is random.
REREAD = 256


def _pair(item: Any) -> tuple[Any, Any]:
    if not isinstance(item, tuple | list) or len(item) != 2:
        raise TypeError(f"each item must be a pair (input, label), not {item!r:.80}")
    x, y = item
    # A Dataset may fill the same buffer again.
    return checks.array(x).copy() if isinstance(x, torch.Tensor | np.ndarray) else x, y


def _reread(dataset: Any, ids: np.ndarray) -> np.ndarray:
    rows = stacked([_pair(dataset[row])[0] for row in ids.tolist()])
    return rows[:, None] if rows.ndim == 1 else rows


def _origins(dataset: Any) -> list[Any]:
    """For each item, the Dataset that makes it."""
    if isinstance(dataset, data.Subset):
        origins = _origins(dataset.dataset)
        return [origins[index] for index in dataset.indices]
    if isinstance(dataset, data.ConcatDataset):
        return [origin for part in dataset.datasets for origin in _origins(part)]
    return [dataset] * len(dataset)


def _class_numbers(dataset: Any) -> dict[Any, int]:
    """How a Dataset, or one that it wraps, seems to number its classes."""
    if hasattr(dataset, "class_to_idx"):
        return dict(dataset.class_to_idx)
    inner = (
        each for each in getattr(dataset, "__dict__", {}).values() if isinstance(each, data.Dataset)
    )
    names = enumerate(getattr(dataset, "classes", ()))
    own = {name: number for number, name in names if isinstance(name, str)}
    return own or next(map(_class_numbers, inner), {})


def _renumbering(origin: Any, numbers: dict[Any, int]) -> dict[int, int]:
    """Each folder of images numbers the classes that it holds, so the first one's `numbers` win."""
    own, is_first = _class_numbers(origin), not numbers
    for name, number in own.items():
        numbers.setdefault(name, number if is_first else max(numbers.values()) + 1)
    change = {number: numbers[name] for name, number in own.items() if number != numbers[name]}
    if change and (
        not hasattr(origin, "class_to_idx") or getattr(origin, "target_transform", None)
    ):
        raise ValueError(
            "the Datasets seem to number their classes differently. Give each an attribute "
            "class_to_idx, from the names to the labels that it returns, and no target_transform"
        )
    return change


def _renumbered(dataset: Any, labels: list[Any], numbers: dict[Any, int]) -> Iterator[Any]:
    changes: dict[int, dict[int, int]] = {}
    for origin, label in zip(_origins(dataset), labels, strict=True):
        if id(origin) not in changes:
            changes[id(origin)] = _renumbering(origin, numbers)
        change = changes[id(origin)]
        yield change.get(checks.array(label).item(), label) if change else label


def read(dataset: Any, class_numbers: dict[Any, int]) -> tuple[Table, list[Any]]:
    """The inputs and the labels. `class_numbers` carries over from training set to test set."""
    if isinstance(dataset, data.DataLoader):
        raise TypeError("pass the DataLoader's .dataset, not the loader")
    if not isinstance(dataset, data.Dataset | list):
        raise TypeError(
            "give the labels as y, unless x is a torch Dataset or a list of (input, label) pairs"
        )
    pairs: Any = dataset
    if not hasattr(pairs, "__len__"):
        raise TypeError("a Dataset must have a length; if yours ends, pass list(dataset)")
    is_stream, count = isinstance(dataset, data.IterableDataset), len(pairs)
    if count == 0:
        raise ValueError("the Dataset is empty")
    inputs, labels = list[Any](), []
    with seeding.seeded_globals(0):
        for x, y in map(_pair, pairs if is_stream else map(pairs.__getitem__, range(count))):
            if not inputs and isinstance(x, np.ndarray | Image.Image):  # As read, and as stacked.
                needed = 2 * count * np.asarray(x).nbytes
                memory.require(needed, memory.CPU, f"a Dataset of {count:,} items", "use a Subset")
            inputs.append(x)
            labels.append(y)
        table = Table(inputs)
        if table.numbers is not None:
            table, ids = Table(table.numbers), np.arange(0, count, max(1, count // REREAD))
            again = table.numbers[ids] if is_stream else _reread(dataset, ids)
            if not np.array_equal(again, table.numbers[ids], equal_nan=True):
                table.reread = partial(_reread, dataset)
    return table, list(_renumbered(dataset, labels, class_numbers))
