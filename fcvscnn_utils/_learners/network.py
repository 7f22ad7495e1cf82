"""What the package's networks have in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

import torch

from .._core import checks, devices, memory
from .._core.ambient import plain_torch
from .._core.protocols import Predictor, Samples

# A run has diverged if it ends with a loss this many times that of its start, and of a coin toss.
DIVERGENCE_FACTOR = 10
# The trials of one batch hold at most this many numbers between them, unless one alone has more.
CPU_BATCH = 2**23
GPU_BATCH = 2**27


def check_not_diverged(start: torch.Tensor, end: torch.Tensor, steps: int) -> None:
    # Written so that a NaN loss fails the comparison.
    if not (end <= DIVERGENCE_FACTOR * start.clamp(min=math.log(2))).all():
        raise RuntimeError(
            f"training diverged: the loss went from {start.max():.3g} to {end.max():.3g} "
            f"in {steps} steps; lower the step size (step_size or lr), or scale the inputs down"
        )


def trials_that_fit(entries: int, device: torch.device) -> int:
    return max(1, (CPU_BATCH if device.type == "cpu" else GPU_BATCH) // entries)


class Network(ABC):
    """One of the book's networks, whose settings say all about it, and whose scores are signed."""

    device: devices.Device

    @plain_torch()
    def __call__(self, x: Any, y: Any, *, seed: int = 0) -> Predictor:
        """Train on inputs, one a row, and their labels, from starting weights fixed by ``seed``.

        Returns:
            A function from inputs to a tensor of scores, one a row. The predicted label is +1
            where the score is at least 0. Arithmetic is float64 if ``x`` is (except on MPS).

        Raises:
            RuntimeError: If training diverges.

        Example:
            >>> x, y = fc.QuadraticTask(2).sample(10)
            >>> predict = fc.FullyConnected()(x, y, seed=1)
            >>> predict(x).sign().equal(y)
            True
        """
        x, y = self.accept(x, y)
        self.plan(len(x), x)
        (predict,) = self.fit_batch([(x, y)], [seed])
        return predict

    def accept(self, x: Any, y: Any) -> tuple[torch.Tensor, torch.Tensor]:
        """A sample in the form that `fit_batch` takes, or an error."""
        x = checks.inputs(x)
        y = checks.labels(y, len(x) if x.numel() else 0).to(x)
        if not (y.abs() == 1).all():
            raise ValueError(
                f"y must hold the labels +1 and -1 only: {type(self).__name__} knows two classes. "
                "For more, use fc.Recipe"
            )
        return self._rows(x), y

    def plan(self, n: int, x: torch.Tensor) -> int:
        """Refuse `n` inputs like the rows of `x`, or say how many such trials to train at once."""
        device, dim = devices.resolve(self.device), x.shape[1:].numel()
        entries = n * dim + self._working_entries(n, dim)
        purpose = f"training {self} on n = {n:,} examples of dimension {dim:,}"
        remedy = "use a smaller network or fewer examples"
        memory.require(entries * x.element_size(), device, purpose, remedy)
        return trials_that_fit(entries, device)

    def _rows(self, x: torch.Tensor) -> torch.Tensor:
        return x.flatten(1)

    @abstractmethod
    def fit_batch(self, samples: Samples, seeds: Sequence[int]) -> Iterable[Predictor]: ...

    @abstractmethod
    def _working_entries(self, n: int, dim: int) -> int:
        """About how many numbers one trial holds while it trains, its sample aside."""
