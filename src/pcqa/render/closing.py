"""Filling the gaps between splats, through which the background or a hidden surface would show."""

import numpy as np


def close_framebuffer(framebuffer: np.ndarray, radius: int, background: int) -> np.ndarray:
    """Return the morphological closing of the depth with a square of 2 `radius` + 1 pixels.

    Depth is in a pixel's high bits, so each result is a whole pixel of the input, colour included. A closing fills
    narrower pits and does not grow the silhouette.
    """
    closed = np.pad(framebuffer, 2 * radius, constant_values=background)
    for select in np.minimum, np.maximum:
        for _ in range(2):
            covered = 1
            while step := min(covered, 2 * radius + 1 - covered):  # each pass doubles the window
                closed, covered = select(closed[:-step], closed[step:]), covered + step
            closed = closed.T
    return np.ascontiguousarray(closed)
