"""A reader's module: its tensors, its modes, and putting inputs through it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import nn

from .._core import seeding
from .._core.devices import plain_torch
from .._tasks.rows import Table, container

# The inputs that are scored at a time: few enough for a CNN's activations to stay small.
BLOCK_ENTRIES = 2**18


def address(tensor: torch.Tensor) -> int:
    hidden = nn.parameter.is_lazy(tensor) or tensor.layout != torch.strided
    return (not hidden and tensor.data_ptr()) or id(tensor)


def named_tensors(model: nn.Module) -> dict[str, torch.Tensor]:
    return dict(chain(model.named_parameters(), model.named_buffers()))


def tensors_of(model: nn.Module) -> list[torch.Tensor]:
    return list(named_tensors(model).values())


def share_frozen_parts(first: nn.Module, second: nn.Module) -> bool:
    """Whether two models share a tensor. Sharing one that trains is refused."""
    theirs = set(map(address, tensors_of(second)))
    shared = [each for each in tensors_of(first) if address(each) in theirs]
    if any(each.requires_grad for each in shared):
        raise ValueError(
            "make_model must build a new model, with new weights, at each call, or trials would "
            "train on each other's samples. To start from given weights, return "
            "copy.deepcopy(model)"
        )
    return bool(shared)


def training_mode(model: nn.Module) -> nn.Module:
    """As `model.train()`, but a part that was frozen and put in eval mode stays so.

    A pretrained model comes wholly in eval mode. If it is tuned, then of its inner frozen layers
    only those stay that would otherwise learn: BatchNorm, by its statistics.
    """

    def stays(part: nn.Module, parent: nn.Module) -> bool:
        trains = [weight.requires_grad for weight in part.parameters()]
        if hasattr(part, "running_mean"):
            return parent.training or not any(trains)
        return bool(trains) and not any(trains) and (parent.training or parent is model)

    pairs = ((part, parent) for parent in model.modules() for part in parent.children())
    kept = [part for part, parent in pairs if not part.training and stays(part, parent)]
    model.train()
    for part in kept:
        part.eval()
    return model


def floats_of(model: nn.Module, default: torch.dtype = torch.float32) -> torch.Tensor:
    """A tensor in the model's precision, on its device."""
    floats = (each for each in tensors_of(model) if each.is_floating_point())
    return next(floats, torch.empty(0, dtype=default))


def cast(x: torch.Tensor, dtype: torch.dtype, device: torch.device) -> torch.Tensor:
    if not (dtype.is_floating_point or dtype == x.dtype or x.to(dtype).to(x.dtype).equal(x)):
        raise ValueError(f"the model takes {dtype}, which cannot hold these inputs")
    # Bytes cross to a GPU sooner than floats, but MPS has no float64.
    return x.to(dtype).to(device) if x.element_size() > 4 else x.to(device).to(dtype)


def output_of(model: nn.Module, x: torch.Tensor) -> torch.Tensor:
    try:
        output = model(x)
    except Exception as error:
        error.add_note(f"The model was given {x.dtype} inputs of shape {tuple(x.shape)}.")
        raise
    if not torch.is_tensor(output):
        raise TypeError(f"the model must return one tensor, not a {type(output).__name__}")
    # A model that squeezes its output returns no row axis for a single input.
    return output[None] if len(x) == 1 and output.shape[:1] != (1,) else output


@contextmanager
def modes_restored(model: nn.Module) -> Iterator[None]:
    """Through each layer's own `train`, which may do more than set a flag."""
    modes = [(layer, layer.training) for layer in model.modules()]
    try:
        yield
    finally:
        for layer, training in modes:
            if layer.training != training:
                layer.train(training)


@torch.no_grad()
def input_dtype(model: nn.Module, x: torch.Tensor, precision: torch.dtype) -> torch.dtype:
    """The dtype in which to give the model inputs like `x`, which `precision` holds exactly.

    That is the model's own floats, unless it refuses them or they would round whole numbers.
    """
    like = floats_of(model, precision)

    def answer(inputs: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
        with seeding.seeded_globals(0):
            return output_of(model, cast(inputs.clone(), dtype, like.device)).cpu().double()

    def agree(inputs: torch.Tensor) -> bool:
        as_floats, as_given = answer(inputs, like.dtype), answer(inputs, x.dtype)
        return torch.allclose(as_floats, as_given, rtol=1e-2, atol=1e-4, equal_nan=True)

    taken, refusals = list[torch.dtype](), []
    for dtype in dict.fromkeys(
        [like.dtype, like.dtype if x.is_floating_point() else x.dtype, torch.long]
    ):
        try:
            if not taken or dtype == x.dtype:
                answer(x, dtype)
                taken.append(dtype)
        except Exception as error:
            refusals.append(error)
    if not taken:
        # A TypeError is about the output, so that dtype got furthest.
        raise max(refusals, key=lambda error: isinstance(error, TypeError))
    if len(taken) == 1:
        return taken[0]
    if x.element_size() > 1 and torch.promote_types(like.dtype, precision) != like.dtype:
        return x.dtype
    # Arithmetic on bytes wraps around, but not on both of these.
    if agree(x) or (x.dtype == torch.uint8 and (agree(1 + x % 2) or agree(200 + x % 2))):
        return like.dtype
    raise ValueError(
        f"the model takes both {x.dtype} and {like.dtype} inputs, and answers them differently, so "
        "it is unclear which it expects. Give the task floats, scaled as the model wants them"
    )


@dataclass(frozen=True)
class ModulePredictor:
    """A module's outputs in eval mode, without gradients, a block of rows at a time."""

    model: nn.Module
    # What the model takes; if not given, it is found at each call.
    dtype: torch.dtype | None = None
    block_rows: int = 2048

    def __call__(self, x: Any) -> torch.Tensor:
        table = Table(container(x))
        return self.outputs(table, np.arange(len(table))).to(
            x.device if torch.is_tensor(x) else "cpu"
        )

    @plain_torch()
    def outputs(self, table: Table, ids: np.ndarray) -> torch.Tensor:
        size = min(self.block_rows, max(1, BLOCK_ENTRIES // table.width))
        blocks = np.array_split(np.arange(len(ids)), math.ceil(len(ids) / size))
        model, device = self.model, floats_of(self.model).device
        with torch.no_grad(), modes_restored(model):
            model.eval()
            dtype = self.dtype or input_dtype(model, table.tensor(ids[:2]), table.precision)
            for block in blocks:
                output = output_of(model, cast(table.tensor(ids[block]), dtype, device))
                # Small outputs that were kept between large inputs would fragment the heap.
                if block[0] == 0:
                    outputs = output.new_empty(len(ids), *output.shape[1:])
                outputs[block[0] : block[-1] + 1] = output.reshape(len(block), *outputs.shape[1:])
        return outputs
