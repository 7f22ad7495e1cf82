"""Training by a recipe's own loop, from given weights on given data."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import nn

from .._core import seeding
from .._learners.loop import Loop
from .._learners.objective import Interface
from .._tasks.rows import Rows
from .partner import Partner
from .samples import Sample
from .subject import EPS, FAILURES, State, Subject, load, snapshot

# From a model and inputs to what is compared, under the name that the report gives it.
Measure = Callable[[nn.Module, torch.Tensor], State]
# A path holds about this many numbers at most: every state of a small model, and of a large one
# every few. No step is skipped, since each state follows from the one before.
_PATH_ENTRIES = 2**23
_DIVERGED = 1000  # Times the first loss.


def jitter(values: torch.Tensor, rng: np.random.Generator) -> torch.Tensor:
    """`values` with their last bits changed, as transforming them would."""
    return values * torch.as_tensor(1 + 2 * EPS * rng.standard_normal(tuple(values.shape)))


@dataclass(frozen=True)
class Run:
    """The first `steps` of training, which may be none, with schedules laid out for `horizon`."""

    subject: Subject
    sample: Sample
    seed: int
    steps: int = 0
    horizon: int = 0
    initial: State | None = None
    # The weights are put back on this path after each step, so that chaos cannot inflate rounding.
    # The optimizer's memory is its own throughout.
    guide: State | None = None
    # The result is this, on the sample's test inputs, or else the states that were passed through.
    measure: Measure | None = None
    gain: float = 1.0  # Multiplies the loss in the last step.
    boost: float = 1.0  # Multiplies the step size of the `boosted` weights.
    boosted: tuple[str, ...] = ()
    redrawn: bool = False  # Whether the weights are loaded into another draw of the model.
    partner: Partner | None = None

    def moved(self, partner: Partner) -> "Run":
        initial, guide = (each and partner(each) for each in (self.initial, self.guide))
        sample = self.sample.mapped(partner.g.move)
        return replace(self, sample=sample, initial=initial, guide=guide, partner=partner)

    def jittered(self, rng: np.random.Generator) -> "Run":
        initial, guide = (
            each and {name: jitter(values, rng) for name, values in each.items()}
            for each in (self.initial, self.guide)
        )
        sample = self.sample.mapped(lambda x: jitter(x, rng))
        return replace(self, sample=sample, initial=initial, guide=guide)

    def _train(self, model: nn.Module, losses: list[float]) -> list[State]:
        recipe, (x, y, _, _) = self.subject.recipe, self.sample
        boosted = {id(model.get_parameter(name)) for name in self.boosted}

        def make_optimizer(weights: list[torch.nn.Parameter]) -> Any:
            made = recipe.make_optimizer(weights)
            for each in made if isinstance(made, list | tuple) else [made]:
                for group in each.param_groups:
                    if group.get("lr") and boosted & set(map(id, group["params"])):
                        group["lr"] = group["lr"] * self.boost
            return made

        def evaluate(*batch: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
            loss, total = objective(model, *batch)
            losses.append(loss.item())
            return loss, self.gain * total if step == self.steps - 1 else total

        states, step = [snapshot(model)], 0
        every = math.ceil(self.steps * sum(map(torch.numel, states[0].values())) / _PATH_ENTRIES)
        # The model was drawn from `seed`, and the noise of training must not repeat that draw.
        with self.subject.running(seeding.derive(self.seed, count=1)[0]):
            builder = replace(recipe, make_optimizer=make_optimizer) if boosted else recipe
            setup, objective = builder.set_up(model, self.horizon), self.subject.objective
            limit, pass_length = recipe.max_grad_norm, recipe.steps_per_pass(len(x))
            loop = Loop(evaluate, model.parameters(), setup, limit, pass_length)
            interface = Interface(objective, x.dtype)
            batches = recipe.batches(Rows.of(x, y), self.seed, interface, x.device)
            for step, loss in enumerate(loop.losses(batches, self.steps), start=1):
                if not math.isfinite(loss):
                    raise FloatingPointError(f"the loss became {loss.item()}")
                if step % every == 0 and step < self.steps:
                    states += [] if self.measure else [snapshot(model)]
                    self._follow_guide(model, step // every)
        # Only the finished loop has called optimizer.eval(), which may change the weights.
        states.append(snapshot(model))
        self._follow_guide(model, -1)
        return states

    def _follow_guide(self, model: nn.Module, index: int) -> None:
        if self.guide:
            load(model, {name: path[index] for name, path in self.guide.items()})

    def _result(self, losses: list[float]) -> State:
        model = load(self.subject.model(self.seed + self.redrawn), self.initial or {})
        if self.partner:
            self.partner.relabel_dropout(model)
        states = self._train(model, losses) if self.steps else []
        if self.measure:
            with self.subject.running(seeding.derive(self.seed, count=2)[1]):
                states = [self.measure(model, self.sample.test_x.clone())]
        return {name: torch.stack([each[name].detach() for each in states]) for name in states[0]}

    def attempt(self) -> State | None:
        """The result, or None if the recipe breaks down, as it may at the extremes that we try."""
        try:
            with warnings.catch_warnings(action="ignore"):
                return self._result([])
        except FAILURES:
            return None

    def require(self) -> tuple[State, int]:
        """The result of a run that must not break down, and how often it evaluated the loss."""
        losses: list[float] = []
        try:
            path = self._result(losses)
        except FloatingPointError:
            path = {}
        except FAILURES as error:
            raise ValueError(
                "cannot audit a recipe whose training fails on float64 weights on the CPU, with "
                f"{type(error).__name__}: {error}"
            ) from error
        finite = path and all(values.isfinite().all() for values in path.values())
        if not finite or max(losses) > _DIVERGED * max(losses[0], 1):
            raise RuntimeError(
                f"training diverged: the loss grew {_DIVERGED}-fold or became NaN; lower the step "
                "size in make_optimizer"
            )
        return path, len(losses)
