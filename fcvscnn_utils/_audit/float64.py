"""Running the reader's code in float64, though it was written for float32."""

import random
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

_WIDER = [(torch.float32, torch.float64), (torch.FloatTensor, torch.DoubleTensor)]
# Unlike entrywise operations, these refuse a float32 constant beside a float64 tensor.
_STRICT = re.compile(r"(linear|matmul_*|mm|mv|dot|einsum|conv\w*\dd|entropy|loss)$")
_RANDOM = ("rand", "normal_", "uniform_", "bernoulli")


@contextmanager
def in_float64(seed: int) -> Iterator[None]:
    """Fix the randomness of the reader's code, and make the tensors that it creates float64."""
    # This runs thousands of times, so the generators are restored only once, when the audit ends.
    for reseed in (random.seed, np.random.seed, torch.default_generator.manual_seed):
        reseed(seed)
    default = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(default)


class Widened(TorchFunctionMode):
    """Reads float32 as float64 in casts and products, and notes what else the code does."""

    needed = False
    draws_noise = False
    eps = torch.finfo(torch.float64).eps

    def _widen(self, value: Any, name: str) -> Any:
        for narrow, wide in _WIDER:
            if value is narrow:
                self.needed = True
                return wide
        if getattr(value, "dtype", None) is torch.float32 and _STRICT.search(name):
            self.needed = True
            return value.double()
        return value

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name = getattr(func, "__name__", "")
        if name == "float":
            self.needed = True
            return args[0].double()
        options = {key: self._widen(value, name) for key, value in (kwargs or {}).items()}
        result = func(*[self._widen(value, name) for value in args], **options)
        # The type comes first, since a lazy layer's tensors do not know their size yet.
        narrow = torch.is_tensor(result) and result.is_floating_point() and result.itemsize < 8
        if narrow and result.numel() > 1:
            self.eps = max(self.eps, torch.finfo(result.dtype).eps)
        self.draws_noise |= name == "normal" or name.startswith(_RANDOM)
        return result
