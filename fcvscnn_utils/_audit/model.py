"""The model condition: moved weights on moved inputs give the same output, and the same penalty."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache, partial

import torch
from torch import nn

from .._core import seeding
from . import samples
from .coupling import Coupling
from .float64 import Widened, in_float64
from .partner import Partner
from .report import Finding, worst
from .runs import Measure, Run
from .subject import FAILURES, State, Subject, distance, load, scaled, snapshot

_ROWS = 32
# Far above any rounding of a model that is reproducible at all.
_SURE_GAP = 1e-5


def _probes(subject: Subject, measure: Measure, moved: frozenset[str]) -> list[Coupling]:
    """Extremes wake up what is usually idle, such as clipping. Each has a new draw of the model."""
    x, every = subject.gaussian(_ROWS, stream=2), subject.trainable
    binary, moved = samples.binary(subject, _ROWS), moved & every
    settings = [
        ("", (), 1.0, x, False),
        ("in training mode", (), 1, x, True),
        ("on inputs of zeros and ones", (), 1, binary, False),
        ("in training mode, on inputs of zeros and ones", (), 1, binary, True),
        ("on a single input", (), 1, x[:1], False),
        ("on a large batch", (), 1, subject.gaussian(2**14 // x[0].numel() + 1), False),
        ("on tiny inputs", (), 1, 1e-3 * x, False),
        ("on large inputs", (), 1, 30 * x, False),
        ("at tiny weights on huge inputs", moved, 1e-5, 1e5 * x, False),
        ("in training mode, at tiny weights on huge inputs", moved, 1e-5, 1e5 * x, True),
        ("at huge weights", moved, 1e5, 1e-5 * x, False),
        ("in training mode, at huge weights", moved, 1e5, 1e-5 * x, True),
        ("at large weights", every, 10, x, False),
        ("in training mode, at large weights", every, 300, x, True),
    ]
    no_examples = samples.gaussian(subject, 0)

    def probe(when: str, seed: int, state: State, inputs: torch.Tensor, training: bool) -> Coupling:
        def in_mode(model: nn.Module, x: torch.Tensor) -> State:
            return measure(model.train(training), x)

        sample = no_examples._replace(test_x=inputs)
        return Coupling(Run(subject, sample, seed, initial=state, measure=in_mode), when)

    probes = []
    for seed, (when, names, factor, inputs, training) in enumerate(settings, start=subject.seed):
        state = subject.generic_state(0.3, seed)
        for sign in (1, -1) if names is every else (1,):  # A gate may open on one side only.
            probes.append(probe(when, seed, scaled(state, names, sign * factor), inputs, training))
    return [*probes, probe("at initialization", subject.seed, subject.generic_state(0), x, True)]


class ModelCheck:
    """Whether what is measured on a model, such as its output, is the same for its partners."""

    def __init__(self, subject: Subject, measure: Measure) -> None:
        self._probes = cache(partial(_probes, subject, measure))

    def __call__(self, partners: Iterable[Partner]) -> tuple[Finding, list[Partner]]:
        """Stops at the first partner that fails, since the next may be slow to find."""
        findings, tried = [], []
        for partner in partners:
            for index, probe in enumerate(self._probes(frozenset(partner.moves))):
                findings.append(found := probe.probe(partner))
                if found.verdict == "fails":
                    return found, []
                if found.verdict == "not tested" and index < 2:  # The two that are no extremes.
                    return Finding("inconclusive", detail="it is not reproducible to rounding"), []
            tried.append(partner)
        return worst(*findings), tried


def check_every_draw(
    subject: Subject, groups: dict[str, list[Partner]], draws: int
) -> dict[str, Finding]:
    """The groups that fail on some draw: make_model may build another kind now and then."""
    failed, x = {}, subject.gaussian(4, stream=3)
    with torch.no_grad():
        for index, seed in enumerate(seeding.derive(subject.seed, 3, count=draws * bool(groups))):
            model = subject.model(seed).eval()
            state = snapshot(model)
            with subject.running(seed):
                expected = model(x.clone())
            for name, partners in groups.items():
                partner = partners[index % len(partners)]
                moved_model, moved_x = load(model, partner(state)), partner.g.move(x)
                with subject.running(seed):
                    gap = distance(moved_model(moved_x), expected)
                if gap > _SURE_GAP * max(expected.norm().item(), _SURE_GAP):
                    failed[name] = Finding("fails", detail="the output of some draws changes")
    return failed


def check_precision(subject: Subject) -> Finding:
    """What holds in float64 says nothing of a model that does something else in float32."""
    state, x = subject.generic_state(0.3), subject.gaussian(_ROWS)
    wide, narrow = (load(subject.model(), state).eval() for _ in range(2))
    with suppress(*FAILURES), torch.no_grad():
        with in_float64(subject.seed), Widened() as mode:
            expected = wide(x.clone())
        gap = distance(narrow.float()(x.float()), expected)
        if gap > 0.05 * expected.norm() and not mode.draws_noise:
            return Finding("inconclusive", detail="the output in float32 is not that in float64")
    return Finding("holds")


def explained(found: Finding) -> Finding:
    """A finding on the model's output, with its likely cause if the plainest probes failed."""
    if found.detail.startswith("in training mode, the"):
        return found.because("noise is moved with the data only in nn.Dropout")
    if found.detail.startswith("the output"):
        return found.because("no weights were found that undo the map")
    return found
