"""Search for the examples that a learner needs, on one task or at each dimension."""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any

import pandas as pd

from .._core import checks, doubts
from .._core.doubts import doubt
from .._core.progress import progress
from .._core.protocols import Task
from .._learners.estimator import Estimator
from .._learners.network import Network
from .._tasks.data import DataTask
from .complexity import FIRST_SIZE, SampleComplexity, Scan
from .curves import whole_numbers
from .power_law import Scaling
from .store import Address, stored_dims
from .sweep import Sweep, check_trials
from .trials import TEST_SIZE

TRIALS, MAX_N, LOOK_AHEAD = 32, 30_000, 8


@dataclass(frozen=True)
class Search:
    """The arguments of `sample_complexity`."""

    learner: Any
    task: Task
    eps: float
    seed: int
    _: KW_ONLY
    trials: int = TRIALS
    min_n: int | None = None
    max_n: int = MAX_N
    look_ahead: int = LOOK_AHEAD
    test_size: int = TEST_SIZE
    executor: Executor | None = None

    def _sweep(self) -> Sweep:
        max_n = checks.integer("max_n", self.max_n)
        return Sweep(self.learner, self.task, max_n, self.seed, self.test_size, self.executor)

    def verify(self, store: Address, replay: bool, d: int) -> None:
        with self._sweep().running(store, replay, d):
            pass

    def run(self, store: Address | None, replay: bool, d: int | None = None) -> SampleComplexity:
        sweep, max_n = self._sweep(), self.max_n
        eps = checks.number("eps", self.eps, 0, 1 - 1 / sweep.source.classes)
        if isinstance(data := sweep.source.task, DataTask) and eps >= data.majority_error:
            doubt(
                f"always predicting the commonest class errs {data.majority_error:.3f}, so eps = "
                f"{eps:g} can be reached without learning from the inputs"
            )
        trials = max(checks.integer("trials", self.trials, least=8), math.ceil(4 / eps))
        check_trials(trials, f"a search with trials = {self.trials:,} and eps = {eps:g}")
        look_ahead = checks.integer("look_ahead", self.look_ahead, least=2)
        least = sweep.learner.least_size if isinstance(sweep.learner, Estimator) else 1
        min_n = least if self.min_n is None else checks.integer("min_n", self.min_n)
        rows = sweep.source.train_rows or math.inf
        limit_name = "max_n" if max_n <= rows else "the end of the data, n"
        max_n = int(min(max_n, rows))
        if min_n > max_n:
            raise ValueError(f"min_n = {min_n} lies beyond {limit_name} = {max_n}")

        scan = Scan(eps, trials, look_ahead, min_n, max_n)
        with (
            progress("sample complexity", None, "trial") as advance,
            sweep.running(store, replay, d),
        ):
            while step := scan.next_step(sweep.curve()):
                n, count = step
                try:
                    sweep.measure([n], count, advance)
                except Exception as error:
                    if n <= FIRST_SIZE:
                        error.add_note("If the learner needs more examples than that, set min_n.")
                    raise
            return scan.result(sweep.curve(), limit_name)


@doubts.collected()
def sample_complexity(
    learner: Any,
    task: Task,
    eps: float = 0.25,
    seed: int = 0,
    *,
    trials: int = TRIALS,
    min_n: int | None = None,
    max_n: int = MAX_N,
    look_ahead: int = LOOK_AHEAD,
    test_size: int = TEST_SIZE,
    executor: Executor | None = None,
    store: Address | None = None,
    replay: bool = True,
) -> SampleComplexity:
    r"""Search for the size from which on a learner's mean error stays at most ``eps``.

    Sizes grow by factors of :math:`\sqrt2` until the error has stayed below ``eps`` for a long
    stretch, so that a curve that dips and comes back is not taken at its first crossing. Then
    both ends of the interval are narrowed by bisection. They rest on t-tests with a Bonferroni
    correction, so the interval errs on the wide side. A rise in the curve that falls between two
    measured sizes, or beyond ``checked_to``, cannot be seen.

    Args:
        learner: As for :func:`learning_curve`.
        task: As for :func:`learning_curve`.
        eps: The mean error to reach, above 0 and below that of guessing: 1/2 for two classes,
            and 0.9 for ten.
        seed: Fixes all samples and starting weights.
        trials: The number of trials at each size near the crossing, at least 8; more give a
            narrower interval. At least ``4 / eps`` are run, so that rare bad trials are seen.
        min_n: The smallest size to try. By default 1, or an estimator's ``n_neighbors``.
        max_n: The largest size to try. A :class:`DataTask` also stops at its last training row.
        look_ahead: The scan goes on to this multiple of the last size with mean error above
            ``eps``, and at least to 256, within ``max_n``.
        test_size: As for :func:`learning_curve`.
        executor: As for :func:`learning_curve`.
        store: As for :func:`learning_curve`.
        replay: As for :func:`learning_curve`.

    Returns:
        A :class:`SampleComplexity`, whose description says what the interval assumes.

    Raises:
        RuntimeError: If the error at ``max_n`` is not significantly below ``eps``. This error,
            like any that stops the search, holds the finished trials as ``.curve``.

    Example:
        >>> from sklearn.neighbors import KNeighborsClassifier
        >>> task = fc.QuadraticTask(1)
        >>> need = fc.sample_complexity(KNeighborsClassifier(5), task, eps=0.3, test_size=200)
        >>> 10 < need.low <= need.high < 60
        True
    """
    search = Search(
        learner,
        task,
        eps,
        seed,
        trials=trials,
        min_n=min_n,
        max_n=max_n,
        look_ahead=look_ahead,
        test_size=test_size,
        executor=executor,
    )
    return search.run(store, replay)


@doubts.collected()
def scaling(
    make_learner: Callable[[int], Any],
    make_task: Callable[[int], Task],
    dims: Iterable[float],
    eps: float = 0.25,
    seed: int = 0,
    *,
    store: Address | None = None,
    replay: bool = True,
    **options: Any,
) -> Scaling:
    """Search for the examples needed at each ``d``, and fit a power of ``d`` to them.

    Args:
        make_learner: From ``d`` to a learner.
        make_task: From ``d`` to a task.
        dims: At least two values of ``d``. It takes three to show a bend.
        eps: The mean error to reach.
        seed: Fixes all samples and starting weights.
        store: As for :func:`learning_curve`. One file holds every ``d``, and more can be added.
        replay: As for :func:`learning_curve`.
        **options: Further keywords of :func:`sample_complexity`, such as ``trials``.

    Returns:
        A :class:`Scaling`. Any error that stops the study holds its trials as ``.curve``.

    Example:
        >>> def make_net(d):
        ...     return fc.FullyConnected(width=8 * d, steps=50)
        >>> fit = fc.scaling(make_net, fc.QuadraticTask, [2, 4], eps=0.3, look_ahead=2)
        >>> fit.low > 1
        True
    """
    for name, make in [("make_learner", make_learner), ("make_task", make_task)]:
        if not callable(make) or isinstance(make, Network):
            raise TypeError(
                f"{name} must be a function of d, such as lambda d: ..., not {make!r:.80}"
            )
    wanted = whole_numbers("dims", dims)
    if len(wanted) < 2:
        raise ValueError(f"dims must hold at least two values, not {wanted}")

    if unknown := options.keys() - {each.name for each in fields(Search) if each.kw_only}:
        raise TypeError(f"scaling has no options {sorted(unknown)}; see sample_complexity")

    def search(d: int) -> Search:
        return Search(make_learner(d), make_task(d), eps, seed, **options)

    # What the file holds is checked before anything is added to it, even for other values of d.
    stored = [] if store is None else stored_dims(store)
    wanted.sort(key=lambda d: d not in stored)
    if store is not None and stored and wanted[0] not in stored:
        search(min(stored)).verify(store, replay, min(stored))

    curves: list[pd.DataFrame] = []
    try:
        with progress("scaling", len(wanted), "search") as advance:
            for d in wanted:
                curves.append(search(d).run(store, replay, d).curve.assign(d=d))
                advance()
        return Scaling.from_curves(pd.concat(curves, ignore_index=True), eps)
    except BaseException as error:
        if len(curves) < len(wanted):
            error.add_note(f"This happened at d = {d}.")
            curves.append(getattr(error, "curve", pd.DataFrame()).assign(d=d))
        vars(error)["curve"] = pd.concat(curves, ignore_index=True)
        raise
