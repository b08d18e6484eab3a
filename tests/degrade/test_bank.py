import numpy as np
import pytest

from pcqa import PointCloud
from pcqa.core.causes import CAUSES
from pcqa.degrade.bank import BANK
from pcqa.degrade.sample import vase
from pcqa.degrade.steps import apply_step, parse_step
from pcqa.geometry.neighbours import KDTree


@pytest.fixture(scope="module")
def reference():
    cloud = vase(90)
    return PointCloud(cloud.xyz - [18, 45, 18], cloud.rgb)  # centred, so that it spans eight blocks of any size


def apply_kind(cloud, kind, severity):
    for step in kind.create_steps(severity, np.random.default_rng(1)):
        cloud = apply_step(cloud, step, 1)
    return cloud


def compute_error(first, second):
    """Return the symmetric nearest-neighbour error, in voxels plus tens of colour levels."""
    error = 0
    for source, target in (first, second), (second, first):
        queries, tree = KDTree.from_points(source.xyz), KDTree.from_points(target.xyz)
        rows, squared = tree.query_nearest(queries, 1)
        differences = queries.to_rows(source.rgb) - tree.to_rows(target.rgb)[rows[:, 0]].astype(int)
        error += np.sqrt(squared.mean()) + np.abs(differences).mean() / 10
    return error


def test_bank_has_unique_names_known_causes_and_valid_steps():
    assert len({kind.name for kind in BANK}) == len(BANK) >= 60
    assert 10 <= len({kind.family for kind in BANK}) <= 14
    assert {kind.cause for kind in BANK} == set(CAUSES)
    rng = np.random.default_rng(0)
    steps = [step for kind in BANK for severity in (0, 0.5, 1) * 3 for step in kind.create_steps(severity, rng)]
    assert not {parse_step(step)[0] for step in steps} & {"vpcc", "tmc3-octree", "tmc3-trisoup"}


@pytest.mark.parametrize("kind", BANK, ids=lambda kind: kind.name)
def test_error_increases_with_severity(reference, kind):
    mild, severe = (compute_error(reference, apply_kind(reference, kind, severity)) for severity in (0.1, 0.8))
    assert mild < severe


def test_kinds_that_do_not_require_colour_run_without_it(reference):
    for kind in BANK:
        if not kind.requires_colour:
            assert apply_kind(PointCloud(reference.xyz[::3]), kind, 0.3).rgb is None
