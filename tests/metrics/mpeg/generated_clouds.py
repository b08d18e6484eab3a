"""Small pairs of clouds with many ties, in files that pc_error reads.

`pc_error_values.csv` has the output of pc_error 0.14.2 for each pair, with `--color=1 --lidar=1` and the row's options.
"""

import csv
from pathlib import Path

import numpy as np
import plyfile

from tests.scoring.pinning import generate_noise

KINDS = "half scale", "three-quarter scale", "duplicates", "nan normals", "flat colour", "small unit", "long ties"


def read_records(kind):
    """Return pc_error's options, and its values by label, for each recorded run on the pair `kind`."""
    with Path(__file__).with_name("pc_error_values.csv").open() as stream:
        rows = [row for row in csv.DictReader(stream) if row.pop("kind") == kind]
    assert rows
    options = [{name: int(row.pop(name)) for name in ("dropdups", "neighborsProc", "averageNormals")} for row in rows]
    return list(zip(options, ({label: float(text) for label, text in row.items()} for row in rows), strict=True))


def read_default_values(kind):
    """Return pc_error's values for the pair `kind` with its default options."""
    return next(values for options, values in read_records(kind) if list(options.values()) == [2, 1, 1])


def generate_integers(shape, stop, seed):
    return np.floor((generate_noise(shape, seed) + 1) / 2 * stop)


def generate_coordinates(kind, seed):
    xyz = 16 + generate_integers((400, 3), 12, seed)
    match kind:
        case "half scale" | "nan normals" | "flat colour":
            return xyz, np.floor(xyz / 2 + 0.5) * 2
        case "three-quarter scale":
            return xyz, np.floor(xyz * 0.75 + 0.5) / 0.75
        case "duplicates":
            return xyz // 3, xyz[::-1] // 6 * 2
        case "small unit":
            return xyz * 2**-15, xyz // 2 * 2**-14
    # 72 points of the lattice are at squared distance 26 from the centre.
    lattice = np.indices((13, 13, 13)).reshape(3, -1).T
    return xyz // 4 + 1, lattice[((lattice - 6) ** 2).sum(axis=1) == 26]


def write_pair(directory, kind, seed=1):
    """Write the reference and the distorted cloud, and return their paths."""
    paths = [str(directory / name) for name in ("a.ply", "b.ply")]
    for index, xyz in enumerate(generate_coordinates(kind, seed)):
        count, attribute_seed = len(xyz), 100 * seed + 10 * index
        normals = generate_noise((count, 3), attribute_seed)
        if kind == "nan normals":
            normals[::20, seed % 3] = np.nan
        level_count = 2 if kind == "flat colour" else 256
        rgb = generate_integers((count, 3), level_count, attribute_seed + 1) * (255 // (level_count - 1))
        columns = [*xyz.T, *normals.T, *rgb.T, generate_integers((count,), 1000, attribute_seed + 2)]
        names, formats = "x,y,z,nx,ny,nz,red,green,blue,reflectance", "f4,f4,f4,f4,f4,f4,u1,u1,u1,u2"
        vertices = np.rec.fromarrays(columns, names=names, formats=formats)
        header = plyfile.PlyData([plyfile.PlyElement.describe(vertices, "vertex")]).header
        with open(paths[index], "wb") as stream:
            # pc_error reads reflectance only under the type name uint16.
            stream.write(header.replace("ushort", "uint16").encode() + b"\n" + vertices.tobytes())
    return paths
