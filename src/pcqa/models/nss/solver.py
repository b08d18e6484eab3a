"""Fitting 3D-NSS's regressors, with the authors' settings."""

import numpy as np
from scipy.spatial.distance import cdist

from pcqa.core.errors import PcqaError
from pcqa.models.config import TrainingConfig
from pcqa.models.nss.regressor import FEATURE_COLUMNS, Regressor, scale_features
from pcqa.models.split import DatasetSplit


def fit_tensors(train: DatasetSplit, _config: TrainingConfig) -> dict[str, np.ndarray]:
    features = np.array([inputs["features"] for inputs in train.inputs])
    ratings, contents = np.array([x.mos for x in train.labels]), np.array([x.content for x in train.labels])
    tensors: dict[str, np.ndarray] = {}
    for subset, columns in FEATURE_COLUMNS.items():
        usable = np.isfinite(features[:, columns][:, 0])
        if len(set(ratings[usable])) > 1:
            regressor = _fit_regressor(features[usable, columns], ratings[usable], contents[usable])
            tensors |= {f"{subset}.{name}": values for name, values in regressor._asdict().items()}
    return tensors


def _fit_regressor(features: np.ndarray, ratings: np.ndarray, contents: np.ndarray) -> Regressor:
    try:
        from sklearn.svm import SVR
    except ImportError as error:
        raise PcqaError("training 3d-nss requires scikit-learn: install pcqa with its extra `train`") from error
    low = np.fmin.reduce(features)
    span = np.fmax.reduce(features) - low
    low, span = np.nan_to_num(low), np.where(span > 0, span, 1)
    scaled = scale_features(features, low, span)
    gamma = 1 / (scaled.shape[1] * scaled.var() or 1)
    # The authors divide ratings from 0 to 100 by 100. This does the same for any scale.
    min_rating, rating_span = ratings.min(), np.ptp(ratings)
    svm = SVR(gamma=gamma).fit(scaled, (ratings - min_rating) / rating_span)
    squared = cdist(scaled, svm.support_vectors_, "sqeuclidean")
    squared[contents[:, None] == contents[svm.support_]] = np.inf
    threshold = np.quantile(squared.min(axis=1, initial=np.inf), [0.95], method="higher")
    weights, bias = svm.dual_coef_[0] * rating_span, svm.intercept_ * rating_span + min_rating
    return Regressor(low, span, svm.support_vectors_, weights, np.array([gamma]), bias, threshold)
