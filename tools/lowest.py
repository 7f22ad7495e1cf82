"""Test the package and run the chapters on the lowest versions that pyproject.toml allows."""

import argparse
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "_build" / "lowest"
TEST_TOOLS = [
    *("distributed", "hypothesis", "ipykernel", "jupytext", "nbclient"),
    *("nbval", "pytest", "pytest-timeout", "pytest-xdist"),
]
# These test the book's own tools, which requirements.txt pins.
LEFT_OUT = ["tests/book", "tests/figures/scripts", "tests/tools"]


def pins(declared: list[str], instead: list[str]) -> list[str]:
    """Each `name>=version` as `name==version`, unless `instead` pins that name."""
    wanted = [each.replace(">=", "==") for each in declared] + instead
    return list({each.partition("==")[0].lower(): each for each in wanted}.values())


def main() -> int:
    parser = argparse.ArgumentParser("python -m tools.lowest", description=__doc__)
    parser.add_argument("pins", nargs="*", help="versions to use instead, such as torch==2.11.0")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    wanted = pins(project["dependencies"], parser.parse_args().pins)

    builder = venv.EnvBuilder(clear=True, with_pip=True)
    builder.create(FOLDER)
    python = venv.EnvBuilder().ensure_directories(FOLDER).env_exe

    def passes(*arguments: str) -> bool:
        return subprocess.run([python, "-m", *arguments], cwd=ROOT).returncode == 0

    if not passes("pip", "install", "--quiet", *wanted, *TEST_TOOLS, "--editable", "."):
        return 1
    ignored = [f"--ignore={folder}" for folder in LEFT_OUT]
    tested = passes("pytest", "--numprocesses=2", "--dist=loadfile", *ignored, "tests")
    # Other versions may print otherwise, so a chapter is held to its claims and not to its text.
    return 0 if passes("tools.refresh", "--seeds", "0") and tested else 1


if __name__ == "__main__":
    sys.exit(main())
