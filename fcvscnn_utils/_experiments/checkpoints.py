"""Save a long training run now and then, so that it can go on in another process."""

import io
import pickle
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import torch

from .._core import files

SECONDS_BETWEEN_SAVES = 60.0


class Resumable(Protocol):
    step: int

    def state(self) -> Sequence[torch.Tensor]: ...

    def finish(self, steps: int, between_steps: Callable[[], None]) -> None: ...


class OutOfTime(Exception):
    """The time allowed is over, and the work so far is saved."""


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    deadline: float  # As time.time() counts.

    def finish(self, work: Resumable, steps: int) -> None:
        """Take `work` on to `steps` steps."""
        saved_at = time.time()

        def save_if_due() -> None:
            nonlocal saved_at
            now = time.time()
            if now >= min(self.deadline, saved_at + SECONDS_BETWEEN_SAVES):
                self._save(work)
                saved_at = now
            if now >= self.deadline and work.step < steps:
                raise OutOfTime(f"the trial in progress is at step {work.step} of {steps}")

        work.finish(steps, save_if_due)

    def _save(self, work: Resumable) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        torch.save({"step": work.step, "state": work.state()}, content := io.BytesIO())
        files.replace(self.path, content.getvalue())

    def restore(self, work: Resumable) -> None:
        if not self.path.exists():
            return
        try:
            saved = torch.load(self.path, map_location="cpu", weights_only=True)
            for tensor, values in zip(work.state(), saved["state"], strict=True):
                tensor.copy_(values)
            work.step = saved["step"]
        except (RuntimeError, ValueError, LookupError, EOFError, OSError, pickle.PickleError) as e:
            raise ValueError(
                f"{self.path} is damaged. The file is unchanged; delete it to redo that trial."
            ) from e
