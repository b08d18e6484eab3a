"""Simulating G-PCC's colour coding: the region-adaptive hierarchical transform (RAHT) with prediction.

Each octree node predicts its children from its neighbours, and the residual is transformed by three stages of
weighted Haar butterflies and quantised. Only the distortion is modelled.
"""

import numpy as np
from numpy.random import Generator

from pcqa.core.cloud import PointCloud
from pcqa.core.colour import convert_to_rgb, convert_to_ycbcr, round_to_uint8
from pcqa.geometry import morton, voxels
from pcqa.runtime.jit import compile_kernel

_CHROMA_QP_OFFSET = -2
_MIN_ENERGY = 0.6
"""Models rate-distortion optimisation: an isolated coefficient below this energy, in squared steps, is zeroed."""
_CENTRE = 13  # a node's own index in its 3 x 3 x 3 neighbourhood


def simulate_raht(cloud: PointCloud, _: Generator, qp: float, voxel_size: float = 1) -> PointCloud:
    """Simulate G-PCC's RAHT on a voxelised cloud's colours, with the step 2^((qp - 4) / 6). `qp` may exceed 51."""
    assert cloud.rgb is not None
    origin = (np.minimum(np.floor(cloud.get_bounds()[0] / voxel_size), 0) - 0.5) * voxel_size
    order, codes, starts = voxels.group_by_voxel(cloud.xyz, origin, voxel_size)
    means: np.ndarray = voxels.average_groups(convert_to_ycbcr(cloud.rgb), order, starts).astype(np.float32)
    codes, weights = codes[starts[:-1]], np.ones(len(means), np.float32)
    levels = []
    while codes[-1] > 0:
        child_starts = morton.find_run_starts(codes >> 3)
        levels.append(((codes & 7).astype(np.uint8), means, weights, child_starts))
        totals = np.add.reduceat(means * weights[:, None], child_starts[:-1])
        weights = np.add.reduceat(weights, child_starts[:-1])
        codes, means = codes[child_starts[:-1]] >> 3, totals / weights[:, None]

    steps = 2 ** ((qp - 4 + np.array([0, _CHROMA_QP_OFFSET, _CHROMA_QP_OFFSET])) / 6)
    neighbours = np.where(np.arange(27) == _CENTRE, 0, -1).astype(np.int32)[None]
    decoded = means
    while levels:
        slots, means, weights, child_starts = levels.pop()
        children = _build_child_table(slots, child_starts)
        decoded = _quantise_level(decoded, neighbours, children, means, weights, steps)
        if levels:
            neighbours = _find_child_neighbours(neighbours, children, len(slots))
    colours = np.empty_like(cloud.rgb)
    colours[order] = np.repeat(convert_to_rgb(round_to_uint8(decoded)), np.diff(starts), axis=0)
    return PointCloud(cloud.xyz, colours)


@compile_kernel
def _build_child_table(slots: np.ndarray, child_starts: np.ndarray) -> np.ndarray:
    """Return the index of each node's child in each of its eight slots, or -1."""
    children = np.full((len(child_starts) - 1, 8), -1, np.int32)
    for parent in range(len(children)):
        for child in range(child_starts[parent], child_starts[parent + 1]):
            children[parent, slots[child]] = child
    return children


@compile_kernel
def _locate_neighbour(slot: int, dx: int, dy: int, dz: int) -> tuple[int, int]:
    """Return which of the parent's 27 neighbours contains the node at an offset from `slot`, and its slot there."""
    x, y, z = (slot >> 2) + dx, (slot >> 1 & 1) + dy, (slot & 1) + dz
    return _CENTRE + 9 * (x >> 1) + 3 * (y >> 1) + (z >> 1), (x & 1) << 2 | (y & 1) << 1 | z & 1


@compile_kernel
def _find_child_neighbours(neighbours: np.ndarray, children: np.ndarray, count: int) -> np.ndarray:
    child_neighbours = np.empty((count, 27), np.int32)
    for parent in range(len(children)):
        for slot in range(8):
            child = children[parent, slot]
            if child >= 0:
                for k in range(27):
                    direction, neighbour_slot = _locate_neighbour(slot, k // 9 - 1, k // 3 % 3 - 1, k % 3 - 1)
                    adjacent = neighbours[parent, direction]
                    child_neighbours[child, k] = children[adjacent, neighbour_slot] if adjacent >= 0 else -1
    return child_neighbours


@compile_kernel(fastmath=True)
def _predict_child(
    parent: int,
    slot: int,
    parents: np.ndarray,
    neighbours: np.ndarray,
    children: np.ndarray,
    decoded: np.ndarray,
    predicted: np.ndarray,
) -> None:
    """Average the parent with the nodes across the child's faces and edges, or with their decoded children."""
    total = 9.0
    for c in range(3):
        predicted[slot, c] = total * parents[parent, c]
    for axes in range(1, 7):
        dx = (axes >> 2) * (2 * (slot >> 2) - 1)
        dy = (axes >> 1 & 1) * (2 * (slot >> 1 & 1) - 1)
        dz = (axes & 1) * (2 * (slot & 1) - 1)
        direction, neighbour_slot = _locate_neighbour(slot, dx, dy, dz)
        adjacent = neighbours[parent, direction]
        if adjacent < 0 or not 0.2 * parents[parent, 0] < parents[adjacent, 0] < 2.5 * parents[parent, 0]:
            continue
        is_face = axes & (axes - 1) == 0
        adjacent_child = children[adjacent, neighbour_slot] if adjacent < parent else -1
        weight = (5.0 if is_face else 2.0) if adjacent_child >= 0 else (3.0 if is_face else 1.0)
        total += weight
        for c in range(3):
            value = decoded[adjacent_child, c] if adjacent_child >= 0 else parents[adjacent, c]
            predicted[slot, c] += weight * value
    for c in range(3):
        predicted[slot, c] /= total


@compile_kernel(fastmath=True)
def _quantise_level(
    parents: np.ndarray,
    neighbours: np.ndarray,
    children: np.ndarray,
    means: np.ndarray,
    weights: np.ndarray,
    steps: np.ndarray,
) -> np.ndarray:
    """Return the decoded means of one level, given those of its `parents`."""
    decoded = np.empty_like(means)
    predicted, residual, mass, fractions = np.zeros((8, 3)), np.zeros((8, 3)), np.zeros(8), np.zeros(8)
    for parent in range(len(parents)):
        neighbour_count = 0
        for k in range(27):
            is_corner = (k // 9 != 1) & (k // 3 % 3 != 1) & (k % 3 != 1)
            neighbour_count += (neighbours[parent, k] >= 0) & (not is_corner)
        for slot in range(8):
            child = children[parent, slot]
            mass[slot] = weights[child] if child >= 0 else 0
            if child >= 0 and neighbour_count >= 6:
                _predict_child(parent, slot, parents, neighbours, children, decoded, predicted)
            for c in range(3):
                if neighbour_count < 6:
                    predicted[slot, c] = parents[parent, c]
                residual[slot, c] = means[child, c] - predicted[slot, c] if child >= 0 else 0
        _quantise_block(residual, mass, fractions, steps)
        for c in range(3):
            bias, total = 0.0, 0.0  # the children must keep their parent's mean
            for slot in range(8):
                if children[parent, slot] >= 0:
                    bias += weights[children[parent, slot]] * (predicted[slot, c] - parents[parent, c])
                    total += weights[children[parent, slot]]
            for slot in range(8):
                if children[parent, slot] >= 0:
                    decoded[children[parent, slot], c] = predicted[slot, c] + residual[slot, c] - bias / total
    return decoded


@compile_kernel(fastmath=True)
def _quantise_block(values: np.ndarray, mass: np.ndarray, fractions: np.ndarray, steps: np.ndarray) -> None:
    """Replace eight weighted `values` by the zero-mean reconstruction from their quantised Haar coefficients."""
    for stride in (1, 2, 4):
        for low in range(0, 8, 2 * stride):
            high, pair_mass = low + stride, mass[low] + mass[low + stride]
            fractions[high] = mass[high] / pair_mass if pair_mass else 0
            gain = np.sqrt(mass[low] * fractions[high])
            level_sum, energy = 0.0, 0.0
            for c in range(3):
                detail = values[high, c] - values[low, c]
                values[low, c] += fractions[high] * detail
                level = np.floor(abs(detail) * gain / steps[c] + 1 / 3)
                values[high, c] = np.sign(detail) * level * steps[c] / gain if level else 0
                level_sum, energy = level_sum + level, energy + (detail * gain / steps[0]) ** 2
            if level_sum < 3 and energy < _MIN_ENERGY:
                values[high, 0] = values[high, 1] = values[high, 2] = 0
            mass[low] = pair_mass
    values[0, 0] = values[0, 1] = values[0, 2] = 0
    for stride in (4, 2, 1):
        for low in range(0, 8, 2 * stride):
            for c in range(3):
                values[low, c] -= fractions[low + stride] * values[low + stride, c]
                values[low + stride, c] += values[low, c]
