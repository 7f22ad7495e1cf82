"""A reader's data give the same task in whatever form they come, or an error that names them."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import sparse, stats
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from torch.utils.data import DataLoader, IterableDataset, Subset, TensorDataset

import fcvscnn_utils as fc

X = np.random.default_rng(0).integers(200, size=(60, 3))
Y = np.repeat([0, 1, 2], 20)
WORDS = np.array(["ant", "bee", "cow"])[Y]
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])

# scikit-learn 1.6 passes SciPy an option that 1.16 deprecates.
pytestmark = pytest.mark.filterwarnings("error", "ignore:scipy.optimize:DeprecationWarning")


def everything(task):
    return [*task.sample(task.counts["train"], 1), *task.test_sample(task.counts["test"], 1)]


def assert_same(task, other):
    torch.testing.assert_close(everything(task), everything(other), check_dtype=False)


class Stream(IterableDataset):
    def __iter__(self):
        return zip(X, WORDS, strict=True)


class SizedStream(Stream):
    def __len__(self):
        return len(X)


@pytest.mark.parametrize(
    "data",
    [
        (X.astype(np.uint8), WORDS),
        (X.astype(">f8"), Y + 1.0),
        (np.asfortranarray(X), Y[:, None]),
        (X.astype(object), 10 * Y - 5),
        (X.tolist(), WORDS.tolist()),
        (sparse.csr_array(X), Y),
        (torch.tensor(X).float().requires_grad_(), torch.tensor(Y)),
        (list(torch.tensor(X)), list(torch.tensor(Y))),
        (FRAME, pd.Series(WORDS)),
        (FRAME.convert_dtypes(), pd.Series(WORDS, dtype="category")),
        (FRAME.astype({"a": float, "b": object}), pd.DataFrame(Y)),
        (FRAME.assign(animal=WORDS), "animal"),
        (pd.DataFrame(np.column_stack([X, Y])), 3),
        (TensorDataset(torch.tensor(X), torch.tensor(Y)),),
        (Subset(list(zip(X, WORDS, strict=True)), range(60)),),
        (SizedStream(),),
    ],
)
def test_ordinary_forms(data):
    assert_same(fc.DataTask(*data), fc.DataTask(X, Y))


def test_pictures_keep_their_shape():
    pictures = np.random.default_rng(0).integers(256, size=(60, 4, 5, 3), dtype=np.uint8)
    task = fc.DataTask([(Image.fromarray(each), y) for each, y in zip(pictures, Y, strict=True)])
    assert_same(task, fc.DataTask(pictures, Y))
    x, y = task.sample(7)
    assert (x.shape, x.dtype, y.dtype) == ((7, 4, 5, 3), torch.float32, torch.long)


@pytest.mark.parametrize("names", [(0, 1), (-1, 1), (False, True), ("no", "yes"), (3, 8)])
def test_of_two_classes_the_first_is_minus_one(names):
    task = fc.DataTask(X, [names[int(value >= 100)] for value in X[:, 0]])
    x, y = task.sample(40)
    assert task.classes == names and y.equal(torch.where(x[:, 0] >= 100, 1.0, -1.0))


def test_large_whole_numbers_stay_distinct():
    x, _ = fc.DataTask(X + 10**9, Y).sample(40)
    assert np.isin(x.numpy() - 10**9, X).all() and len(x.unique(dim=0)) == 40


def test_rows_sorted_by_class_are_split_class_by_class_and_sampled_evenly():
    task = fc.DataTask(X, Y)
    assert task.test_sample(15)[1].bincount().tolist() == [5, 5, 5]
    drawn = torch.cat([task.sample(3, seed)[0] for seed in range(600)])
    counts = drawn.unique(dim=0, return_counts=True)[1]
    assert len(counts) == 45 and stats.chisquare(counts.numpy()).pvalue > 1e-4


@pytest.mark.filterwarnings("ignore")
@given(copies=st.lists(st.integers(0, 29), max_size=60), seed=st.integers(0, 99))
def test_no_copy_of_a_test_row_is_trained_on(copies, seed):
    rows = [*range(30), *copies]
    # A copy may have another label, or the other zero.
    x = np.column_stack([X[rows], np.where(np.arange(len(rows)) < 30, 0.0, -0.0)])
    task = fc.DataTask(x, np.arange(len(rows)) % 2, seed=seed, groups=x)
    train, _, test, _ = everything(task)
    assert len(train) + len(test) == len(rows)
    assert not (train[:, None] == test).all(dim=2).any()


def test_training_rows_that_the_test_set_repeats_are_left_out():
    x = X / 7
    tested = [0, *range(1, 60, 2)]
    with pytest.warns(UserWarning, match="1 training rows are in the test set too"):
        task = fc.DataTask(x[::2], Y[::2], test=(x[tested].astype(np.float32), Y[tested]))
    assert task.counts == {"train": 29, "test": 31}


def test_a_test_set_is_matched_by_column_name():
    frame = FRAME.assign(animal=WORDS)
    task = fc.DataTask(frame[::2], "animal", test=frame[1::2].iloc[:, ::-1])
    assert_same(task, fc.DataTask(X[::2], Y[::2], test=(X[1::2], Y[1::2])))


def test_later_changes_to_the_arrays_do_not_reach_the_task():
    x = X.astype(np.float32)
    task = fc.DataTask(x, Y)
    x[:] = 0
    task.sample(45)[0].zero_()
    assert_same(task, fc.DataTask(X, Y))


def with_gap(values, gap):
    values = np.array(values, dtype=object)
    values[7] = gap
    return values


@pytest.mark.parametrize(
    ("data", "test", "message"),
    [
        ((with_gap(X, np.nan).astype(float), Y), 0.25, "missing .* rows 7"),
        ((with_gap(X, None), Y), 0.25, "missing .* rows 7"),
        ((np.ma.masked_equal(X, X[7, 0]), Y), 0.25, "missing .* rows .*7"),
        ((FRAME.assign(b=FRAME.b.where(FRAME.index != 7)), Y), 0.25, "rows 7, in the columns 'b'"),
        ((X, with_gap(WORDS, None)), 0.25, "missing values in the rows 7"),
        ((X, with_gap(WORDS, np.nan).tolist()), 0.25, "missing values in the rows 7"),
        ((X, with_gap(WORDS, " ")), 0.25, "missing values in the rows 7"),
        ((X, with_gap(WORDS, 3)), 0.25, "mix kinds"),
        ((FRAME.assign(town=WORDS), Y), 0.25, "columns 'town' do not"),
        ((FRAME, "label"), 0.25, "no column 'label'"),
        ((FRAME[::-1], pd.Series(Y)), 0.25, "different indexes"),
        ((X, Y[1:]), 0.25, "each of 60 rows"),
        ((X, np.eye(3)[Y]), 0.25, "one-hot"),
        ((X, X[:, 0] / 7), 0.25, "in bins"),
        ((X, 0 * Y), 0.25, "at least two classes"),
        (([X[0], X[1, :2], X[2], X[3]], [0, 1, 0, 1]), 0.25, r"number 1 has \(2,\)"),
        ((X[:, 0].astype(str), Y), 0.25, "no numbers|which split"),
        ((X[:0], Y[:0]), 0.25, "empty"),
        ((X[::20], Y[::20]), 0.25, "0 test rows"),
        ((X,), 0.25, "give the labels"),
        ((DataLoader(Stream()),), 0.25, r"\.dataset"),
        ((Stream(),), 0.25, "must have a length"),
        ((X, Y), 20, "test must lie"),
        ((X, Y), X, "test must be a share"),
        ((X, Y), (X[:, :2], Y), "test inputs have shape"),
        ((X, Y), (X[:1] * np.nan, Y[:1]), "missing or infinite"),
        ((np.repeat(X, 2, axis=0), np.repeat(Y, 2)), 0.25, "50% of the rows .* which split"),
        ((X, Y), (X[::5], Y[::5]), "100% of the test rows .* which split"),
        ((X, np.where(np.arange(60) < 5, "Ant ", WORDS)), 0.25, "differ only in case"),
        ((X, ["caf\u00e9", "cafe\u0301", "tea"] * 20), 0.25, "Unicode form"),
        ((X, np.arange(60) % 40), 0.25, "40 values in 60 rows"),
        ((X[::2], Y[::2]), (X[1::2], Y[1::2] + 1), "labels 3, and no training row has"),
        (({"a": X}, Y), 0.25, "x must be an array"),
    ],
)
def test_bad_data_are_named(data, test, message):
    with pytest.raises((TypeError, ValueError), match=message):
        everything(fc.DataTask(*data, test=test))


def test_a_sample_larger_than_the_data_is_refused_before_any_training():
    with pytest.raises(ValueError, match="sample of 46 is larger than the data, which have 45"):
        fc.learning_curve(lambda x, y: pytest.fail("it began"), fc.DataTask(X, Y), [10, 46])


def test_ten_classes_of_pictures_agree_with_scikit_learn_by_hand():
    digits = load_digits()
    x, y = digits.images[:, None] / 16, digits.target
    task = fc.DataTask(x[:1000], y[:1000], test=(x[1000:], y[1000:]))
    curve = fc.learning_curve(LogisticRegression(), task, [1000], trials=1)
    flat = x.reshape(len(x), -1)
    accuracy = LogisticRegression().fit(flat[:1000], y[:1000]).score(flat[1000:], y[1000:])
    assert curve.test_error[0] == pytest.approx(1 - accuracy, abs=1.5 / 797)


def test_a_search_on_ten_classes():
    task = fc.DataTask(*load_digits(return_X_y=True))
    need = fc.sample_complexity(KNeighborsClassifier(5), task, eps=0.7)
    assert 5 <= need.curve.n.min() <= need.low <= need.high < 30
    with pytest.raises(ValueError, match=r"eps must lie in \(0, 0.9\)"):
        fc.sample_complexity(KNeighborsClassifier(5), task, eps=0.9)
    with pytest.raises(ValueError, match="two classes, and the task has 10; use fc.Recipe"):
        fc.learning_curve(fc.FullyConnected(), task, [1])


def test_a_search_stops_at_the_end_of_the_data():
    with pytest.raises(RuntimeError, match="end of the data, n = 45.*15 test rows"):
        fc.sample_complexity(KNeighborsClassifier(1), fc.DataTask(X, Y))


def test_a_target_that_the_commonest_class_meets_is_doubted():
    x = np.random.default_rng(0).normal(size=(400, 2))
    with pytest.warns(UserWarning, match="commonest class errs 0.040"):
        fc.sample_complexity(KNeighborsClassifier(1), fc.DataTask(x, np.arange(400) % 25 == 0))
