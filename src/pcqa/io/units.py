"""Axes in different units. Readers keep a file's coordinates, and scoring needs one length unit on all three."""

from dataclasses import dataclass, field

import numpy as np

from pcqa.core.cloud import PointCloud
from pcqa.core.errors import PcqaError

_SAMPLE_SIZE = 1000
_MIN_SAMPLE_SIZE = 20
_MAX_EXTENT_DEGREES = 0.2
_MIN_OFFSET_TO_EXTENT = 50
_MIN_HEIGHT_TO_EXTENT = 300
"""A degree is about 111 km, so terrain reaches this ratio with a relief of 0.3% of its width."""


@dataclass(frozen=True)
class AxisUnits:
    """What a coordinate system declares about the units of x, y and z."""

    is_geographic: bool = False
    z_scale: float = 1.0
    """The vertical unit divided by the horizontal unit."""
    metres_per_unit: float | None = field(default=None, compare=False)
    """The horizontal unit. It plays no part in converting the axes to one unit."""


class GeoreferencedCloud(PointCloud):
    """A cloud whose file declares its units. A selection of its points keeps them."""

    units = AxisUnits()
    applied_z_scale = 1.0
    """The factor by which `convert_to_uniform_units` multiplied z."""

    def __getitem__(self, rows: np.ndarray | slice) -> PointCloud:
        return attach_units(super().__getitem__(rows), self.units)


def attach_units(cloud: PointCloud, units: AxisUnits) -> GeoreferencedCloud:
    """Return a cloud that shares the arrays of `cloud`."""
    georeferenced = GeoreferencedCloud.__new__(GeoreferencedCloud)
    vars(georeferenced).update(vars(cloud), units=units)
    georeferenced.metres_per_unit = units.metres_per_unit or cloud.metres_per_unit
    return georeferenced


def convert_to_uniform_units(cloud: PointCloud) -> PointCloud:
    """Return `cloud` with z in the unit of x and y.

    Raises:
        PcqaError: x and y are in degrees, by the file's coordinate system or evidently.
    """
    units = cloud.units if isinstance(cloud, GeoreferencedCloud) else AxisUnits()
    sample = _sample_points(cloud)
    # Projected coordinates are often mislabelled as geographic, which their range reveals.
    if len(sample) and _is_in_degree_range(sample[len(sample) // 2]):
        if units.is_geographic:
            raise PcqaError(f"the coordinate system has x and y in degrees. {_describe_projection(sample)}")
        if _has_degree_proportions(sample):
            raise PcqaError(
                f"x and y appear to be degrees, and z a length. {_describe_projection(sample)}. "
                "If x and y are lengths already, subtract their mean"
            )
    return cloud if units.z_scale == 1 else _scale_heights(cloud, units.z_scale)


def match_reference_units(cloud: PointCloud, reference: PointCloud) -> PointCloud:
    """Apply the conversion of `reference` to a copy of it that lost the coordinate system, as a codec's output does."""
    if isinstance(cloud, GeoreferencedCloud) or not isinstance(reference, GeoreferencedCloud):
        return cloud
    heights, expected = (np.quantile(_sample_points(item)[:, 2], [0.1, 0.5, 0.9]) for item in (cloud, reference))
    z_scale = reference.applied_z_scale
    is_unconverted = np.abs(heights * z_scale - expected).sum() < np.abs(heights - expected).sum()
    return _scale_heights(cloud, z_scale) if is_unconverted else cloud


def _scale_heights(cloud: PointCloud, z_scale: float) -> PointCloud:
    converted = attach_units(cloud, AxisUnits())
    converted.xyz, converted.applied_z_scale = cloud.xyz * (1, 1, z_scale), z_scale
    converted.warnings = [*cloud.warnings, f"multiplied z by {z_scale:.6g} to convert it to the unit of x and y"]
    return converted


def _sample_points(cloud: PointCloud) -> np.ndarray:
    """Return sorted columns of a sample. Its golden-ratio sequence does not alias with the rows of a grid."""
    if len(cloud) <= _SAMPLE_SIZE:
        return np.sort(cloud.xyz, axis=0)
    return np.sort(cloud.xyz[(np.arange(_SAMPLE_SIZE) * 0.6180339887 % 1 * len(cloud)).astype(np.intp)], axis=0)


def _is_in_degree_range(point: np.ndarray) -> bool:
    smaller, larger = sorted(np.abs(point[:2]))
    return bool(smaller <= 90 and larger <= 360)


def _has_degree_proportions(sample: np.ndarray) -> bool:
    """Return whether the points form a needle along z, far from the origin. No scanned object does."""
    margin = len(sample) // 20  # so that outliers do not decide
    low, high = sample[margin], sample[-1 - margin]
    extents = high - low
    width = extents[:2].max()
    return bool(
        len(sample) >= _MIN_SAMPLE_SIZE
        and extents[:2].min() > 0
        and width < _MAX_EXTENT_DEGREES
        and np.abs(low[:2]).max() > max(1, _MIN_OFFSET_TO_EXTENT * width)
        and extents[2] > _MIN_HEIGHT_TO_EXTENT * width
    )


def _describe_projection(sample: np.ndarray) -> str:
    longitude, latitude, _ = sample[len(sample) // 2]
    if abs(latitude) > 90:
        longitude, latitude = latitude, longitude
    utm_code = (32601 if latitude >= 0 else 32701) + int((longitude + 180) % 360 // 6)
    return (
        f"Project them before scoring: at longitude {longitude:.2f} and latitude {latitude:.2f}, for example with "
        "`pdal translate IN OUT.laz reprojection --filters.reprojection.in_srs=EPSG:4326 "
        f"--filters.reprojection.out_srs=EPSG:{utm_code}`"
    )
