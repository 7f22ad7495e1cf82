"""Run independent pieces of work: here, in several processes, or on an executor."""

import os
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from numbers import Integral
from queue import SimpleQueue
from typing import Any, TypeVar

import torch

from . import warning

Result = TypeVar("Result")
Work = Callable[[], Iterable[Result]]
# An executor, or a number of processes.
Workers = Executor | int

_IMPORTING_PROCESS = os.getpid()


def workers(executor: Any, n_jobs: Any) -> Workers:
    if executor is not None and not isinstance(executor, Executor):
        hint = "; pass client.get_executor()" if hasattr(executor, "get_executor") else ""
        raise TypeError(f"executor must be a concurrent.futures.Executor, not {executor!r}{hint}")
    if n_jobs is None:
        return executor or 1
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(
            f"n_jobs must be a number of processes, or -1 for one a core, not {n_jobs!r}"
        )
    if executor is not None:
        raise ValueError("give n_jobs or an executor, not both")
    return int(n_jobs)


def _on_worker(
    job: Work[Result], caller: int, default_dtype: torch.dtype, ticket: str = ""
) -> tuple[list[Result], list[str]]:
    """`ticket` is unique, or Dask would take a repeated job for the one it has just cancelled."""
    torch.set_default_dtype(default_dtype)
    # A forked process would wait for ever on the threads that its parent had. Other workers would
    # each take a thread for every core, and crawl.
    is_forked = os.getpid() != _IMPORTING_PROCESS
    if os.getpid() != caller and (is_forked or "OMP_NUM_THREADS" not in os.environ):
        torch.set_num_threads(1)
    # A warning would stay in the worker's log.
    with warning.collected(aloud=False) as heard:
        return list(job()), heard


def _in_processes(jobs: Iterable[Work[Result]], count: int) -> Any:
    # joblib ships lambdas, and shares a large array among its workers through one mapped file.
    # scikit-learn's wrapper of it also hands on the caller's settings.
    from sklearn.utils.parallel import Parallel, delayed

    caller = os.getpid(), torch.get_default_dtype()
    parallel = Parallel(count, "loky", return_as="generator_unordered", mmap_mode="c")
    return parallel(delayed(_on_worker)(job, *caller) for job in jobs)


def _error(future: Future[Any]) -> BaseException | None:
    if future.cancelled():
        return RuntimeError("the executor cancelled a job; it may have been shut down")
    if (error := future.exception()) and "pickle" in str(error):
        error.add_note("A process pool cannot take a lambda, but n_jobs can.")
    return error


def _on_executor(jobs: Iterable[Work[Result]], executor: Executor) -> Iterator[Any]:
    futures: list[Future[Any]] = []
    caller, dtype, failure = os.getpid(), torch.get_default_dtype(), None
    # as_completed would wait for each cancellation to be confirmed, which Dask may never do.
    settled: SimpleQueue[Future[Any]] = SimpleQueue()

    def cancel() -> None:
        for future in futures:
            future.cancel()

    try:
        for job in jobs:
            futures.append(executor.submit(_on_worker, job, caller, dtype, uuid.uuid4().hex))
            futures[-1].add_done_callback(settled.put)
        for future in (settled.get() for _ in futures):
            if (error := _error(future)) is None:
                yield future.result()
            elif failure is None:
                # Jobs that cannot be cancelled are awaited, so that their results are not lost.
                failure = error
                cancel()
    finally:
        cancel()
    if failure is not None:
        raise failure


def results(jobs: Iterable[Work[Result]], workers: Workers) -> Iterator[Result]:
    """Yield every result of every job, as soon as it is there."""
    if workers == 1:
        yield from (result for job in jobs for result in job())
        return
    if isinstance(workers, int):
        finished = _in_processes(jobs, workers)
    else:
        finished = _on_executor(jobs, workers)
    for found, heard in finished:
        yield from found
        for message in heard:
            warning.warn(message)
