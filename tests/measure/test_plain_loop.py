"""Every trial of a recipe equals a plain PyTorch loop: alone, together or on an executor."""

import copy
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, count, islice

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn, optim
from torch.optim import lr_scheduler

import fcvscnn_utils as fc
from fcvscnn_utils._tasks.sources import trial_seeds

N, STEPS, TRIALS, WIDTH = 24, 12, 3, 6
TOKENS = np.random.default_rng(0).integers(9, size=(400, 7))
# Each form of the data, with the first layers that take it.
DATA = {
    "floats": (TOKENS / 4 - 1, lambda: [nn.Linear(7, WIDTH)]),
    "bytes": (TOKENS.astype(np.uint8), lambda: [nn.Linear(7, WIDTH)]),
    "lazy": (TOKENS / 4, lambda: [nn.LazyLinear(WIDTH)]),
    "frame": (pd.DataFrame(TOKENS), lambda: [nn.Linear(7, WIDTH)]),
    "images": (TOKENS[:, None] / 4, lambda: [nn.Conv1d(1, 1, 2), nn.Flatten()]),
    "tokens": (TOKENS, lambda: [nn.Embedding(9, 2), nn.Flatten(), nn.Linear(14, WIDTH)]),
    "padded": (TOKENS, lambda: [nn.Embedding(9, 2, 0), nn.Flatten(), nn.Linear(14, WIDTH)]),
}


class Adapter(nn.Module):
    """In eval mode it merges a low-rank update into its frozen weight, as LoRA does."""

    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.eye(WIDTH), requires_grad=False)
        self.left, self.right = (nn.Parameter(torch.randn(WIDTH, 1) / 3) for _ in range(2))
        self.is_merged = False

    def train(self, mode=True):
        if mode == self.is_merged:
            self.weight.data += (self.left @ self.right.T).detach() * (-1 if mode else 1)
            self.is_merged = not mode
        return super().train(mode)

    def forward(self, x):
        return x @ (self.weight if self.is_merged else self.weight + self.left @ self.right.T)


class Counter(nn.Module):
    """Remembers every call, in either mode."""

    calls = 0

    def forward(self, x):
        self.calls += 1
        return x * (1 + self.training * self.calls / 20)


LAYERS = [
    *(nn.Tanh, nn.GELU, partial(nn.ReLU, inplace=True), partial(nn.Dropout, 0.3), Adapter, Counter),
    *(partial(nn.LayerNorm, WIDTH), partial(nn.BatchNorm1d, WIDTH)),
    lambda: nn.BatchNorm1d(WIDTH).requires_grad_(False).eval(),
    lambda: nn.utils.parametrizations.spectral_norm(nn.Linear(WIDTH, WIDTH)),
]
OPTIMIZERS = [
    partial(optim.SGD, lr=0.05, momentum=0.9),
    partial(optim.AdamW, lr=0.05, eps=1e-5),
    partial(optim.RMSprop, lr=0.02, eps=1e-5),
    partial(optim.Adagrad, lr=0.1, eps=1e-5),
    partial(optim.LBFGS, lr=0.1, max_iter=2, line_search_fn="strong_wolfe"),
]
SCHEDULERS = [
    None,
    partial(lr_scheduler.StepLR, step_size=5, gamma=0.5),
    partial(lr_scheduler.LambdaLR, lr_lambda=lambda step: 1 - step / STEPS),
    partial(lr_scheduler.ReduceLROnPlateau, patience=0, threshold=0.1),
]
# The classes, the last layers, the recipe's loss, the loop's, and what outputs mean.
HEADS = [
    (3, lambda: [nn.Linear(WIDTH, 3)], None, F.cross_entropy, lambda out: out.argmax(1)),
    (
        3,
        lambda: [nn.Linear(WIDTH, 3), nn.LogSoftmax(1)],
        nn.NLLLoss(),
        F.nll_loss,
        lambda out: out.argmax(1),
    ),
    (
        2,
        lambda: [nn.Linear(WIDTH, 1)],
        None,
        lambda out, y: F.binary_cross_entropy_with_logits(out[:, 0], y.double()),
        lambda out: out[:, 0] >= 0,
    ),
    (
        2,
        lambda: [nn.Linear(WIDTH, 1), nn.Sigmoid()],
        nn.BCELoss(),
        lambda out, y: F.binary_cross_entropy(out[:, 0], y.double()),
        lambda out: out[:, 0] >= 0.5,
    ),
]


def plain_trial(recipe, task, trial, loss_of, read, dtype):
    """The training and test errors of the loop that a reader would write."""
    train_seed, seed, test_seed = trial_seeds(0, N, trial)
    sides = task.sample(N, train_seed), task.test_sample(task.counts["test"], test_seed)
    (x, y), _ = sides = [(x.to(dtype), y.clamp(min=0).long()) for x, y in sides]
    torch.manual_seed(seed)
    model, rng, size = recipe.make_model(), np.random.default_rng(seed), recipe.batch_size or N
    if nn.parameter.is_lazy(next(model.parameters())):
        model[0](x)
    optimizer = recipe.make_optimizer(model.parameters())
    scheduler = recipe.scheduler and recipe.scheduler(optimizer)
    order = chain.from_iterable(rng.permutation(N) if size < N else range(N) for _ in count())
    epoch = []
    for _ in range(STEPS):
        rows = list(islice(order, size))
        batch = recipe.augment(x[rows]) if recipe.augment else x[rows]

        def closure(batch=batch, labels=y[rows]):
            optimizer.zero_grad()
            loss = loss_of(model(batch), labels) + (recipe.penalty(model) if recipe.penalty else 0)
            loss.backward()
            if recipe.max_grad_norm:
                nn.utils.clip_grad_norm_(model.parameters(), recipe.max_grad_norm)
            return loss

        epoch.append(optimizer.step(closure).item())
        if not isinstance(scheduler, lr_scheduler.ReduceLROnPlateau | None):
            scheduler.step()
        elif scheduler and len(epoch) == N // size:
            scheduler.step(np.mean(epoch))
            epoch.clear()
    model.eval()
    return [(read(model(x)) != y).double().mean().item() for x, y in sides]


def mirror_some(x):
    return x.flip(-1) if torch.rand(()) < 0.5 else x


def decay(model):
    return sum(0.01 * w.square().sum() for w in model.parameters() if w.requires_grad)


EXTRAS = [{}, {}, {}, {"penalty": decay}, {"max_grad_norm": 0.3}, {"augment": mirror_some}]


@settings(max_examples=80)
@given(
    form=st.sampled_from(list(DATA)),
    layers=st.lists(st.sampled_from(LAYERS), max_size=3),
    head=st.sampled_from(HEADS),
    make_optimizer=st.sampled_from(OPTIMIZERS),
    scheduler=st.sampled_from(SCHEDULERS),
    batch_size=st.sampled_from([None, 8]),
    extra=st.sampled_from(EXTRAS),
)
def test_a_trial_equals_the_loop(form, layers, head, make_optimizer, scheduler, batch_size, extra):
    (x, first_layers), (classes, last_layers, loss, loop_loss, read) = DATA[form], head
    task = fc.DataTask(x, TOKENS[:, 1] % classes)

    def make_model():
        return nn.Sequential(*first_layers(), *(make() for make in layers), *last_layers()).double()

    recipe = fc.Recipe(
        make_model, make_optimizer, STEPS, batch_size, scheduler=scheduler, loss=loss, **extra
    )
    dtype = torch.long if form in ("tokens", "padded") else torch.float64
    expected = [plain_trial(recipe, task, t, loop_loss, read, dtype) for t in range(TRIALS)]
    with ThreadPoolExecutor(2) as pool:
        for trials, executor in [(2, None), (TRIALS, None), (TRIALS, pool)]:
            curve = fc.learning_curve(recipe, task, [N], trials, executor=executor)
            np.testing.assert_allclose(curve[["train_error", "test_error"]], expected[:trials])


TASK = fc.DataTask(TOKENS / 4 - 1, TOKENS[:, 0] > 4)
ADAM = partial(optim.Adam, lr=0.05)


def errors(make_model, task=TASK, steps=60, **settings):
    return fc.learning_curve(
        fc.Recipe(make_model, ADAM, steps, **settings), task, [96], 2
    ).test_error


@pytest.mark.parametrize("trials", [1, 5])
def test_one_model_is_built_for_each_trial_and_one_to_be_probed(trials):
    built = []
    recipe = fc.Recipe(lambda: built.append(1) or nn.Linear(7, 1), ADAM, 2)
    fc.learning_curve(recipe, TASK, [8, 16], trials)
    assert len(built) == 2 * trials + 1


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x, self.training)


@pytest.mark.parametrize(
    "answer",
    [torch.sigmoid, F.logsigmoid, lambda s: 1 / (1 + (-s).exp()), lambda s: (s > 0).long()],
)
def test_a_model_may_answer_on_another_scale_in_eval_mode(answer):
    last = partial(Apply, lambda scores, training: scores if training else answer(scores))
    found = errors(lambda: nn.Sequential(nn.Linear(7, 1), last()))
    assert found.equals(errors(lambda: nn.Sequential(nn.Linear(7, 1), nn.Dropout(0))))
    assert found.max() < 0.1


def test_a_model_that_treats_bytes_and_floats_differently_is_refused():
    scale = partial(Apply, lambda x, _: x if x.is_floating_point() else x / 8)
    task = fc.DataTask(TOKENS.astype(np.uint8), TOKENS[:, 0] > 4)
    with pytest.raises(ValueError, match="takes both torch.uint8 and torch.float32"):
        errors(lambda: nn.Sequential(scale(), nn.Linear(7, 1)), task)


@pytest.mark.parametrize("scale", [lambda x, _: (x - 128) / 64, lambda x, _: x * x / 2e4 - 1])
def test_arithmetic_that_would_wrap_around_on_bytes_gets_floats(scale):
    tasks = (fc.DataTask((30 * TOKENS).astype(kind), TOKENS[:, 0] > 4) for kind in ("u1", "f4"))
    as_bytes, as_floats = (
        errors(lambda: nn.Sequential(Apply(scale), nn.Linear(7, 1)), task) for task in tasks
    )
    assert as_bytes.equals(as_floats)


def test_token_numbers_too_large_for_floats_arrive_whole():
    look_up = partial(Apply, lambda x, _: (x.long() - 2**40) / 4 - 1)
    task = fc.DataTask(TOKENS + 2**40, TOKENS[:, 0] > 4)
    assert errors(lambda: nn.Sequential(look_up(), nn.Linear(7, 1)), task).max() < 0.1


def test_the_readers_own_model_is_left_as_it_was():
    own = nn.Sequential(nn.Linear(7, WIDTH), nn.BatchNorm1d(WIDTH), Adapter(), nn.Linear(WIDTH, 1))
    before = copy.deepcopy(own.state_dict())
    with pytest.raises(ValueError, match="must build a new model"):
        errors(lambda: own)
    torch.testing.assert_close(own.state_dict(), before)
    assert own.training and not own[2].is_merged


@pytest.mark.parametrize(
    ("scheduler", "message"),
    [
        (partial(lr_scheduler.StepLR, step_size=10), "as if it counted epochs"),
        (partial(lr_scheduler.CosineAnnealingLR, T_max=20), "as if it counted epochs"),
        (partial(lr_scheduler.ExponentialLR, gamma=0.97), "as if it counted epochs"),
        (partial(lr_scheduler.ReduceLROnPlateau, mode="max"), "no validation set"),
    ],
)
def test_a_schedule_for_epochs_or_for_an_accuracy_is_refused(scheduler, message):
    with pytest.raises(ValueError, match=message):
        errors(partial(nn.Linear, 7, 1), steps=300, batch_size=8, scheduler=scheduler)


def test_a_schedule_that_takes_the_steps_is_trusted():
    def early(optimizer, steps):
        return lr_scheduler.StepLR(optimizer, steps // 6)

    assert errors(partial(nn.Linear, 7, 1), steps=300, batch_size=8, scheduler=early).max() < 0.2
