"""Any task, wrapped once, as a source of rows."""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._core import checks, groups, memory, seeding, settings
from .._core.devices import plain_torch
from .._core.protocols import Record
from . import simulators, splitting
from .data import DataTask, check_size
from .red_green import RedGreenTask
from .rows import Rows, Table
from .scrambling import Scrambled

# Learners are looked over on at most this many rows, and on one if it has more numbers than this.
PROBE_ROWS = 16
WIDEST_PROBE = 2**18
# Test rows are dealt into this many blocks, whose errors show the luck of the test set.
BLOCKS = 16


class Source:
    """One of the book's tasks. Each of `moves` is applied to every input."""

    # The most rows that a training sample and a test sample can have.
    train_rows = test_rows = np.iinfo(int).max
    # The block of each test row, by its id, where all trials share them.
    block_of: np.ndarray | None = None
    # Whether the classes count alike in the error, so that a test sample must hold them all.
    is_balanced = False
    # A sample exists this many times at its peak: as drawn, as labeled in float64, and in blocks.
    copies = 4

    def __init__(self, task: Any, moves: list[groups.Element]) -> None:
        self.task, self.moves = task, moves
        self.classes: tuple[Any, ...] = getattr(task, "classes", (-1, 1))
        if isinstance(task, RedGreenTask) and task.has_own_images:
            self.train_rows = (task.counts or {})["train"]

    def _rows(self, n: int, seed: int, test: bool) -> Rows:
        draw = getattr(self.task, "test_sample", self.task.sample) if test else self.task.sample
        x, y = draw(n, seed=seed)
        labels = y.numpy().astype(int).clip(min=0)
        return Rows(Table(x.numpy()), np.arange(len(x)), labels, self.classes)

    @plain_torch()
    def draw(self, n: int, seed: int, *, test: bool = False) -> Rows:
        rows = self._rows(n, seed, test)
        if not self.moves:
            return rows
        x = rows.floats()
        for element in self.moves:
            x = element.move(x)
        return replace(rows, table=Table(x.numpy()), ids=np.arange(len(x)), origin=rows)

    @cached_property
    def probe(self) -> Rows:
        """A few rows, to see what the inputs are like."""
        one = self.draw(1, 0)
        return one if one.table.width > WIDEST_PROBE else self.draw(PROBE_ROWS, 0)

    def check(self, n: int, test_size: int) -> None:
        """Refuse a trial that the data or the memory cannot hold."""
        check_size(n, self.train_rows)
        table = self.probe.table
        if self.copies:
            memory.require(
                self.copies * (n + test_size) * table.width * 4,
                memory.CPU,
                f"a trial with n = {n:,} and test_size = {test_size:,} in dimension "
                f"{table.width:,}",
                "use smaller sizes",
            )

    def check_apart(self, train: Rows, test: Rows) -> None:
        """Refuse a trial that tests on what it trains on."""

    def description(self) -> settings.Description:
        return settings.describe(self.task)

    def columns(self) -> Record:
        """What every row of a curve says of this task."""
        return {}


class Data(Source):
    """A reader's DataTask."""

    task: DataTask

    def __init__(self, task: DataTask, moves: list[groups.Element]) -> None:
        super().__init__(task, moves)
        if moves and task.training.table.reread:
            raise ValueError(
                "scrambling would freeze the Dataset's random transform; remove the transform"
            )
        self.copies = self.copies if moves else 0  # Rows are converted only as they are used.
        self.train_rows, self.test_rows = task.counts["train"], task.counts["test"]
        # By group and position alone, so that pixels and their features have the same blocks.
        group = task.test_table_groups
        self.block_of = seeding.generator(0).integers(BLOCKS, size=len(group), dtype="u1")[group]

    def _rows(self, n: int, seed: int, test: bool) -> Rows:
        if test and self.is_balanced and n < self.test_rows:
            rows = self.task.test
            return rows.take(splitting.evenly(rows.y, n, seeding.generator(seed)))
        return self.task.choose(n, seed, test=test)

    @cached_property
    def probe(self) -> Rows:
        return self.draw(min(PROBE_ROWS, self.train_rows), 0)

    def description(self) -> settings.Description:
        task = self.task
        found = {"data": task.digest, "groups": task.is_grouped, "stratify": task.stratify}
        # The digest covers the split, however it was asked for.
        return settings.Description("DataTask", found, {"stratify": False}, ignored=("groups",))

    def columns(self) -> Record:
        test, task = self.task.test, self.task
        counts = np.bincount(test.y)
        share = 1 / np.count_nonzero(counts) if self.is_balanced else counts.max() / len(test)
        return {
            "test_rows": int(np.count_nonzero(np.bincount(task.test_table_groups[test.ids]))),
            "constant_error": float(1 - share),
            "test_labels": zlib.crc32(task.test_table_y.tobytes()),
        }


class Simulator(Source):
    """A reader's own task, held to what a measurement assumes of it."""

    def __init__(self, task: Any, moves: list[groups.Element], n: int, test_size: int) -> None:
        super().__init__(task, moves)
        if isinstance(task, DataTask):
            self.train_rows, self.test_rows = task.counts["train"], task.counts["test"]
        self._probe_size = min(n, PROBE_ROWS, self.train_rows)
        self.classes = simulators.examine(task, self._probe_size, min(test_size, self.test_rows))

    def _rows(self, n: int, seed: int, test: bool) -> Rows:
        rows = simulators.draw(self.task, n, seed, test)
        if len(rows.classes) > len(self.classes) or rows.classes[0] < 0 < len(self.classes) - 2:
            raise ValueError(
                f"the task gave labels from {rows.classes[0]} to {rows.classes[-1]}, though its "
                f"first samples showed {len(self.classes)} classes; list them all in its "
                "attribute `classes`"
            )
        if test and self.is_balanced and len(np.unique(rows.y)) < len(self.classes):
            raise ValueError("the balanced error needs test rows of every class; raise test_size")
        return replace(rows, classes=self.classes)

    def columns(self) -> Record:
        # All that is known of its labels is how many there are.
        return {"test_labels": len(self.classes)} if len(self.classes) > 2 else {}

    @cached_property
    def probe(self) -> Rows:
        return self.draw(self._probe_size, 0)

    def check_apart(self, train: Rows, test: Rows) -> None:
        simulators.check_apart(
            self.task, (train.origin or train).table, (test.origin or test).table
        )


def as_source(task: Any, n: int, test_size: int) -> Source:
    """Wrap `task`, for samples of up to `n` examples."""
    checks.task(task)
    moves: list[groups.Element] = []
    while isinstance(task, Scrambled):
        moves.insert(0, task.element)
        task = task.task
    # A subclass with samples of its own must not be bypassed.
    if all(getattr(type(task), k, None) is vars(DataTask)[k] for k in ("sample", "test_sample")):
        return Data(task, moves)
    if settings.is_built_in(task):
        return Source(task, moves)
    return Simulator(task, moves, n, test_size)


def trial_seeds(seed: int, n: int, trial: int) -> list[int]:
    """The seeds of a trial's training sample, learner and test sample."""
    return seeding.derive(seed, n, trial, count=3)


@dataclass
class Draw:
    """A trial's samples, drawn when they are first needed. They depend on these fields alone."""

    source: Source
    n: int
    trial: int
    test_size: int
    seed: int

    def __post_init__(self) -> None:
        self._train_seed, self.learner_seed, self._test_seed = trial_seeds(
            self.seed, self.n, self.trial
        )

    @cached_property
    def train(self) -> Rows:
        return self.source.draw(self.n, self._train_seed)

    @cached_property
    def test(self) -> Rows:
        rows = self.source.draw(self.test_size, self._test_seed, test=True)
        self.source.check_apart(self.train, rows)
        return rows
