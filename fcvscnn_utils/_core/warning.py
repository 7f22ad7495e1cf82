"""Warn of a number that is right but may surprise: once a measurement, at the reader's line."""

import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_OWN_FRAMES = (__name__.partition(".")[0], "contextlib", "functools")


def _at_readers_line(message: str) -> None:
    frame = inspect.currentframe()
    assert frame is not None
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_OWN_FRAMES):
        frame = frame.f_back
    # Unlike warnings.warn, this keeps no registry, so a cell that is run again warns again.
    warnings.warn_explicit(message, UserWarning, frame.f_code.co_filename, frame.f_lineno)


_listener: ContextVar[Callable[[str], None]] = ContextVar("listener", default=_at_readers_line)


def warn(message: str) -> None:
    _listener.get()(message)


@contextmanager
def collected(*, aloud: bool = True) -> Iterator[list[str]]:
    """Gather the distinct warnings. If `aloud`, each is also passed on when it first arises."""
    outer, heard = _listener.get(), []

    def hear(message: str) -> None:
        if message not in heard:
            heard.append(message)
            if aloud:
                outer(message)

    token = _listener.set(hear)
    try:
        yield heard
    finally:
        _listener.reset(token)
