"""Labeled inputs that would expose a preference for some coordinates."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch.nn.functional import one_hot

from .._core import seeding
from .subject import Subject


class Sample(NamedTuple):
    """Training examples, and test inputs with the sign that a two-class task gives each."""

    x: torch.Tensor
    y: torch.Tensor
    test_x: torch.Tensor
    signs: torch.Tensor

    def mapped(self, function: Callable[[torch.Tensor], torch.Tensor]) -> "Sample":
        return self._replace(x=function(self.x), test_x=function(self.test_x))


def _sample(subject: Subject, x: torch.Tensor, signs: torch.Tensor, n: int) -> Sample:
    """The first `n` rows train, and the rest test."""
    x, y = x.view(-1, *subject.shape), signs[:n]
    if subject.columns > 2:  # The negative class becomes class 0, and the other is divided.
        y = (y > 0) * (1 + torch.arange(n) % (subject.columns - 1))
    return Sample(x[:n], y.long(), x[n:], signs[n:])


def gaussian(subject: Subject, n: int) -> Sample:
    """The quadratic task: a network can learn it, and a linear model cannot separate it."""
    x = subject.gaussian(n + 48, stream=1).flatten(1)
    first, second = (half.square().mean(dim=1) for half in x.chunk(2, dim=1))
    return _sample(subject, x, (first - second).sign(), n)


def sparse(subject: Subject) -> Sample:
    """The axis and pair tasks, taught on some coordinates and tested on others."""
    dim = math.prod(subject.shape)
    count = min(dim // 2, 12)
    lit, near, far = (one_hot((torch.arange(2 * count) + gap) % dim, dim) for gap in range(3))
    x = torch.stack([lit, -lit, lit + near, lit + far], dim=1).double()
    signs = torch.tensor([1.0, -1.0]).double().repeat(4 * count)
    return _sample(subject, x, signs, 4 * count)


def binary(subject: Subject, rows: int) -> torch.Tensor:
    """Inputs of zeros and ones, from all zeros to all ones."""
    noise = torch.from_numpy(seeding.generator(subject.seed).random((rows, *subject.shape)))
    density = torch.linspace(0, 1, rows).double().square()
    return (noise.flatten(1) < density[:, None]).double().view_as(noise)
