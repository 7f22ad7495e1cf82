"""Where training runs, and in which of torch's modes."""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

Device = str | torch.device | None

KINDS = ("cuda", "mps", "cpu")


def _count(kind: str) -> int:
    if kind == "cuda":
        # A card can be counted although its driver cannot use it.
        return torch.cuda.device_count() if torch.cuda.is_available() else 0
    return int(kind == "cpu" or (kind == "mps" and torch.backends.mps.is_available()))


def _available() -> list[str]:
    return [kind for kind in KINDS if _count(kind)]


def resolve(device: Device) -> torch.device:
    """The requested device. By default it is FCVSCNN_DEVICE, else CUDA, else MPS, else the CPU.

    Only the kind that is asked for is probed: after a probe of CUDA, forked workers cannot use it.
    """
    if device is None:
        device = os.environ.get("FCVSCNN_DEVICE") or _available()[0]
    try:
        chosen = torch.device(device)
    except RuntimeError as error:
        raise ValueError(f"device {device!r} is not known; choose from {_available()}") from error
    if (chosen.index or 0) >= _count(chosen.type):
        raise ValueError(f"device '{device}' is not available here; choose from {_available()}")
    return chosen


def working_dtype(x: torch.Tensor, device: torch.device) -> torch.dtype:
    return torch.float32 if device.type == "mps" else x.dtype


def describe(device: torch.device) -> str:
    return f"cuda ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else device.type


class _ExactCudnn:
    """By default cuDNN rounds float32 to ten bits, and adds in an order that varies.

    Its settings belong to the process, so the last thread to leave restores them.
    """

    def __init__(self) -> None:
        self._lock, self._users, self._restore = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        cudnn: Any = torch.backends.cudnn
        with self._lock:
            if not self._users:
                # allow_tf32 also sets the two precisions, and cannot be read if a caller has.
                for kind in (cudnn.conv, cudnn.rnn):
                    self._restore.callback(setattr, kind, "fp32_precision", kind.fp32_precision)
                for name, before, value in [
                    ("allow_tf32", cudnn.conv.fp32_precision == "tf32", False),
                    ("deterministic", cudnn.deterministic, True),
                    ("benchmark", cudnn.benchmark, False),
                ]:
                    self._restore.callback(setattr, cudnn, name, before)
                    # Torch 2.9.0 warns of the first use of allow_tf32.
                    with warnings.catch_warnings(action="ignore"):
                        setattr(cudnn, name, value)
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._restore.close()


_EXACT_CUDNN = _ExactCudnn()


@contextmanager
def plain_torch() -> Iterator[None]:
    """Gradients on; inference mode, autocast and TF32 convolutions off. Also a decorator."""
    with torch.inference_mode(False), torch.enable_grad(), _EXACT_CUDNN, ExitStack() as stack:
        for kind in ("cpu", "cuda", "mps"):
            if torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind):
                stack.enter_context(torch.autocast(kind, enabled=False))
        yield
