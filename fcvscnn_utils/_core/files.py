"""Write files so that a kill or a full disk loses nothing, and an error names the file."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"{error.strerror or error}; what was saved before is kept. Cannot write"
        raise OSError(error.errno, cause, str(path)) from error


def replace(path: Path, content: bytes) -> None:
    """Renaming is atomic, so the file is either as it was or whole."""
    draft = path.with_name(f".{path.name}.new")
    with naming(path):
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if path.exists():
                shutil.copymode(path, draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
