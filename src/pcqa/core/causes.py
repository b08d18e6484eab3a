"""How separate causes of distortion combine into one score.

Each cause has a log-loss: alone, it multiplies the score by exp(-loss). The two kinds of noise and colour
compression mask each other and add as a 1.5-norm, which reproduces the mean ratings of WPC's mixtures of
geometry and colour noise. Sparsity, holes and outliers are not masked.
"""

from typing import Any

CAUSES = "sparsity", "geometry_noise", "colour_noise", "colour_compression", "holes_outliers"
CAPTURE_CAUSES = "geometry_noise", "outliers", "holes", "ghosts", "colour_noise"
"""Those of `native`, which `models.native.losses` combines."""
PRISTINE_SCORE = 91.0
"""The mean rating of WPC's undistorted clouds, on the scale of its published scores."""
LOSS_PER_SEVERITY = 0.2
"""The log-loss of a unit of severity in holes, ghosts or outliers. No study rated them, so it is chosen."""
_MASKING_NORM = 1.5
_MASKED = slice(1, 4)
_INVISIBLE_OUTLIER_FRACTION = 5e-5


def compute_outlier_severity(fraction: Any) -> Any:
    """Return about 0.5 for a `fraction` of 0.001, and 4 for 0.1."""
    return 11 * ((fraction + _INVISIBLE_OUTLIER_FRACTION) ** 0.4 - _INVISIBLE_OUTLIER_FRACTION**0.4)


def combine_losses(losses: Any) -> Any:
    """Return the total log-loss. `losses` is a NumPy or PyTorch array with the causes on its last axis."""
    masked = ((losses[..., _MASKED] + 1e-9) ** _MASKING_NORM).sum(-1) ** (1 / _MASKING_NORM)
    return losses[..., 0] + masked + losses[..., _MASKED.stop :].sum(-1)


def compute_loss_fractions(losses: Any) -> Any:
    """Return each cause's fraction of one cloud's total log-loss."""
    contributions = losses + 1e-9
    powers = contributions[_MASKED] ** _MASKING_NORM
    contributions[_MASKED] = powers * powers.sum() ** (1 / _MASKING_NORM - 1)
    return contributions / contributions.sum()
