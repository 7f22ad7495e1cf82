"""Coupled runs, and telling a real gap between them from rounding."""

import math
from dataclasses import replace
from functools import cached_property

import torch

from .._core import seeding
from .partner import Partner
from .report import Finding, Verdict, worst
from .runs import Run
from .subject import EPS, State

# A gap holds up to HOLDS times the rounding error and fails beyond FAILS times it.
HOLDS, FAILS = 30, 1000
# Above this relative rounding error, a gap worth knowing about could hide under it.
COARSEST = 1e-7
Norms = dict[str, float]


def _longest(steps: torch.Tensor) -> float:
    return steps.reshape(len(steps), -1).norm(dim=1).max().nan_to_num(math.inf, math.inf).item()


def _gaps(path: State | None, expected: State) -> Norms:
    """For each tensor, the largest distance between two paths."""
    return {n: _longest(path[n] - expected[n]) if path else math.inf for n in expected}


class Coupling:
    """A reference run, against which runs from moved weights on moved data are held.

    A gap holds up to `tolerance` times the rounding error. `when` names the setting in the report.
    """

    def __init__(
        self, run: Run, when: str = "", tolerance: int = HOLDS, path: State | None = None
    ) -> None:
        self.path = path or run.attempt() or {}
        self.run = run if run.measure else replace(run, guide=self.path)
        self._when, self._tolerance = when and f"{when}, ", tolerance
        self.sizes = {name: _longest(values) for name, values in self.path.items()}
        self.strides = self.sizes
        if not run.measure:
            self.strides = {name: _longest(v.diff(dim=0)) for name, v in self.path.items()}
        self._last_bits = {name: EPS * size for name, size in self.sizes.items()}

    def _with_rounding(self, errors: Norms, run: Run, path: State) -> Norms:
        """`errors`, raised to how far the last bits of its inputs move a run from its `path`."""
        controls = (run.jittered(rng).attempt() for rng in seeding.generator(run.seed).spawn(2))
        gaps = [errors, *(_gaps(control, path) for control in controls)]
        return {name: max(each[name] for each in gaps) for name in errors}

    @cached_property
    def _errors(self) -> Norms:
        return self._with_rounding(self._last_bits, self.run, self.path)

    def _explains(self, errors: Norms, gaps: Norms) -> bool:
        return all(gaps[name] <= self._tolerance * errors[name] for name in gaps)

    def is_repeated_by(self, run: Run) -> bool:
        return self._explains(self._last_bits, _gaps(run.attempt(), self.path))

    def compare(self, partner: Partner) -> tuple[dict[str, Finding], Norms]:
        """A finding for each tensor, and the rounding error that its gap was held against."""
        run = self.run.moved(partner)
        reached = run.attempt()
        gaps = _gaps(reached, self.path if run.measure else run.guide or {})
        # Control runs can only excuse a gap, so they are made only for one that needs an excuse.
        errors = self._last_bits if self._explains(self._last_bits, gaps) else self._errors
        if reached and max(gaps.values()) < math.inf and not self._explains(errors, gaps):
            # Rounding leaves a zero alone, but not the sum that a rotation makes of it.
            errors = self._with_rounding(errors, run, reached)
        return {name: self._judge(name, gaps[name], errors[name]) for name in gaps}, errors

    def _judge(self, name: str, gap: float, error: float) -> Finding:
        scale = self.strides[name] or gap or 1.0
        size, limit = gap / scale, self._tolerance * error / scale
        if gap <= self._tolerance * error:
            return Finding("holds", size, limit)
        of = "size" if self.run.measure else "step"
        detail = f"{name} is off by ≈ {size:.1e} of its {of}; rounding explains ≈ {limit:.1e}"
        verdict: Verdict = "fails" if gap > FAILS * error else "inconclusive"
        return Finding(verdict, size, limit, self._when + detail)

    def probe(self, partner: Partner, *, quiet: bool = False) -> Finding:
        """The worst finding among the tensors that rounding does not decide, if there are any."""
        findings, errors = self.compare(partner) if self.path else ({}, {})
        scales = {name: max(self.strides[name], self.sizes[name]) for name in findings}
        clear = [name for name in findings if errors[name] <= COARSEST * scales[name] < math.inf]
        if not quiet and not (clear and partner.moves.keys() & findings.keys() <= set(clear)):
            self.run.subject.note(
                f"Not compared: {self._when}the recipe breaks down or rounding decides the result."
            )
        return worst(Finding("not tested"), *(findings[name] for name in clear))
