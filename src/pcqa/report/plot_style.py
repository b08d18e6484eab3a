"""The appearance that all Matplotlib figures share."""

from contextlib import AbstractContextManager

import matplotlib

_STYLE = {
    "text.parse_math": False,  # user-supplied names may contain dollar signs
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "pdf.fonttype": 42,
    "savefig.dpi": 150,
}
_MARKERS = "osD^v<>PX*"


def apply_plot_style() -> AbstractContextManager[None]:
    """Return the context in which to create and save a figure."""
    return matplotlib.rc_context(_STYLE)  # type: ignore[arg-type]


def get_marker(index: int) -> str:
    # The colours repeat after ten series; shifting the markers keeps each (colour, marker) pair unique.
    return _MARKERS[(index + index // 10) % len(_MARKERS)]
