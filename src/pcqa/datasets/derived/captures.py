"""Random captures of procedural scenes by every kind of sensor, and by sampling alone."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from pcqa.core.cloud import PointCloud
from pcqa.datasets.derived.scenes import SceneGenerator, sample_log_uniform
from pcqa.degrade.fields import generate_smooth_noise, sample_rotation
from pcqa.degrade.sensors import cameras, lidar
from pcqa.degrade.sensors.scan import Scan, Status, concatenate_scans
from pcqa.degrade.sensors.scene import Scene
from pcqa.geometry import voxels
from pcqa.geometry.neighbours import KDTree
from pcqa.geometry.normals import compute_local_shape
from pcqa.io.surface import Surface

_POINT_COUNT_RANGE = 12_000, 70_000
_FOLIAGE_VARIANCE_FRACTION = 0.02
"""A real survey's point is foliage if more of its neighbourhood's variance lies along the normal."""


class CaptureGenerator(SceneGenerator):
    """Each public method returns one capture. `surveys` are real clouds that count as clean."""

    def __init__(
        self,
        meshes: Sequence[list[Surface]],
        textures: Sequence[np.ndarray],
        surveys: Sequence[PointCloud],
        rng: Generator,
    ):
        super().__init__(meshes, textures, rng)
        self.surveys = surveys

    def sample_surface(self) -> Scan:
        """Sample a surface as a mesh sampler, a voxel grid or a volumetric fusion does."""
        rng, count = self.rng, self._sample_count()
        scene = self._choose_scene(self.generate_object, self.generate_object, self.generate_rock, self.generate_room)
        if rng.random() < 0.6:  # a part stands in for a larger cloud
            scene = _crop_scene(scene, rng, sample_log_uniform(rng, 0.05, 0.6))
        return _sample_scene(scene, count, 0, rng)

    def sample_walls(self) -> Scan:
        """Sample both sides of boards and shells, and the inner layers of modelled objects. None is a ghost."""
        # Each side needs as many points as a capture has, or the network tells walls from ghosts by their extent.
        rng, count, kind = self.rng, 3 * self._sample_count(), self.rng.integers(3)
        if kind == 0:
            return _sample_scene(self.generate_boards(), count, 0, rng)
        scene = _crop_scene(self.generate_object(), rng, sample_log_uniform(rng, 0.02, 0.4))
        return _sample_scene(scene, count, sample_log_uniform(rng, 1.5, 35) if kind == 1 else 0, rng)

    def fuse_views(self) -> Scan:
        """Merge a few depth images in a volume, which leaves what no view saw open."""
        rng = self.rng
        scene, camera = self._sample_view(3 * self._sample_count())
        distance, views = np.linalg.norm(camera.target - camera.origin), []
        for _ in range(rng.integers(1, 4)):
            views.append(cameras.simulate_depth_camera(scene, camera, rng))
            camera = replace(camera, origin=camera.origin + rng.normal(0, 0.15 * distance, 3) * [1, 1, 0.3])
        pitch = np.quantile(np.linalg.norm(views[-1].xyz - camera.origin, axis=1), 0.7) / camera.focal_length
        return _resample_on_grid(concatenate_scans(views), pitch * rng.uniform(2, 3), rng)

    def capture_depth(self) -> Scan:
        rng, sample_optional = self.rng, self._sample_optional
        terrace = sample_optional(0.7, 0.4, 12)
        noise = terrace * rng.uniform(0.05, 0.45) if terrace else sample_optional(0.8, 0.05, 3)
        flying, dropout = sample_optional(0.15 if terrace else 0.7, 0.1, 1), sample_optional(0.3, 0.01, 0.3)
        scene, camera = self._sample_view(self._sample_count())
        return cameras.simulate_depth_camera(
            scene, camera, rng, terrace=terrace, noise=noise, flying=flying, dropout=dropout
        )

    def capture_stereo(self) -> Scan:
        """One depth map or several, which may disagree."""
        rng, sample_optional, view_count = self.rng, self._sample_optional, int(self.rng.choice([1, 1, 2, 3]))
        scene, camera = self._sample_view(self._sample_count() // view_count + 6000)
        is_learned = rng.random() < 0.45  # a network's depth is smooth and complete, but smeared
        faults = (
            {"smear": sample_log_uniform(rng, 0.6, 3), "noise": sample_optional(0.5, 0.05, 0.5)}
            if is_learned
            else {
                "noise": sample_log_uniform(rng, 0.1, 5),
                "shreds": sample_optional(0.6, 0.005, 0.3),
                "dropout": sample_optional(0.7, 0.02, 0.6),
            }
        )
        views, distance = [], np.linalg.norm(camera.target - camera.origin)
        for index in range(view_count):
            view = cameras.simulate_stereo(scene, camera, rng, **faults)
            if index and rng.random() < 0.65:
                pitch = np.median(np.linalg.norm(view.xyz - camera.origin, axis=1)) / camera.focal_length
                view = cameras.misregister_view(view, camera.origin, rng, pitch * sample_log_uniform(rng, 1.5, 15))
            views.append(view)
            camera = replace(camera, origin=camera.origin + rng.normal(0, 0.1 * distance, 3) * [1, 1, 0.3])
        return concatenate_scans(views)

    def capture_spinning_lidar(self) -> Scan:
        """One sweep, or several from a moving vehicle."""
        rng, is_indoor = self.rng, self.rng.random() < 0.3
        scene = self.generate_room() if is_indoor else self.generate_landscape(rng.uniform(25, 70))
        beam_count, sweep_count = int(rng.choice([16, 32, 32, 64, 128])), int(rng.choice([1, 1, 1, 3, 6]))
        elevations = np.linspace(-rng.uniform(0.25, 0.55), rng.uniform(0.03, 0.4), beam_count)
        step, noise = sample_log_uniform(rng, 0.002, 0.012), self._sample_optional(0.85, 0.003, 0.025)
        column_count = min(self._sample_count() // (beam_count * sweep_count) + 100, int(2 * np.pi / step))
        azimuths = rng.uniform(0, 2 * np.pi) + step * np.arange(column_count)
        origin, velocity, sweeps = np.array([0, 0, rng.uniform(0.8, 2)]), rng.normal(0, [0.3, 0.3, 0.01]), []
        for index in range(sweep_count):
            rays = lidar.create_polar_rays(azimuths, elevations + rng.normal(0, 0.0005, beam_count))
            sweeps.append(lidar.simulate_lidar(scene, origin + index * velocity, rays, rng, noise=noise))
        return concatenate_scans(sweeps)

    def capture_terrestrial_lidar(self) -> Scan:
        """A whole dome at a coarse step, or a window at a fine one, from one or more stations."""
        rng, station_count = self.rng, int(self.rng.choice([1, 1, 2, 3]))
        scene, camera = self._sample_view(1, outdoor_probability=0.5)
        side = np.sqrt(self._sample_count() / station_count)
        width, ratio = sample_log_uniform(rng, 0.3, 4), sample_log_uniform(rng, 0.4, 2.5)
        distance, stations = np.linalg.norm(camera.target - camera.origin), []
        noise = distance * width / side * self._sample_optional(0.8, 0.03, 1.2) / max(width, 1)
        divergence, mixed = width / side * self._sample_optional(0.4, 0.2, 0.6), self._sample_optional(0.5, 0.2, 1)
        for index in range(station_count):
            origin = camera.origin + index * rng.normal(0, 0.15 * distance, 3) * [1, 1, 0.1]
            x, y, z = camera.target - origin
            azimuths = np.arctan2(y, x) + width * np.linspace(-0.5, 0.5, int(side * ratio))
            elevations = np.arctan2(z, np.hypot(x, y)) + min(width, 2.6) * np.linspace(-0.5, 0.5, int(side / ratio))
            rays = lidar.create_polar_rays(azimuths, elevations)
            stations.append(
                lidar.simulate_lidar(scene, origin, rays, rng, noise=noise, divergence=divergence, mixed=mixed)
            )
        return concatenate_scans(stations)

    def capture_aerial_lidar(self) -> Scan:
        """Up to three overlapping flight strips."""
        rng, count, strip_count = self.rng, self._sample_count(), int(self.rng.integers(1, 4))
        radius = min(np.sqrt(count / sample_log_uniform(rng, 1, 80)) / 2, 90)
        scene, pitch, strips = self.generate_landscape(radius), 2 * radius / np.sqrt(count), []
        noise, line_ratio = min(rng.uniform(0.005, 0.04), 0.25 * pitch), sample_log_uniform(rng, 0.5, 6)
        for index in range(strip_count):
            origin = np.array([*rng.normal(0, 120, 2), 600])
            ground = lidar.create_swath(rng, count // strip_count, line_ratio) * radius
            ground = ground @ np.linalg.qr(rng.normal(size=(2, 2)))[0] + index * rng.normal(0, radius / 3, 2)
            rays = np.column_stack([ground, np.zeros(len(ground))]) - origin
            strips.append(lidar.simulate_lidar(scene, origin, rays, rng, noise=noise, divergence=0.15 / 600))
        return concatenate_scans(strips)

    def crop_survey(self) -> Scan:
        """A square of a real survey."""
        if not self.surveys:
            return self.capture_aerial_lidar()
        cloud = self.surveys[int(self.rng.integers(len(self.surveys)))]
        offsets = np.abs(cloud.xyz[:, :2] - cloud.xyz[self.rng.integers(len(cloud)), :2]).max(axis=1)
        count = min(self._sample_count(), len(cloud) - 1)
        cloud = cloud[np.argpartition(offsets, count)[:count]]
        tree = KDTree.from_points(cloud.xyz - cloud.xyz[0])
        fractions, normals = compute_local_shape(tree.nodes.xyz, tree.query_nearest(tree, 16)[0])
        rgb = np.zeros(cloud.xyz.shape, np.uint8) if cloud.rgb is None else tree.to_rows(cloud.rgb)
        return Scan.from_points(tree.xyz.copy(), rgb, normals * (fractions[:, 2:] < _FOLIAGE_VARIANCE_FRACTION))

    def generate_shapeless(self) -> Scan:
        """Points that fill a volume, or lie on a curve. They have no normals."""
        rng, count = self.rng, int(sample_log_uniform(self.rng, 500, 30_000))
        match rng.integers(5):
            case 0:
                xyz = rng.random((count, 3))
            case 1:
                xyz = rng.normal(size=(count, 3))
            case 2:
                xyz = np.indices([round(count ** (1 / 3))] * 3).reshape(3, -1).T / 20
            case 3:
                xyz = rng.normal(size=(count, 3)) * 0.3 + rng.choice(rng.normal(size=(6, 3)), count)
            case _:
                times = np.linspace(0, 1, count)[:, None] if rng.random() < 0.5 else rng.random((count, 1))
                xyz = times + np.sin(times * rng.normal(0, 8, 3)) * rng.choice([0, 0.3])
        xyz = xyz * np.exp(rng.normal(0, 0.2, 3))
        return Scan.from_points(xyz, np.zeros(xyz.shape, np.uint8), np.zeros(xyz.shape))

    def _sample_count(self) -> int:
        return int(sample_log_uniform(self.rng, *_POINT_COUNT_RANGE))

    def _sample_optional(self, probability: float, low: float, high: float) -> float:
        return sample_log_uniform(self.rng, low, high) if self.rng.random() < probability else 0

    def _choose_scene(self, *generators: Callable[[], Scene]) -> Scene:
        return generators[self.rng.integers(len(generators))]()

    def _sample_view(self, pixel_count: int, outdoor_probability: float = 0.12) -> tuple[Scene, cameras.Camera]:
        rng, angle = self.rng, self.rng.uniform(0, 2 * np.pi)
        heading, height = np.array([np.cos(angle), np.sin(angle), 0]), np.array([0, 0, 1.0])
        if rng.random() < outdoor_probability:
            scene = self.generate_landscape(rng.uniform(15, 40))
            origin, target = height * sample_log_uniform(rng, 1.5, 12), heading * 15 + height * rng.uniform(-2, 4)
        elif rng.random() < 0.6:
            scene = self.generate_room()
            origin, target = height * rng.uniform(1, 2.2), 2.5 * heading + height * rng.uniform(0, 1.2)
        else:
            scene = self._choose_scene(self.generate_object, self.generate_object, self.generate_rock)
            if rng.random() < 0.6:
                table = self._create_box(-0.2 * height, [*rng.uniform(1.5, 5, 2), 0.2], 0)
                scene = Scene([*scene.surfaces, self._create_surface(table, 2)])
            origin, target = heading * 1.6 + height * rng.uniform(0.5, 2), 0.2 * height
        side = np.sqrt(pixel_count)
        focal_length = side / sample_log_uniform(rng, 0.35, 1.1)
        return scene, cameras.Camera(origin, target, focal_length, (int(side * 0.87), int(side * 1.15)))


def _crop_scene(scene: Scene, rng: Generator, fraction: float) -> Scene:
    """Keep the triangles nearest a random point that have about `fraction` of the area."""
    centre = scene.sample_points(1, rng).xyz
    distances = [np.linalg.norm(surface.corners[:, 0] - centre, axis=1) for surface in scene.surfaces]
    areas = np.concatenate([surface.compute_areas() for surface in scene.surfaces])
    radius = np.quantile(np.concatenate(distances), fraction, weights=areas, method="inverted_cdf")
    pairs = zip(scene.surfaces, (np.flatnonzero(each <= radius) for each in distances), strict=True)
    return replace(scene, surfaces=[replace(s, corners=s.corners[rows], uv=s.uv[rows]) for s, rows in pairs])


def _sample_scene(scene: Scene, count: int, thickness: float, rng: Generator) -> Scan:
    """Return about `count` points, at random or on a grid. A `thickness` in pitches gives the surface a second side."""
    is_random = rng.random() < 0.3
    area = sum(surface.compute_areas().sum() for surface in scene.surfaces) * (2 if thickness else 1)
    scan, pitch = scene.sample_points(count if is_random else 5 * count, rng), np.sqrt(1.2 * area / count)
    if thickness:
        offsets = thickness * pitch * rng.integers(2, size=(len(scan), 1))
        scan = Scan.from_points(scan.xyz - offsets * scan.normals, scan.rgb, scan.normals)
    return scan if is_random else _resample_on_grid(scan, pitch, rng)


def _resample_on_grid(scan: Scan, voxel_size: float, rng: Generator) -> Scan:
    """Keep one point of each voxel: any one, the mean, the centre, or a vertex of marching cubes."""
    scan = scan.transform_points(sample_rotation(rng) if rng.random() < 0.5 else np.eye(3), 1 / voxel_size)
    order, _, starts = voxels.group_by_voxel(scan.xyz, np.floor(scan.xyz.min(axis=0)), 1.0)
    kept = scan.select_rows(order[starts[:-1]])
    xyz = kept.xyz
    match rng.integers(4):
        case 0:
            xyz = voxels.average_groups(scan.xyz, order, starts)
        case 1:
            xyz = np.floor(xyz) + 0.5
        case 2:
            # The tangent plane's intersections with the voxel's central lines along each axis.
            rows, axes = np.nonzero(np.abs(kept.normals) > 0.1)
            kept, centres = kept.select_rows(rows), np.floor(xyz[rows]) + 0.5
            steps = ((kept.xyz - centres) * kept.normals).sum(axis=1) / kept.normals[np.arange(len(rows)), axes]
            is_inside = np.abs(steps) < 0.5
            kept, xyz = kept.select_rows(is_inside), (centres + steps[:, None] * np.eye(3)[axes])[is_inside]
    return Scan.from_points(xyz, kept.rgb, kept.normals)


def vary_sampling(scan: Scan, rng: Generator) -> Scan:
    """Apply the kinds of processing that are no fault: thinning, uneven density, near-duplicates and rounding."""
    if rng.random() < 0.25:
        scan = scan.select_rows(rng.random(len(scan)) < max(sample_log_uniform(rng, 0.08, 0.8), 2000 / len(scan)))
    if rng.random() < 0.15:
        size = np.linalg.norm(scan.true_xyz.std(axis=0)) * rng.uniform(0.2, 1.5)
        field = generate_smooth_noise(scan.true_xyz, size, rng) * rng.uniform(0.3, 1.2)
        scan = scan.select_rows(rng.random(len(scan)) < np.exp(field - 0.5))
    if rng.random() < 0.06:
        copies = scan.select_rows((rng.random(len(scan)) < rng.random()) & (scan.status == Status.VALID))
        shift = rng.normal(0, 1e-5 * np.linalg.norm(scan.true_xyz.std(axis=0)), copies.xyz.shape)
        scan = concatenate_scans([scan, replace(copies, xyz=copies.xyz + shift)])
    return scan.transform_points(sample_rotation(rng))
