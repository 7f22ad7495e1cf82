"""An estimator gets the reader's own rows, and scores as it does in scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, RadiusNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import _safe_indexing

import fcvscnn_utils as fc

RNG, ROWS = np.random.default_rng(0), 400
KIND, NOISE = RNG.integers(6, size=ROWS), RNG.normal(size=ROWS)
# A fifth of the labels are wrong, so that no case is solved by chance with no mistake.
Y = np.array(["no", "yes"])[(KIND + (RNG.random(ROWS) < 0.2)) % 2]
TABLE = pd.DataFrame({"kind": KIND, "noise": NOISE})


def then_linear(*steps):
    return make_pipeline(*steps, LogisticRegression())


def encoded(columns):
    return then_linear(make_column_transformer((OneHotEncoder(), columns)))


def weekday(frame):
    return pd.DataFrame({"day": frame.when.dt.day_of_week})


CASES = {
    "integer column": (TABLE, encoded(make_column_selector(dtype_include="integer"))),
    "column of words": (TABLE.assign(kind=[f"k{k}" for k in KIND]), encoded(["kind"])),
    "numbered columns": (TABLE.set_axis([5, 7], axis=1), encoded([0])),
    "categories and gaps": (
        TABLE.astype({"kind": "category"}).assign(gappy=TABLE.noise.where(KIND > 1)),
        HistGradientBoostingClassifier(max_iter=5, categorical_features="from_dtype"),
    ),
    "nullable": (
        TABLE.convert_dtypes().mask(RNG.random((ROWS, 2)) < [0.1, 0]),
        make_pipeline(SimpleImputer(), KNeighborsClassifier(1)),
    ),
    "dates": (
        TABLE.assign(when=pd.Timestamp("2024-01-01") + pd.to_timedelta(KIND, "D")),
        then_linear(FunctionTransformer(weekday), OneHotEncoder()),
    ),
    "large ids": (TABLE.assign(kind=KIND + 2**60), encoded(["kind"])),
    "text": ([f"k{k} row{i}" for i, k in enumerate(KIND)], then_linear(TfidfVectorizer())),
    "series of text": (
        pd.Series([f"k{k} row{i}" for i, k in enumerate(KIND)]),
        then_linear(TfidfVectorizer()),
    ),
    "dictionaries": (
        [{"kind": str(k), "noise": e} for k, e in zip(KIND, NOISE, strict=True)],
        then_linear(DictVectorizer()),
    ),
    "ragged lists": (
        [[noise] * (k + 1) for k, noise in zip(KIND, NOISE, strict=True)],
        then_linear(FunctionTransformer(lambda rows: [[len(r)] for r in rows]), OneHotEncoder()),
    ),
    "too wide to be dense": (
        sparse.csr_matrix((2 + NOISE**2, (range(ROWS), 1000 * KIND)), shape=(ROWS, 10**8)),
        then_linear(FunctionTransformer(lambda x: x[:, :6000])),
    ),
    "images": (
        np.eye(6)[KIND][:, :, None] + 0.01 * NOISE[:, None, None],
        then_linear(FunctionTransformer(lambda images: images.mean(axis=2))),
    ),
    "abstentions": (TABLE, RadiusNeighborsClassifier(0.02, outlier_label="??")),
}


@pytest.mark.filterwarnings("ignore:Outlier label")
@pytest.mark.parametrize("name", CASES)
def test_the_error_is_that_of_scikit_learn_and_can_be_stored(name, tmp_path):
    x, model = CASES[name]
    train, test = (_safe_indexing(x, list(rows)) for rows in (range(300), range(300, ROWS)))
    expected = 1 - clone(model).fit(train, Y[:300]).score(test, Y[300:])
    task = fc.DataTask(train, Y[:300], test=(test, Y[300:]))
    for trials in (1, 2):
        curve = fc.learning_curve(model, task, [300], trials, store=tmp_path / "mine.jsonl")
        assert curve.test_error.tolist() == pytest.approx([expected] * trials)
    assert expected > 0.1 and fc.DataTask(x, Y).counts == {"train": 300, "test": 100}


def test_a_precomputed_kernel_is_cut_to_the_sample():
    x = TABLE.to_numpy()
    linear, kernel = (
        fc.learning_curve(SVC(kernel=name), fc.DataTask(inputs, Y), [40], 3).test_error
        for name, inputs in [("linear", x), ("precomputed", x @ x.T)]
    )
    assert linear.tolist() == pytest.approx(kernel.tolist(), abs=0.015)


def test_an_estimator_that_refuses_the_container_gets_plain_rows():
    x = TABLE.to_numpy()
    forms = x, sparse.csr_array(x), TABLE.set_axis([0, "noise"], axis=1)
    first, *others = (fc.learning_curve(GaussianNB(), fc.DataTask(e, Y), [50], 2) for e in forms)
    assert all(map(first.equals, others))


def test_an_abstention_is_wrong_whatever_it_is_called():
    task = fc.DataTask(TABLE, (Y == "yes").astype(int))
    with pytest.warns(UserWarning, match="Outlier label"):
        curve = fc.learning_curve(RadiusNeighborsClassifier(1e-9, outlier_label=-1), task, [50], 1)
    assert curve.test_error[0] == 1


@pytest.mark.parametrize("learner", [KNeighborsClassifier(), fc.FullyConnected(8, 5)])
def test_polars_is_as_pandas_and_its_test_columns_are_matched_by_name(learner):
    pl = pytest.importorskip("polars")
    columns = {"kind": KIND, "noise": NOISE, "y": Y}
    frame, polar = pd.DataFrame(columns), pl.DataFrame(columns)
    tasks = (
        fc.DataTask(frame[:300], "y", test=frame[300:]),
        fc.DataTask(polar[:300], "y", test=polar[300:].select("y", "noise", "kind")),
    )
    assert pd.DataFrame.equals(*(fc.learning_curve(learner, task, [80], 3) for task in tasks))


def test_rows_marked_as_unlabeled_are_refused():
    task = fc.DataTask(TABLE, np.where(NOISE > 0, -1, KIND % 2))
    with pytest.raises(ValueError, match="-1 to mean 'unlabeled'"):
        fc.learning_curve(LabelSpreading(), task, [100], 1)


def test_a_table_of_few_distinct_rows_is_split_as_usual():
    bits = RNG.integers(2, size=(2000, 6))
    y = RNG.integers(2, size=64)[bits @ 2 ** np.arange(6)]
    with pytest.warns(UserWarning, match="as chance would have"):
        usual = fc.DataTask(bits, y)
    errors = (
        fc.learning_curve(DecisionTreeClassifier(), task, [1000], 2).test_error.mean()
        for task in (usual, fc.DataTask(bits, y, groups=bits))
    )
    assert next(errors) == 0 and next(errors) > 0.2


def test_an_estimators_n_jobs_is_no_setting(tmp_path):
    task, path = fc.DataTask(TABLE, Y), tmp_path / "mine.jsonl"
    first, second = (
        fc.learning_curve(
            make_pipeline(RandomForestClassifier(3, n_jobs=k)), task, [40], 2, store=path
        )
        for k in (None, 2)
    )
    assert first.equals(second)
