"""Any learner, wrapped once, as a fitter."""

import inspect
from typing import Any

from torch import nn

from ..._tasks.sources import Source
from ..network import Network
from ..recipe import Recipe
from .base import Fitter
from .estimators import EstimatorFitter
from .functions import FunctionFitter
from .networks import NetworkFitter, RecipeFitter


def _takes_two(function: Any) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return sum(each.default is each.empty for each in parameters) == 2


def as_fitter(learner: Any, source: Source) -> Fitter:
    # A subclass with a call of its own must not be bypassed.
    call = type(learner).__call__
    if call is Recipe.__call__:
        return RecipeFitter(learner, source)
    if source.probe.table.reread:
        raise ValueError(
            "the Dataset's transform is random, and only a Recipe reads it anew at each step; "
            "for this learner, remove the transform"
        )
    if call is Network.__call__:
        return NetworkFitter(learner, source)
    if not callable(learner) and hasattr(learner, "fit") and hasattr(learner, "predict"):
        return EstimatorFitter(learner, source)
    if isinstance(learner, nn.Module) and not _takes_two(learner.forward):
        raise TypeError(
            "a module is not yet a learner; say how to train it, with "
            "fc.Recipe(make_model, make_optimizer)"
        )
    if isinstance(learner, type) or not callable(learner):
        raise TypeError(
            "learner must be a function (x, y) -> predict, a Recipe or a scikit-learn estimator, "
            f"not {learner!r:.80}"
        )
    return FunctionFitter(learner, source)
