"""Finding the partner: the weights that give on moved inputs what the model gave before.

Any map of the weights that meets the three conditions proves equivariance. So a wrong guess here
can cost a pass but cannot earn one.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import torch
from torch import nn

from .._core.groups import Element
from .subject import FAILURES, State, Subject, distance, load, tensors
from .tape import Tape

# The most inputs of one unit that least squares is tried on.
_WIDEST = 1024


@dataclass(frozen=True)
class Move:
    """`element` acts on these axes of a tensor, flattened. They are counted from the end."""

    axes: tuple[int, ...]
    element: Element

    @cached_property
    def _order_and_scales(self) -> tuple[torch.Tensor, torch.Tensor]:
        index = torch.arange(self.element.sources.numel()).double()
        scales = self.element(torch.ones_like(index))
        return (self.element(index) / scales).round().long(), scales

    def __call__(self, value: torch.Tensor) -> torch.Tensor:
        vectors = rows(value, self.axes)
        if self.element.blocks.shape[-1] == 1:  # Many times faster than products of 1 × 1 blocks.
            order, scales = self._order_and_scales
            moved = vectors.gather(-1, order.expand_as(vectors)).mul_(scales)
        else:
            moved = self.element(vectors)
        moved = moved.view_as(_gathered(value, self.axes))
        return moved.movedim(tuple(range(-len(self.axes), 0)), self.axes)


def _gathered(value: torch.Tensor, axes: tuple[int, ...]) -> torch.Tensor:
    return value.movedim(axes, tuple(range(-len(axes), 0)))


def rows(value: torch.Tensor, axes: tuple[int, ...]) -> torch.Tensor:
    return _gathered(value, axes).flatten(-len(axes))


@dataclass
class Partner:
    """How the tensors of a model follow `g`. A state may have leading axes of its own."""

    g: Element
    moves: dict[str, Move] = field(default_factory=dict)
    # For each dropout layer, how its features are reordered.
    dropouts: dict[str, Element] = field(default_factory=dict)

    def __call__(self, state: State) -> State:
        return state | {name: move(state[name]) for name, move in self.moves.items()}

    def inverse(self) -> "Partner":
        moves = {name: Move(move.axes, move.element.inverse) for name, move in self.moves.items()}
        return Partner(self.g.inverse, moves)

    def relabel_dropout(self, model: nn.Module) -> nn.Module:
        """Make `model` drop the same features as the original does. The law is unchanged."""

        def reorder(x: torch.Tensor, by: Element) -> torch.Tensor:
            return by.move(x) if x.shape[1:].numel() == by.sources.numel() else x

        for name, order in self.dropouts.items():
            layer = model.get_submodule(name)
            layer.register_forward_pre_hook(lambda _, args, by=order: reorder(args[0], by))
            layer.register_forward_hook(lambda _, __, out, by=order: reorder(out, by.inverse))
        return model


def _same(a: torch.Tensor, b: torch.Tensor) -> bool:
    return a.shape == b.shape and distance(a, b) <= 1e-9 * b.norm()


def _axes_of_size(shape: torch.Size, dim: int) -> list[tuple[int, ...]]:
    """The runs of adjacent axes that could hold a whole input, last first."""
    ends = range(0, -len(shape), -1)
    runs = [tuple(range(start, end)) for end in ends for start in range(end - 1, ends.stop - 1, -1)]
    return [axes for axes in runs if math.prod(shape[axis] for axis in axes) == dim]


def _gradients(tape: Tape, name: str) -> Callable[[Callable[..., torch.Tensor]], torch.Tensor]:
    """Gradients of weighted sums of a tensor's products. They hold the features that it reads."""
    weight, products = tape.replay(name)
    flat = torch.cat([each.flatten() for each in products])
    return lambda fill: torch.autograd.grad(flat, weight, fill(flat), retain_graph=True)[0]


def _solve(before: Tape, after: Tape, name: str, g: Element) -> Move | None:
    """If the features that a tensor reads are moved by a matrix, the move that undoes it."""
    old, new = _gradients(before, name), _gradients(after, name)

    def pair() -> torch.Tensor:
        with torch.random.fork_rng(devices=[]):  # Both sums have the same random weights.
            first = old(torch.randn_like)
        return torch.stack([first, new(torch.randn_like)])

    pairs = [pair()]
    shape = pairs[0].shape[1:]
    if _same(*pairs[0]):
        return None
    for axes in _axes_of_size(shape, g.sources.numel()):
        if _same(Move(axes, g)(pairs[0][0]), pairs[0][1]):
            return Move(axes, g.dual)

    # One output reads along the inner axes. Along the outer ones, units read different features.
    def single(flat: torch.Tensor) -> torch.Tensor:
        return torch.zeros_like(flat).index_fill(0, torch.randint(len(flat), (1,)), 1)

    reads, total = torch.stack([old(single) != 0 for _ in range(8)]), old(torch.ones_like)
    every = range(-len(shape), 0)
    inner = tuple(axis for axis in every if reads.sum(axis).max() > 1)
    differ = [axis for axis in every if not _same(total.roll(1, axis), total)]
    outer = tuple(axis for axis in differ if axis not in inner)
    count, size = (math.prod(shape[axis] for axis in axes) for axes in (outer, inner))
    if size > _WIDEST:
        return None
    pairs += [pair() for _ in range((2 * size + 8) * count * size // shape.numel())]
    stacked = _gathered(torch.stack(pairs, dim=1), outer + inner)
    features, moved = stacked.reshape(2, -1, count, size).transpose(1, 2)
    # Directions that the features never take are left where they are.
    inverse, matrix = torch.linalg.pinv(features, rtol=1e-10), torch.eye(size)
    for _ in range(2):  # The second round removes the rounding of the first.
        matrix = matrix + inverse @ (moved - features @ matrix)
    matrix = matrix.round().where((matrix - matrix.round()).abs() < 1e-12, matrix)
    if not (outer + inner and _same(features @ matrix, moved)):
        return None
    return Move(outer + inner, Element.diagonal(matrix.mT).dual)


def _unsigned(move: Move) -> Move | None:
    """For a gain or a mask, which can be reordered but neither negated nor mixed."""
    blocks = move.element.blocks.abs()
    if not (move.element.is_orthogonal and blocks.equal(blocks.round())):
        return None
    return Move(move.axes, replace(move.element, blocks=blocks))


class Finder:
    """Leaves each tensor as it is, or solves for it, in turn, until the outputs agree."""

    def __init__(self, subject: Subject) -> None:
        self._subject, self._state = subject, subject.generic_state(0.3)
        self._x = subject.gaussian(min(max(2**16 // math.prod(subject.shape), 16), 256))
        self._before = self._record(self._state, self._x)
        # What is initialized positive cannot be negated without changing its law.
        initial = tensors(subject.model())
        self._scales = {name for name, v in initial.items() if (v >= 0).all() and v.any()}

    def _record(self, state: State, x: torch.Tensor) -> Tape:
        model = load(self._subject.model(), state).eval()
        with self._subject.running():
            return Tape(model, x)

    def _follow(self, after: Tape, name: str, g: Element) -> Move | None:
        old, new = self._before.contacts[name][0], after.contacts[name][0]
        axes = _axes_of_size(self._state[name].shape, g.sources.numel())
        if axes and not old.is_product and old.signals[0].numel() == self._x.numel():
            # An offset, a gain or a center that is applied to the input itself goes along with it.
            seen, expected = (each.signals[0].reshape(self._x.shape) for each in (new, old))
            if _same(seen.abs(), g.move(expected).abs()):
                return _unsigned(Move(axes[0], g)) if name in self._scales else Move(axes[0], g)
        if not (old.is_product or old.name == "mul"):
            return None
        with self._subject.running():
            move = _solve(self._before, after, name, g)
        return _unsigned(move) if move and name.endswith("mask") else move

    def __call__(self, g: Element) -> Partner:
        partner, x = Partner(g), g.move(self._x)
        after = self._record(self._state, x)
        for name in self._before.contacts:
            if _same(after.output, self._before.output):
                break
            with suppress(*FAILURES):
                if name not in partner.moves and (move := self._follow(after, name, g)):
                    partner.moves |= {name: move} | self._singular_vector(name, move)
                    after = self._record(partner(self._state), x)
        for name, old in self._before.dropped.items():
            new = after.dropped.get(name, old)
            if old.ndim > 1 and old.shape == new.shape and not _same(new, old):
                (_, was), (_, now) = (a.flatten(1).sum(0).sort(stable=True) for a in (old, new))
                partner.dropouts[name] = Element.reordering(now[was.argsort()])
        return partner

    def _singular_vector(self, name: str, move: Move) -> dict[str, Move]:
        """Both versions of spectral_norm keep one beside the matrix, and it moves like a row."""
        beside = {name.removesuffix("original") + "0._v", name.removesuffix("_orig") + "_v"}
        return {each: Move((-1,), move.element) for each in beside & self._state.keys()}
