"""The sweeps in data/second_release, as commit 0d28756 was given them."""

from functools import partial

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from sklearn.datasets import load_digits, load_iris
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from torch import nn, optim

import fcvscnn_utils as fc

X, Y = load_digits(return_X_y=True)
BYTES = X.astype(np.uint8).reshape(-1, 1, 8, 8)
IRIS = load_iris(as_frame=True).frame.assign(target=np.repeat(["se", "ve", "vi"], 50))
QUADRATIC = fc.QuadraticTask(2)
SIZES, TRIALS, OPTIONS = [12, 60], 3, {"seed": 3, "test_size": 300}


def net(inputs, outputs, *middle):
    return nn.Sequential(nn.Flatten(), nn.Linear(inputs, 8), *middle, nn.Linear(8, outputs))


def recipe(*shape, **settings):
    return fc.Recipe(partial(net, *shape), partial(optim.SGD, lr=0.02), 12, **settings)


def probabilities(x, y):
    return lambda new: ((new**2 - 1) @ ((x**2 - 1) * y[:, None]).mean(0)).sigmoid()


class Simulator:
    def sample(self, n, seed):
        x = np.random.default_rng(seed).normal(size=(n, 3))
        return x, x.argmax(axis=1)


def with_dropout():
    return recipe(64, 1, nn.Dropout(0.2), batch_size=8, loss=nn.BCEWithLogitsLoss())


SWEEPS = {
    "built_in": lambda: (fc.FullyConnected(8, 5), QUADRATIC),
    "together": lambda: (recipe(4, 1, nn.Tanh(), batch_size=5), QUADRATIC),
    "bytes": lambda: (recipe(64, 10, nn.Tanh()), fc.DataTask(BYTES, Y)),
    "dropout": lambda: (with_dropout(), fc.scrambled(fc.DataTask(X / 16, Y > 4), "permutation")),
    "frame": lambda: (SVC(), fc.DataTask(IRIS, "target", seed=1)),
    "sparse": lambda: (SVC(), fc.DataTask(sparse.csr_array(X), Y % 2)),
    "own_test_set": lambda: (
        SVC(),
        fc.DataTask(BYTES[:900], Y[:900], test=(torch.tensor(BYTES[900:]).float(), Y[900:])),
    ),
    "regressor": lambda: (Ridge(), fc.DataTask(pd.DataFrame(X), Y > 4)),
    "probabilities": lambda: (probabilities, QUADRATIC),
    "simulator": lambda: (KNeighborsClassifier(1), Simulator()),
}


def study(store):
    options = {"eps": 0.4, "trials": 8, "min_n": 8, "max_n": 64, "test_size": 200}
    return fc.scaling(lambda d: SVC(), fc.QuadraticTask, [1, 2], store=store, **options)
