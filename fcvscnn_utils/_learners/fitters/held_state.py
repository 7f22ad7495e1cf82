"""What a reader's function holds on to from one call to the next."""

import gc
import random
import site
import sys
import sysconfig
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import torch
from torch import nn

from ..._core.settings import is_built_in

# How far, and into how many items of a container, references are followed.
DEPTH = 10
BREADTH = 200
_LIBRARIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())


def _is_library(module_name: str) -> bool:
    """Its global variables are none of the reader's."""
    path = getattr(sys.modules.get(module_name), "__file__", None) or ""
    return module_name in sys.builtin_module_names or path.startswith(_LIBRARIES)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


def _variables(function: FunctionType) -> list[Any]:
    found = [function.__defaults__, function.__kwdefaults__, function.__closure__, vars(function)]
    if not _is_library(function.__module__ or ""):
        names = list(_names(function.__code__))
        used = list(map(function.__globals__.get, names))
        own_modules = (m for m in used if isinstance(m, ModuleType) and not _is_library(m.__name__))
        found += [*used, *(vars(module).get(name) for module in own_modules for name in names)]
    return found


def _parts(value: Any) -> list[Any]:
    if isinstance(value, FunctionType):
        return _variables(value)
    if isinstance(value, nn.Module):
        return [*value.parameters(), *value.buffers()]
    if isinstance(value, type):
        return [] if _is_library(value.__module__) else list(vars(value).values())
    if isinstance(value, ModuleType | torch.Tensor) or is_built_in(value):
        return []
    return list(islice(gc.get_referents(value), BREADTH))


def reachable(root: Any) -> list[Any]:
    seen, level = {id(root): root}, [root]
    for _ in range(DEPTH):
        found = {id(part): part for value in level for part in _parts(value)}
        level = [part for key, part in found.items() if key not in seen]
        seen |= found
    return list(seen.values())


def _mark(value: Any) -> Any:
    """Something that changes when `value` is trained or added to."""
    if torch.is_tensor(value) and not nn.parameter.is_lazy(value) and not value.is_meta:
        return repr(value.detach().sum().item())
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return repr(value.sum())
    return len(value) if isinstance(value, list | dict | set | deque) else None


def watch(root: Any) -> Callable[[], bool]:
    """Return a function that says whether what `root` refers to has changed since."""
    held = reachable(root)  # Kept, so that no other object can take the id of one of these.
    marks = {id(each): _mark(each) for each in held}
    return lambda: any(marks.get(id(each)) != _mark(each) for each in reachable(root) + held)


def bookmark(root: Any) -> Callable[[], None]:
    """Return a function that puts the generators that `root` refers to back to where they are."""
    rewinds: list[Callable[[], object]] = []
    for each in reachable(root):
        if isinstance(each, np.random.Generator):
            rewinds.append(partial(setattr, each.bit_generator, "state", each.bit_generator.state))
        elif isinstance(each, np.random.RandomState | torch.Generator):
            generator: Any = each
            rewinds.append(partial(generator.set_state, generator.get_state()))
        elif type(each) is random.Random:
            rewinds.append(partial(each.setstate, each.getstate()))

    def rewind() -> None:
        for step in rewinds:
            step()

    return rewind
