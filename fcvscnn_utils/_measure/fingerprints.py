"""A few numbers by which a trial's data and predictions are recognized when it is run again."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._core import seeding
from .._core.protocols import Record
from .._learners.fitters.base import SAME_OUTPUTS, Outputs, as_outputs
from .._tasks.rows import Rows, Table, is_sparse
from .._tasks.sources import Draw
from .._tasks.splitting import row_hashes

PROJECTIONS = 4
TOLERANCES = {"x": 1e-5, "y": 1e-5, "outputs": SAME_OUTPUTS}


def _sketch(*tables: Iterable[Any]) -> list[float]:
    """The length of some tables, each given in blocks, and a few fixed random projections."""
    rng, sketch = seeding.generator(0), np.zeros(1 + PROJECTIONS)
    for blocks in tables:
        for index, block in enumerate(blocks):
            values = block.reshape(block.shape[0], -1).astype(float)
            if index == 0:
                columns = rng.standard_normal((values.shape[1], PROJECTIONS))
            rows = rng.standard_normal((values.shape[0], PROJECTIONS))
            sketch += [
                (values.power(2) if is_sparse(values) else values**2).sum(),
                *(rows * (values @ columns)).sum(axis=0),
            ]
    sketch[0] **= 0.5
    return [float(f"{value:.9g}") for value in sketch]


def _inputs(rows: Rows) -> Iterable[np.ndarray]:
    if rows.table.can_be_dense:
        blocks = [rows.ids] if is_sparse(rows.table.numbers) else rows.table.blocks(rows.ids)
        return (rows.table.numbers[ids] for ids in blocks)
    return [row_hashes(Table(rows.table.own(rows.ids))) / 2**64]


def of(draw: Draw, outputs: Outputs | None = None) -> Record:
    sides = draw.train, draw.test
    found = {
        "x": _sketch(*map(_inputs, sides)),
        "y": _sketch(*([as_outputs(rows.y, len(rows.classes))] for rows in sides)),
    }
    if outputs is not None:
        found["outputs"] = _sketch(*([np.nan_to_num(e, nan=0.5, neginf=0)] for e in outputs))
    return found


def agree(stored: Record, new: Record, name: str) -> bool:
    return np.allclose(stored[name], new[name], rtol=0, atol=TOLERANCES[name] * stored[name][0])
