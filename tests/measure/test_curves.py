import random

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LogisticRegression

import fcvscnn_utils as fc
from fcvscnn_utils._core import memory
from fcvscnn_utils._learners.stacked import training

TASK = fc.QuadraticTask(2)


def always(predict):
    return lambda x, y: predict


def test_layout_and_a_known_error():
    # Wrong when the second coordinates disagree and outweigh the first: a quarter of the time.
    curve = fc.learning_curve(always(lambda x: x[:, 0] ** 2 - x[:, 2] ** 2), TASK, [8, 3], 10)
    assert list(curve) == ["n", "trial", "train_error", "test_error"]
    assert list(zip(curve.n, curve.trial, strict=True)) == [
        (n, t) for n in (8, 3) for t in range(10)
    ]
    assert curve.test_error.mean() == pytest.approx(0.25, abs=4 * curve.test_error.sem())


@pytest.mark.parametrize(
    "form",
    [
        lambda s: s[:, None],
        lambda s: s.numpy(),
        lambda s: s.numpy()[:, None].astype(int),
        lambda s: s.numpy()[::-1].copy()[::-1],
        lambda s: s.tolist(),
        lambda s: pd.Series(s.numpy()),
        lambda s: s.clone().requires_grad_(),
        lambda s: s.clamp(max=0),
    ],
)
def test_ordinary_forms_of_perfect_scores(form):
    curve = fc.learning_curve(always(lambda x: form(TASK.label(x))), TASK, [1, 5], 2)
    assert not curve[["train_error", "test_error"]].to_numpy().any()


@pytest.mark.parametrize(
    ("predict", "message"),
    [
        (lambda x: x[:, :3], "must have shape"),
        (lambda x: x[None, :, 0], "must have shape"),
        (lambda x: 1.0, "must have shape"),
        (lambda x: x[:, 0] * torch.nan, "not finite"),
        (lambda x: x[:, 0] / 0, "not finite"),
        (lambda x: None, "array of numbers"),
        (None, "must return a function"),
    ],
)
def test_bad_predictions_are_refused(predict, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fc.learning_curve(always(predict), TASK, [5], 1)


def test_test_examples_are_fresh():
    def memorizer(x, y):
        table = dict(zip(x[:, 0].tolist(), y.tolist(), strict=True))
        return lambda new: [table.get(key, 1) for key in new[:, 0].tolist()]

    curve = fc.learning_curve(memorizer, TASK, [2000], 5)
    assert (curve.train_error == 0).all()
    assert curve.test_error.mean() == pytest.approx(0.5, abs=4 * 0.5 / 10_000**0.5)


def test_a_learner_cannot_spoil_the_data():
    def vandal(x, y):
        x.zero_(), y.neg_()
        return TASK.label

    assert not fc.learning_curve(vandal, TASK, [20], 2).train_error.any()


def test_scikit_learn_works_from_one_example_on():
    def logistic(x, y):
        model = LogisticRegression().fit(x**2, y)
        return lambda new: model.decision_function(new**2)

    errors = fc.learning_curve(logistic, TASK, [1, 200], 5).groupby("n").test_error.mean()
    assert errors[1] == pytest.approx(0.5, abs=0.02)
    assert errors[200] < 0.05


def test_other_failures_of_a_learner_come_through_with_the_size():
    def broken(x, y):
        raise ValueError("my own mistake")

    with pytest.raises(ValueError, match="(?s)my own mistake.*n = 50"):
        fc.learning_curve(broken, TASK, [50])


def random_learner(x, y):
    direction = torch.randn(4) + torch.tensor(np.random.randn(4)).float() + random.gauss(0, 1)
    return lambda new: new**2 @ direction


@pytest.mark.parametrize(
    "learner", [random_learner, fc.FullyConnected(8, 5), fc.Convolutional(steps=5)]
)
def test_seeded_and_leaves_the_global_state_alone(learner):
    def next_draws():
        return torch.rand(1).item(), np.random.rand(), random.random()

    def seed_everything(seed):
        torch.manual_seed(seed), np.random.seed(seed), random.seed(seed)

    seed_everything(1)
    expected = next_draws()
    seed_everything(1)
    first = fc.learning_curve(learner, TASK, [6], 4)
    assert next_draws() == expected
    assert first.equals(fc.learning_curve(learner, TASK, [6], 4))
    assert not first.equals(fc.learning_curve(learner, TASK, [6], 4, seed=1))
    assert first.test_error.nunique() > 1


def test_trials_do_not_depend_on_the_other_sizes_or_on_batching(monkeypatch):
    net = fc.FullyConnected(8, 5)
    whole = fc.learning_curve(net, TASK, [4, 9], 5)
    monkeypatch.setattr(memory, "CPU_BATCH", 900)
    part = fc.learning_curve(net, TASK, np.array([9]), 3)
    assert part.equals(whole.query("n == 9 and trial < 3").reset_index(drop=True))


def test_built_in_networks_train_all_trials_together(monkeypatch):
    updates = []
    advance = training.Descent.advance
    monkeypatch.setattr(training.Descent, "advance", lambda self: updates.append(advance(self)))
    fc.learning_curve(fc.FullyConnected(8, steps=3), TASK, [10], trials=20)
    assert len(updates) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sizes": [4, 0]}, "sizes must be a positive integer"),
        ({"sizes": [4.5]}, "sizes must be a positive integer"),
        ({"sizes": 4}, "sizes must be a list"),
        ({"sizes": []}, "at least one size"),
        ({"sizes": [4, 4]}, "none twice"),
        ({"trials": 0}, "trials"),
        ({"seed": -1}, "seed"),
        ({"test_size": 0}, "test_size"),
        ({"learner": LogisticRegression}, "learner must be a function"),
        ({"learner": torch.nn.Linear(4, 1)}, "fc.Recipe"),
        ({"task": pd.DataFrame({"a": [1]})}, "fc.DataTask"),
        ({"sizes": np.linspace(0.1, 1, 5)}, "sizes must be a positive integer"),
        ({"sizes": range(1, 10**10)}, "at most 100,000"),
        ({"trials": 10**10}, "10,000,000,000 trials, and the limit"),
        ({"learner": fc.Convolutional}, "learner must be a function"),
        ({"task": 16}, "task must be"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    good = {"learner": always(TASK.label), "task": TASK, "sizes": [4]}
    with pytest.raises((TypeError, ValueError), match=message):
        fc.learning_curve(**good | arguments)


def test_a_subclass_of_a_network_is_called_as_written():
    class Oracle(fc.FullyConnected):
        def __call__(self, x, y):
            return TASK.label

    assert not fc.learning_curve(Oracle(), TASK, [2], 2).test_error.any()


def test_test_examples_come_from_test_sample_where_there_is_one():
    class Flipped:
        sample = TASK.sample

        def test_sample(self, n, seed):
            x, y = TASK.sample(n, seed)
            return x, -y

    curve = fc.learning_curve(always(TASK.label), Flipped(), [5], 2)
    assert (curve.train_error == 0).all() and (curve.test_error == 1).all()
