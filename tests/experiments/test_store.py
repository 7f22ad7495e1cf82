import dataclasses
import json
import subprocess
import sys
from pathlib import Path

import filelock
import pytest
import torch

import fcvscnn_utils as fc
from fcvscnn_utils import __main__ as cli
from fcvscnn_utils._experiments.runner import Experiment, Series
from fcvscnn_utils._learners.baselines import MomentRule

TASK = fc.QuadraticTask(2)
NET = fc.FullyConnected(8, 5)
SMALL = Experiment(
    "small",
    "a test",
    [Series("moment", MomentRule(), TASK, [4, 8], 3, 50), Series("net", NET, TASK, [4], 2, 50)],
)


@pytest.fixture
def path(tmp_path):
    SMALL.run(tmp_path)
    return tmp_path / "small.jsonl"


def load(path):
    return fc.load_results("small", path.parent)


def test_stored_rows_are_the_learning_curve_with_its_provenance(path):
    rows = load(path).query("learner == 'net'").reset_index(drop=True)
    live = fc.learning_curve(NET, TASK, [4], 2, test_size=50)
    assert rows[list(live)].equals(live)
    first = rows.iloc[0]
    assert (first.width, first.d, first.seed, first.test_size) == (8, 2, 0, 50)
    assert first.device.split()[0] in {"cpu", "cuda", "mps"}
    assert f"torch {torch.__version__.partition('+')[0]}" in first.versions


def test_format_version_1_still_opens():
    rows = fc.load_results("version_1", Path(__file__).parents[1] / "data")
    assert rows[["learner", "d", "n", "trial", "test_error", "device"]].to_numpy().tolist() == [
        ["moment rule", 2, 4, 0, 0.38, "cpu"],
        ["moment rule", 2, 4, 1, 0.42, "mps"],
    ]


def test_a_finished_run_adds_nothing(path):
    before = path.read_bytes()
    assert SMALL.run(path.parent) == 0
    assert path.read_bytes() == before


def test_a_file_cut_anywhere_after_its_header_resumes(path):
    whole, expected = path.read_bytes(), load(path)
    line_ends = [index for index, byte in enumerate(whole) if byte == ord("\n")]
    cuts = {end + offset for end in line_ends for offset in (0, 1, 2, 30)} | {line_ends[1] - 1}
    for cut in sorted(cuts):
        path.write_bytes(whole[:cut])
        kept = len(load(path))
        assert kept == max(sum(end <= cut for end in line_ends) - 4, 0)
        assert SMALL.run(path.parent) == 8 - kept
        assert load(path).equals(expected)


def test_a_killed_process_loses_no_finished_trial(tmp_path):
    script = f"""
import os, sys
from pathlib import Path
sys.path.insert(0, {str(Path(__file__).parents[2])!r})
from tests.experiments.test_store import SMALL, MomentRule
fit, calls = MomentRule.__call__, iter(range(99))
MomentRule.__call__ = lambda *sample: os._exit(9) if next(calls) == 4 else fit(*sample)
SMALL.run(Path(sys.argv[1]))
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == 9
    assert len(fc.load_results("small", tmp_path)) == 4
    assert SMALL.run(tmp_path) == 4
    SMALL.run(tmp_path / "unbroken")
    assert fc.load_results("small", tmp_path).equals(
        fc.load_results("small", tmp_path / "unbroken")
    )


@pytest.mark.parametrize(
    "change",
    [{"seed": 1}, {"series": [dataclasses.replace(SMALL.series[1], learner=fc.FullyConnected(9))]}],
)
def test_other_settings_are_never_mixed_in(path, change):
    before = path.read_bytes()
    with pytest.raises(ValueError, match="small.jsonl holds trials of .*(seed 0|more series)"):
        dataclasses.replace(SMALL, **change).run(path.parent)
    assert path.read_bytes() == before


def edited(line, **changes):
    return json.dumps(json.loads(line) | changes).encode()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda lines: [b"\xff\xfe\x00"], "utf-8"),
        (lambda lines: [b"[1, 2]"], "line 1"),
        (lambda lines: lines[1:], "line 1"),
        (lambda lines: [edited(lines[0], version=4), *lines[1:]], "format version 4"),
        (lambda lines: [*lines[:3], *lines[4:]], "line 4: a trial comes before"),
        (lambda lines: [*lines[:5], lines[5][:20], *lines[6:]], "line 6"),
        (lambda lines: [*lines[:5], lines[4]], "line 6: this trial appears twice"),
        (lambda lines: [*lines[:4], edited(lines[4], n=5)], "no such trial"),
        (lambda lines: [*lines[:4], edited(lines[4], series=-1)], "no series -1"),
        (lambda lines: [*lines[:4], edited(lines[4], test_error=float("nan"))], "error rate"),
        (lambda lines: [*lines, b"my notes"], "line 13"),
    ],
)
def test_a_damaged_file_is_named_and_kept(path, damage, message):
    damaged = b"\n".join(damage(path.read_bytes().splitlines()))
    path.write_bytes(damaged)
    for action in (lambda: load(path), lambda: SMALL.run(path.parent)):
        with pytest.raises(ValueError, match=f"small.jsonl is damaged.*{message}"):
            action()
    assert path.read_bytes() == damaged


def test_a_file_saved_by_a_windows_editor_reads_and_resumes(path):
    expected = load(path)
    path.write_bytes(b"\xef\xbb\xbf" + b"\r\n\r\n".join(path.read_bytes().splitlines()[:-1]))
    assert SMALL.run(path.parent) == 1
    assert load(path).equals(expected)


def test_two_runs_cannot_share_a_file(tmp_path):
    path = tmp_path / "small.jsonl"
    with filelock.FileLock(path.with_suffix(".lock")), pytest.raises(RuntimeError, match="another"):
        SMALL.run(path.parent)


def test_unknown_results_name_the_known_ones():
    with pytest.raises(FileNotFoundError, match="separation"):
        fc.load_results("seperation")


def test_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(cli, "experiments", lambda: {"small": SMALL})
    monkeypatch.chdir(tmp_path)
    assert cli.main(["run", "small", "--device", "cuda:99"]) == 1
    assert "device 'cuda:99' is not available" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())

    assert cli.main(["run", "small", "--device", "cpu", "--seed", "7"]) == 0
    assert "all 8 trials (8 new)" in capsys.readouterr().out
    assert set(fc.load_results("small", "results").seed) == {7}
    assert cli.main([]) == 0
    assert ["small", "8", "8", "a", "test"] in map(str.split, capsys.readouterr().out.splitlines())

    Path("results/small.jsonl").write_text("oops", encoding="utf-8")
    assert cli.main(["list"]) == 0
    assert "small.jsonl is damaged" in capsys.readouterr().err
