"""The blocked trainer: its gradient, its memory, and where its tensors live."""

import dataclasses

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import fcvscnn_utils as fc
from fcvscnn_utils._core import devices, memory
from fcvscnn_utils._learners.stacked import blockwise, training

TASK = fc.QuadraticTask(3)
NETWORKS = [
    fc.FullyConnected(16, 3),
    fc.FullyConnected(16, 3, optimizer="adam", weight_decay=0.1),
    fc.FullyConnected(8, 3, depth=2),
    fc.Convolutional(steps=3, filter_size=2),
]
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


class Recorder(TorchDispatchMode):
    """Notes every tensor that any operation reads or makes."""

    def __init__(self):
        super().__init__()
        self.devices, self.largest = set(), 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        for leaf in tree_leaves([args, kwargs, result]):
            if torch.is_tensor(leaf):
                self.devices.add(leaf.device.type)
                self.largest = max(self.largest, leaf.numel())
        return result


@given(
    trials=st.integers(1, 5),
    n=st.integers(1, 30),
    dim=st.integers(1, 6),
    width=st.integers(1, 9),
    block=st.integers(1, 400),
)
def test_hand_written_gradient_is_autograds(trials, n, dim, width, block):
    generator = torch.Generator().manual_seed(0)
    x, y, *weights = (
        torch.randn(trials, *shape, dtype=torch.float64, generator=generator)
        for shape in [(n, dim), (n,), (dim + 1, width), (width + 1, 1)]
    )
    y = y.sign()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blockwise, "CPU_BLOCK", block)
        blocks = blockwise.split(list(zip(x, y, strict=True)), weights)
    gradient = blockwise.OneLayerGradient(weights, blocks, n)
    gradient()  # The buffers must carry nothing over from one step to the next.

    first, last = (weight.clone().requires_grad_() for weight in weights)
    scores = (x @ first[:, :-1] + first[:, -1:]).relu() @ last[:, :-1] + last[:, -1:]
    loss = -torch.nn.functional.logsigmoid(y * scores[:, :, 0]).mean(dim=1)
    expected = list(torch.autograd.grad(loss.sum(), [first, last]))
    torch.testing.assert_close(gradient(), expected, rtol=0, atol=1e-12)
    torch.testing.assert_close(blockwise.mean_loss(weights, blocks, n), loss.detach())


@pytest.mark.parametrize("depth", [1, 2])
def test_no_tensor_grows_with_trials_times_n_times_width(monkeypatch, depth):
    monkeypatch.setattr(blockwise, "CPU_BLOCK", 2**12)
    monkeypatch.setattr(memory, "CPU_BATCH", 2**15)
    net = fc.FullyConnected(64, 1, depth=depth, device="cpu")
    with Recorder() as seen:
        fc.learning_curve(net, TASK, [600], trials=8, test_size=600)
    assert seen.largest <= 2**12 * max(torch.get_num_threads(), 3) < 8 * 600 * 64


@pytest.mark.parametrize(
    ("learner", "arguments", "cause"),
    [
        (fc.FullyConnected(), {"sizes": [4, 10**13]}, "n = 10,000,000,000,000"),
        (lambda x, y: pytest.fail("it began"), {"sizes": [4, 10**13]}, "n = 10,000,000,000,000"),
        (fc.FullyConnected(), {"sizes": [4], "test_size": 10**13}, "test_size = 10,000,000,"),
        (fc.FullyConnected(10**12), {"sizes": [4]}, "width=1000000000000"),
        (fc.FullyConnected(10**7, depth=2), {"sizes": [4]}, "depth=2"),
    ],
)
def test_what_cannot_fit_is_refused_before_any_training(monkeypatch, learner, arguments, cause):
    monkeypatch.setattr(training.Descent, "advance", lambda self: pytest.fail("it began"))
    with pytest.raises(ValueError, match=f"{cause}.* GB of memory"):
        fc.learning_curve(learner, TASK, **arguments)


def test_a_direct_call_is_refused_by_the_memory_that_is_free(monkeypatch):
    monkeypatch.setattr(memory, "free_bytes", lambda device: 10**8)
    with pytest.raises(ValueError, match=r"width=1000000.* needs about 0\.2 GB .* 0\.1 GB free"):
        fc.FullyConnected(10**6)(*TASK.sample(4))


@pytest.mark.parametrize("network", NETWORKS)
def test_steps_stay_on_the_device_and_read_no_value(monkeypatch, network):
    """Meta tensors have no values, so whatever would wait for a GPU raises on them."""
    seen = Recorder()

    def steps_only(descent, steps):
        with seen:
            for _ in range(steps):
                descent.advance()

    monkeypatch.setattr(devices, "resolve", lambda device: torch.device("meta"))
    monkeypatch.setattr(training.Descent, "finish", steps_only)
    network.fit_batch([TASK.sample(20, seed) for seed in range(3)], range(3))
    assert seen.devices == {"meta"}


@needs_cuda
@pytest.mark.parametrize("network", NETWORKS)
def test_cuda_steps_never_synchronize(monkeypatch, network):
    advance, steps = training.Descent.advance, []

    def strictly(descent):
        torch.cuda.set_sync_debug_mode("error")
        try:
            steps.append(advance(descent))
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(training.Descent, "advance", strictly)
    fc.learning_curve(dataclasses.replace(network, device="cuda"), TASK, [20], 3)
    assert len(steps) == network.steps
