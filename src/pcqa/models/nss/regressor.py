"""Evaluating 3D-NSS's support vector regressors."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from pcqa.core.errors import PcqaError
from pcqa.metrics.nss_features import COLOUR_NAMES

FEATURE_COLUMNS = {"all": slice(None), "geometry": slice(len(COLOUR_NAMES), None)}
"""A model holds a regressor for each; the second scores clouds without colour."""


class Regressor(NamedTuple):
    """A support vector machine with a Gaussian kernel. The fields are tensor names in model files."""

    low: np.ndarray
    span: np.ndarray
    support: np.ndarray
    weights: np.ndarray
    gamma: np.ndarray
    bias: np.ndarray
    reach: np.ndarray
    """95% of the training clouds lie within this squared distance of another content's support vector."""


def scale_features(features: np.ndarray, low: np.ndarray, span: np.ndarray) -> np.ndarray:
    """Map features to 0..1 over the training clouds, and undefined ones to 0.5."""
    return np.nan_to_num((features - low) / span, nan=0.5).clip(-1e6, 1e6)


def evaluate_regressor(tensors: Mapping[str, np.ndarray], features: np.ndarray) -> tuple[float, bool]:
    """Return the score for 64 features, and whether they lie within the training distribution."""
    subsets = ["geometry"] if np.isnan(features[0]) or "all.support" not in tensors else ["geometry", "all"]
    is_in_distribution = True
    try:
        for subset in subsets:
            svm = Regressor(*(tensors[f"{subset}.{name}"] for name in Regressor._fields))
            squared = ((svm.support - scale_features(features[FEATURE_COLUMNS[subset]], svm.low, svm.span)) ** 2).sum(1)
            is_in_distribution &= bool(squared.min(initial=np.inf) <= svm.reach.item())
        return (svm.weights @ np.exp(-svm.gamma * squared) + svm.bias).item(), is_in_distribution
    except (KeyError, ValueError) as error:
        raise PcqaError("the model file holds no usable regressor") from error
