import numpy as np
import pytest

from pcqa.runtime import simd
from pcqa.runtime.jit import compile_kernel
from pcqa.runtime.simd import LANE_COUNT, load_slot, store_slot, to_bitmask

LEFT = np.array([1.5, -2, 0, 4, np.nan, 3, np.inf, 0.1])
RIGHT = np.array([2.5, -2, 0, -1, 1, np.nan, 7, 0.3])
COLUMNS = np.arange(33.0).reshape(3, 11) ** 1.5
POINTS = COLUMNS[:, 2:10]


@compile_kernel(standalone=True)
def apply_operations(operands, columns, lanes, integers):
    """Write each operation's result, in the order of `EXPECTED_LANES` and `EXPECTED_INTEGERS`."""
    left, right = load_slot(operands, 0), load_slot(operands, 1)
    points = simd.load_points(columns, 2)
    accumulator = left
    accumulator += right
    accumulator *= right
    accumulator -= left
    accumulator /= right
    arithmetic = left + right, left - right, left * right, left / right, 2 - left, left / 3.0, accumulator
    selections = simd.select_min(left, right), simd.select_max(left, right), simd.select_lanes(left < right, left, 9.0)
    functions = simd.compute_sqrt(left), simd.compute_abs(left), simd.broadcast_scalar(7)
    accesses = simd.insert_lane(left, 3, -8.0), simd.load_lanes(operands, 3)
    vectors = (simd.compute_dot(points, points),) + points + simd.compute_offsets(columns, 1, points)  # noqa: RUF005
    for slot, result in enumerate(arithmetic + selections + functions + accesses + vectors):
        store_slot(lanes, slot, result)
    simd.store_lanes(operands, 2 * LANE_COUNT + 1, right)
    comparisons = left < right, left <= right, left > right, left == right
    for index, mask in enumerate(comparisons + ((left > 0) & (right > 0), (left > 0) | (right > 0))):  # noqa: RUF005
        integers[index] = to_bitmask(mask)
    integers[6], integers[7] = simd.count_bits(0b1011000), simd.find_lowest_bit(0b1011000)
    integers[8] = simd.extract_lane(left, 3)


def pack_mask(mask):
    return np.packbits(mask, bitorder="little")[0]


with np.errstate(invalid="ignore"):
    EXPECTED_LANES = {
        "add": LEFT + RIGHT,
        "subtract": LEFT - RIGHT,
        "multiply": LEFT * RIGHT,
        "divide": LEFT / RIGHT,
        "scalar_on_left": 2 - LEFT,
        "scalar_on_right": LEFT / 3,
        "in_place": ((LEFT + RIGHT) * RIGHT - LEFT) / RIGHT,
        "select_min": np.where(LEFT < RIGHT, LEFT, RIGHT),
        "select_max": np.where(LEFT > RIGHT, LEFT, RIGHT),
        "select_lanes": np.where(LEFT < RIGHT, LEFT, 9),
        "compute_sqrt": np.sqrt(LEFT),
        "compute_abs": np.abs(LEFT),
        "broadcast_scalar": np.full(LANE_COUNT, 7),
        "insert_lane": np.where(np.arange(LANE_COUNT) == 3, -8, LEFT),
        "load_lanes": np.append(LEFT[3:], RIGHT[:3]),
        "compute_dot": (POINTS * POINTS).sum(axis=0),
        **{f"load_points_{axis}": POINTS[axis] for axis in range(3)},
        **{f"compute_offsets_{axis}": COLUMNS[axis, 1] - POINTS[axis] for axis in range(3)},
    }
EXPECTED_INTEGERS = {
    "less": pack_mask(LEFT < RIGHT),
    "less_equal": pack_mask(LEFT <= RIGHT),
    "greater": pack_mask(LEFT > RIGHT),
    "equal": pack_mask(LEFT == RIGHT),
    "and": pack_mask((LEFT > 0) & (RIGHT > 0)),
    "or": pack_mask((LEFT > 0) | (RIGHT > 0)),
    "count_bits": np.bitwise_count(0b1011000),
    "find_lowest_bit": 3,
    "extract_lane": LEFT[3],
}


@pytest.fixture(scope="module")
def results():
    operands = np.concatenate([LEFT, RIGHT, np.zeros(LANE_COUNT + 2)])
    lanes, integers = np.empty((len(EXPECTED_LANES), LANE_COUNT)), np.empty(len(EXPECTED_INTEGERS), np.int64)
    apply_operations(operands, COLUMNS, lanes, integers)
    outputs = zip([*EXPECTED_LANES, *EXPECTED_INTEGERS], [*lanes, *integers], strict=True)
    return dict(outputs, store_lanes=operands[2 * LANE_COUNT :])


EXPECTED = EXPECTED_LANES | EXPECTED_INTEGERS | {"store_lanes": np.pad(RIGHT, 1)}


@pytest.mark.parametrize("operation", EXPECTED)
def test_simd_operation_equals_numpy(results, operation):
    np.testing.assert_array_equal(results[operation], EXPECTED[operation])
