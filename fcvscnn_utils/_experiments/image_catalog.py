"""The stored experiments on images. Like all released experiments, they keep their settings."""

import dataclasses
from collections.abc import Iterator
from itertools import product

from .._learners.image_networks import ImageNetwork
from .._tasks.red_green import RedGreenTask
from . import digits
from .digits import DigitNetwork, Digits
from .runner import Experiment, Series

SIZE = 2000
TRIALS = 3
NAMES = {"fc": "FC", "hybrid": "hybrid", "cnn": "CNN"}

# Architecture, depth, activation and BatchNorm.
Variant = tuple[str, int, str, bool]
FC: Variant = ("fc", 2, "relu", False)
HYBRID: Variant = ("hybrid", 1, "square", True)
CNN: Variant = ("cnn", 1, "square", True)
RELU_CNN: Variant = ("cnn", 1, "relu", True)

DATA = ("noise", "raw", "mean-free")
# For each variant, the step size on each kind of data, as a power of 4. Each was moved, one power
# at a time, until neither neighbor lowered the test error plus a tenth of the training error by
# more than 0.01. The tuning experiment holds those last comparisons.
EXPONENTS: dict[Variant, tuple[int, int, int]] = {
    ("fc", 1, "square", False): (-2, -2, -1),
    ("fc", 1, "square", True): (0, -1, -2),
    ("fc", 1, "relu", False): (-2, -2, -2),
    ("fc", 1, "relu", True): (-2, -1, -2),
    ("fc", 2, "square", False): (-2, -2, -3),
    ("fc", 2, "square", True): (0, -1, -1),
    ("fc", 2, "relu", False): (-2, -2, -2),
    ("fc", 2, "relu", True): (-2, -1, -2),
    ("hybrid", 1, "square", False): (-2, -2, -2),
    ("hybrid", 1, "square", True): (-1, -1, -1),
    ("hybrid", 1, "relu", False): (-2, -2, -1),
    ("hybrid", 1, "relu", True): (-2, -1, -2),
    ("cnn", 1, "square", False): (-1, -2, -2),
    ("cnn", 1, "square", True): (-1, -1, -3),
    ("cnn", 1, "relu", False): (0, -2, -2),
    ("cnn", 1, "relu", True): (-1, -1, -2),
}
# Where the next larger step size diverges, and so has no error to store.
AT_THE_EDGE: list[tuple[Variant, str]] = [
    (("fc", 1, "square", False), "mean-free"),
]


def _task(data: str, scramble: str | None = None) -> RedGreenTask:
    images = "noise" if data == "noise" else "photographs"
    return RedGreenTask(images, remove_mean=data == "mean-free", scramble=scramble)


def _network(variant: Variant, data: str, n: int = SIZE) -> ImageNetwork:
    """Up to the usual size, every network reads 16,000 images. Larger samples get more steps."""
    architecture, depth, activation, batch_norm = variant
    if architecture == "cnn":
        batch_size, reads = 32, max(16_000, n)
    else:
        batch_size, reads = (64, 16_000) if n <= SIZE else (128, 6 * n)
    return ImageNetwork(
        architecture,
        depth=depth,
        activation=activation,
        batch_norm=batch_norm,
        steps=reads // batch_size,
        batch_size=batch_size,
        step_size=4.0 ** EXPONENTS[variant][DATA.index(data)],
    )


def _series(net: ImageNetwork, task: RedGreenTask, n: int = SIZE, trials: int = TRIALS) -> Series:
    return Series(NAMES[net.architecture], net, task, [n], trials)


def _tuning() -> Iterator[Series]:
    for data in DATA:
        task = _task(data)
        for variant, factor in product(EXPONENTS, (1 / 4, 1, 4)):
            net = _network(variant, data)
            if factor <= 1 or (variant, data) not in AT_THE_EDGE:
                neighbor = dataclasses.replace(net, step_size=factor * net.step_size)
                yield _series(neighbor, task, trials=1)


def _variants() -> Iterator[Series]:
    for data in DATA:
        task = _task(data)
        yield from (_series(_network(variant, data), task) for variant in EXPONENTS)


def _curves() -> Iterator[Series]:
    for data in DATA:
        task = _task(data)
        variants = [FC, HYBRID, CNN] if data == "noise" else [FC, CNN]
        for variant, n in product([*variants, RELU_CNN], [30, 250, SIZE, 10_000, 50_000]):
            yield _series(_network(variant, data, n), task, n)


def _controls() -> Iterator[Series]:
    on_noise = [("noise", scramble) for scramble in ("pixels", "coordinates", "rotation")]
    for data, scramble in [*on_noise, ("mean-free", "pixels"), ("mean-free", "rotation")]:
        task = _task(data, scramble)
        yield from (_series(_network(variant, data), task) for variant in (FC, CNN))


def _wide() -> Iterator[Series]:
    # 2,048 squaring units can compute the target exactly, and 256 cannot err below 0.385.
    for n in (SIZE, 10_000, 50_000):
        net = dataclasses.replace(_network(("fc", 1, "square", True), "noise", n), width=2048)
        yield Series("wide FC", net, _task("noise"), [n], TRIALS, test_size=20_000)


def _digits() -> Iterator[Series]:
    sizes, test_size = [digits.TRAINING_SIZE], digits.TEST_SIZE
    for kind, shuffled in product(("fc", "cnn"), (False, True)):
        net, task = DigitNetwork(kind), Digits(shuffled)
        yield Series(NAMES[kind], net, task, sizes, TRIALS, test_size)


def experiments() -> list[Experiment]:
    return [
        # Its own seed, so that step sizes are not chosen on the samples that later judge them.
        Experiment("images_tuning", "step sizes of the image networks", list(_tuning()), seed=1),
        Experiment("images_variants", "sixteen networks on 2,000 images", list(_variants())),
        Experiment("images", "red against green, up to 50,000 images", list(_curves())),
        Experiment("images_controls", "red against green, scrambled", list(_controls())),
        Experiment("images_wide", "an FC net of width 2,048, on noise", list(_wide())),
        Experiment("images_mnist1d", "FC net and CNN on MNIST-1D", list(_digits())),
    ]
