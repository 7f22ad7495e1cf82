import tomllib

from packaging.requirements import Requirement

from tools import lowest


def test_every_declared_bound_becomes_a_pin():
    project = tomllib.loads((lowest.ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    declared = project["dependencies"]
    for bound, pin in zip(declared, lowest.pins(declared, []), strict=True):
        (exact,) = Requirement(pin).specifier
        assert exact.operator == "==" and exact.version in Requirement(bound).specifier


def test_a_given_pin_replaces_the_bound_or_joins_the_list():
    found = lowest.pins(["torch>=2.9", "pillow>=10"], ["Pillow==11.3", "ipykernel==6.17.1"])
    assert found == ["torch==2.9", "Pillow==11.3", "ipykernel==6.17.1"]
