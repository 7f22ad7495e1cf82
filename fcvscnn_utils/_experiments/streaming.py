"""Trials on samples too large to hold: each chunk is drawn from a seed of its own, when needed."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

import torch

from .._core import devices, memory, seeding
from .._core.devices import plain_torch
from .._core.protocols import Predictor, Trial
from .._learners.baselines import MomentRule
from .._learners.fitters.base import checked
from .._learners.message_passing import MessagePassing, Messages, blocks_of
from .._learners.quadratic_forms import scores
from .._learners.stacked import blockwise
from .._learners.stacked.blockwise import input_copies
from .._learners.stacked.networks import FullyConnected
from .._tasks.sources import Source, trial_seeds
from .checkpoints import Checkpoint

# The share of a device's free memory in which chunks may stay from one step to the next.
KEPT_SHARE = 0.6

Block = TypeVar("Block")


@dataclass(frozen=True)
class Stream:
    """A sample of `n` examples. Every pass over it gives the same chunks."""

    source: Source
    n: int
    seed: int
    chunk_size: int
    test: bool = False

    def __len__(self) -> int:
        return -(-self.n // self.chunk_size)

    def chunk(self, index: int) -> tuple[torch.Tensor, torch.Tensor]:
        rows = min(self.chunk_size, self.n - index * self.chunk_size)
        (seed,) = seeding.derive(self.seed, index, count=1)
        drawn = self.source.draw(rows, seed, test=self.test)
        return drawn.floats(), drawn.labels()

    def __iter__(self) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        return self.chunks(range(len(self)))

    def chunks(self, indices: range) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        """In order, drawn ahead in threads: one core is far slower to draw than a GPU to use."""
        threads = torch.get_num_threads()
        if threads == 1:
            yield from map(self.chunk, indices)
            return
        with ThreadPoolExecutor(threads) as pool:
            ahead = deque(pool.submit(self.chunk, index) for index in indices[:threads])
            for index in indices[threads:]:
                yield ahead.popleft().result()
                ahead.append(pool.submit(self.chunk, index))
            while ahead:
                yield ahead.popleft().result()

    def error_rate(self, predict: Predictor) -> float:
        wrong = ((checked(predict(x), len(x))[:, 0] >= 0) != (y > 0).numpy() for x, y in self)
        return sum(int(each.sum()) for each in wrong) / self.n


class _StreamedBlocks(Generic[Block]):
    """A stream's blocks. As many as fit stay on the device; each pass draws the others again."""

    def __init__(
        self,
        stream: Stream,
        split: Callable[[torch.Tensor, torch.Tensor], list[Block]],
        device: torch.device,
        copies: int = 1,
    ) -> None:
        self._stream, self._split = stream, split
        row = stream.source.probe.floats()[0]
        chunk_bytes = stream.chunk_size * (copies * (len(row) + 1) + 1) * row.element_size()
        room = int(KEPT_SHARE * memory.free_bytes(device) / chunk_bytes)
        self._kept = [split(*chunk) for chunk in stream.chunks(range(min(room, len(stream))))]

    def __iter__(self) -> Iterator[Block]:
        for blocks in self._kept:
            yield from blocks
        for chunk in self._stream.chunks(range(len(self._kept), len(self._stream))):
            yield from self._split(*chunk)


def _fit_network(
    net: FullyConnected, stream: Stream, seed: int, checkpoint: Checkpoint
) -> Predictor:
    first_x, _ = stream.chunk(0)
    weights = net.initial_weights(first_x, [seed])
    device = weights[0].device
    blocks = _StreamedBlocks(
        stream, lambda *chunk: blockwise.split([chunk], weights), device, input_copies(device)
    )
    checkpoint.restore(descent := net.descent(weights, blocks, stream.n))
    checkpoint.finish(descent, net.steps)
    return partial(blockwise.predict, weights)


def _pass_messages(learner: MessagePassing, stream: Stream, checkpoint: Checkpoint) -> Predictor:
    device = devices.resolve(learner.device)
    blocks = _StreamedBlocks(stream, partial(blocks_of, device=device), device)
    checkpoint.restore(run := Messages(blocks, stream.n, learner.spectrum))
    checkpoint.finish(run, learner.steps)
    return partial(scores, run.form)


@dataclass(frozen=True)
class StreamedTrial:
    """A job of one trial. A learner with steps still takes each on the whole sample."""

    learner: FullyConnected | MessagePassing | MomentRule
    source: Source
    series: int
    n: int
    trial: int
    seed: int
    test_size: int
    chunk_size: int
    checkpoint: Checkpoint

    def __call__(self) -> Iterator[Trial]:
        yield self._run()

    @plain_torch()
    def _run(self) -> Trial:
        train_seed, learner_seed, test_seed = trial_seeds(self.seed, self.n, self.trial)
        train = Stream(self.source, self.n, train_seed, self.chunk_size)
        test = Stream(self.source, self.test_size, test_seed, self.chunk_size, test=True)
        if isinstance(self.learner, MomentRule):
            predict = self.learner.fit_chunks(train)
        elif isinstance(self.learner, MessagePassing):
            predict = _pass_messages(self.learner, train, self.checkpoint)
        else:
            predict = _fit_network(self.learner, train, learner_seed, self.checkpoint)
        errors = train.error_rate(predict), test.error_rate(predict)
        return Trial(self.n, self.trial, *errors, self.series)
