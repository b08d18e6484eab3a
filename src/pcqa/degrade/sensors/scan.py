"""A simulated capture, with the ground truth of each point."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from typing import Self

import numpy as np

from pcqa.core.cloud import PointCloud


class Status(IntEnum):
    VALID = 0
    SPURIOUS = 1
    """A false measurement, which may still lie on some surface."""
    GHOST = 2
    """A second, misregistered measurement of the surface at `true_xyz`."""
    MISSING = 3
    """The sensor should have returned this point."""


@dataclass(frozen=True)
class Scan:
    """Every field has one row for each point."""

    xyz: np.ndarray
    rgb: np.ndarray
    true_xyz: np.ndarray
    true_rgb: np.ndarray
    normals: np.ndarray
    """Of the true surface, unoriented. They are zero on foliage, where a displacement cannot be seen."""
    status: np.ndarray

    @classmethod
    def from_points(cls, xyz: np.ndarray, rgb: np.ndarray, normals: np.ndarray) -> Self:
        """Return a scan without errors."""
        return cls(xyz, rgb, xyz, rgb, normals, np.zeros(len(xyz), np.uint8))

    def __len__(self) -> int:
        return len(self.xyz)

    def select_rows(self, rows: np.ndarray) -> Scan:
        """Return the points selected by a mask or an index array."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return Scan(*(getattr(self, field.name).take(rows, axis=0) for field in fields(self)))

    def mark_rows(self, mask: np.ndarray, status: Status) -> Scan:
        return replace(self, status=np.where(mask, np.uint8(status), self.status))

    def transform_points(self, rotation: np.ndarray, scale: float = 1) -> Scan:
        matrix = rotation * scale
        return replace(self, xyz=self.xyz @ matrix, true_xyz=self.true_xyz @ matrix, normals=self.normals @ rotation)

    def to_cloud(self) -> PointCloud:
        """Return what the sensor outputs."""
        rows = np.flatnonzero(self.status != Status.MISSING)
        return PointCloud(self.xyz.take(rows, axis=0), self.rgb.take(rows, axis=0))


def concatenate_scans(scans: Sequence[Scan]) -> Scan:
    return Scan(*(np.concatenate([getattr(scan, field.name) for scan in scans]) for field in fields(Scan)))
