"""The figure of the limiting curve."""

import numpy as np
import pytest
from scipy.integrate import trapezoid

import fcvscnn_utils as fc

NOISES = [50, 5, 1.01, 0.99, 0.3, 0.045]


def test_its_points_lie_on_the_curve(script):
    for point in script("curve", "noises.map(pointAt)", noises=NOISES):
        assert point["error"] == pytest.approx(fc.bounds.best_error(point["alpha"]), abs=1e-4)


def test_the_density_has_the_moments_of_signal_plus_noise(script):
    for noise, cells in zip(
        NOISES, script("curve", "noises.map(spectrum)", noises=NOISES), strict=True
    ):
        value, density = (np.array([cell[key] for cell in cells]) for key in ("value", "density"))
        moments = [2 * trapezoid(density * value**power, value) for power in (0, 2, 4)]
        assert moments == pytest.approx([1, 1 + noise, 1 + 4 * noise + 2 * noise**2], rel=2e-3)


def test_the_floors(script):
    d, alphas = 10**5, [0.06, 0.3, 0.8, 1.02, 1.57, 1.59]
    old, new = script("curve", "[alphas.map(oldFloor), alphas.map(newFloor)]", alphas=alphas)
    assert old == pytest.approx([fc.error_floor(int(a * d * d), d) for a in alphas], abs=1e-4)
    assert new[3] == pytest.approx(0.25, abs=1e-3) and new[4] > 0 == new[5]
    for alpha, floor in zip(alphas, new, strict=True):
        assert fc.bounds.best_floor(int(alpha * d * d), d) <= floor < fc.bounds.best_error(alpha)
