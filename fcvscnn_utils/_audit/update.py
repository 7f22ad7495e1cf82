"""The update condition: a step from moved weights on moved data is the moved step."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import torch
from torch import nn

from . import samples
from .coupling import COARSEST, FAILS, HOLDS, Coupling
from .float64 import Widened
from .model import ModelCheck
from .partner import Partner
from .report import Finding, worst
from .runs import Run
from .subject import EPS, State, scaled

_SHORTEST_STEP = 1e-4  # Relative to the weights. Shorter steps lose too many digits.
_BRIEF = 3  # The steps of a probe that need not run to the end.


class UpdateCheck:
    """Trains the recipe in several settings, and holds runs on moved data against each."""

    def __init__(self, run: Run, moved: set[str]) -> None:
        self._subject = subject = run.subject
        assert run.initial is not None and subject.mode is not None
        needed = subject.mode.needed
        self._mode = subject.mode = Widened()  # A new one, to learn what training alone does.
        self._main = Coupling(run, path=run.require()[0])
        self._noisy = self._mode.draws_noise
        if not (needed or self._mode.needed):  # It doubles the cost of a step.
            subject.mode = None
        self._moved = [name for name in subject.trained if name in moved]
        matrices = [name for name in self._moved if run.initial[name].ndim > 1]
        self._watched = matrices or self._moved or subject.trained
        # Every matrix that moves must be seen clearly; if none trains, any one tensor will do.
        self._enough = all if self._moved else any
        if moved and not self._moved:
            subject.note("The first layer is not trained.")
        if not any(self._main.strides[name] for name in subject.trained):
            raise RuntimeError(
                f"training never moved the weights in {run.steps} steps, so the update cannot be "
                "judged; check the step size in make_optimizer, and that gradients are not zero"
            )
        self._large_step_run = self._with_large_steps()
        self._first_step = Coupling(replace(run, steps=1), tolerance=FAILS)
        self._check_penalty = ModelCheck(subject, self._penalty)

    def _penalty(self, model: nn.Module, x: torch.Tensor) -> State:
        """The penalty is compared by itself, so that a tiny coefficient cannot hide it."""
        assert self._subject.recipe.penalty is not None
        model(x)  # A penalty may read what the forward pass leaves behind.
        return {"the penalty": self._subject.recipe.penalty(model)}

    def _with_large_steps(self) -> Coupling:
        """The main run, with its step size raised if its steps drown in rounding."""
        best, watched = self._main, self._watched
        while best.run.boost < 1e20 and not self._enough(
            best.strides[name] >= _SHORTEST_STEP * (best.sizes[name] or 1) for name in watched
        ):
            run = replace(best.run, boost=30 * best.run.boost, boosted=tuple(watched), guide=None)
            try:
                larger = Coupling(run, path=run.require()[0])
            except (RuntimeError, ValueError):
                break
            if all(larger.strides[name] == best.strides[name] > 0 for name in watched):
                break
            best = larger
        if self._moved and (still := [name for name in watched if not best.strides[name]]):
            raise RuntimeError(
                f"training never moved {still[0]} in {best.run.steps} steps, so its update cannot "
                "be judged; if it is meant to stay fixed, set requires_grad to False in make_model"
            )
        if best is not self._main:
            self._subject.note("A larger step size was also run, to lift steps clear of rounding.")
        return best

    @cached_property
    def _extremes(self) -> list[tuple[Coupling, int | None]]:
        """Settings that wake up clipping and thresholds, and how many partners each is run with."""
        run, state = replace(self._large_step_run.run, guide=None), self._subject.generic_state(0.3)
        brief = min(run.steps, _BRIEF)

        def rescaled(weights: float) -> Run:
            sample = run.sample._replace(x=run.sample.x / weights)
            return replace(run, initial=scaled(state, self._moved, weights), sample=sample)

        on_sparse, on_large = replace(run, sample=samples.sparse(self._subject)), rescaled(1e4)
        large = [scaled(state, self._subject.trained, factor) for factor in (30, -30)]
        settings: list[tuple[str, Run, int | None]] = [
            ("on sparse inputs", replace(on_sparse, steps=brief), None),
            ("at huge weights", replace(on_large, steps=brief), None),
            ("at tiny weights", replace(rescaled(1e-4), steps=brief), 2),
            *(("at large weights", replace(run, initial=each, steps=brief), 2) for each in large),
            ("with huge gradients", replace(run, initial=state, gain=1e8, steps=1), None),
            ("with tiny gradients", replace(run, initial=state, gain=1e-8, steps=1), 2),
        ]
        if run.steps > brief:  # A threshold may be applied only now and then, or late.
            settings += [
                ("on sparse inputs", on_sparse, 1),
                ("at huge weights, ending in a huge gradient", replace(on_large, gain=1e12), 1),
            ]
        return [
            (Coupling(replace(setting, seed=seed), when, FAILS), count)
            for seed, (when, setting, count) in enumerate(settings, start=run.seed)
        ]

    @cached_property
    def _repeats(self) -> bool:
        return self._main.is_repeated_by(self._main.run)

    def _whole_run(self, coupling: Coupling, partner: Partner) -> Finding:
        findings, errors = coupling.compare(partner)
        found = worst(*(findings[name] for name in [*self._watched, *findings]))
        if found.verdict != "holds" or coupling is not self._large_step_run:
            return found
        coarse = [errors[name] / (coupling.strides[name] or math.nan) for name in self._watched]
        if not self._repeats:
            detail = "two runs with the same seed differ; draw noise from torch's global generator"
        elif not self._enough(each <= COARSEST for each in coarse):
            detail = f"rounding alone changes the step by ≈ {max(coarse):.1e} of itself"
        else:
            return found
        return replace(found, verdict="inconclusive", detail=detail)

    def _findings(self, partners: list[Partner]) -> Iterator[Finding]:
        # Most failures show in the first step, which then spares the whole runs.
        if (found := self._first_step.probe(partners[0], quiet=True)).verdict == "fails":
            yield found
        for coupling in dict.fromkeys([self._large_step_run, self._main]):
            yield from (self._whole_run(coupling, partner) for partner in partners)
        for coupling, count in self._extremes:
            yield from map(coupling.probe, partners[:count])

    def __call__(self, partners: list[Partner]) -> Finding:
        found = Finding("not tested")
        for each in self._findings(partners):
            if (found := worst(found, each)).verdict == "fails":
                break
        if found.verdict == "holds":
            penalized = self._moved and self._subject.recipe.penalty
            return worst(found, self._check_penalty(partners)[0]) if penalized else found
        if self._mode.eps > EPS and found.size < HOLDS * self._mode.eps:
            found = replace(found, verdict="inconclusive")
            return found.because("training computes in lower precision")
        if self._noisy:
            return found.because("training draws noise, which the audit cannot move with the data")
        return found
