"""Training by a recipe's own loop, and coupled runs on moved data."""

import math
import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch

from .._core import seeding
from .._learners.loop import Loop
from .._learners.probing import Interface
from .._tasks.rows import Rows
from .partner import Partner
from .report import Finding, worst
from .rounding import COARSEST_FLOOR, EPS, HOLDS, jitter, judge
from .samples import Sample
from .subject import FAILURES, State, Subject, load, snapshot

PREDICTIONS = "the trained output"
# A path holds about this many numbers at most: every state of a small model, fewer of a large one.
_PATH_ENTRIES = 2**23


@dataclass(frozen=True)
class Outcome:
    # The states that were passed through, stacked, or for a free run only the predictions.
    path: State
    losses: list[float]


@dataclass(frozen=True)
class Run:
    """The first `steps` of training, with schedules laid out for `horizon` steps."""

    subject: Subject
    sample: Sample
    seed: int
    steps: int
    horizon: int
    start: State | None = None
    free: bool = False
    # The path of weights that a free run is put back on after each step, if rounding steers it.
    rails: State | None = None
    # Whether a free run predicts in training mode, where BatchNorm cancels the bias before it.
    predicts_in_training: bool = False
    gain: float = 1.0  # Multiplies the loss in the last step.
    boost: float = 1.0  # Multiplies the step size of the `boosted` weights.
    boosted: tuple[str, ...] = ()
    partner: Partner | None = None

    def moved(self, partner: Partner) -> "Run":
        assert self.start is not None
        sample = self.sample.moved(partner.g)
        rails = partner(self.rails) if self.rails else None
        return replace(self, sample=sample, start=partner(self.start), rails=rails, partner=partner)

    def train(self, guide: State | None = None) -> Outcome:
        """With a `guide`, each step begins on that path, so that chaos cannot inflate rounding.

        The optimizer's memory is its own throughout.
        """
        model, losses = load(self.subject.model(self.seed), self.start or {}), list[float]()
        if self.partner:
            self.partner.relabel_dropout(model)
        recipe, (x, y, fresh, _) = self.subject.recipe, self.sample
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
        guide = self.rails if self.free else guide
        every = math.ceil(self.horizon * sum(map(torch.numel, states[0].values())) / _PATH_ENTRIES)
        # The model was drawn from `seed`, and the noise of training must not repeat that draw.
        with self.subject.running(seeding.derive(self.seed, count=1)[0]):
            builder = replace(recipe, make_optimizer=make_optimizer) if boosted else recipe
            setup, objective = builder.set_up(model, self.horizon), self.subject.objective
            limit, pass_length = recipe.max_grad_norm, recipe.steps_per_pass(len(x))
            loop = Loop(evaluate, model.parameters(), setup, limit, pass_length)
            interface = Interface(objective, x.dtype)
            batches = recipe.batches(Rows.of(x, y), self.seed, interface, x.device)
            for step, loss in enumerate(loop.losses(batches, self.steps), start=1):
                if not loss.isfinite():
                    raise FloatingPointError(f"the loss became {loss.item()}")
                if (guide or not self.free) and step % every == 0 and step < self.steps:
                    states.append(snapshot(model))
                    if guide:
                        load(model, {name: path[len(states) - 1] for name, path in guide.items()})
            if self.free:
                with torch.no_grad():
                    output = model.train(self.predicts_in_training)(fresh.clone())
                return Outcome({PREDICTIONS: output.detach()[None]}, losses)
        states.append(snapshot(model))
        return Outcome({n: torch.stack([state[n] for state in states]) for n in states[0]}, losses)

    def attempt(self, guide: State | None = None) -> State | None:
        """The path, or None if training breaks down, as it may at the extremes that we try."""
        try:
            with warnings.catch_warnings(action="ignore"):
                return self.train(guide).path
        except FAILURES:
            return None


def _longest(steps: torch.Tensor) -> float:
    return steps.reshape(len(steps), -1).norm(dim=1).max().nan_to_num(math.inf, math.inf).item()


def gaps(path: State | None, expected: State) -> dict[str, float]:
    """For each tensor, the largest distance between two paths."""
    return {n: _longest(path[n] - expected[n]) if path else math.inf for n in expected}


class Coupling:
    """A reference run, against which runs from moved weights on moved data are held."""

    def __init__(self, run: Run, path: State, when: str = "") -> None:
        self.run, self.path, self.when = run, path, when
        self.sizes = {name: _longest(values) for name, values in path.items()}
        self.strides = (
            self.sizes if run.free else {name: _longest(v.diff(dim=0)) for name, v in path.items()}
        )

    def _noise(self, run: Run, guide: State, path: State) -> dict[str, float]:
        """How far the last bits of the data and the weights move a run from its `path`."""
        assert run.start is not None
        floors = {name: EPS * size for name, size in self.sizes.items()}
        for rng in seeding.generator(run.seed).spawn(2):
            near, start = ({n: jitter(v, rng) for n, v in s.items()} for s in (guide, run.start))
            sample = run.sample._replace(x=jitter(run.sample.x, rng))
            rails = {n: jitter(v, rng) for n, v in run.rails.items()} if run.rails else None
            found = gaps(replace(run, sample=sample, start=start, rails=rails).attempt(near), path)
            floors = {name: max(floor, found[name]) for name, floor in floors.items()}
        return floors

    @cached_property
    def floors(self) -> dict[str, float]:
        return self._noise(self.run, self.path, self.path)

    def gaps(self, partner: Partner) -> tuple[dict[str, float], dict[str, float]]:
        """The gaps, and the floors that they should be held against."""
        run = self.run.moved(partner)
        expected = self.path if run.free else partner(self.path)
        reached = run.attempt(expected)
        found, floors = gaps(reached, expected), self.floors
        if reached and any(found[name] > HOLDS * floors[name] for name in found):
            # Rounding leaves a zero alone, but not the sum that a rotation makes of it.
            theirs = self._noise(run, expected, reached)
            floors = {name: max(floor, theirs[name]) for name, floor in floors.items()}
        return found, floors

    def is_clear(self, name: str, floors: dict[str, float]) -> bool:
        return floors[name] <= COARSEST_FLOOR * max(self.strides[name], self.sizes[name]) < math.inf

    def judge(self, found: dict[str, float], floors: dict[str, float], names: Any) -> Finding:
        of = "its size" if self.run.free else "its step"
        return worst(
            *(
                judge(
                    found[name], floors[name], self.strides[name], f"{self.when}{name} is off", of
                )
                for name in names
            )
        )
