import numpy as np
import pytest
from scipy.spatial import KDTree

from pcqa.datasets.derived.capture_building import SENSORS, CaptureSet, label_scan
from pcqa.datasets.derived.capture_labels import FAULTS, GroundTruth, add_fault
from pcqa.datasets.derived.captures import CaptureGenerator
from pcqa.degrade.sensors.scan import Scan, Status, concatenate_scans
from pcqa.io.surface import WHITE


def create_plane():
    xyz = np.indices((120, 120, 1)).reshape(3, -1).T.astype(float)
    return Scan.from_points(xyz, np.full(xyz.shape, 128, np.uint8), np.tile([0.0, 0, 1], (len(xyz), 1)))


def measure_errors(scan, indices):
    return GroundTruth(scan).measure_errors(indices, np.random.default_rng(0))


def test_noise_is_the_error_along_the_normal_in_pitches():
    plane, rng = create_plane(), np.random.default_rng(0)
    noisy = Scan(plane.xyz + rng.normal(0, [3, 3, 0.7], plane.xyz.shape), *list(vars(plane).values())[1:])
    errors = measure_errors(noisy.transform_points(np.eye(3), 50), np.arange(0, len(plane), 37))
    assert np.median(errors[:, 0]) == pytest.approx(0.7, rel=0.07)
    assert not errors[:, 1:].any()


@pytest.mark.parametrize(("status", "column"), [(Status.SPURIOUS, 1), (Status.GHOST, 3)])
@pytest.mark.parametrize(("shift", "expected"), [((0, 0, 6), 1), ((0.5, 0.5, 0.2), 0)])
def test_a_copy_counts_only_if_it_is_clear_of_the_surface(status, column, shift, expected):
    plane = create_plane()
    copy = Scan(plane.xyz + shift, *list(vars(plane).values())[1:]).mark_rows(np.ones(len(plane), bool), status)
    errors = measure_errors(concatenate_scans([plane, copy]), len(plane) + np.arange(0, len(plane), 37))
    assert errors[:, column].mean() == expected


def test_holes_are_the_missing_fraction_nearby():
    plane = create_plane()
    is_missing = (plane.xyz[:, :2] % 10 < 5).all(axis=1)
    errors = measure_errors(plane.mark_rows(is_missing, Status.MISSING), np.flatnonzero(~is_missing)[::29])
    assert errors[:, 2].mean() == pytest.approx(0.25, abs=0.04)


@pytest.mark.parametrize("fault", FAULTS)
def test_add_fault_raises_only_its_own_error(fault):
    rng, column = (
        np.random.default_rng(1),
        ("geometry_noise", "outliers", "holes", "ghosts", "colour_noise").index(fault),
    )
    totals = sum(label_scan(add_fault(create_plane(), fault, rng), False, rng)["errors"].sum(axis=0) for _ in range(3))
    assert np.flatnonzero(totals).tolist() == [column]


@pytest.mark.parametrize("sensor", SENSORS)
def test_every_sensor_gives_finite_points_near_their_truth(sensor):
    scan = SENSORS[sensor][0](CaptureGenerator([], [WHITE], [], np.random.default_rng(2)))
    valid = scan.select_rows(scan.status == Status.VALID)
    assert len(valid) > 400 and np.isfinite(scan.xyz).all()
    spacing = np.median(KDTree(valid.true_xyz).query(valid.true_xyz[::50], 8)[0][:, -1])
    assert np.median(np.linalg.norm(valid.xyz - valid.true_xyz, axis=1)) < 10 * spacing


def test_splits_share_no_content_and_only_training_has_surveys(tmp_path):
    for name in [*(f"mesh{index}.glb" for index in range(10)), "body_a.glb", "body_b.glb", "town.laz", "room.laz"]:
        (tmp_path / name).touch()
    sets = [CaptureSet.from_corpus(tmp_path, ["body_"], ["town"], split) for split in ("train", "validation", "test")]
    assert [sorted(path.stem for path in each.mesh_paths) for each in sets[1:]] == [["mesh0", "mesh8"], ["mesh4"]]
    assert len(sets[0].mesh_paths) == 9
    assert [[path.stem for path in each.survey_paths] for each in sets] == [["town"], [], []]
