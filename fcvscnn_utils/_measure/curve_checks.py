"""Which tables are learning curves, and which of them can be compared."""

from collections.abc import Mapping
from typing import Any

import pandas as pd


def check_curve(curve: Any, name: str = "curve") -> None:
    if not {"n", "trial", "test_error"} <= set(getattr(curve, "columns", ())) or curve.empty:
        raise ValueError(f"{name} must be a table with rows of n, trial and test_error")
    check_comparable({name: curve})
    learners = curve["learner"].nunique() if "learner" in curve else 1
    if curve.duplicated(["n", "trial"]).any() or learners > 1:
        raise ValueError(
            f"{name} repeats a trial, or mixes learners; select one learner and one task first"
        )
    if not curve["test_error"].between(0, 1).all():
        raise ValueError(f"{name} has a test_error that is missing, or is no share between 0 and 1")
    if not (curve["n"] >= 1).all():
        raise ValueError(f"{name} has an n that is missing, or less than 1")
    if curve["n"].is_unique:
        raise ValueError(f"{name} has one trial at each size, and an interval takes at least two")


def check_comparable(curves: Mapping[str, pd.DataFrame]) -> None:
    """Refuse trials that differ in their metric or in their test labels."""
    metrics: dict[float, str] = {}
    labels: dict[float, str] = {}
    for name, curve in curves.items():
        marks = curve.reindex(columns=["balanced", "test_labels"]).astype(float)
        metrics |= dict.fromkeys(marks["balanced"].fillna(0).unique(), name)
        labels |= dict.fromkeys(marks["test_labels"].dropna().unique(), name)
    for seen, cause, remedy in [
        (metrics, "the balanced error and the plain one", "with the same metric"),
        (labels, "errors on different test labels", "on the same labels, split in the same way"),
    ]:
        if len(seen) > 1:
            names = " and ".join(dict.fromkeys(seen.values()))
            raise ValueError(f"{cause} are mixed in {names}; measure every trial {remedy}")
