"""A learner's ordinary habits and mistakes give the right number, or a message."""

import copy
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, SGDClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from torch import nn

import fcvscnn_utils as fc

TASK = fc.QuadraticTask(2)

# scikit-learn 1.6 passes SciPy an option that 1.16 deprecates.
pytestmark = pytest.mark.filterwarnings("error", "ignore:scipy.optimize:DeprecationWarning")


class Rare:
    """One example in ten is +1."""

    def sample(self, n, seed):
        x = np.random.default_rng(seed).random((n, 1))
        return x, np.where(x[:, 0] < 0.1, 1, -1)


def score(x):
    return x[:, :2].square().sum(1) - x[:, 2:].square().sum(1)


def errors(learner, task=TASK, sizes=(1, 3, 200), trials=6, **options):
    return fc.learning_curve(learner, task, sizes, trials, **options).test_error


def always(predict):
    return lambda x, y: predict


@pytest.mark.parametrize(
    "form",
    [
        lambda s: s > 0,
        lambda s: (s > 0).long(),
        lambda s: (s > 0).float()[:, None],
        lambda s: s.sigmoid(),
        lambda s: 0.5 + 0.01 * s.sign(),
        lambda s: torch.stack([-s, s], dim=1),
        lambda s: torch.stack([-s, s], dim=1).softmax(dim=1).numpy(),
        lambda s: torch.stack([s <= 0, s > 0], dim=1).float().log(),
    ],
)
def test_perfect_labels_probabilities_and_columns_make_no_mistake(form):
    assert not errors(always(lambda x: form(score(x)))).any()


@pytest.mark.parametrize("task", [TASK, Rare()])
@pytest.mark.parametrize(
    "form",
    [
        lambda model, z: model.predict_proba(z),
        lambda model, z: model.predict_proba(z)[:, model.classes_ == 1].sum(axis=1),
        lambda model, z: (model.predict(z) > 0).astype(int),
    ],
)
@pytest.mark.parametrize("estimator", [KNeighborsClassifier(1), DummyClassifier()])
def test_probabilities_give_the_errors_of_the_labels(task, form, estimator):
    def learner(x, y):
        return partial(form, copy.deepcopy(estimator).fit(x, y))

    sizes = [1, 3, 41]  # Odd, so that no vote is tied.
    assert errors(learner, task, sizes).equals(errors(estimator, task, sizes))


def test_signed_scores_that_happen_to_lie_between_zero_and_one_stay_signed():
    def bumps(x, y):
        return lambda z: torch.exp(-30 * torch.cdist(z, x) ** 2) @ y

    # With one example its label is predicted everywhere, and so the error is 0.1 or 0.9.
    found = errors(bumps, Rare(), [1], 60)
    assert ((found - 0.5).abs() - 0.4).abs().max() < 0.04 and found.max() > 0.5


def test_samples_of_one_class_do_not_change_how_probabilities_are_read():
    def learner(x, y):
        model = LogisticRegression().fit(x**2, y)
        return lambda z: model.predict_proba(z**2)[:, 1]

    assert errors(learner, sizes=[1, 200])[6:].tolist() == errors(learner, sizes=[200]).tolist()


def test_the_reading_is_settled_for_a_whole_file(tmp_path):
    def signed(x, y):
        return lambda z: torch.full([len(z)], 0.3 * y[0])

    curve = fc.learning_curve(signed, Rare(), [1], 40, store=tmp_path / "mine.jsonl")
    assert (curve.train_error == 0).all() and curve.test_error.max() > 0.85
    assert fc.load_results(tmp_path / "mine.jsonl")[list(curve)].equals(curve)


@pytest.mark.parametrize("value", [0.0, 0.3])
def test_a_constant_probability_below_a_half_means_the_first_class(value):
    assert errors(always(lambda x: torch.full([len(x)], value)), Rare()).max() < 0.15


@pytest.mark.parametrize("form", [F.logsigmoid, F.relu, torch.exp, lambda s: 1 + (s > 0)])
def test_scores_on_another_scale_are_refused(form):
    learner = always(lambda x: form(score(x).double()))
    with pytest.raises(ValueError, match="neither signed nor probabilities"):
        errors(learner)
    with pytest.raises(ValueError, match="neither signed nor probabilities"):
        fc.sample_complexity(learner, TASK, max_n=30, test_size=50)


def test_a_workers_warning_is_raised_by_the_caller():
    def cancelling(x, y):
        return fc.MessagePassing()(torch.cat([x, x]), torch.cat([y, -y]))

    with ThreadPoolExecutor(1) as pool, pytest.warns(UserWarning, match="cancel") as heard:
        errors(cancelling, sizes=[5], executor=pool)
    assert [each.filename for each in heard] == [__file__]


THREE = fc.DataTask(np.arange(90) % 3 + np.linspace(0, 0.1, 90), np.arange(90) % 3)


def test_columns_for_only_the_classes_that_were_seen():
    def learner(x, y):
        return KNeighborsClassifier(1).fit(x, y).predict_proba

    sizes = [2, 3, 20]
    assert errors(learner, THREE, sizes, 12).equals(
        errors(KNeighborsClassifier(1), THREE, sizes, 12)
    )


@pytest.mark.parametrize("learner", [LinearRegression(), always(lambda x: x[:, 0].round() + 1)])
def test_scores_are_no_labels_for_three_classes(learner):
    with pytest.raises(ValueError, match="class numbers 0 to 2"):
        errors(learner, THREE, [20])


class Perfect(nn.Module):
    def forward(self, x):
        return F.dropout(score(x), 0.8, self.training)

    def predict(self, x):
        return self.forward(x).sign()


@pytest.mark.parametrize(
    "hand_over",
    [
        lambda model: model,
        lambda model: model.forward,
        lambda model: model.predict,
        lambda model: lambda x: model(x),
    ],
    ids=["module", "forward", "method", "closure"],
)
def test_a_module_left_in_training_mode_is_scored_in_eval_mode(hand_over):
    model = Perfect()
    assert not errors(always(hand_over(model))).any()
    assert model.training


def test_a_predictor_that_asks_for_dropout_gets_it():
    assert errors(lambda x, y: partial(lambda model, z: model.train()(z), Perfect())).min() > 0.3


def descend(weights, scores, y):
    optimizer = torch.optim.SGD(weights, 0.1)
    for _ in range(3):
        optimizer.zero_grad()
        F.softplus(-y * scores().flatten()).mean().backward()
        optimizer.step()


def train(model, x, y):
    descend(model.parameters(), lambda: model(x**2), y)
    return lambda z: model(z**2)


def with_outer_tensor():
    w = torch.zeros(4, requires_grad=True)
    return lambda x, y: descend([w], lambda: x**2 @ w, y) or (lambda z: z**2 @ w)


def with_outer_estimator():
    model = SGDClassifier()
    return lambda x, y: model.partial_fit(x, y, classes=[-1, 1]).decision_function


class Keeper:
    def __init__(self):
        self.models = {"net": nn.Linear(4, 1)}

    def __call__(self, x, y):
        return train(self.models["net"], x, y)


def with_outer_array():
    w = np.zeros(4)
    return lambda x, y: np.add(w, (y @ x**2).numpy(), out=w) is w and (lambda z: z.numpy() ** 2 @ w)


def with_growing_list():
    seen = []

    def learner(x, y):
        seen.append((x, y))
        return KNeighborsClassifier(1).fit(*map(torch.cat, zip(*seen, strict=True)))

    return learner


def with_cached_model():
    load = cache(lambda: nn.Linear(4, 1))
    return lambda x, y: train(load(), x, y)


def with_class_attribute():
    class Shared:
        model = nn.Linear(4, 1)

    return lambda x, y: train(Shared.model, x, y)


def with_imported_module():
    helpers = ModuleType("helpers")
    helpers.model = nn.Linear(4, 1)
    return eval("lambda x, y: train(helpers.model, x, y)", {"train": train, "helpers": helpers})


def with_warm_forest():
    forest = RandomForestClassifier(3, warm_start=True)
    return lambda x, y: forest.set_params(n_estimators=forest.n_estimators + 3).fit(x, y)


@pytest.mark.parametrize(
    "make",
    [
        *(lambda: partial(train, nn.Linear(4, 1)), with_outer_tensor, with_outer_estimator, Keeper),
        *(with_outer_array, with_growing_list, with_cached_model, with_class_attribute),
        *(with_imported_module, with_warm_forest),
    ],
)
def test_a_model_reused_across_trials_is_refused(make):
    with pytest.raises(ValueError, match="reuses a model across trials"):
        errors(make(), sizes=[20])


def test_a_learner_may_keep_a_log_or_draw_unseeded_numbers():
    log = []
    assert not errors(lambda x, y: log.append(len(x)) or score).any()
    assert errors(always(lambda x: np.random.default_rng().normal(size=len(x)))).min() > 0.4


def test_an_outer_model_that_is_reset_is_as_good_as_a_new_one():
    model, estimator = nn.Linear(4, 1), SVC()
    first = copy.deepcopy(model)

    def reset(x, y):
        model.load_state_dict(first.state_dict())
        return train(model, x, y)

    assert errors(reset).equals(errors(lambda x, y: train(copy.deepcopy(first), x, y)))
    assert errors(lambda x, y: estimator.fit(x, y)).equals(errors(SVC()))


@pytest.mark.parametrize("n", [1, 4])
def test_a_learners_own_error_is_not_taken_for_a_lack_of_classes(n):
    def broken(x, y):
        raise ValueError("my own mistake about class labels")

    class OneLabel:
        def sample(self, n, seed):
            return TASK.sample(n, seed)[0], -torch.ones(n)

    with pytest.raises(ValueError, match="my own mistake"):
        errors(broken, OneLabel(), [n])
    assert not errors(LogisticRegression(), OneLabel(), [n]).any()


def test_signs_given_to_a_binary_cross_entropy_are_refused():
    def learner(x, y):
        nn.BCEWithLogitsLoss()(score(x), y)
        return score

    with pytest.raises(TypeError, match="expects 0 and 1"):
        errors(learner)


def test_an_estimator_is_cloned_and_matches_its_wrapper():
    pipeline = make_pipeline(StandardScaler(), SVC())
    found = errors(pipeline)
    assert not hasattr(pipeline[1], "support_")
    assert found.equals(errors(lambda x, y: copy.deepcopy(pipeline).fit(x, y).decision_function))


def test_a_search_keeps_to_its_least_size():
    def needs_five(x, y):
        assert len(x) >= 5
        return score

    need = fc.sample_complexity(needs_five, TASK, min_n=5, test_size=50)
    assert (need.low, need.n, need.high) == (5, 5, 5)
    with pytest.raises(AssertionError, match="set min_n"):
        fc.sample_complexity(needs_five, TASK, test_size=50)


@pytest.mark.parametrize(
    "sizes",
    [
        np.geomspace(1, 8, 10),
        np.geomspace(1, 8, 10).round().astype(int),
        torch.logspace(0, 3, 10, 2),
    ],
)
def test_a_grid_of_sizes_is_rounded_and_merged(sizes):
    assert fc.learning_curve(always(score), TASK, sizes, 1).n.tolist() == [1, 2, 3, 4, 5, 6, 8]


def small_net():
    return nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 1))


@pytest.mark.parametrize(
    "mode", [partial(torch.autocast, "cpu"), torch.inference_mode, torch.no_grad]
)
@pytest.mark.parametrize(
    ("learner", "task"),
    [
        (fc.FullyConnected(8, 9, depth=2), fc.scrambled(TASK)),
        (fc.Convolutional(steps=9), TASK),
        (fc.Recipe(small_net, partial(torch.optim.SGD, lr=0.3), 9), TASK),
        (fc.ImageNetwork("fc", width=4, steps=2), fc.RedGreenTask()),
        (lambda x, y: train(small_net(), x, y), TASK),
    ],
)
def test_the_callers_torch_modes_change_nothing(mode, learner, task):
    def measure():
        x, y = task.sample(20)
        scores = learner(x, y)(x) if hasattr(learner, "steps") else x
        return scores, errors(learner, task, [20], 3, test_size=500).tolist()

    expected = measure()
    with mode():
        torch.testing.assert_close(measure(), expected, rtol=0, atol=0)


def test_an_outer_estimator_with_a_generator_of_its_own_is_no_reuse():
    outer, inner = (np.random.RandomState(0) for _ in range(2))
    forest = RandomForestClassifier(3, random_state=outer)
    found = errors(lambda x, y: forest.fit(x, y).predict, sizes=[30])
    fresh = errors(lambda x, y: RandomForestClassifier(3, random_state=inner).fit(x, y), sizes=[30])
    assert found.equals(fresh)


@pytest.mark.parametrize("names", [(1, 2), (0, 1), ("no", "yes"), (False, True)])
def test_an_estimators_settings_may_name_the_readers_classes_and_columns(names):
    x, y = TASK.sample(400)
    frame = pd.DataFrame(x.numpy() ** 2, columns=list("abcd"))
    labels = np.array(names)[(y > 0).long()]
    model = make_pipeline(
        make_column_transformer((StandardScaler(), ["a", "c"])),
        LogisticRegression(class_weight={names[0]: 10}),
    )
    task = fc.DataTask(frame[:200], labels[:200], test=(frame[200:], labels[200:]))
    found = errors(model, task, [200], 1)[0]
    by_hand = 1 - model.fit(frame[:200], labels[:200]).score(frame[200:], labels[200:])
    assert found == pytest.approx(by_hand)
