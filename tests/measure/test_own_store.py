"""A reader's sweep is saved trial by trial, resumes, and takes no rows that are another's."""

import dataclasses
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from torch import nn

import fcvscnn_utils as fc
from fcvscnn_utils._learners.baselines import MomentRule

TASK = fc.QuadraticTask(2)
X, Y = TASK.sample(200)


def make_recipe(lr=0.3, **settings):
    def make_model():
        return nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 1))

    return fc.Recipe(make_model, partial(torch.optim.SGD, lr=lr), 5, **settings)


class Counted:
    """The moment rule, which is interrupted at its `limit`-th call."""

    def __init__(self, limit=None):
        self.calls, self.limit = 0, limit

    def __call__(self, x, y):
        self.calls += 1
        if self.calls == self.limit:
            raise KeyboardInterrupt
        return MomentRule()(x, y)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new folder" / "mine.jsonl"


def curve(learner, task=TASK, sizes=(8, 40), trials=4, **options):
    return fc.learning_curve(learner, task, sizes, trials, **{"test_size": 300} | options)


def test_a_stopped_sweep_keeps_its_trials_and_runs_only_the_rest(path):
    with pytest.raises(KeyboardInterrupt) as stop:
        curve(Counted(limit=7), store=path)
    whole = curve(MomentRule())
    assert stop.value.curve.equals(whole[:6])
    assert fc.load_results(path)[list(whole)].equals(whole[:6])

    learner = Counted()
    assert curve(learner, store=path).equals(whole)
    assert learner.calls == 2 + 2  # One of each size is replayed.


@pytest.mark.parametrize("learner", [make_recipe(), fc.FullyConnected(8, 5), SVC(), MomentRule()])
@pytest.mark.parametrize("task", [TASK, fc.scrambled(fc.DataTask(X, Y))])
def test_a_store_grows_and_gives_only_what_is_asked_for(path, learner, task):
    curve(learner, task, [40], 3, store=str(path))
    with ThreadPoolExecutor(2) as pool:
        grown = curve(learner, task, [40, 8], 6, store=path, executor=pool)
    assert grown.equals(curve(learner, task, [40, 8], 6))
    before = path.read_bytes()
    assert curve(learner, task, [8], 2, store=path).equals(grown[6:8].reset_index(drop=True))
    assert path.read_bytes() == before and len(fc.load_results("mine", path.parent)) == 12


def relabeled(row):
    y = Y.clone()
    y[row] *= -1
    return fc.DataTask(X[:150], y[:150], test=(X[150:], y[150:]))


def scaled(factor):
    return lambda x, y: lambda z: TASK.label(z) * (2 + factor * z[:, 0] ** 2)


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ((make_recipe(),), (make_recipe(lr=0.31),), "another learner: trial 0"),
        ((make_recipe(),), (make_recipe(batch_size=20),), "batch_size = None"),
        ((fc.FullyConnected(8, 5),), (fc.FullyConnected(9, 5),), "width = 8"),
        ((fc.FullyConnected(8, 5),), (fc.Convolutional(steps=5),), "a FullyConnected"),
        ((MomentRule(),), (fc.Convolutional(),), "another learner"),
        ((SVC(),), (SVC(C=1.001),), "C = 1.0"),
        ((scaled(1),), (scaled(2),), "another learner"),
        ((MomentRule(),), (lambda x, y: MomentRule()(x[:20], y[:20]),), "at n = 40"),
        ((SVC(), TASK), (SVC(), fc.QuadraticTask(3)), "another task, with d = 2"),
        ((SVC(), TASK), (SVC(), fc.scrambled(TASK)), "another task"),
        ((SVC(), relabeled(0)), (SVC(), relabeled(1)), "another task"),
    ],
)
def test_rows_of_another_learner_or_task_are_refused(path, first, second, message):
    curve(*first, store=path)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=f"mine.jsonl holds trials of .*{message}"):
        curve(*second, sizes=[9], store=path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("change", [{"seed": 1}, {"test_size": 301}])
def test_so_are_those_of_another_seed_or_test_size(path, change):
    curve(SVC(), store=path)
    with pytest.raises(ValueError, match=next(iter(change))):
        curve(SVC(), store=path, **change)


def test_learners_that_agree_where_they_are_constant_or_perfect_are_told_apart(path):
    task = fc.DataTask(*(part[:100] for part in load_iris(return_X_y=True)))
    curve(lambda x, y: LogisticRegression().fit(x, y), task, [1, 4, 8, 70], store=path)
    with pytest.raises(ValueError, match="another learner"):
        curve(lambda x, y: SVC(C=0.2).fit(x, y), task, [1, 4, 8, 70], store=path)


def test_without_a_replay_the_task_is_still_checked(path):
    def unseeded(x, y):
        return lambda z: np.random.default_rng().normal(size=len(z))

    first = curve(unseeded, store=path)
    with pytest.raises(ValueError, match="replay=False"):
        curve(unseeded, store=path)
    assert curve(unseeded, store=path, replay=False).equals(first)
    with pytest.raises(ValueError, match="another task"):
        curve(unseeded, fc.scrambled(TASK), store=path, replay=False)


def test_a_file_cut_anywhere_after_its_header_resumes(path):
    expected = curve(MomentRule(), trials=2, store=path)
    whole = path.read_bytes()
    for cut in range(whole.index(b"\n"), len(whole), 37):
        path.write_bytes(whole[:cut])
        assert curve(MomentRule(), trials=2, store=path).equals(expected)
        assert len(fc.load_results(path)) == 4


def test_files_that_are_no_sweep_are_left_alone(tmp_path):
    notes = tmp_path / "notes.csv"
    notes.write_text("n,error\n", encoding="utf-8")
    experiment = shutil.copy(Path(__file__).parents[1] / "data" / "version_1.jsonl", tmp_path)
    for file in (notes, Path(experiment)):
        before = file.read_bytes()
        with pytest.raises(ValueError, match=f"{file.name} .* The file is unchanged"):
            curve(SVC(), store=file)
        assert file.read_bytes() == before
    with pytest.raises(TypeError, match="store must name a file"):
        curve(SVC(), store=tmp_path)


@pytest.mark.parametrize("how", ["renamed over", "copied over", "deleted", "touched"])
def test_a_run_never_appends_to_a_file_that_was_replaced(path, tmp_path, how):
    other = tmp_path / "other.jsonl"
    curve(SVC(), seed=1, store=other)
    theirs, learner = other.read_bytes(), Counted()
    change = {
        "renamed over": partial(other.replace, path),
        "copied over": partial(shutil.copyfile, other, path),
        "deleted": path.unlink,
        "touched": path.touch,
    }

    def suspended(x, y):
        if learner.calls == 3:
            change[how]()
        return learner(x, y)

    if how == "touched":
        assert len(curve(suspended, store=path)) == len(fc.load_results(path)) == 8
        return
    with pytest.raises(RuntimeError, match="replaced, changed or deleted") as stop:
        curve(suspended, store=path)
    assert len(stop.value.curve) == 4
    assert not path.exists() if how == "deleted" else path.read_bytes() == theirs


def test_a_search_that_fails_keeps_its_curve_and_a_longer_one_goes_on_from_it(path):
    search = partial(fc.sample_complexity, task=TASK, eps=0.2, look_ahead=2, test_size=200)
    with pytest.raises(RuntimeError, match="not shown to reach") as failure:
        search(MomentRule(), max_n=16, store=path)
    assert failure.value.curve.n.max() == 16
    assert len(failure.value.curve) == len(fc.load_results(path))

    resumed, fresh = search(MomentRule(), store=path), search(MomentRule())
    assert resumed == fresh and resumed.curve.equals(fresh.curve)
    learner = Counted()
    assert search(learner, store=path, replay=False) == fresh and learner.calls == 0


def test_one_file_holds_a_study_of_scaling(path):
    study = partial(fc.scaling, make_task=fc.QuadraticTask, eps=0.3, look_ahead=2, test_size=100)
    study(lambda d: MomentRule(), dims=[2, 3], store=path)
    resumed = study(lambda d: MomentRule(), dims=[4, 2, 3], store=path)
    assert resumed == study(lambda d: MomentRule(), dims=[2, 3, 4])
    assert len(fc.load_results(path)) == len(resumed.curves)
    with pytest.raises(ValueError, match="another learner"):
        study(lambda d: SVC(), dims=[5, 6], store=path)
    with pytest.raises(ValueError, match="a study of scaling"):
        curve(MomentRule(), store=path)


def test_a_sweep_resumes_after_a_network_gains_a_setting(path):
    net = fc.FullyConnected(8, 5)
    expected = curve(net, store=path)
    path.write_bytes(path.read_bytes().replace(b'"depth":1,', b""))
    assert curve(net, store=path).equals(expected)
    with pytest.raises(ValueError, match="depth = 1"):
        curve(dataclasses.replace(net, depth=2), store=path)


def test_format_version_2_still_opens_and_resumes(tmp_path):
    path = shutil.copy(Path(__file__).parents[1] / "data" / "version_2.jsonl", tmp_path)
    rows = fc.load_results(path)
    assert rows[["learner", "d", "n", "trial"]].to_numpy().tolist() == [
        ["MomentRule", 2, 8, 0],
        ["MomentRule", 2, 8, 1],
    ]
    assert curve(MomentRule(), store=path).equals(curve(MomentRule()))


def test_a_learner_that_changed_at_one_size_is_refused(path):
    def changed(x, y):
        return MomentRule()(*((x[:10], y[:10]) if len(x) == 20 else (x, y)))

    curve(Counted(), sizes=[8, 12, 20, 30, 40], store=path)
    with pytest.raises(ValueError, match="another learner: trial . at n = 20"):
        curve(changed, store=path)


def test_a_finished_store_is_only_read(path):
    expected = curve(SVC(), store=path)
    path.with_suffix(".lock").unlink(missing_ok=True)
    path.parent.chmod(0o555)
    assert curve(SVC(), store=path).equals(expected)
    assert list(path.parent.iterdir()) == [path]  # Root could have written all the same.


@pytest.mark.parametrize("room", [0, 900])
def test_a_full_disk_names_the_file_and_loses_nothing(path, room):
    resource = pytest.importorskip("resource")
    expected = curve(MomentRule(), trials=20)
    curve(MomentRule(), trials=1, store=path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size + room, limits[1]))
    try:
        with pytest.raises(OSError, match="mine.jsonl"):
            curve(MomentRule(), trials=20, store=path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert len(fc.load_results(path)) >= 2
    assert curve(MomentRule(), trials=20, store=path).equals(expected)


def test_an_older_file_is_migrated_by_the_first_trial_that_is_added(tmp_path):
    path = Path(shutil.copy(Path(__file__).parents[1] / "data" / "version_2.jsonl", tmp_path))
    before = path.read_bytes()
    curve(MomentRule(), sizes=[8], trials=2, store=path)
    assert path.read_bytes() == before
    curve(MomentRule(), sizes=[8], trials=3, store=path)
    assert b'"version":3' in path.read_bytes() and b"witness" not in path.read_bytes()
