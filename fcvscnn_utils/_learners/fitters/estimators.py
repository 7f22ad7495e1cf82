"""A scikit-learn estimator, on the reader's own rows."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ..._core import seeding, settings
from ..._tasks.rows import Rows
from ..._tasks.sources import Draw, Source
from .base import Fitter, Outputs, Predict, as_outputs, checked, fit_or_constant

# These settings decide how an estimator runs, and not what it learns.
NO_SETTINGS = {"n_jobs", "nthread", "pre_dispatch", "verbose", "verbosity", "cache_size", "memory"}


def _own(rows: Rows) -> Any:
    return rows.table.own(rows.ids)


def _flat(rows: Rows) -> np.ndarray:
    return rows.table.array(rows.ids).reshape(len(rows), -1)


class EstimatorFitter(Fitter):
    """A classifier gets the reader's labels. Any other estimator gets those of a function."""

    def __init__(self, learner: Any, source: Source) -> None:
        from sklearn.base import BaseEstimator, is_classifier, is_regressor  # Slow to import.

        super().__init__(learner, source)
        is_known = isinstance(learner, BaseEstimator)
        self._is_classifier = is_known and is_classifier(learner)
        self.threshold = (
            0.0 if self._is_classifier or (is_known and is_regressor(learner)) else None
        )
        self._labels = np.array(source.classes)
        if (kind := self._labels.dtype.kind) == "O" or (kind == "f" and (self._labels % 1).any()):
            # scikit-learn takes no fractions or dates for classes.
            self._labels = np.arange(len(self._labels))
        self._settings = settings.plain(getattr(learner, "get_params", dict)())
        votes = [v for name, v in self._settings.items() if name.endswith("n_neighbors")]
        self.least_size = max((each for each in votes if isinstance(each, int)), default=1)

    def description(self) -> settings.Description:
        ignored = tuple(k for k in self._settings if k.rpartition("__")[2] in NO_SETTINGS)
        return settings.Description(type(self.learner).__name__, self._settings, {}, ignored)

    def outputs(self, draws: Sequence[Draw]) -> Iterator[Outputs]:
        for draw in draws:
            with seeding.seeded_globals(draw.learner_seed):
                predict = fit_or_constant(self._fit, draw.train)
                found = predict(draw.train), predict(draw.test)
            yield found

    def _fit(self, sample: Rows) -> Predict:
        values = sample.table.values
        is_table = len(getattr(values, "shape", ())) == 2
        is_square = is_table and values.shape[0] == values.shape[1]
        if is_square and "precomputed" in self._settings.values():
            # A kernel has a column for each example, and only the sample's may be used.
            return self._fit_on(lambda rows: _flat(rows)[:, sample.ids], sample)
        if sample.table.numbers is None:
            return self._fit_on(_own, sample)
        # Many estimators refuse a sparse table, and most refuse images or a lone column.
        refusals = (ValueError, LookupError, AttributeError, RuntimeError) * (not is_table)
        with suppress(TypeError, *refusals):
            if is_table or self._is_classifier:
                return self._fit_on(_own, sample)
        return self._fit_on(_flat, sample)

    def _fit_on(self, inputs: Callable[[Rows], Any], sample: Rows) -> Predict:
        from sklearn.base import clone

        model = clone(self.learner, safe=False)
        if not self._is_classifier:
            model.fit(inputs(sample), sample.labels().long().numpy())
            return lambda rows: checked(model.predict(inputs(rows)), len(rows))

        y = self._labels[sample.y]
        model.fit(inputs(sample), y)
        has_minus_one = -1 in self._labels.tolist() and -1 in y
        if has_minus_one and -1 not in list(getattr(model, "classes_", [-1])):
            raise ValueError(
                "the estimator takes the label -1 to mean 'unlabeled', but a task counts it as a "
                "class, and would test on it. Drop the unlabeled rows or, if -1 is a class, "
                "give it another label"
            )
        numbers = {label: number for number, label in enumerate(self._labels.tolist())}

        def predict(rows: Rows) -> np.ndarray:
            answers = np.asarray(model.predict(inputs(rows))).reshape(len(rows))
            which, distinct = pd.factorize(answers, use_na_sentinel=False)
            meant = np.array([numbers.get(answer, np.nan) for answer in distinct.tolist()])
            return as_outputs(meant[which], len(numbers))

        return predict
