"""Moment rules that are scored as their sample grows, so that all sizes cost one pass."""

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from .._core.devices import plain_torch
from .._core.progress import progress
from .._core.protocols import Job, Trial
from .._learners.baselines import MomentRule
from .._tasks.sources import Source, trial_seeds
from .checkpoints import Checkpoint
from .runner import Experiment, Run
from .streaming import Stream


class _RunningMoment:
    """The moment matrix of a stream's first `step` chunks."""

    def __init__(self, stream: Stream) -> None:
        dim = stream.source.probe.table.width
        self._stream, self.total, self.step = stream, torch.zeros(dim, dim), 0

    def state(self) -> list[torch.Tensor]:
        return [self.total]

    def finish(self, steps: int, between_steps: Callable[[], None]) -> None:
        if self.step > steps:  # A worker got further than the rows that reached the file.
            self.total.zero_()
            self.step = 0
        with progress("summing", steps - self.step, "chunk") as tick:
            while self.step < steps:
                self.total += MomentRule.moment(*self._stream.chunk(self.step))
                self.step += 1
                tick()
                between_steps()


@dataclass(frozen=True)
class _GrowingTrial:
    wanted: Sequence[tuple[int, MomentRule, int]]  # A series, its rule and a size.
    trial: int
    train: Stream
    test: Stream
    checkpoint: Checkpoint

    def __call__(self) -> Iterator[Trial]:
        running = _RunningMoment(self.train)
        self.checkpoint.restore(running)
        for series, rule, n in self.wanted:
            yield self._score(running, rule, n)._replace(series=series)
        self.checkpoint.path.unlink(missing_ok=True)

    @plain_torch()
    def _score(self, running: _RunningMoment, rule: MomentRule, n: int) -> Trial:
        self.checkpoint.finish(running, n // self.train.chunk_size)
        predict = rule.predictor(running.total, n)
        # The training error is that of the first chunk; all of them would take another pass.
        seen = replace(self.train, n=self.train.chunk_size)
        return Trial(n, self.trial, seen.error_rate(predict), self.test.error_rate(predict))


class GrowingExperiment(Experiment):
    """Its streamed series differ only in their moment rule, and their sizes are whole chunks.

    A trial has one training stream and one test sample, for all sizes and rules.
    """

    def missing_jobs(self, run: Run, done: Container[Any]) -> Iterator[Job]:
        series: Any = self.series
        first, largest = series[0], max(series[0].sizes)
        source = Source(first.task, [])
        for trial in range(first.trials):
            keys = [(i, n) for n in sorted(first.sizes) for i in range(len(series))]
            if todo := [(i, n) for i, n in keys if (i, n, trial) not in done]:
                train_seed, _, test_seed = trial_seeds(run.seed, largest, trial)
                yield _GrowingTrial(
                    [(i, series[i].learner, n) for i, n in todo],
                    trial,
                    Stream(source, largest, train_seed, first.chunk_size),
                    Stream(source, first.test_size, test_seed, first.chunk_size, test=True),
                    run.checkpoint(0, largest, trial),
                )
