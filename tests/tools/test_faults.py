"""The catalog still fits the package, and the verdicts are fair. No chapter runs here."""

import ast
import shutil
import subprocess
import sys

import nbformat
import pytest

from tools.faults import planting
from tools.faults.catalog import FAULTS, Fault
from tools.faults.planting import ROOT, Copy, Outcome, judge, read_failure


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name)
def test_a_fault_has_one_place_and_compiles_to_other_code(fault):
    source = fault.path(ROOT).read_text(encoding="utf-8")
    assert source.count(fault.old) == 1
    assert ast.dump(ast.parse(fault.planted_in(source))) != ast.dump(ast.parse(source))
    compile(fault.planted_in(source), fault.module, "exec")

    assert fault.beyond_book or (ROOT / "chapters" / f"{fault.catcher}.ipynb").exists()


def test_the_package_tests_that_faults_name_exist():
    named = [fault.catcher for fault in FAULTS if fault.beyond_book]
    command = [sys.executable, "-m", "pytest", "--collect-only", "--quiet", *named]
    found = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")
    assert found.returncode == 0, found.stdout + found.stderr


def test_each_fault_has_a_name_of_its_own():
    assert len({fault.name for fault in FAULTS}) == len(FAULTS)


@pytest.mark.parametrize("source", ["y = 1", "x = x"])
def test_a_fault_without_exactly_one_place_is_refused(source):
    with pytest.raises(ValueError, match="stale: 'x' occurs . times"):
        Fault("stale", "a", "bounds", "x", "z").planted_in(source)


def test_a_timeout_is_no_catch():
    text = "Cell 3: Timeout of 600 seconds exceeded executing cell\n\nInput:\nassert slow()"
    assert read_failure(text).status == "broken"


def test_a_claim_that_could_not_be_checked_is_no_catch():
    text = "Cell 3: Cell outputs differ\n\nTraceback:\n- ✓ Order.\n+ ✗ {}: Order."
    assert read_failure(text.format("Could not be checked")).status == "broken"
    assert read_failure(text.format("Does not hold at these settings")).status == "refuted"


def test_a_chapter_that_fails_unplanted_catches_nothing(toy, monkeypatch):
    monkeypatch.setattr(toy, "run", lambda target: Outcome("refuted", "Cell 0: assert False"))
    verdict, grounds = judge(Fault("any", "claim", "__init__", "2", "3"), toy)
    assert verdict == "UNDECIDED" and "with nothing planted" in grounds


@pytest.fixture
def toy(tmp_path):
    """A book of one cell about a package of three numbers."""
    source = tmp_path / "source"
    for folder in ("fcvscnn_utils", "chapters", "tests", "tools"):
        (source / folder).mkdir(parents=True)
    for file in ("pyproject.toml", "tests/nbval.cfg"):
        shutil.copy(ROOT / file, source / file)
    package = source / "fcvscnn_utils" / "__init__.py"
    package.write_text("asserted, printed, unused = 2, 5, 7\n", encoding="utf-8")
    cell = nbformat.v4.new_code_cell(
        "import fcvscnn_utils as fc\nassert fc.asserted == 2\nprint(fc.printed)",
        execution_count=1,
        outputs=[nbformat.v4.new_output("stream", name="stdout", text="5\n")],
    )
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), source / "chapters" / "claim.ipynb")
    return Copy(source, tmp_path / "copy")


def test_verdicts_through_nbval(toy, tmp_path, monkeypatch, capsys):
    edits = {"wrong": ("2", "3"), "reprinted": ("5", "6"), "typo": ("7", "z"), "idle": ("7", "8")}
    catalog = [Fault(name, "claim", "__init__", *edit) for name, edit in edits.items()]
    monkeypatch.setattr(planting, "FAULTS", catalog)
    monkeypatch.setattr(planting, "ROOT", tmp_path / "source")
    monkeypatch.setattr("sys.argv", ["faults"])
    assert planting.main() == 1
    assert capsys.readouterr().out.splitlines() == [
        "wrong: caught",
        "    claim, Cell 0: assert fc.asserted == 2",
        "reprinted: caught",
        "    claim, Cell 0: output differs",
        "    - 6",
        "    + 5",
        "typo: UNDECIDED",
        "    claim breaks, which tests no claim: Cell 0: NameError: name 'z' is not defined",
        "idle: SURVIVED",
        "    claim passes",
        "2 caught, 1 UNDECIDED, 1 SURVIVED",
    ]
