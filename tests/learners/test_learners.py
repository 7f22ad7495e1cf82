import dataclasses

import pytest
import torch
import torch.nn.functional as F
from scipy import optimize

import fcvscnn_utils as fc
from fcvscnn_utils._learners.baselines import MomentRule, QuadraticKernel
from fcvscnn_utils._learners.stacked import blockwise

TASK = fc.QuadraticTask(3)
X, Y = (part.double() for part in TASK.sample(40, seed=1))
NEW_X = TASK.sample(30, seed=2)[0].double()
NETWORKS = [
    fc.FullyConnected(16, 20),
    fc.FullyConnected(8, 20, depth=2, optimizer="adam"),
    fc.Convolutional(steps=20, filter_size=2),
]


def train(optimizer, scores, steps):
    for _ in range(steps):
        optimizer.zero_grad()
        F.binary_cross_entropy_with_logits(scores(X), (Y + 1) / 2).backward()
        optimizer.step()


@pytest.mark.parametrize("block", [2**18, 100])
@pytest.mark.parametrize("depth", [1, 3])
@pytest.mark.parametrize("optimizer", ["gd", "adam"])
def test_fc_net_matches_plain_pytorch(monkeypatch, block, depth, optimizer):
    monkeypatch.setattr(blockwise, "CPU_BLOCK", block)
    settings = {"depth": depth, "optimizer": optimizer, "step_size": 0.05, "weight_decay": 0.01}
    net = fc.FullyConnected(7, 15, device="cpu", **settings)
    start = net._initialize(6, seed=4)
    layers = []
    for matrix in (layer[:-1] for layer in start):
        layer = torch.nn.Linear(*matrix.shape, dtype=torch.float64)
        layer.load_state_dict({"weight": matrix.T, "bias": torch.zeros(matrix.shape[1])})
        layers += [layer, torch.nn.ReLU()]
    model = torch.nn.Sequential(*layers[:-1], torch.nn.Flatten(0))
    if optimizer == "gd":
        rule = torch.optim.SGD(model.parameters(), 0.05, momentum=0.9, weight_decay=0.01)
    else:
        rule = torch.optim.Adam(model.parameters(), 0.05, weight_decay=0.01)
    train(rule, model, 15)
    torch.testing.assert_close(net(X, Y, seed=4)(NEW_X), model(NEW_X), rtol=0, atol=1e-10)


@pytest.mark.parametrize("scale_features", [True, False])
def test_cnn_matches_plain_pytorch(scale_features):
    cnn = fc.Convolutional(filter_size=3, steps=15, step_size=0.05, scale_features=scale_features)
    w, a, b = (part.double().requires_grad_() for part in cnn._initialize(6, seed=4))

    def pooled(x):
        convolved = F.conv1d(F.pad(x[:, None], (2, 0), mode="circular"), w.flip(0)[None, None])
        return F.avg_pool1d(convolved.square(), 3)[:, 0]

    def scores(x):
        deviation, mean = torch.std_mean(pooled(X), correction=0) if scale_features else (1, 0)
        return (pooled(x) - mean) / deviation @ a[0] + b

    train(torch.optim.SGD([w, a, b], 0.05, momentum=0.9), scores, 15)
    predict = dataclasses.replace(cnn, device="cpu")(X, Y, seed=4)
    torch.testing.assert_close(predict(NEW_X), scores(NEW_X), rtol=0, atol=1e-8)


@pytest.mark.parametrize("network", NETWORKS)
def test_trials_in_a_batch_do_not_affect_each_other(network):
    network = dataclasses.replace(network, device="cpu")
    samples = [tuple(part.double() for part in TASK.sample(25, seed=seed)) for seed in range(3)]
    for seed, predict in enumerate(network.fit_batch(samples, [0, 1, 2])):
        alone = network(*samples[seed], seed=seed)
        torch.testing.assert_close(predict(NEW_X), alone(NEW_X), rtol=0, atol=1e-10)


def test_fc_start_is_gaussian_and_not_the_data():
    matrix = (
        fc.FullyConnected(4000, start_scale=2)._initialize(6, seed=1)[0][:-1].flatten() * 6**0.5 / 2
    )
    assert matrix.std() == pytest.approx(1, abs=4 / (2 * 24_000) ** 0.5)
    assert matrix.pow(4).mean() == pytest.approx(3, abs=4 * (96 / 24_000) ** 0.5)
    assert abs(torch.stack([matrix[:240], X.flatten()]).corrcoef()[0, 1]) < 4 / 240**0.5


def test_cnn_is_not_told_the_answer():
    x, y = TASK.sample(1)
    torch.testing.assert_close(fc.Convolutional()(x, y)(NEW_X), -fc.Convolutional()(x, -y)(NEW_X))
    swapped = fc.Convolutional()(x.roll(3, dims=1), y)(NEW_X.roll(3, dims=1))
    torch.testing.assert_close(swapped, fc.Convolutional()(x, y)(NEW_X))


def test_cnn_copes_with_equal_features():
    assert (
        fc.Convolutional(windows=1)(torch.ones(3, 4), torch.ones(3))(torch.ones(1, 4)) > 0
    ).all()


@pytest.mark.parametrize("network", NETWORKS)
def test_arrays_and_column_labels_are_accepted(network):
    torch.testing.assert_close(
        network(X.numpy(), Y.long().numpy()[:, None])(NEW_X.numpy()), network(X, Y)(NEW_X)
    )


@pytest.mark.parametrize("network", NETWORKS)
def test_training_works_where_gradients_are_switched_off(network):
    with torch.no_grad():
        scores = network(X, Y)(NEW_X)
    torch.testing.assert_close(scores, network(X, Y)(NEW_X))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("network", NETWORKS)
def test_cuda_agrees_with_the_cpu(network):
    cpu, cuda = (dataclasses.replace(network, device=d)(X, Y)(NEW_X) for d in ("cpu", "cuda"))
    torch.testing.assert_close(cuda, cpu, rtol=0, atol=1e-8)


def test_kernel_baseline_is_the_hard_margin_classifier():
    signed = torch.einsum("n,ni,nj->nij", Y, X, X).flatten(1).numpy()
    best = optimize.minimize(
        lambda w: (w @ w / 2, w),
        signed.mean(axis=0),
        jac=True,
        constraints=optimize.LinearConstraint(signed, lb=1),
        method="SLSQP",
        tol=1e-12,
    )
    expected = ((NEW_X @ torch.from_numpy(best.x).reshape(6, 6)) * NEW_X).sum(dim=1)
    assert F.cosine_similarity(QuadraticKernel()(X, Y)(NEW_X), expected, dim=0) > 1 - 1e-5


def test_moment_rule_by_hand():
    predict = MomentRule()(torch.tensor([[2.0, 1.0]]), torch.tensor([-1.0]))
    assert predict(torch.tensor([[1.0, 0.0], [1.0, -1.0]])).tolist() == [-3, 1]


@pytest.mark.parametrize(
    "network",
    [
        fc.FullyConnected(16, 50, step_size=1e6),
        fc.FullyConnected(16, 2, step_size=1e3),
        fc.Convolutional(step_size=1e4, scale_features=False),
    ],
)
def test_divergence_raises(network):
    with pytest.raises(RuntimeError, match="diverged.*step_size"):
        network(X.float(), Y)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fc.FullyConnected(width=0), "width"),
        (lambda: fc.FullyConnected(steps=1.5), "steps"),
        (lambda: fc.FullyConnected(optimizer="sgd"), "optimizer"),
        (lambda: fc.FullyConnected(step_size=float("nan")), "step_size"),
        (lambda: fc.FullyConnected(momentum=1), "momentum"),
        (lambda: fc.FullyConnected(weight_decay=-1), "weight_decay"),
        (lambda: fc.FullyConnected(device="cuda:99"), "device 'cuda:99' is not available"),
        (lambda: fc.Convolutional(device="gpu"), "device 'gpu' is not known"),
        (lambda: fc.Convolutional(windows=4)(X, Y), "windows=4 does not divide"),
        (lambda: fc.Convolutional(filter_size=7)(X, Y), "filter_size=7 exceeds"),
        (lambda: fc.Convolutional()(X, (Y + 1) / 2), "labels"),
        (lambda: fc.Convolutional()(X, Y[1:]), "y must have shape"),
        (lambda: fc.Convolutional()(X / 0, Y), "x contains NaN"),
        (lambda: fc.Convolutional()(X[:0], Y[:0]), "x is empty"),
        (lambda: fc.Convolutional(steps=1)(X, Y)(X[:, :4]), r"x must have shape \(n, 6\)"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
