"""Trials handed to an executor give the rows that a serial run gives."""

import multiprocessing
import random
import threading
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch

import fcvscnn_utils as fc
from fcvscnn_utils import __main__ as cli
from fcvscnn_utils._core import jobs
from fcvscnn_utils._experiments.runner import Experiment, Series
from fcvscnn_utils._learners.baselines import MomentRule

TASK = fc.QuadraticTask(2)
NET = fc.FullyConnected(8, 10, device="cpu")


def random_learner(x, y):
    """Many draws from the global generators, so that threads would interleave them."""
    direction = sum(torch.randn(4) + np.random.randn() + random.random() for _ in range(300))
    return lambda new: new**2 @ (direction - direction.mean())


def curve(learner, executor=None):
    return fc.learning_curve(learner, TASK, [9, 4, 30], 4, test_size=300, executor=executor)


@pytest.mark.parametrize("learner", [NET, fc.Convolutional(steps=5), random_learner])
def test_threads(learner):
    with ThreadPoolExecutor(4) as pool:
        assert curve(learner, pool).equals(curve(learner))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_processes_forked_after_torch_has_started_its_threads(request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(2)

    def large(executor):
        return fc.learning_curve(NET, TASK, [20_000, 50], 2, executor=executor)

    serial = large(None)
    with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
        assert large(pool).to_numpy() == pytest.approx(serial.to_numpy(), abs=1e-3)


def test_sample_complexity():
    with ThreadPoolExecutor(2) as pool:
        found, serial = (
            fc.sample_complexity(MomentRule(), TASK, 0.35, trials=8, test_size=200, executor=each)
            for each in (pool, None)
        )
    assert found == serial and found.curve.equals(serial.curve)


def test_a_failure_cancels_waiting_jobs_and_keeps_running_ones():
    cancelled, begun, kept = threading.Event(), threading.Event(), []

    class Pool(ThreadPoolExecutor):
        def submit(self, *arguments):
            future = super().submit(*arguments)
            future.add_done_callback(lambda done: done.cancelled() and cancelled.set())
            return future

    def slow():
        begun.set()
        return [cancelled.wait(60)]

    def failing():
        begun.wait(60)
        raise RuntimeError("diverged")

    with Pool(2) as pool, pytest.raises(RuntimeError, match="diverged"):
        kept.extend(jobs.results([slow, failing, *[slow] * 10], pool))
    assert True in kept and len(kept) <= 2


class Scripted(Executor):
    """Settles its first future as told. Like Dask, it may never confirm a cancellation."""

    def __init__(self, settle_first):
        self.settle_first, self.futures = settle_first, []

    def submit(self, *arguments):
        self.futures.append(Future())
        if len(self.futures) == 1:
            self.settle_first(self.futures[0])
        return self.futures[-1]


def test_a_failure_is_raised_though_no_cancellation_is_confirmed():
    executor = Scripted(lambda future: future.set_exception(ZeroDivisionError()))
    with pytest.raises(ZeroDivisionError):
        curve(random_learner, executor)
    assert len(executor.futures) == 12 and all(f.cancelled() for f in executor.futures[1:])


def test_a_job_that_the_executor_cancels_is_an_error_not_a_missing_row():
    with pytest.raises(RuntimeError, match="the executor cancelled a job"):
        curve(random_learner, Scripted(Future.cancel))


def test_other_things_are_refused():
    with pytest.raises(TypeError, match="executor must be a concurrent.futures.Executor, not 4"):
        curve(NET, 4)


def test_a_local_dask_cluster(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    series = [Series("net", NET, TASK, [4, 8], 3), Series("s", NET, TASK, [40], 2, 99, 16)]
    experiment = Experiment("small", "a test", series)
    monkeypatch.setattr(cli, "experiments", lambda: {"small": experiment})
    experiment.run(tmp_path / "serial", "cpu")

    def own_learner(x, y):  # Defined here, so that it has to travel by value.
        direction = torch.randn(4)
        return lambda new: new**2 @ direction

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=2, **local) as cluster:
        with distributed.Client(cluster) as client:
            for learner in (NET, own_learner):
                assert curve(learner, client.get_executor()).equals(curve(learner))
            with pytest.raises(TypeError, match=r"client\.get_executor\(\)"):
                curve(NET, client)
            for _ in range(10):  # Each call races with the last one's cancellations.
                with pytest.raises(ZeroDivisionError):
                    curve(lambda x, y: 1 / 0, client.get_executor())
        options = ["--device", "cpu", "--folder", str(tmp_path)]
        assert cli.main(["run", "small", "--dask", cluster.scheduler_address, *options]) == 0
    assert fc.load_results("small", tmp_path).equals(fc.load_results("small", tmp_path / "serial"))
