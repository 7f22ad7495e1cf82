"""A "yes" covers training to its end. Each recipe here prefers the axes, but only late."""

from functools import partial

import pytest
import torch
from torch import optim

import fcvscnn_utils as fc
from fcvscnn_utils._audit import runs

from .parts import DIM, Custom, gd, meddling, net

audit = partial(fc.audit, groups=["orthogonal"], dim=DIM, draws=100)


def prune(w):
    w.mul_(w.abs() > w.abs().quantile(0.8))


def test_steps_that_depend_on_the_sample_need_its_size():
    recipe = fc.Recipe(net, meddling(lambda w, t: t > 100 and prune(w)), lambda n: n)
    with pytest.raises(ValueError, match="depend on the sample size.*pass n="):
        audit(recipe)
    late, early = audit(recipe, n=101), audit(recipe, n=5)
    assert late.steps == 101 and late.table.verdict["orthogonal", "update"] == "fails"
    assert early.groups == {"orthogonal"} and "more than 5 examples" in str(early)


class Costly(optim.SGD):
    """Evaluates the loss many times a step, as L-BFGS does, and prunes in the sixth."""

    taken = 0

    def step(self, closure):
        for _ in range(12):
            closure()
        super().step()
        self.taken += 1
        if self.taken == 6:
            prune(self.param_groups[0]["params"][0].data)


def test_costly_steps_are_all_followed():
    report = audit(net, partial(Costly, lr=0.1), steps=6)
    assert report.steps == 6 and report.table.verdict["orthogonal", "update"] == "fails"


class PrunesInEval(optim.SGD):
    def eval(self):
        prune(self.param_groups[0]["params"][0].data)


class Finishing(optim.lr_scheduler.LRScheduler):
    """Prunes when it is stepped for the last time."""

    def __init__(self, optimizer, steps):
        self.steps = steps
        super().__init__(optimizer)

    def get_lr(self):
        if self.last_epoch == self.steps:
            prune(self.optimizer.param_groups[0]["params"][0].data)
        return self.base_lrs


def at_step(step):
    return meddling(lambda w, t: t == step and w.grad.sign_())


LATE = {
    "in the last step": fc.Recipe(net, at_step(11), 11),
    "in one step between two stored states": fc.Recipe(net, at_step(7), 11),
    "in optimizer.eval()": fc.Recipe(net, partial(PrunesInEval, lr=0.1), 11),
    "in the scheduler's last step": fc.Recipe(net, gd, 11, scheduler=Finishing),
}


@pytest.mark.parametrize("entries", [2**23, 200], ids=["whole path", "every fourth state"])
@pytest.mark.parametrize("recipe", LATE.values(), ids=LATE)
def test_a_rule_that_acts_once_is_seen(recipe, entries, monkeypatch):
    monkeypatch.setattr(runs, "_PATH_ENTRIES", entries)
    assert audit(recipe).table.verdict["orthogonal", "update"] == "fails"


def test_a_thinned_path_passes_a_true_symmetry(monkeypatch):
    monkeypatch.setattr(runs, "_PATH_ENTRIES", 200)
    assert audit(fc.Recipe(net, partial(gd, momentum=0.9), 11)).groups == {"orthogonal"}


def test_independent_runs_go_on_if_the_model_keeps_a_draw_out_of_sight():
    def make_model():
        """From step 32 on, it brings in the row sums that its first layer had at first."""
        inner = net()
        kept = inner[0].weight.detach().sum(dim=1, keepdim=True).double()

        def forward(m, x):
            m.calls += m.training
            return m.net(x) + (m.calls > 31) * (m.net[0](x) - m.net[0].bias) @ kept

        return Custom(forward, net=inner, calls=0)

    report = audit(make_model, partial(gd, lr=0.01), steps=32)
    assert report.conclusion.verdict["orthogonal", "independent"] == "fails"


def test_eval_mode_is_compared_where_rounding_steers_a_bias():
    def forward(m, x):
        """Once trained, it clips its input in eval mode."""
        m.calls += m.training
        return m.net(x.clamp(max=1) if m.calls > 4 and not m.training else x)

    def make_model():
        return Custom(forward, net=net(after=[torch.nn.LazyBatchNorm1d]), calls=0)

    # BatchNorm cancels the bias before it, and Rprop magnifies the rounding that is left.
    report = audit(make_model, optim.Rprop, steps=5, groups=["sign"])
    assert report.conclusion.verdict["sign", "coupled"] == "fails"
