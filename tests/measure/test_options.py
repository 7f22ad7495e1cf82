"""Groups, stratified samples, the balanced error, augmentation and processes."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from torch import nn, optim

import fcvscnn_utils as fc

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1200, 4))
Y = np.digitize(X[:, 0] + RNG.normal(size=1200), [1, 2])
TASK = fc.DataTask(X, Y)
BLOCKS = [f"block_{b}" for b in range(16)]

# Four photographs of each patient, whose label nothing but its identity reveals.
PATIENT = np.repeat(np.arange(150), 4)
PHOTOGRAPHS = RNG.normal(size=(150, 5))[PATIENT] + RNG.normal(0, 0.01, (600, 5))
DIAGNOSIS = RNG.integers(2, size=150)[PATIENT]


def test_groups_stop_a_leak():
    leaky, grouped = (
        fc.learning_curve(KNeighborsClassifier(1), task, [440], 1).iloc[0]
        for task in (fc.DataTask(PHOTOGRAPHS, DIAGNOSIS, groups=g) for g in (None, PATIENT))
    )
    assert leaky.test_error < 0.1 and grouped.test_error > 0.3
    assert grouped.test_rows == pytest.approx(150 / 4, abs=1)


def test_groups_may_be_words_or_a_column():
    frame = pd.DataFrame(PHOTOGRAPHS).assign(who=[f"p{k}" for k in PATIENT], y=DIAGNOSIS)
    expected = fc.DataTask(PHOTOGRAPHS, DIAGNOSIS, groups=PATIENT).sample(50)
    for groups in (frame.who, list(frame.who), frame.who.astype("category"), torch.tensor(PATIENT)):
        assert fc.DataTask(PHOTOGRAPHS, DIAGNOSIS, groups=groups).sample(50)[0].equal(expected[0])
    torch.testing.assert_close(fc.DataTask(frame, "y", groups="who").sample(50), expected)
    with pytest.warns(UserWarning, match="2 training rows share a group"):
        assert fc.DataTask(frame[:402], "y", test=frame[402:], groups="who").counts["train"] == 400


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": PATIENT[1:]}, "one value for each of 600 rows"),
        ({"groups": np.where(PATIENT == 3, np.nan, PATIENT)}, "groups has missing values"),
        ({"groups": "patient"}, "names a column, but x is no DataFrame"),
        ({"groups": 0 * PATIENT}, "0 test rows"),
        ({"groups": PATIENT * DIAGNOSIS + DIAGNOSIS}, "no test row with the labels 0"),
        ({"stratify": DIAGNOSIS}, "stratify must be True or False"),
    ],
)
def test_wrong_groups_and_strata_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fc.DataTask(PHOTOGRAPHS, DIAGNOSIS, **options)


@pytest.mark.parametrize("n", [1, 3, 10, 101, 900])
def test_a_stratified_sample_has_the_proportions_as_nearly_as_it_can(n):
    task = fc.DataTask(X, Y, stratify=True)
    shares = task.sample(task.counts["train"])[1].bincount() / task.counts["train"]
    for seed in range(5):
        x, y = task.sample(n, seed)
        assert len(x.unique(dim=0)) == n and (y.bincount(minlength=3) - n * shares).abs().max() < 1


def test_ten_stratified_examples_cover_ten_classes_and_five_cover_each_in_turn():
    task = fc.DataTask(X, np.arange(1200) % 10, stratify=True)
    assert all(len(task.sample(10, seed)[1].unique()) == 10 for seed in range(20))
    assert len(torch.cat([task.sample(5, seed)[1] for seed in range(20)]).unique()) == 10


def test_the_balanced_error_is_that_of_scikit_learn():
    task, model = fc.DataTask(X[:600], Y[:600], test=(X[600:], Y[600:])), LogisticRegression()
    row = fc.learning_curve(model, task, [600], 1, metric="balanced").iloc[0]
    answers = model.fit(X[:600], Y[:600]).predict(X)
    scores = [
        balanced_accuracy_score(Y[rows], answers[rows]) for rows in np.split(np.arange(1200), 2)
    ]
    assert [1 - row.train_error, 1 - row.test_error] == pytest.approx(scores)


@pytest.mark.parametrize("metric", ["error", "balanced"])
def test_a_constant_prediction_has_the_constant_error(metric):
    curve = fc.learning_curve(DummyClassifier(), TASK, [200], 2, metric=metric)
    assert curve.test_error.tolist() == pytest.approx(curve.constant_error.tolist())


@pytest.mark.parametrize("metric", ["error", "balanced"])
def test_the_blocks_measure_the_luck_of_the_test_rows(metric):
    def one_test_set(seed):
        x = np.random.default_rng(seed).normal(size=(400, 2))
        task = fc.DataTask(x[:20], np.arange(20) % 2, test=(x[20:], 1 * (x[20:].sum(1) > 1)))
        return fc.learning_curve(lambda *_: lambda z: z[:, 0], task, [2], 1, metric=metric)

    rows = pd.concat(map(one_test_set, range(150)))
    assert rows[BLOCKS].mean(axis=1).tolist() == pytest.approx(rows.test_error.tolist(), abs=1e-5)
    claimed = (rows[BLOCKS].var(axis=1) / 16).mean() ** 0.5
    assert claimed == pytest.approx(rows.test_error.std(), rel=4 / 300**0.5)


def test_the_balanced_error_of_a_test_sample_counts_a_rare_class():
    task = fc.DataTask(X, np.arange(1200) < 8)
    curve = fc.learning_curve(DummyClassifier(), task, [50], test_size=20, metric="balanced")
    assert (curve.test_error == 0.5).all()


def test_groups_x_keeps_equal_inputs_together_whatever_their_labels():
    frame = pd.DataFrame(np.tile(X[:200], (2, 1))).assign(y=np.arange(400) < 200)
    task = fc.DataTask(frame, "y", groups=frame)
    assert not torch.isin(task.test_sample(task.counts["test"])[0], task.sample(300)[0]).any()


def test_a_subclass_is_tested_on_its_own_test_samples():
    class Mirrored(fc.DataTask):
        def test_sample(self, n, seed=0):
            x, y = super().test_sample(n, seed)
            return -x, y

    curve = fc.learning_curve(LogisticRegression(), Mirrored(X, X[:, 0] > 0), [200], 2)
    assert curve.test_error.min() > 0.9


def test_inputs_and_their_features_share_their_blocks():
    features = fc.DataTask(2 * X[:, ::-1], np.array(["a", "b", "c"])[Y])
    curves = (fc.learning_curve(KNeighborsClassifier(), t, [50], 2) for t in (TASK, features))
    assert pd.DataFrame.equals(*curves)


def recipe(**settings):
    return fc.Recipe(lambda: nn.Linear(4, 3), partial(optim.Adam, lr=0.1), 30, **settings)


def test_augmentation_is_for_training_only():
    plain, negated = (
        fc.learning_curve(each, TASK, [200], 3)
        for each in (recipe(), recipe(augment=lambda x: x.neg_()))
    )
    assert negated.test_error.min() > plain.test_error.max() + 0.05


@pytest.mark.parametrize(
    ("learner", "options", "message"),
    [
        (recipe, {"metric": "accuracy"}, "metric must be one of"),
        (recipe, {"n_jobs": 0}, "n_jobs must be"),
        (recipe, {"n_jobs": 1.5}, "n_jobs must be"),
        (partial(recipe, augment=True), {}, "augment must be a function"),
        (partial(recipe, augment=lambda x: x[:1]), {}, "a row for each of its 20 inputs"),
        (partial(recipe, augment=lambda x: x.numpy()), {}, "augment must return a tensor"),
    ],
)
def test_wrong_options_are_named(learner, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fc.learning_curve(learner(), TASK, [20], 1, **options)


def test_a_store_records_each_option_and_refuses_a_change(tmp_path):
    def measure(augment=torch.neg, stratify=True, groups=range(1200), metric="balanced"):
        task = fc.DataTask(X, Y, groups=groups, stratify=stratify)
        options = {"metric": metric, "n_jobs": 1, "store": tmp_path / "mine.jsonl", "replay": False}
        return fc.learning_curve(recipe(augment=augment), task, [20], 2, **options)

    curve, stored = measure(), fc.load_results(tmp_path / "mine.jsonl")
    assert stored[list(curve)].equals(curve)
    assert stored[["augment", "stratify", "groups", "balanced", "n_jobs"]].to_numpy().all()
    for change in [{"augment": None}, {"stratify": False}, {"metric": "error"}]:
        with pytest.raises(ValueError, match=f"with {next(iter(change))} ="):
            measure(**change)
    with pytest.raises(ValueError, match="another task"):
        measure(groups=np.arange(1200) // 2)


def test_processes_take_lambdas_and_give_the_same_rows(request):
    def noisy(x, y):
        return lambda new: new[:, :3] + torch.randn(3)

    # Large enough for its workers to share it through a mapped file.
    large = fc.DataTask(np.tile(X, 40), Y)
    wide = fc.Recipe(lambda: nn.Linear(160, 3), optim.Adam, 5, augment=lambda x: x.mul_(2))
    for learner in (noisy, wide, LogisticRegression()):
        measure = partial(fc.learning_curve, learner, large, [20, 40], 3)
        assert measure(n_jobs=2).equals(measure())
    search = partial(fc.sample_complexity, SVC(), fc.QuadraticTask(1), max_n=64, test_size=100)
    assert search(n_jobs=-1, metric="balanced") == search(metric="balanced")
    request.addfinalizer(partial(torch.set_default_dtype, torch.float32))
    torch.set_default_dtype(torch.float64)
    measure = partial(fc.learning_curve, noisy, TASK, [5], 2)
    assert measure(n_jobs=2).equals(measure())
    with pytest.raises(ZeroDivisionError):
        fc.learning_curve(lambda x, y: 1 / 0, TASK, [5], n_jobs=2)
