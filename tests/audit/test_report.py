"""What the audit reports, what it leaves open and what it refuses."""

import math
import random
import re
from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn, optim
from torch.nn import init

import fcvscnn_utils as fc

from .parts import (
    DIM,
    NONE,
    SIGNED,
    WIDTH,
    Custom,
    after,
    before,
    cases,
    gaussian,
    gd,
    linear,
    net,
    quick,
    rule,
    split,
    starts,
)


def test_noise_on_the_input_is_named_as_the_cause():
    make_model = before(lambda: Custom(lambda m, x: F.dropout(x, 0.2, m.training)))
    assert "nn.Dropout" in quick(make_model).table.detail["permutation", "model"]


def test_rounding_inside_the_optimizer_is_inconclusive():
    report = quick(net, rule(lambda g: g.bfloat16().double()))
    assert report.table.verdict["orthogonal", "update"] == "inconclusive"
    assert report.groups == SIGNED
    assert "lower precision" in " ".join(str(report).split())


def test_noise_that_no_seed_repeats_is_inconclusive():
    rng = np.random.default_rng(0)
    report = quick(net, rule(lambda g: g + 1e-11 * torch.from_numpy(rng.random(g.shape))))
    assert report.groups == NONE
    assert report.table.verdict["sign", "update"] == "inconclusive"


def test_false_alarms_are_no_more_frequent_than_stated():
    trials, rate = 12, 0.25
    options = {"groups": ["orthogonal"], "steps": 2, "false_alarm": rate}
    alarms = sum(not quick(seed=seed, **options).groups for seed in range(trials))
    assert alarms <= rate * trials


def test_the_table_of_a_vector_input_has_four_groups_and_three_conditions():
    report = quick(net, optim.Adam, steps=4)
    assert report.table.verdict.unstack().shape == (4, 3)
    assert list(report.table) == list(report.conclusion) == ["verdict", "size", "limit", "detail"]
    assert report.conclusion.verdict["sign"].tolist() == ["holds", "holds"]
    assert report.conclusion.verdict["orthogonal"].tolist() == ["not tested", "not tested"]
    assert report.steps == 4 and "for 4 steps" in str(report)


def test_the_steps_of_a_recipe_may_depend_on_the_sample():
    recipe = fc.Recipe(net, gd, lambda n: n // 10, batch_size=8)
    report = fc.audit(recipe, dim=DIM, groups=["orthogonal"], n=50, draws=100)
    assert report.steps == 5 and report.groups == {"orthogonal"}


def test_a_recipe_may_share_a_frozen_part_which_is_left_alone():
    head = nn.Sequential(nn.BatchNorm1d(WIDTH), nn.Linear(WIDTH, 1)).requires_grad_(False)
    assert quick(lambda: nn.Sequential(linear(), head), groups=["orthogonal"]).groups
    assert head[1].weight.dtype == torch.float32 and not head[0].running_mean.any()


def test_the_report_names_the_condition_the_size_and_the_bounds():
    report = quick(net, optim.Adam)
    text = " ".join(repr(report).split())
    assert "orthogonal holds holds fails not tested not shown" in text
    assert "orthogonal, update: 0.weight is off by ≈" in text
    assert "Ω(d) " in text and "Ω(d²)" not in text
    assert "Ω(d²)" in str(quick())
    assert max(map(len, str(report).splitlines())) <= 80
    assert 0.1 < report.table["size"]["orthogonal", "update"] < math.inf


def test_the_default_initialization_is_named_with_a_remedy_that_works():
    def make_model(initialize=lambda w: w):
        return nn.Sequential(linear(DIM, 64, initialize), nn.ReLU(), nn.Linear(64, 3))

    report = quick(make_model)
    detail = report.table.detail["orthogonal", "start"]
    assert detail.startswith("0.weight is initialized uniformly, which is PyTorch's default")
    assert "must be zero" in report.table.detail["linear", "start"]
    std = float(re.search(r"nn.init.normal_\(layer.weight, std=(.*?)\)", detail)[1])
    assert std == pytest.approx((3 * DIM) ** -0.5, rel=0.05)
    remedied = partial(make_model, partial(init.normal_, std=std))
    assert quick(remedied, groups=["orthogonal"]).groups == {"orthogonal"}


def test_a_group_is_not_given_the_remedy_of_its_subgroup():
    def make_model():
        return nn.Sequential(nn.Conv1d(3, 64, 2), nn.Tanh(), nn.Flatten())

    details = quick(make_model, dim=(3, 4), groups=["channel", "orthogonal"]).table.detail
    assert "nn.init.normal_" in details["channel", "start"]
    assert details["orthogonal", "start"] == "see its subgroup channel"


OTHER_CAUSES = {
    "truncated": (partial(init.trunc_normal_, a=-1.5, b=1.5), "orthogonal"),
    "not centered": (lambda w: gaussian(w).add_(0.3), "orthogonal"),
    "uniform, but of one sign": (init.uniform_, "sign"),
    "uniform, in equal columns": (lambda w: w[:, 4].copy_(w[:, 1]), "permutation"),
}


@pytest.mark.parametrize(("initialize", "group"), cases(OTHER_CAUSES))
def test_another_cause_is_not_blamed_on_the_default(initialize, group):
    report = quick(starts(initialize), groups=[group], draws=300)
    assert report.table.verdict[group, "start"] == "fails" and "normal_" not in str(report)


def needs_float32(gradient):
    if gradient.dtype != torch.float32:
        raise RuntimeError("only float32 is supported")
    return gradient


SHARED = net()
REFUSED = {
    "a model, not a function": ({"make_model": SHARED}, TypeError, "make_model"),
    "not a module": ({"make_model": lambda: 3}, TypeError, "nn.Module"),
    "the same model": ({"make_model": lambda: SHARED}, ValueError, "new model"),
    "the same layer": ({"make_model": lambda: nn.Sequential(SHARED[0])}, ValueError, "new model"),
    "wrong dim": ({"make_model": partial(nn.Linear, 3, 1)}, ValueError, "dim"),
    "images": ({"make_model": partial(nn.Conv2d, 1, 1, 3)}, ValueError, "cannot audit"),
    "two outputs": (
        {"make_model": lambda: Custom(lambda m, x: (m.net(x), x), net=net())},
        ValueError,
        "one floating-point tensor",
    ),
    "not an optimizer": ({"make_optimizer": list}, TypeError, "make_optimizer"),
    "expects the model": (
        {"make_optimizer": lambda model: gd(model.parameters())},
        ValueError,
        "not the model",
    ),
    "another model's optimizer": (
        {"make_optimizer": lambda _: gd(SHARED.parameters())},
        ValueError,
        "make_optimizer",
    ),
    "another model's penalty": (
        {"penalty": lambda _: SHARED[0].weight.abs().sum()},
        ValueError,
        "penalty",
    ),
    "penalty of a float": ({"penalty": lambda _: 0.1}, TypeError, "penalty"),
    "huge step": ({"make_optimizer": partial(gd, lr=1e6)}, RuntimeError, "diverged"),
    "NaN": ({"make_optimizer": rule(lambda g: g * math.nan)}, RuntimeError, "diverged"),
    "zero step": ({"make_optimizer": partial(optim.Adam, lr=0)}, RuntimeError, "never moved"),
    "dead units": (
        {"make_model": partial(net, init.zeros_, activation=nn.ReLU, bias=False)},
        RuntimeError,
        "never moved",
    ),
    "only the first layer stuck": (
        {"make_optimizer": split(partial(optim.Adam, lr=0), gd)},
        RuntimeError,
        "never moved 0.weight",
    ),
    "needs float32": ({"make_optimizer": rule(needs_float32)}, ValueError, "float64.*only float32"),
    "no optimizer": ({"make_optimizer": None}, TypeError, "make_optimizer"),
    "two optimizers": ({"make_model": fc.Recipe(net, gd)}, TypeError, "Recipe brings its own"),
    "no dim": ({"dim": None}, TypeError, "dim"),
    "empty axis": ({"dim": (0, 6)}, ValueError, "dim"),
    "unknown group": ({"groups": ["rotation"]}, ValueError, "orthogonal"),
    "no group": ({"groups": []}, ValueError, "groups"),
    "group without a name": ({"groups": [torch.eye]}, ValueError, "dictionary"),
    "small matrix": ({"groups": {"g": lambda _: torch.eye(2)}}, ValueError, r"\(6, 6\)"),
    "singular matrix": ({"groups": {"g": lambda _: torch.ones(6, 6)}}, ValueError, "invertible"),
    "no matrix": ({"groups": {"g": lambda _: None}}, TypeError, "matrix"),
    "only the identity": ({"groups": {"g": lambda _: torch.eye(6)}}, ValueError, "as it is"),
    "no channels": ({"groups": ["channel"]}, ValueError, "channels"),
    "no patch": ({"groups": ["per_patch"]}, ValueError, "pass patch"),
    "ragged patch": ({"patch": 4}, ValueError, "does not tile"),
    "n": ({"n": 0}, ValueError, "n must"),
    "steps": ({"steps": 0}, ValueError, "steps"),
    "draws": ({"draws": 10}, ValueError, "draws"),
    "false_alarm": ({"false_alarm": 1}, ValueError, "false_alarm"),
    "seed": ({"seed": -1}, ValueError, "seed"),
}


@pytest.mark.parametrize(("arguments", "error", "words"), cases(REFUSED))
def test_refusals(arguments, error, words):
    weights = SHARED[0].weight.clone()
    with pytest.raises(error, match=words):
        quick(**arguments)
    assert torch.get_default_dtype() == SHARED[0].weight.dtype == torch.float32
    assert torch.equal(SHARED[0].weight, weights)


@pytest.mark.parametrize("mode", [torch.inference_mode, partial(torch.autocast, "cpu")])
def test_the_caller_is_left_alone_and_the_seed_decides(mode):
    def state():
        return torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()

    make_model, earlier = after(nn.Dropout), state()
    with mode():
        report = quick(make_model, steps=2, groups=["orthogonal"])
    assert state() == earlier and torch.get_default_dtype() == torch.float32
    torch.rand(1)
    assert report.table.equals(quick(make_model, steps=2, groups=["orthogonal"]).table)
