"""The tutorial runs on a reader's CSV, with the two cells that it offers for that."""

import re
from pathlib import Path

import jupytext
import nbclient
from sklearn.datasets import load_wine

PAGE = Path(__file__).parents[2] / "chapters" / "own_model.md"


def test_the_page_runs_on_a_csv_of_three_classes(tmp_path):
    wine = load_wine(as_frame=True)
    table = wine.data.assign(label=wine.target_names[wine.target])
    table.to_csv(tmp_path / "mine.csv", index=False)
    offered = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
    notebook = jupytext.read(PAGE)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for name, code in zip(["task", "learners"], offered, strict=True):
        (cell,) = (each for each in cells if re.search(f"^{name} = ", each.source, re.MULTILINE))
        cell.source = code
    nbclient.execute(notebook, cwd=tmp_path)

    printed = "".join(output.get("text", "") for cell in cells for output in cell.outputs)
    assert "against neighbor:" in printed and re.search(r"^linear +\S.*\d", printed, re.MULTILINE)
    assert not re.search("^CNN", printed, re.MULTILINE) and "does not hold" not in printed.lower()
    assert "Warning" not in printed
