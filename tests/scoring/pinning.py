"""Generated clouds, and the values that `pinned_scores.json` records for them.

`python -m tests.scoring.pinning` records each version that the file lacks. It never rewrites an entry.
"""

import json
from functools import cache
from pathlib import Path

import numpy as np

import pcqa
from pcqa.core.context import CloudContext, MetricContext, Options
from pcqa.models import model_file
from pcqa.scoring import registry

PINNED_PATH = Path(__file__).with_name("pinned_scores.json")


def generate_noise(shape, seed):
    """Uniform in [-1, 1), from an integer hash: NumPy's random streams may change between releases."""
    values = np.arange(np.prod(shape), dtype=np.uint64) + np.uint64(seed << 32)
    for multiplier in 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:
        values = (values ^ values >> np.uint64(29)) * np.uint64(multiplier)
    return (values >> np.uint64(40)).reshape(shape) / 2**23 - 1


@cache
def generate_reference():
    """A textured tube on a 10-bit grid. It is slim, so it is as dense as a rated cloud with few points."""
    y, angle = np.meshgrid(np.arange(0, 1000, 0.5), np.arange(100) * np.pi / 50)
    radius = 5 + np.sin(y / 23) * np.cos(3 * angle)
    xyz = np.stack([90 + 70 * np.sin(y / 160) + radius * np.cos(angle), y, 90 + 60 * np.cos(y / 210)], -1)
    xyz[..., 2] += radius * np.sin(angle)
    xyz = np.unique(np.floor(xyz.reshape(-1, 3) + 0.123), axis=0)
    rgb = 128 + 70 * np.sin(xyz @ [[0.3, 0.05, 0.2], [0.02, 0.11, 0.07], [0.1, 0.25, 0.01]])
    rgb += 30 * (xyz[:, 1:2] // 17 % 2) + 4 * generate_noise((len(xyz), 1), 1)
    return pcqa.PointCloud(xyz, rgb.astype(np.uint8))


@cache
def generate_distorted_clouds():
    xyz, rgb = generate_reference().xyz, generate_reference().rgb
    noisy_xyz = xyz + 0.8 * generate_noise(xyz.shape, 2)
    noisy_xyz[::400] += 40 * generate_noise(noisy_xyz[::400].shape, 3)
    noisy_rgb = (rgb + 20 * generate_noise(rgb.shape, 4)).astype(np.uint8)
    coarse_xyz, kept = np.unique(xyz // 2 * 2, axis=0, return_index=True)
    return {
        "banded": pcqa.PointCloud(xyz, rgb // 16 * 16),
        "noisy": pcqa.PointCloud(noisy_xyz, noisy_rgb),
        "coarse": pcqa.PointCloud(coarse_xyz, rgb[kept]),
        "colourless": pcqa.PointCloud(xyz[xyz[:, 1] // 40 % 9 != 4]),
    }


def add_reflectance(cloud):
    return cloud if cloud.rgb is None else pcqa.PointCloud(cloud.xyz, cloud.rgb, reflectance=cloud.rgb[:, 0])


def summarise_array(array):
    """The size, then the mean, the deviation and a projection that depends on the order of the values."""
    values = np.nan_to_num(np.asarray(array, float)).ravel()
    projection = values @ generate_noise(values.shape, 5) / len(values)
    return [len(values), *map(float, (values.mean(), values.std(), projection))]


def get_version(name):
    return registry.get_metric_version(registry.get_metric(name))


def compute_inputs(name, cloud):
    context = MetricContext(CloudContext(cloud), CloudContext(generate_reference()), Options())
    return model_file.load_model(name).preprocess_cloud(context)


def compute_pinned_values(name):
    """For each cloud: the score, the map and, for a learned model, its preprocessed inputs."""
    scorer, pinned = pcqa.Scorer(name, add_reflectance(generate_reference()), map=True), {}
    for label, cloud in generate_distorted_clouds().items():
        [result] = scorer(add_reflectance(cloud))
        pinned[f"{label} score"] = [result.score, *(result.interval or ())]
        if result.map is not None:
            pinned[f"{label} map"] = summarise_array(result.map)
        if result.model_version:
            for key, array in compute_inputs(name, cloud).items():
                pinned[f"{label} input {key}"] = summarise_array(array)
    return pinned


def main():
    pinned = json.loads(PINNED_PATH.read_text()) if PINNED_PATH.exists() else {}
    for name in registry.METRICS:
        if get_version(name) not in pinned.setdefault(name, {}):
            values = compute_pinned_values(name)
            # One string for each array keeps the file short, and can hold nan and inf.
            texts = {key: " ".join(f"{value:.10g}" for value in row) for key, row in values.items()}
            pinned[name][get_version(name)] = texts
    PINNED_PATH.write_text(json.dumps(pinned, indent=1) + "\n")


if __name__ == "__main__":
    main()
