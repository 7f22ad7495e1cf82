"""Show a figure in a notebook."""

import base64
import io
import os
from collections.abc import Callable
from typing import Any

import matplotlib.pyplot as plt
from IPython.display import publish_display_data
from matplotlib.figure import Figure
from PIL import Image

from . import phone as narrow

_PIXELS_PER_INCH = 100
# Images hold more pixels than they occupy on the page, to stay sharp on dense screens.
STILL_DPI = 170

Phone = int | Callable[[], Figure] | None
# Of the small print under a figure.
LETTERS_AN_INCH = 18


def render(figure: Figure, dpi: int, stored: str | None = None) -> str:
    """A PNG in base64, on a 256-color palette, a third of the usual size. The figure is closed."""
    if not isinstance(figure, Figure):
        raise TypeError(f"draw must return a matplotlib Figure, not {figure!r}")
    _mark_as_stored(figure, stored)
    figure.draw_without_rendering()  # Axes of fixed aspect need two passes to settle.
    full, small = io.BytesIO(), io.BytesIO()
    figure.savefig(full, format="png", dpi=dpi, facecolor="white")
    plt.close(figure)
    image = Image.open(full).convert("RGB")
    image.quantize(method=Image.Quantize.MAXCOVERAGE).save(small, format="png", optimize=True)
    return base64.b64encode(small.getvalue()).decode("ascii")


def _mark_as_stored(figure: Figure, stored: str | None) -> None:
    if stored is not None:
        note = f"Stored results. To remake them: python -m fcvscnn_utils run {stored}"
        if figure.get_figwidth() <= narrow.WIDTH:
            note = narrow.wrapped(note)
        elif len(note) > LETTERS_AN_INCH * figure.get_figwidth():
            note = note.replace(": ", ":\n")
        figure.set_figheight(figure.get_figheight() + 0.15 * note.count("\n"))
        size = narrow.SMALLEST_FONT if figure.get_figwidth() <= narrow.WIDTH else 7.5
        figure.supxlabel(note, x=0.995, ha="right", fontsize=size, color="#555555")


def phone_images(figure: Figure, dpi: int, stored: str | None, phone: Phone) -> list[Any]:
    """The layout of a rendered figure for a phone, or nothing unless the site is being made."""
    if not os.environ.get(narrow.SWITCH):
        return []
    if callable(phone):
        figure = phone()
    else:
        narrow.rearrange(figure, phone)
    narrow.enlarge_text(figure)
    return [{"png": render(figure, dpi, stored), "smallest_text": narrow.smallest_text(figure)}]


def page_width(figure: Figure) -> int:
    return round(figure.get_figwidth() * _PIXELS_PER_INCH)


def still(
    figure: Figure, stored: str | None, phone: Phone
) -> tuple[dict[str, str], dict[str, Any]]:
    """The data and the metadata of a notebook's output."""
    data = {"image/png": render(figure, STILL_DPI, stored), "text/plain": "<figure>"}
    size = {"width": page_width(figure)}
    return data, {"image/png": size, "phone": phone_images(figure, STILL_DPI, stored, phone)}


def show(figure: Figure, *, stored: str | None = None, phone: Phone = None) -> None:
    """Display a figure and close it.

    Args:
        figure: The figure.
        stored: The names, separated by spaces, of the stored experiments that it draws on. The
            figure is then marked with the command that remakes them.
        phone: How the book's site lays it out on a phone: a number of panels to a row, or a
            function that draws it anew, 3.9 inches wide. By default panels are stacked.

    Returns:
        Nothing.

    Example:
        >>> figure, ax = plt.subplots()
        >>> figures.show(figure, stored="separation")
    """
    data, metadata = still(figure, stored, phone)
    publish_display_data(data, metadata=metadata)
