"""The conclusion itself: training on moved data gives the same predictions at moved inputs."""

import math
from dataclasses import replace
from functools import cache, cached_property

import numpy as np
import torch
from scipy import stats
from torch import nn

from .._core import seeding
from .._core.groups import Element
from . import samples
from .coupling import FAILS, Coupling
from .partner import Partner
from .report import Finding, worst
from .runs import Run
from .subject import State

_FEWEST_RUNS = 20
# Independent runs are many, so they stop after about this many evaluations of the loss.
_EVALUATIONS = 30
# Inputs with more coordinates than this get a third as many.
_SMALL_INPUT = 64
_STATISTICS = ("margin", "margin on one half", "margin on the other half", "mean", "spread")
_PREDICTIONS = "the trained output"


@torch.no_grad()
def _predict(model: nn.Module, x: torch.Tensor) -> State:
    return {_PREDICTIONS: model.eval()(x)}


def _summary(output: torch.Tensor, signs: torch.Tensor, rng: np.random.Generator) -> np.ndarray:
    """Statistics of one run's predictions, blurred so that rounding cannot order two equal runs."""
    columns = output.reshape(len(signs), -1)
    score = columns[:, 0] if columns.shape[1] == 1 else columns[:, 1:].mean(1) - columns[:, 0]
    # In the sparse sample, the two halves are the axis task and the pair task.
    margins = (score * signs).view(-1, 2, 2).mean(dim=(0, 2))
    values = torch.stack([margins.mean(), *margins, score.mean(), score.std()]).numpy()
    return values + 1e-6 * columns.abs().mean().item() * rng.standard_normal(len(values))


class ConclusionCheck:
    """`run` is on Gaussian inputs, and evaluates the loss `cost` times a step."""

    def __init__(self, run: Run, cost: int, false_alarm: float) -> None:
        self._run, self._cost = replace(run, measure=_predict), cost
        sparse = replace(self._run, sample=samples.sparse(run.subject))
        self._runs = {"on Gaussian inputs": self._run, "on sparse inputs": sparse}
        self._level = false_alarm / (len(self._runs) * len(_STATISTICS))
        # Enough that a clean separation of the two sets of runs is far beyond chance.
        self.count = max(_FEWEST_RUNS, math.ceil(-math.log2(self._level)))
        self._coupling, self._summaries = cache(self._couple), cache(self._summarize)

    def _couple(self, when: str, guided: bool) -> Coupling:
        run = self._runs[when]
        guide = replace(run, measure=None).attempt() if guided else None
        # Over a whole run rounding grows erratically, so only a wide gap counts.
        return Coupling(replace(run, guide=guide), when, FAILS)

    def _coupled(self, partner: Partner) -> Finding:
        """Two runs of the full length, held together only if rounding alone would part them."""
        findings = []
        for when in self._runs:
            found = self._coupling(when, False).probe(partner, quiet=True)
            tested = found.verdict != "not tested"
            findings.append(found if tested else self._coupling(when, True).probe(partner))
        if findings[0].verdict == "not tested":  # Sparse inputs alone are too special.
            findings[0] = Finding("inconclusive", detail="no whole run could be told from rounding")
        return worst(*findings)

    @cached_property
    def steps(self) -> int:
        """The length of an independent run.

        Coupled runs see every step, and leave only the initialization to test. But they share what
        the model drew and keeps outside its tensors, so if that ever matters, these go on too.
        """
        run, reference = self._run, self._coupling("on Gaussian inputs", False)
        evaluations = _EVALUATIONS // (1 if run.sample.x[0].numel() <= _SMALL_INPUT else 3)
        brief = max(evaluations // self._cost, 2)
        if brief < run.steps and reference.is_repeated_by(replace(run, redrawn=True)):
            return brief
        return run.steps

    def _summarize(self, when: str, g: Element | None) -> np.ndarray:
        run, rows = replace(self._runs[when], steps=self.steps, initial=None), []
        sample = run.sample.mapped(g.move) if g else run.sample
        for seed in seeding.derive(run.seed, 2, int(g is not None), count=self.count):
            rng = seeding.generator(seed)
            # If rounding steers training, it should do so at random on both sides.
            result = replace(run, sample=sample, seed=seed).jittered(rng).attempt()
            lost = np.full(len(_STATISTICS), math.nan)
            rows.append(_summary(result[_PREDICTIONS], sample.signs, rng) if result else lost)
        return np.array(rows)

    def _independent(self, partner: Partner) -> Finding:
        """An exact rank test of runs on the data against other runs on moved data."""
        findings = []
        for when, run in self._runs.items():
            if np.isnan(self._summaries(when, None)).all():
                run.subject.note(f"Not compared: {when}, every independent run breaks down.")
                continue
            both = np.concatenate([self._summaries(when, g) for g in (None, partner.g)])
            # The test needs ranks without ties, so those are broken at random. NaN ranks last.
            order = seeding.generator(run.seed).permutation(len(both))
            ranks = both[order].argsort(axis=0, kind="stable").argsort(axis=0)[order.argsort()]
            sides = ranks[: self.count], ranks[self.count :]
            chances = np.asarray(stats.mannwhitneyu(*sides, method="exact").pvalue)
            z, limit = (float(stats.norm.isf(p / 2)) for p in (chances.min(), self._level))
            if chances.min() > self._level:
                findings.append(Finding("holds", z, limit))
                continue
            detail = (
                f"{when}, independent runs differ in their {_STATISTICS[chances.argmin()]} "
                f"by ≈ {z:.1f} standard errors; chance explains {limit:.1f}"
            )
            findings.append(Finding("fails", z, limit, detail))
        return worst(*findings) if findings else Finding("inconclusive", detail="no run finished")

    def __call__(self, partner: Partner) -> dict[str, Finding]:
        return {"coupled": self._coupled(partner), "independent": self._independent(partner)}
