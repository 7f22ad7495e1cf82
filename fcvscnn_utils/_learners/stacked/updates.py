"""Update rules that act entry by entry, so that trials stacked in one tensor do not mix.

They are torch.optim's, whose bookkeeping would cost as much as a small network's whole step.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import torch

ADAM_SQUARE_DECAY = 0.999
ADAM_EPSILON = 1e-8


@dataclass(frozen=True)
class Momentum:
    """Gradient descent with momentum."""

    step_size: float
    momentum: float
    weight_decay: float = 0.0
    # The number of tensors that the rule remembers for each weight.
    slots: ClassVar[int] = 1

    def __call__(
        self, weight: torch.Tensor, gradient: torch.Tensor, memory: list[torch.Tensor], step: int
    ) -> None:
        """Make update number `step`, counted from 1, in place."""
        if self.weight_decay:
            gradient = gradient.add(weight, alpha=self.weight_decay)
        self._move(weight, gradient, memory, step)

    def _move(
        self, weight: torch.Tensor, gradient: torch.Tensor, memory: list[torch.Tensor], step: int
    ) -> None:
        (velocity,) = memory
        torch.add(gradient, velocity, alpha=self.momentum, out=velocity)
        weight.sub_(velocity, alpha=self.step_size)


class Adam(Momentum):
    slots = 2

    def _move(
        self, weight: torch.Tensor, gradient: torch.Tensor, memory: list[torch.Tensor], step: int
    ) -> None:
        mean, square = memory
        mean.lerp_(gradient, 1 - self.momentum)
        square.mul_(ADAM_SQUARE_DECAY).addcmul_(gradient, gradient, value=1 - ADAM_SQUARE_DECAY)
        scale = square.sqrt().div_(math.sqrt(1 - ADAM_SQUARE_DECAY**step)).add_(ADAM_EPSILON)
        weight.addcdiv_(mean, scale, value=-self.step_size / (1 - self.momentum**step))
