"""Smooth random fields, which determine where a local distortion applies."""

from collections.abc import Callable

import numpy as np

from pcqa.runtime.jit import compile_kernel

_PERIOD = 64
_TRANSFER_FUNCTIONS: tuple[Callable[[np.ndarray], np.ndarray], ...] = (
    lambda field: field,
    np.abs,  # creases
    np.rint,  # plateaus
    lambda field: np.tanh(4 * field),  # two levels
    lambda field: np.maximum(field - 0.7, 0),  # isolated peaks
    lambda field: np.exp(-12 * field * field),  # veins
)


def generate_smooth_noise(xyz: np.ndarray, wavelength: float, rng: np.random.Generator) -> np.ndarray:
    """Return value noise at each point, with mean 0 and standard deviation near 1, varying over `wavelength`."""
    transform = sample_rotation(rng) / wavelength  # rotated, so that the noise is not aligned with the voxel grid
    return _interpolate_noise(xyz, transform, rng.standard_normal((_PERIOD,) * 3, np.float32) / np.float32(0.64))


def generate_smooth_shifts(xyz: np.ndarray, wavelength: float, rng: np.random.Generator) -> np.ndarray:
    """Return independent smooth noise for each coordinate of `xyz` (..., 3)."""
    shifts = [generate_smooth_noise(xyz.reshape(-1, 3), wavelength, rng) for _ in range(3)]
    return np.column_stack(shifts).reshape(xyz.shape)


def generate_fractal_noise(xyz: np.ndarray, rng: np.random.Generator, min_size: float, max_size: float) -> np.ndarray:
    """Return noise of mean 0 and deviation 1, with a random spectrum, anisotropy and distribution.

    Its wavelengths are about `min_size` to `max_size`.
    """
    stretched = xyz @ (sample_rotation(rng) * np.exp(-rng.exponential(0.5, 3)))
    size, slope = np.exp(rng.uniform(np.log(min_size), np.log(max_size))), rng.uniform(0.3, 1)
    field = generate_smooth_noise(stretched, size, rng)
    for octave in range(1, rng.integers(1, 4)):
        field += slope**octave * generate_smooth_noise(stretched, max(size / 2.3**octave, 1), rng)
    field = _TRANSFER_FUNCTIONS[rng.integers(len(_TRANSFER_FUNCTIONS))](field)
    return (field - field.mean()) / max(float(field.std()), 1e-6)


def generate_waves(xyz: np.ndarray, wavelength: float, rng: np.random.Generator) -> np.ndarray:
    """Return a sine wave of amplitude 1 along a random direction, with slightly irregular fronts."""
    phase = (xyz @ (sample_rotation(rng)[0] * 2 * np.pi / wavelength)).astype(np.float32)
    return np.sin(phase + rng.uniform(0, 3) * generate_smooth_noise(xyz, 8 * wavelength, rng))


def select_variant(rng: np.random.Generator, variant: float) -> np.random.Generator:
    """Return an independent generator for each integer `variant`."""
    return np.random.default_rng([int(rng.integers(2**63)), int(variant)])


def sample_rotation(rng: np.random.Generator) -> np.ndarray:
    """Return a uniformly distributed 3 x 3 rotation matrix."""
    q, r = np.linalg.qr(rng.normal(size=(3, 3)))
    q = q * np.sign(np.diag(r))
    return q * np.linalg.det(q)


def sample_region_mask(xyz: np.ndarray, fraction: float, rng: np.random.Generator) -> np.ndarray:
    """Return the mask of a few large random regions that contain `fraction` of the points."""
    field = generate_smooth_noise(xyz, 350, rng)
    return field <= np.quantile(field, fraction)


@compile_kernel(fastmath=True)
def _interpolate_noise(xyz: np.ndarray, transform: np.ndarray, table: np.ndarray) -> np.ndarray:
    values = np.empty(len(xyz), np.float32)
    for i in range(len(xyz)):
        x = transform[0, 0] * xyz[i, 0] + transform[0, 1] * xyz[i, 1] + transform[0, 2] * xyz[i, 2]
        y = transform[1, 0] * xyz[i, 0] + transform[1, 1] * xyz[i, 1] + transform[1, 2] * xyz[i, 2]
        z = transform[2, 0] * xyz[i, 0] + transform[2, 1] * xyz[i, 1] + transform[2, 2] * xyz[i, 2]
        a, b, c = int(np.floor(x)), int(np.floor(y)), int(np.floor(z))
        x, y, z = x - a, y - b, z - c
        x, y, z = x * x * (3 - 2 * x), y * y * (3 - 2 * y), z * z * (3 - 2 * z)
        total = 0.0
        for corner in range(8):
            da, db, dc = corner >> 2, corner >> 1 & 1, corner & 1
            weight = (x if da else 1 - x) * (y if db else 1 - y) * (z if dc else 1 - z)
            total += weight * table[(a + da) % _PERIOD, (b + db) % _PERIOD, (c + dc) % _PERIOD]
        values[i] = total
    return values
