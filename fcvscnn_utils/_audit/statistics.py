"""What the test of the initialization looks at. It finds only what these statistics can see."""

import math
from collections.abc import Iterator

import torch

from .partner import rows
from .subject import State

# Statistics, with a row for each draw. A pair stands for the products of a column from each.
Statistic = torch.Tensor | tuple[torch.Tensor, torch.Tensor]
# Products of single entries are tested between about this many moved ones and this many of all.
_PAIRED = 256, 2048


def unit(values: torch.Tensor) -> torch.Tensor:
    """Rows scaled to mean square 1, so that no scale and no heavy tail drowns the rest."""
    return values / values.square().mean(dim=-1, keepdim=True).sqrt().clamp(min=1e-300)


def _with_total(values: torch.Tensor) -> torch.Tensor:
    """A fault may sit in one place or be spread thinly over all, so we test for both."""
    values = values.flatten(1)
    return torch.cat([values, values.mean(dim=1, keepdim=True)], dim=1)


def _by_row(others: list[torch.Tensor], count: int) -> torch.Tensor | None:
    """Vectors with one entry for each row of a matrix, such as its bias and outgoing weights."""
    found = [
        other.movedim(axis, -1).reshape(len(other), -1, count)[:, :16]
        for other in others
        for axis in range(1, other.ndim)
        if other.shape[axis] == count
    ]
    return unit(torch.cat(found[:8], dim=1)).float() if found else None


def _lagged(values: torch.Tensor) -> torch.Tensor:
    """Mean products of entries that lie a given number of rows and columns apart."""
    spectrum = torch.fft.rfft2(values)
    return torch.fft.irfft2(spectrum * spectrum.conj(), values.shape[1:]) / values[0].numel()


def _families(w: torch.Tensor, others: list[torch.Tensor]) -> Iterator[tuple[str, Statistic]]:
    """Statistics of order 1, of matrices `w` of shape (draws, rows, columns)."""
    # Once scaled they fit in float32, which halves the time.
    u, whole = unit(w).float(), unit(w.flatten(1)).float()
    square, count = u.square(), w.shape[1]
    fourth, sizes = square.square(), square - 1
    yield "means", _with_total(u.mean(dim=1))
    yield "column variances", torch.cat([square, whole.view_as(w).square()], dim=2).mean(dim=1)
    yield "skewness", _with_total((square * u).mean(dim=1))
    yield "fourth moments", fourth.mean(dim=(1, 2))
    yield "fourth moments by row and column", torch.cat([fourth.mean(1), fourth.mean(2)], dim=1)
    yield "extremes", torch.stack([whole.abs().amax(1), (w == 0).float().mean(dim=(1, 2))], dim=1)
    yield "single entries", torch.cat([u, square], dim=1)
    yield "products of signs", torch.stack([u.sign().prod(k).mean(1) for k in (1, 2)], dim=1)
    yield "row sums", u.sum(2).square().mean(1)
    sums = torch.stack([u.mean(1), sizes.mean(1)], dim=1)
    yield "column sums", torch.cat([_with_total(sums**3), _with_total(sums**4)], dim=1)
    for values, name in [(u, "correlations"), (sizes, "correlations of sizes")]:
        yield f"column {name}", values[:, :, :32].mT @ values / count
        yield f"{name} between rows", _lagged(values)
    # Rows that are shifted or reversed copies of others, in whatever order they come.
    some = u[:, :64]
    overlaps = torch.stack([some @ v.mT for v in (u.roll(1, 2), u.flip(2))], 1) / w.shape[2]
    yield "copies among rows", torch.cat([overlaps**3, overlaps**8], dim=1).mean(dim=3).sum(dim=2)
    if (beside := _by_row(others, count)) is not None:
        products = [beside @ u, (beside.square() - 1) @ sizes, beside @ sizes]
        yield "correlations with other weights", torch.cat(products, dim=1) / count
    # Layers that were drawn from one seed repeat each other's numbers in storage order.
    if flat := [unit(values.reshape(len(w), -1)) for values in others]:
        repeats = [(whole[:, : v.shape[1]] * v[:, : whole.shape[1]]).mean(dim=1) for v in flat]
        yield "overlap with other weights", torch.stack(repeats, dim=1)
    if w.shape[2] > 1:
        # Rows that come in pairs, the one a fixed image of the other, make some correlations
        # between columns equal or zero. Their softened signs show that in any order of the rows.
        some = u[:, :, :128]
        first, second = torch.triu_indices(some.shape[2], some.shape[2], 1)
        signs = (10 * (some.mT @ some)[:, first, second] / count**0.5).tanh().double()
        yield "uncorrelated columns", signs**2
        yield "matching columns", (signs[:, :16], signs)


def of_weights(state: State, moved: frozenset[tuple[str, tuple[int, ...]]]) -> dict[str, Statistic]:
    """Statistics of stacked draws, by what their change means. `moved` has names and their axes."""
    axes = dict(sorted(moved))
    others = {name: values for name, values in state.items() if name not in axes}
    found: dict[str, Statistic] = {}
    for name in axes:
        w = rows(state[name], axes[name])
        families = _families(w.reshape(len(w), -1, w.shape[-1]), list(others.values()))
        found |= {f"{name} changes in its {family}": values for family, values in families}
    parts = []
    for names, most in zip([list(axes), list(others)], _PAIRED, strict=True):
        if names:
            flat = torch.cat([unit(state[n].reshape(len(state[n]), -1)) for n in names], dim=1)
            parts.append(flat[:, :: math.ceil(flat.shape[1] / most)])
    entries = torch.cat(parts, dim=1)
    for kind, values in [("weights", entries), ("sizes", entries**2 - 1)]:
        found[f"a product of two {kind} changes"] = values[:, : _PAIRED[0]], values
    return found
