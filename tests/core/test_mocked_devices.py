"""What the package does around a GPU, with the GPU mocked."""

import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import pytest
import torch

import fcvscnn_utils as fc
from fcvscnn_utils._core import devices, jobs, seeding
from fcvscnn_utils._core.devices import plain_torch
from fcvscnn_utils._experiments import runner
from fcvscnn_utils._experiments.catalog import experiments
from fcvscnn_utils._learners.baselines import MomentRule

TASK = fc.QuadraticTask(2)
CUDNN = torch.backends.cudnn


def forbid(monkeypatch, *names):
    for name in names:
        monkeypatch.setattr(torch.cuda, name, lambda *_, name=name: pytest.fail(f"{name} ran"))


def own_learner(x, y):
    return lambda new: torch.randn(len(new))


@pytest.fixture(autouse=True)
def built_with_cuda(monkeypatch):
    monkeypatch.delenv("FCVSCNN_DEVICE", raising=False)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)


def test_a_card_that_is_counted_but_unusable_leaves_the_cpu_working(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    forbid(monkeypatch, "get_rng_state", "get_rng_state_all", "_lazy_init")
    recipe = fc.Recipe(partial(torch.nn.Linear, 4, 1), partial(torch.optim.SGD, lr=0.1), 2)
    for learner in (own_learner, recipe, fc.FullyConnected(4, 2)):
        assert len(fc.learning_curve(learner, TASK, [8], 2)) == 2
    with pytest.raises(ValueError, match=r"'cuda' is not available here; choose from \['cpu'\]"):
        devices.resolve("cuda")


def test_asking_for_the_cpu_does_not_probe(monkeypatch):
    forbid(monkeypatch, "is_available", "device_count", "_lazy_init")
    for learner in (own_learner, fc.FullyConnected(4, 2, device="cpu")):
        assert len(fc.learning_curve(learner, TASK, [8], 2)) == 2
    monkeypatch.setenv("FCVSCNN_DEVICE", "cpu")
    assert devices.resolve(None).type == "cpu"


def test_the_default_is_the_card(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert devices.resolve(None).type == "cuda"


@pytest.mark.parametrize("kind", ["cuda", "mps"])
def test_a_devices_generator_is_seeded_and_restored(monkeypatch, kind):
    generator, module = torch.Generator().manual_seed(9), getattr(torch, kind)
    ending, before = "_all" if kind == "cuda" else "", generator.get_state()
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: kind == "cuda")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: kind == "mps")
    monkeypatch.setattr(module, f"manual_seed{ending}", generator.manual_seed)
    monkeypatch.setattr(module, f"get_rng_state{ending}", generator.get_state)
    monkeypatch.setattr(module, f"set_rng_state{ending}", generator.set_state)
    with seeding.seeded_globals(5):
        assert generator.initial_seed() == 5
    assert generator.get_state().equal(before)


def test_a_card_that_starts_later_gets_the_trials_seed_and_then_the_readers(monkeypatch):
    seeds = []
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seeds.append)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(77)
        with seeding.seeded_globals(5):
            assert seeds == [5]
    assert seeds == [5, 77]


def cudnn_settings():
    return CUDNN.conv.fp32_precision == "tf32", CUDNN.deterministic, CUDNN.benchmark


def test_a_model_runs_with_exact_convolutions_and_may_set_flags_itself(monkeypatch):
    monkeypatch.setattr(CUDNN, "benchmark", True)
    seen = set()

    class Spy(torch.nn.Linear):
        def forward(self, x):
            seen.add(cudnn_settings())
            with CUDNN.flags(enabled=False):
                return super().forward(x)

    recipe = fc.Recipe(partial(Spy, 4, 1), partial(torch.optim.SGD, lr=0.1), 2, device="cpu")
    fc.learning_curve(recipe, TASK, [8], 2)
    assert seen == {(False, True, False)}
    assert cudnn_settings() == (True, False, True) and CUDNN.allow_tf32


@pytest.mark.parametrize(
    "switch_on", ["backends.fp32_precision = 'tf32'", "set_float32_matmul_precision('high')"]
)
def test_tf32_is_off_inside_and_as_it_was_afterwards(switch_on):
    # In a process of its own, since torch cannot put these settings back to its defaults.
    script = f"""
import torch
from fcvscnn_utils._core.devices import plain_torch
torch.{switch_on}
operations = torch.backends.cudnn.conv, torch.backends.cudnn.rnn, torch.backends.cuda.matmul
with plain_torch():
    assert [each.fp32_precision for each in operations] == 3 * ["ieee"]
    assert not torch.backends.cuda.matmul.allow_tf32
assert [each.fp32_precision for each in operations] == 3 * ["tf32"]
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_thread_that_leaves_first_keeps_them_exact_for_the_other():
    entered, leave = threading.Event(), threading.Event()

    def first():
        with plain_torch():
            entered.set()
            leave.wait()

    (thread := threading.Thread(target=first)).start()
    entered.wait()
    with plain_torch():
        leave.set()
        thread.join()
        assert cudnn_settings() == (False, True, False)
    assert cudnn_settings() == (True, False, False)


def test_each_row_names_the_device_that_computed_it(tmp_path, monkeypatch):
    # The card is a second name for the CPU, so that the work really runs.
    card = torch.device("cpu", 0)
    monkeypatch.setattr(devices, "describe", lambda device: "card" if device == card else "cpu")
    learners = {"net": fc.FullyConnected(4, 2, device="cpu"), "rule": MomentRule()}
    series = [runner.Series(name, learners[name], TASK, [8], 2) for name in ("net", "rule", "net")]
    runner.Experiment("mixed", "a test", series).run(tmp_path, card)
    devices_named = fc.load_results("mixed", tmp_path).device.tolist()
    assert devices_named == ["card", "card", "cpu", "cpu", "card", "card"]


def test_only_the_moment_rules_and_the_kernel_stay_on_the_cpu():
    card = torch.device("cpu", 0)
    every = (series for experiment in experiments().values() for series in experiment.series)
    stay = {type(series.learner).__name__ for series in every if series.place(card) != card}
    assert stay == {"MomentRule", "QuadraticKernel"}


def thread_count():
    return [torch.get_num_threads()]


@pytest.mark.skipif(os.cpu_count() == 1, reason="one core has one thread anyway")
def test_a_spawned_worker_takes_one_thread(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, torch.set_num_threads, [2]) as pool:
        assert list(jobs.results([thread_count], pool)) == [1]
