"""From the errors around each anchor to a score. Arrays are NumPy's or PyTorch's, with the causes on the last axis.

An anchor has six *rates*: the log-loss of its geometry noise, whether it is an outlier, the missing and the doubled
fraction of the surface around it, the log-loss of its colour noise, and whether it lies on no surface.

The constants follow the log-losses that `fusion` gives to these distortions of references whose pitch is about a pixel.
"""

from typing import Any

import numpy as np

NOISE, OUTLIERS, HOLES, GHOSTS, COLOUR_NOISE, SHAPELESS = range(RATE_COUNT := 6)
MASKING_NORM = 1.5
"""As in `core.causes`. Here every cause masks the others."""
_NOISE_CURVE = (0, 0.29, 0.59, 1.18, 2.35, 4.7, 9.4), (0, 0.1, 0.25, 0.53, 0.93, 1.33, 2.8)
"""Deviations in pitches, and their log-losses."""
_COLOUR_NOISE_CURVE = (3, 8, 16, 32, 64), (0, 0.31, 0.61, 1.08, 1.62)
"""Deviations in 8-bit levels, and their log-losses. Every camera has the first."""
_POWER_LAWS = {OUTLIERS: (3.8, 0.64, 5e-4), HOLES: (3.3, 0.87, 1e-3), GHOSTS: (1.0, 0.76, 1e-2)}
"""The factor and the exponent of a fraction's log-loss, and the fraction below which it is linear."""
_SHAPELESS_FRACTIONS, _SHAPELESS_LOSS = (0.4, 0.9), 4


def convert_errors(errors: np.ndarray) -> np.ndarray:
    """Return the rates of simulated anchors, whose two kinds of noise are given as deviations."""
    rates = errors.copy()
    rates[..., NOISE] = np.interp(errors[..., NOISE], *_NOISE_CURVE)
    rates[..., COLOUR_NOISE] = np.interp(errors[..., COLOUR_NOISE], *_COLOUR_NOISE_CURVE)
    return rates


def compute_losses(mean_rates: Any) -> Any:
    """Return the log-loss of each of `CAPTURE_CAUSES`. The lack of a surface counts as geometry noise."""
    losses = mean_rates[..., :SHAPELESS] * 1
    for cause, (factor, exponent, knee) in _POWER_LAWS.items():
        losses[..., cause] = factor * ((mean_rates[..., cause] + knee) ** exponent - knee**exponent)
    low, high = _SHAPELESS_FRACTIONS
    losses[..., NOISE] += _SHAPELESS_LOSS * ((mean_rates[..., SHAPELESS] - low) / (high - low)).clip(0, 1)
    return losses.clip(1e-9, None)


def compute_relative_score(losses: Any) -> Any:
    """Return the fraction of the pristine score that `losses` leave."""
    return np.e ** -((losses**MASKING_NORM).sum(-1) ** (1 / MASKING_NORM))
