"""Refuse work that cannot fit in memory, before any of it is done."""

import psutil
import torch

CPU = torch.device("cpu")

# Smaller requests are not worth the call that asks the system.
ALWAYS_FITS = 2**26
# The trials of one batch hold at most this many numbers between them, unless one alone has more.
CPU_BATCH = 2**23
GPU_BATCH = 2**27


def free_bytes(device: torch.device) -> int:
    if device.type != "cuda":  # MPS shares the host's memory.
        return psutil.virtual_memory().available
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached


def require(needed: int, device: torch.device, purpose: str, remedy: str) -> None:
    if needed > ALWAYS_FITS and needed > (free := free_bytes(device)):
        raise ValueError(
            f"{purpose} needs about {needed / 1e9:,.1f} GB of memory, and {device} has "
            f"{free / 1e9:,.1f} GB free; {remedy}"
        )


def require_sample(n: int, dim: int, copies: int = 1) -> None:
    """Refuse to draw more float32 inputs than fit, `copies` times over."""
    purpose = f"a sample of {n:,} examples in dimension {dim:,}"
    require(4 * copies * n * dim, CPU, purpose, "use fewer examples or coordinates")


def trials_that_fit(entries: int, device: torch.device) -> int:
    return max(1, (CPU_BATCH if device.type == "cpu" else GPU_BATCH) // entries)


def keep_freed_blocks() -> None:
    """Spare a training loop the page faults of getting its activations from the system anew.

    glibc hands back large blocks when they are freed, up to the time it has seen a larger one go.
    """
    torch.empty(30 * 2**20, dtype=torch.uint8, device=CPU)
