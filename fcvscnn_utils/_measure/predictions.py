"""From a learner's outputs to the classes that they mean."""

from collections.abc import Sequence

import numpy as np

from .._core.protocols import Trial
from .._tasks.rows import Rows

# What an answer that names no class counts as. It is always wrong.
NO_CLASS = -1


def predicted(outputs: np.ndarray, sample: Rows, threshold: float) -> np.ndarray:
    """The class number for each row of `outputs`, from a learner that trained on `sample`."""
    every, columns = np.arange(len(sample.classes)), outputs.shape[1]
    if columns > 1:
        # A learner need not know of the classes that its sample lacks.
        for known in (every, np.unique(sample.y), every[: sample.y.max() + 1]):
            if len(known) == columns:
                return known[outputs.argmax(axis=1)]
        raise ValueError(
            f"predictions must have shape ({len(outputs)},), or a column for each of the "
            f"{len(every)} classes, not {outputs.shape}"
        )
    values = outputs[:, 0]
    answered = ~np.isnan(values)
    if len(every) > 2 and not np.isin(values[answered], every).all():
        raise ValueError(
            f"with {len(every)} classes, predictions must be a column for each class, or the class "
            f"numbers 0 to {every[-1]}, not values such as {np.unique(values).tolist()!r:.80}"
        )
    return np.where(answered, values if len(every) > 2 else values >= threshold, NO_CLASS)


def _range(trials: Sequence[Trial]) -> tuple[float, float]:
    ends = [end for trial in trials for end in trial.score_range or ()]
    return min(ends, default=0), max(ends, default=0)


def settled(trials: Sequence[Trial]) -> list[Trial]:
    """One learner's trials. Its scores are probabilities if all of them, ever, lie in [0, 1]."""
    low, high = _range(trials)
    are_signed = low < 0 or high > 1
    return [t._replace(**t.if_signed) if are_signed and t.if_signed else t for t in trials]


def check_scores(trials: Sequence[Trial]) -> None:
    """Refuse scores that vary, but are neither signed nor probabilities."""
    low, high = _range(trials)
    ranks = any(t.score_range and np.ptp(t.score_range) and t.train_error for t in settled(trials))
    if ranks and (low < 0 >= high or low >= 0 and high > 1):
        raise ValueError(
            f"all scores lie between {low:.3g} and {high:.3g}, so they are neither signed nor "
            "probabilities. Are they log-probabilities, or other labels than ±1? Return a boolean, "
            "or a column for each class"
        )
