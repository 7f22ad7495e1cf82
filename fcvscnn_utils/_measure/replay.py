"""Run stored trials again, so that a sweep never takes another learner's rows for its own."""

from dataclasses import replace
from itertools import zip_longest

from .._core.protocols import Trial
from . import fingerprints
from .store import Store
from .trials import Batch

# Labels say less than scores, so replays go on until this many mistakes have been repeated.
TELLING_MISTAKES, MOST_ROUNDS = 20, 8


def verify(store: Store, job: Batch, *, train: bool) -> None:
    """Check a trial of every stored size: its data and, if `train`, its predictions."""
    by_size: dict[int, list[Trial]] = {}
    trials = store.contents.trials_of(job.series)
    for trial in sorted(trials, key=lambda trial: (trial.n, -trial.test_error)):
        if trial.fingerprint:
            by_size.setdefault(trial.n, []).append(trial)
    if trials and not by_size:
        raise store.refusal("a learner that it no longer says enough of")

    mistakes = 0.0
    for round_of_sizes in list(zip_longest(*by_size.values()))[:MOST_ROUNDS]:
        for old in filter(None, round_of_sizes):
            _verify_trial(store, job, old, train)
            mistakes += old.test_error * job.test_size
        if mistakes >= TELLING_MISTAKES or not train:
            break


def _verify_trial(store: Store, job: Batch, old: Trial, train: bool) -> None:
    assert old.fingerprint
    job = replace(job, n=old.n, trials=old.fingerprint["batch"])
    data = fingerprints.of(job.draws()[0])
    if not all(fingerprints.agree(old.fingerprint, data, name) for name in data):
        raise store.refusal(f"another task: its sample of {old.n} is not this task's")
    if not train:
        return
    new = next(job())
    errors = [new.test_error, *([new.if_signed["test_error"]] if new.if_signed else [])]
    same_error = min(abs(error - old.test_error) for error in errors) < 1.5 / job.test_size
    if not (same_error and fingerprints.agree(old.fingerprint, new.fingerprint or {}, "outputs")):
        raise store.refusal(
            f"another learner: trial {old.trial} at n = {old.n}, run again, gave other "
            f"predictions (test error {new.test_error:.4f}, stored {old.test_error:.4f})",
            ". If the learner is the same, and only its rounding or its own random generator "
            "differs, pass replay=False",
        )
    # Older files do not say whether the scores were signed.
    store.contents.trials[old.series, old.n, old.trial] = old._replace(score_range=new.score_range)
