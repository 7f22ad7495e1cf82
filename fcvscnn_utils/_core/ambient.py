"""Keep the caller's torch modes, and cuDNN's shortcuts, out of a measurement."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch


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
