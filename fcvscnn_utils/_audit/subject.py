"""The recipe under audit: checked, and built in float64 on the CPU."""

import copy
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import nn

from .._core import seeding
from .._core.groups import Shape
from .._learners import probing
from .._learners.modules import named_tensors, share_frozen_parts, tensors_of, training_mode
from .._learners.objective import Objective
from .._learners.recipe import Recipe
from .float64 import Widened, in_float64

State = dict[str, torch.Tensor]
EPS = torch.finfo(torch.float64).eps
# What the reader's code may raise when it meets numbers that it was not written for.
FAILURES = (RuntimeError, ValueError, TypeError, ArithmeticError, AssertionError, LookupError)


def tensors(model: nn.Module) -> State:
    """The model's live floating-point parameters and buffers."""
    named = named_tensors(model).items()
    return {name: value for name, value in named if value.is_floating_point()}


def snapshot(model: nn.Module) -> State:
    return {name: value.detach().clone() for name, value in tensors(model).items()}


def scaled(state: State, names: Iterable[str], factor: float) -> State:
    return state | {name: factor * state[name] for name in names}


def distance(a: torch.Tensor, b: torch.Tensor) -> float:
    return torch.linalg.vector_norm(a - b).nan_to_num(math.inf, math.inf).item()


@torch.no_grad()
def load(model: nn.Module, state: State) -> nn.Module:
    for name, value in tensors(model).items():
        if name in state:
            value.copy_(state[name])
    return model


class Subject:
    """Refuses what cannot be audited, before anything that the reader owns is changed."""

    def __init__(self, recipe: Recipe, shape: Shape, seed: int, steps: int) -> None:
        self.recipe, self.shape, self.seed = recipe, shape, seed
        self.mode: Widened | None = Widened()
        self.notes: list[str] = []
        with seeding.seeded_globals(seed):
            first, second = recipe.make_model(), recipe.make_model()
        if not isinstance(first, nn.Module):
            raise TypeError(f"make_model must return an nn.Module, not {type(first).__name__}")
        self._copied = share_frozen_parts(first, second)
        self._shapes: dict[str, torch.Size] = {}
        self._flattened = False

        model = self.model()
        with self.running():
            output = self._try(model)
            if not (torch.is_tensor(output) and output.is_floating_point()):
                raise ValueError("make_model: the model must return one floating-point tensor")
            if not output.isfinite().all():
                raise ValueError("make_model: the untrained model returns NaN or infinity")
            if not output.requires_grad:
                raise ValueError("make_model: the output depends on no trainable parameter")
            if recipe.penalty is not None:
                value = recipe.penalty(model)
                if not (torch.is_tensor(value) and value.numel() == 1):
                    raise TypeError(f"penalty must return a tensor of one number, not {value!r}")
                probing.check_penalty(lambda _: value, model)
            try:
                optimizers = recipe.set_up(model, steps).optimizers
            except AttributeError as error:
                raise ValueError(
                    f"make_optimizer failed: {error}. It is given list(model.parameters()), not "
                    "the model or the names; form groups by position or by ndim"
                ) from error
        held = {
            id(p) for each in optimizers for group in each.param_groups for p in group["params"]
        }
        self.columns, self._flattened = output.shape[1:].numel(), output.ndim > 2
        self.objective = self._objective(output.detach().flatten(1) if self._flattened else output)
        self.trainable = {name for name, value in tensors(model).items() if value.requires_grad}
        self.trained = [n for n, p in model.named_parameters() if p.requires_grad and id(p) in held]

    def _objective(self, output: torch.Tensor) -> Objective:
        objective = Objective(self.recipe.loss, self.recipe.penalty)
        with self.running():
            # A loss that refuses a score of 2 is made for probabilities.
            at_two = objective.probe_loss(torch.full([2], 2.0), torch.ones(2).long())
            return objective.suited_to(
                output, 2, "probabilities" if math.isnan(at_two) else "scores"
            )

    def _try(self, model: nn.Module) -> Any:
        x = self.gaussian(probing.PROBE_ROWS)
        try:
            return model(x)
        except FAILURES as error:
            raise ValueError(
                "make_model: cannot audit a model that fails on float64 inputs of shape "
                f"(n, *dim) = {tuple(x.shape)}: {error}"
            ) from error

    def note(self, text: str) -> None:
        """Add to the report's notes, once."""
        if text not in self.notes:
            self.notes.append(text)

    def gaussian(self, rows: int, stream: int = 0) -> torch.Tensor:
        rng = seeding.generator(self.seed + stream)
        return torch.from_numpy(rng.standard_normal((rows, *self.shape)))

    @contextmanager
    def running(self, seed: int | None = None) -> Iterator[None]:
        """The setting for all the reader's code but make_model."""
        with in_float64(self.seed if seed is None else seed), self.mode or nullcontext():
            yield

    def draw(self) -> nn.Module:
        """A new model, from the global generators as they stand."""
        model = self.recipe.make_model()
        model = (copy.deepcopy(model) if self._copied else model).to("cpu", torch.float64)
        if any(map(nn.parameter.is_lazy, tensors_of(model))):
            with Widened():
                self._try(model.eval())
        shapes = {name: value.shape for name, value in tensors(model).items()}
        self._shapes = self._shapes or shapes
        if shapes != self._shapes:
            raise ValueError("make_model: cannot audit models whose shapes differ between calls")
        if self._flattened:  # The loss takes a row of scores for each example.
            model.register_forward_hook(lambda _, __, output: output.flatten(1))
        return model

    def model(self, seed: int | None = None) -> nn.Module:
        """A new model in training mode, the same one whenever the seed is."""
        with seeding.seeded_globals(self.seed if seed is None else seed):
            return training_mode(self.draw())

    def generic_state(self, spread: float, seed: int | None = None) -> State:
        """Weights that training might reach. A layer initialized to zero could hide everything."""
        model = self.model(seed)
        with torch.no_grad(), self.running(seed):
            for value in model.parameters():
                if value.requires_grad:
                    value.add_(
                        torch.randn_like(value), alpha=spread / value.shape[1:].numel() ** 0.5
                    )
            model(self.gaussian(16))  # Gives running statistics values of their own.
        return snapshot(model)
