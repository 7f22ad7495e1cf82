"""A reader's own task is measured rightly, or what is wrong with it is named."""

import random
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sklearn.datasets import make_classification
from sklearn.neighbors import KNeighborsClassifier

import fcvscnn_utils as fc

TASK = fc.QuadraticTask(2)
X, Y = TASK.sample(300)

pytestmark = pytest.mark.filterwarnings("error")


def measure(sample, n=100, learner=None, **others):
    task = SimpleNamespace(sample=sample, **others)
    return fc.learning_curve(learner or KNeighborsClassifier(1), task, [n], 4, test_size=200)


def without_replacement(n, seed):
    rows = np.random.default_rng(seed).permutation(300)[:n]
    return X[rows], Y[rows]


def with_replacement(n, seed):
    rows = np.random.default_rng(seed).integers(300, size=n)
    return X[rows], Y[rows]


def test_too_few_rows_are_refused():
    with pytest.raises(ValueError, match="returned 300 examples when asked for 5,000"):
        measure(without_replacement, 5000)
    assert len(measure(lambda n, seed: TASK.sample(n // 2 * 2, seed), 9)) == 4


def test_a_leak_is_refused_even_through_a_scrambling():
    with pytest.raises(ValueError, match="the task leaks"):
        measure(without_replacement)
    with pytest.raises(ValueError, match="the task leaks"):
        measure(without_replacement, test_sample=lambda n, seed: (X[200:], Y[200:]))
    turned = fc.scrambled(SimpleNamespace(sample=without_replacement))
    with pytest.raises(ValueError, match="the task leaks"):
        fc.learning_curve(KNeighborsClassifier(1), turned, [100], test_size=200)


def test_drawing_from_a_table_with_replacement_is_a_leak():
    with pytest.raises(ValueError, match="the task leaks.*attribute `support`"):
        measure(with_replacement)


def test_a_distribution_with_few_inputs_is_no_leak():
    axis = fc.AxisTask(30)
    expected = fc.learning_curve(KNeighborsClassifier(1), axis, [100], 4, test_size=200)
    assert measure(axis.sample).equals(expected)
    assert len(measure(with_replacement, support=lambda: (X, Y))) == 4


def test_a_task_that_ignores_its_seed():
    with pytest.raises(ValueError, match="ignores its seed"):
        measure(lambda n, seed: (X[:n], Y[:n]))
    with pytest.raises(ValueError, match="ignores its seed"):
        measure(lambda n, seed: (X[:n], Y[:n]), test_sample=lambda n, seed: (X[200:], Y[200:]))


def test_a_task_may_keep_a_generator_of_its_own():
    rng = np.random.default_rng(0)
    curve = measure(lambda n, seed: TASK.sample(n, int(rng.integers(2**32))))
    assert curve.test_error.mean() == pytest.approx(measure(TASK.sample).test_error.mean(), abs=0.1)


@pytest.mark.parametrize(
    "draw",
    [
        lambda n: torch.randn(n, 4),
        lambda n: np.random.randn(n, 4),
        lambda n: [[random.gauss(0, 1) for _ in range(4)] for _ in range(n)],
    ],
)
def test_the_global_generators_give_a_task_samples_that_repeat(draw):
    seen = []

    def sample(n, seed):
        x = draw(n)
        return x, TASK.label(x)

    def reseeding(x, y):
        seen.append(x.sum().item())
        torch.manual_seed(0), np.random.seed(0), random.seed(0)
        return lambda z: z[:, 0]

    def states():
        return torch.get_rng_state().tolist(), np.random.get_state()[2], random.getstate()

    before = states()
    first = measure(sample, learner=reseeding)
    assert states() == before and len(set(seen)) == 4 and first.test_error.nunique() > 1
    assert first.equals(measure(sample, learner=lambda x, y: lambda z: z[:, 0]))


@pytest.mark.parametrize("learner", [KNeighborsClassifier(1), fc.FullyConnected(8, 5)])
def test_labels_zero_and_one_and_inputs_of_any_shape(learner):
    def sample(n, seed):
        x, y = TASK.sample(n, seed)
        return x.view(n, 1, 2, 2), y > 0

    for n in (1, 30):
        assert measure(sample, n, learner).equals(measure(TASK.sample, n, learner))


def test_class_numbers():
    def sample(n, seed):
        x = TASK.sample(n, seed)[0]
        return x, x.argmax(dim=1)

    assert not measure(sample, 1, lambda x, y: lambda z: z).test_error.any()
    with pytest.raises(TypeError, match="fc.DataTask takes other labels"):
        measure(lambda n, seed: (X[:n], ["cat"] * n))


def test_curves_on_different_numbers_of_classes_are_not_compared():
    def curve(classes):
        def sample(n, seed):
            x = TASK.sample(n, seed)[0]
            return x, x[:, :classes].argmax(dim=1)

        return measure(sample)

    with pytest.raises(ValueError, match="labels"):
        fc.data_ratio(curve(3), curve(4))


def teacher(n, seed):
    rng = np.random.default_rng(seed)
    direction, x = rng.normal(size=5), rng.normal(size=(n, 5))
    return x, np.sign(x @ direction)


@pytest.mark.parametrize(
    "sample", [teacher, lambda n, seed: make_classification(n, random_state=seed)]
)
def test_a_seed_that_also_draws_the_target_is_refused(sample):
    with pytest.raises(ValueError, match="different distributions"):
        fc.learning_curve(KNeighborsClassifier(1), SimpleNamespace(sample=sample), [50], 2)


def test_a_few_chance_meetings_are_no_leak():
    def sample(n, seed):
        x = np.random.default_rng(seed).integers(10, size=(n, 5))
        return x, x.sum(axis=1) > 22

    curve = fc.learning_curve(KNeighborsClassifier(1), SimpleNamespace(sample=sample), [100], 10)
    assert curve.test_error.max() < 0.25
