"""The files that the cases read, each generated on first use."""

import math
from functools import cached_property
from pathlib import Path

import numpy as np

import pcqa

FORMATS = (
    *("ply", "ascii.ply", "ply.gz", "pcd", "las", "laz", "e57", "drc"),
    *("pts", "ptx", "xyz", "csv", "npy", "npz", "obj", "glb"),
)


class Inputs:
    """`original.FORMAT`, `noisy-N.ply`, `ratings.csv`, `scores.csv`, `sweep.csv`, `corpus` and `many`, of one size."""

    def __init__(self, directory: Path, point_count: int, source: Path | None):
        self.directory, self._point_count, self._source = directory, point_count, source
        directory.mkdir(parents=True, exist_ok=True)

    @cached_property
    def cloud(self) -> pcqa.PointCloud:
        return pcqa.read(self._source) if self._source else generate_voxel_surface(self._point_count)

    def ensure_input(self, name: str) -> None:
        """Generate the input `name`. Do nothing if it exists, or if `name` is not an input."""
        path = self.directory / name
        if path.exists():
            return
        if name.startswith("original."):
            _write_cloud(path, self.cloud)
        elif name.startswith("noisy-"):
            pcqa.write(path, _add_noise(self.cloud, int(path.stem.removeprefix("noisy-"))))
        elif name == "many":
            for index in range(1000):
                pcqa.write(path / f"{index}.ply", _add_noise(self.cloud, index))
        elif name == "corpus":
            import trimesh

            path.mkdir()
            for index in range(3):  # thin, so that each occupies few voxels
                cylinder = trimesh.creation.cylinder(0.006 + index / 2000, 1, sections=8)
                cylinder.visual.vertex_colors = np.random.default_rng(index).integers(
                    256, size=(len(cylinder.vertices), 3)
                )
                cylinder.export(path / f"{index}.glb")
        elif name == "ratings.csv":
            for index in range(20):
                pcqa.write(self.directory / "rated" / f"{index}.ply", _add_noise(self.cloud, index, 1 + index % 4))
            rows = (f"rated/{index}.ply,{80 - 20 * (index % 4)},c{index // 4}" for index in range(20))
            path.write_text("\n".join(["path,mos,content", *rows]))
        elif name == "sweep.csv":
            self.ensure_input("original.ply")
            lines = ["path,reference,codec,bits"]
            for index in range(8):  # two codecs at four rates
                strength = 1 + index // 2
                pcqa.write(self.directory / "sweep" / f"{index}.ply", _add_noise(self.cloud, index, strength))
                lines.append(
                    f"sweep/{index}.ply,original.ply,codec-{index % 2},{(2 + index % 2) * 120_000 // strength}"
                )
            path.write_text("\n".join(lines))
        elif name == "scores.csv":
            pairs = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.9], [0.9, 1]], 740)
            np.savetxt(path, pairs, delimiter=",", header="score,mos", comments="")


def generate_voxel_surface(point_count: int) -> pcqa.PointCloud:
    """Return a displaced, textured sphere of about `point_count` voxels, sorted as codecs write them."""
    radius = math.sqrt(point_count / 17.5)
    sample_count = 5 * point_count
    voxels = []
    for start in range(0, sample_count, 1 << 20):
        index = np.arange(start, min(start + (1 << 20), sample_count))
        height, azimuth = 1 - (2 * index + 1) / sample_count, index * math.pi * (3 - math.sqrt(5))
        ring_radius = np.sqrt(1 - height**2)
        directions = np.column_stack([ring_radius * np.cos(azimuth), height, ring_radius * np.sin(azimuth)])
        displacement = 1 + 0.12 * np.sin(5 * directions).prod(axis=1, keepdims=True)
        voxels.append(
            np.unique(np.rint(radius * (directions * displacement + 1.2)).astype(np.int64) @ [1 << 40, 1 << 20, 1])
        )
    xyz = np.unique(np.concatenate(voxels))[:, None] >> [40, 20, 0] & (1 << 20) - 1
    pattern = 70 * np.sin(xyz / radius * [9, 17, 31]) + 25 * np.sin(xyz.sum(axis=1, keepdims=True) / 3)
    return pcqa.PointCloud(xyz, (128 + pattern).astype(np.uint8))


def _add_noise(cloud: pcqa.PointCloud, seed: int, strength: float = 1) -> pcqa.PointCloud:
    noise = np.random.default_rng(seed).standard_normal((2, len(cloud), 3), np.float32) * strength
    rgb = None if cloud.rgb is None else np.clip(cloud.rgb + 8 * noise[1], 0, 255).astype(np.uint8)
    return pcqa.PointCloud((cloud.xyz + 0.7 * noise[0]).astype(np.float32), rgb)


def _write_cloud(path: Path, cloud: pcqa.PointCloud) -> None:
    xyz = cloud.xyz.astype(np.float32)
    rgb = np.full(xyz.shape, 128, np.uint8) if cloud.rgb is None else cloud.rgb
    match path.suffix:
        case ".pcd":
            from pypcd4 import Encoding, PointCloud

            table = np.column_stack([xyz, PointCloud.encode_rgb(rgb)])
            PointCloud.from_xyzrgb_points(table).save(path, Encoding.BINARY)
        case ".e57":
            import pye57

            names = "cartesianX", "cartesianY", "cartesianZ", "colorRed", "colorGreen", "colorBlue"
            with pye57.E57(str(path), "w") as file:
                file.write_scan_raw(dict(zip(names, [*cloud.xyz.T, *rgb.T], strict=True)))
        case ".drc":
            import DracoPy

            path.write_bytes(DracoPy.encode(xyz, colors=rgb))
        case ".pts" | ".ptx":
            pose = [[0, 0, 0], *np.eye(3, dtype=int).tolist(), *np.eye(4, dtype=int).tolist()]
            header = [[len(xyz)], [1], *pose] if path.suffix == ".ptx" else [[len(xyz)]]
            table = np.column_stack([xyz, np.full(len(xyz), 0.5), rgb])
            np.savetxt(path, table, "%g", header="\n".join(" ".join(map(str, row)) for row in header), comments="")
        case ".npy":
            np.save(path, np.hstack([xyz, rgb]))
        case ".npz":
            np.savez(path, xyz=xyz, rgb=rgb)
        case ".obj" | ".glb":
            import trimesh

            # A mesh is sampled to a fixed density, so the size here is its number of triangles.
            segment_count = max(4, round(math.sqrt(len(xyz) / 4)))
            mesh = trimesh.creation.uv_sphere(count=[segment_count, segment_count])
            colours = (127 + 127 * mesh.vertices).astype(np.uint8)
            trimesh.Trimesh(mesh.vertices, mesh.faces, vertex_colors=colours).export(path)
        case _:
            pcqa.write(path, cloud, ascii=path.name.endswith("ascii.ply"))
