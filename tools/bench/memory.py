"""Measure the trainer's peak memory as each size grows tenfold, each in a fresh process."""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

import psutil

import fcvscnn_utils as fc

D = 32
USUAL = {"trials": 20, "n": 4 * D * D, "width": 8 * D}
# Memory depends on neither, and a short step keeps the widest net from diverging.
STEPS, STEP_SIZE = 2, 0.01


def peak_bytes() -> int:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def fresh_processes() -> ProcessPoolExecutor:
    # On Unix a spawned process would inherit this one's peak; the fork server's children do not.
    context = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")
    return ProcessPoolExecutor(1, context, max_tasks_per_child=1)


def peak_growth(trials: int, n: int, width: int) -> int:
    """By how many bytes one sweep raises the peak resident memory of this process."""
    task = fc.QuadraticTask(D)
    fc.learning_curve(fc.FullyConnected(2, STEPS, device="cpu"), task, [2], 1)
    before = peak_bytes()
    net = fc.FullyConnected(width, STEPS, step_size=STEP_SIZE, device="cpu")
    fc.learning_curve(net, task, [n], trials)
    return peak_bytes() - before


def report_memory() -> None:
    print(f"\nPeak memory at d = {D}, in MB.\n")
    print("| Trials | n | Width | Measured | All hidden activations |\n|---|---|---|---|---|")
    tenfold = {name: 10 * size for name, size in USUAL.items()}
    cases = [USUAL, *(USUAL | {name: size} for name, size in tenfold.items())]
    with fresh_processes() as pool:
        for case in cases:
            trials, n, width = case.values()
            measured = pool.submit(peak_growth, trials, n, width).result()
            whole = 4 * trials * n * width
            print(f"| {trials} | {n:,} | {width:,} | {measured / 1e6:.0f} | {whole / 1e6:,.0f} |")
