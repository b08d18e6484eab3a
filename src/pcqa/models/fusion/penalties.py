"""Limits on the learned quality, for what PointPCA+ cannot see and no pair in the feature tables shows.

A loss is expressed as odds: `top / quality - 1`, so odds of 1 halve the quality. The constants are set by hand.
Those of missing and spurious parts put 5% and 25% near the mean ratings of LS-PCQA's mildest and strongest local
defects. The other constants keep the penalties below the learned loss for most output of codecs.
"""

import numpy as np

from pcqa.models.fusion.comparison import Matches, Measurements
from pcqa.models.fusion.regressor import Regressor

PENALTY_COUNT = 6
NOTICEABLE_ODDS = 0.1
"""About a tenth of the scale."""

_HALVING_MISSING, _MISSING_EXPONENT = 0.11, 0.9
_HALVING_SPURIOUS, _SPURIOUS_EXPONENT = 0.065, 0.8
_DISPLACEMENT_WEIGHT, _DISPLACEMENT_EXPONENT = 0.5, 0.7
_LATTICE_SQUARED_DISTANCE = 0.3
"""Between two samplings of one surface on lattices of the same step."""
_COLOUR_EXPONENT = 1.3
_SIGNAL_LOSS_WEIGHT, _SIGNAL_MARGIN = 0.3, 1.1
_INVISIBLE_SIGNALS = np.array([4.0, 2.0])
"""A luma variance and a saturation that can be removed unnoticed."""
_VISIBLE_DISTANCE, _VISIBLE_COLOUR_ERROR = 0.4, 2.5
_POOLING_EXPONENT = 3


def predict_penalised_quality(regressor: Regressor, measurements: Measurements) -> np.ndarray:
    """Return the final quality from 0 to `regressor.top`."""
    odds = compute_odds(regressor, measurements)
    # A smooth maximum, so that a distortion that two terms see is not charged twice.
    return regressor.top / (1 + np.linalg.norm(odds, _POOLING_EXPONENT, axis=0))


def compute_odds(regressor: Regressor, measurements: Measurements) -> np.ndarray:
    """Return the odds (7, n) that the regressor and each penalty give alone."""
    penalties = regressor.penalty_weights[:, None] * compute_penalty_odds(measurements)
    return np.vstack([_compute_learned_odds(regressor, measurements), penalties])


def compute_penalty_odds(measurements: Measurements) -> np.ndarray:
    """Return odds (6, n): missing parts, spurious points, displacement, colour error, blur and desaturation."""
    forward, backward = Matches(*measurements.forward.T), Matches(*measurements.backward.T)
    colour_error = np.sqrt(np.maximum(forward.best_colour_error, backward.best_colour_error))
    displacement = np.maximum(forward.squared_distance - _LATTICE_SQUARED_DISTANCE, 0)
    lost, original = np.hsplit(measurements.signals, 2)
    return np.array(
        [
            (convert_to_odds(backward.unmatched) / _HALVING_MISSING) ** _MISSING_EXPONENT,
            (convert_to_odds(forward.unmatched) / _HALVING_SPURIOUS) ** _SPURIOUS_EXPONENT,
            _DISPLACEMENT_WEIGHT * displacement**_DISPLACEMENT_EXPONENT,
            colour_error**_COLOUR_EXPONENT,
            *(_SIGNAL_LOSS_WEIGHT * convert_to_odds(lost / (_SIGNAL_MARGIN * original + _INVISIBLE_SIGNALS))).T,
        ]
    )


def _compute_learned_odds(regressor: Regressor, measurements: Measurements) -> np.ndarray:
    """Return the odds of the regressor's quality, reduced where all errors are too small to see.

    PointPCA+ compares variances by their ratio, which is extreme for any noise on a plane or a flat colour.
    """
    errors = Matches(*np.maximum(measurements.forward, measurements.backward).T)
    strength = errors.squared_distance / _VISIBLE_DISTANCE**2 + errors.nearest_colour_error / _VISIBLE_COLOUR_ERROR**2
    loss = np.maximum(1 - regressor.predict_quality(measurements.features) / regressor.top, 0)
    return convert_to_odds(loss * (1 - regressor.invisibility_weight * np.exp(-strength)))


def convert_to_odds(fraction: np.ndarray) -> np.ndarray:
    return fraction / np.maximum(1 - fraction, 1e-6)
