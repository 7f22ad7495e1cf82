"""Time sweeps on large data of a reader's own, against what the reader would otherwise run."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn import model_selection
from sklearn.linear_model import LogisticRegression
from torch import nn

import fcvscnn_utils as fc
from tools.bench.memory import fresh_processes, peak_bytes

IMAGES, ROWS, COLUMNS = 40_000, 1_000_000, 20
SIZES, TRIALS, STEPS, BATCH_SIZE, TEST_SIZE = [1000, 8000, 30_000], 3, 300, 64, 2000


def images() -> tuple[np.ndarray, np.ndarray]:
    x = np.random.default_rng(0).integers(256, size=(IMAGES, 3, 32, 32), dtype=np.uint8)
    return x, x[:, 0, 0, 0] % 10


def table() -> tuple[pd.DataFrame, pd.Series]:
    x = pd.DataFrame(np.random.default_rng(0).normal(size=(ROWS, COLUMNS)), copy=False)
    return x, x[0] + x[1] ** 2 > 1


def make_model() -> nn.Module:
    return nn.Sequential(nn.AvgPool2d(4), nn.Flatten(), nn.BatchNorm1d(192), nn.Linear(192, 10))


def by_recipe(x: np.ndarray, y: np.ndarray) -> None:
    recipe = fc.Recipe(make_model, torch.optim.Adam, STEPS, BATCH_SIZE, device="cpu")
    fc.learning_curve(recipe, fc.DataTask(x, y), SIZES, TRIALS)


def by_loop(given_x: np.ndarray, given_y: np.ndarray) -> None:
    x, y = torch.from_numpy(given_x), torch.from_numpy(given_y).long()
    for n in SIZES * TRIALS:
        rows, model = TEST_SIZE + torch.randperm(IMAGES - TEST_SIZE)[:n], make_model()
        sample, labels = x[rows], y[rows]
        optimizer = torch.optim.Adam(model.parameters())
        for batch in torch.randint(n, (STEPS, BATCH_SIZE)):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(sample[batch].float()), labels[batch]).backward()
            optimizer.step()
        with torch.no_grad():
            for inputs in (sample, x[:TEST_SIZE]):
                torch.cat([model.eval()(block.float()).argmax(1) for block in inputs.split(256)])


def by_estimator(sizes: list[int], x: pd.DataFrame, y: pd.Series) -> None:
    fc.learning_curve(LogisticRegression(), fc.DataTask(x, y), sizes, trials=5)


def by_scikit_learn(sizes: list[int], x: pd.DataFrame, y: pd.Series) -> None:
    options = {"train_sizes": sizes, "cv": 5, "shuffle": True, "random_state": 0}
    model_selection.learning_curve(LogisticRegression(), x, y, **options)


def cost(make_data: Callable[[], Any], sweep: Callable[..., None]) -> tuple[float, int]:
    """Seconds, and the bytes by which the peak memory exceeds that of the data alone."""
    torch.optim.Adam(make_model().parameters())  # The first optimizer imports much of torch.
    data = make_data()
    before, start = peak_bytes(), time.perf_counter()
    sweep(*data)
    return time.perf_counter() - start, peak_bytes() - before


def report_own_data() -> None:
    cases: dict[str, Any] = {f"Recipe on {IMAGES:,} images of bytes": (images, by_recipe, by_loop)}
    for sizes in ([100, 1000, 10_000], [10_000, 100_000, 700_000]):
        sweeps = partial(by_estimator, sizes), partial(by_scikit_learn, sizes)
        cases[f"Estimator on {ROWS:,} rows, n up to {sizes[-1]:,}"] = (table, *sweeps)
    print("\n| Sweep | Seconds | Theirs | Added MB | Theirs |\n|---|---|---|---|---|")
    with fresh_processes() as pool:
        for name, (make_data, *both) in cases.items():
            ours, theirs = (pool.submit(cost, make_data, sweep).result() for sweep in both)
            megabytes = f"{ours[1] / 1e6:.0f} | {theirs[1] / 1e6:.0f}"
            print(f"| {name} | {ours[0]:.1f} | {theirs[0]:.1f} | {megabytes} |", flush=True)


def report_processes() -> None:
    x, y = images()
    task = fc.DataTask(x, y)
    recipe = fc.Recipe(make_model, torch.optim.Adam, 8 * STEPS, BATCH_SIZE, device="cpu")
    print(f"\n| n_jobs | Seconds for {8 * TRIALS} trials |\n|---|---|")
    for name, n_jobs in [("None", None), ("2, first call", 2), ("2", 2)]:
        start = time.perf_counter()
        fc.learning_curve(recipe, task, [4000], 8 * TRIALS, n_jobs=n_jobs)
        print(f"| {name} | {time.perf_counter() - start:.1f} |", flush=True)
