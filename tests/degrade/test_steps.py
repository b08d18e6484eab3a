import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

import pcqa
from pcqa import PcqaError, PointCloud
from pcqa.degrade.bank import BANK
from pcqa.degrade.sample import vase
from pcqa.degrade.steps import STEPS, apply_step, degrade, parse_step

EXAMPLES = [
    "geometry-noise=2",
    "keep=0.3",
    "merge=4",
    "snap=3",
    "prune=0.5",
    "scan=4",
    "octree=0.5,40",
    "trisoup=3",
    "vpcc=35,35",
    "holes=0.2,10",
    "ghost=0.3",
    "outliers=0.01",
    "uneven=0.1",
    "rotate",
    "thin",
    "crop",
    "excerpt",
    "jitter",
    "pad=3",
    "no-colour",
    "relief=0.1",
    "colour-noise=8",
    "speckle=0.5,30",
    "raht=46",
    "repaint",
    "grain=3",
    "depth-camera=2,0.5",
    "stereo=1,0.1,2",
    "lidar=64,2",
]
_BANK_STEPS = [step for kind in BANK for step in kind.create_steps(0.6, np.random.default_rng(0)) if "@" not in step]
EXAMPLES = list({parse_step(step)[0]: step for step in _BANK_STEPS + EXAMPLES}.values())


@pytest.fixture(scope="module")
def small_vase():
    return vase(160)


def test_every_step_has_an_example():
    assert {step.split("=")[0] for step in EXAMPLES} == {name for name in STEPS if "tmc3" not in name}


@pytest.mark.parametrize("step", EXAMPLES)
def test_apply_step_is_deterministic_and_does_not_modify_its_input(small_vase, step):
    small_vase = apply_step(small_vase, "jitter", 0)
    xyz, rgb = small_vase.xyz.copy(), small_vase.rgb.copy()
    first, second = apply_step(small_vase, step, 3), apply_step(small_vase, step, 3)
    assert np.array_equal(first.xyz, second.xyz) and np.array_equal(first.rgb, second.rgb)
    assert not (np.array_equal(first.xyz, xyz) and np.array_equal(first.rgb, rgb))
    assert np.array_equal(small_vase.xyz, xyz) and np.array_equal(small_vase.rgb, rgb)


def test_degrade_measures_lengths_in_thousandths_of_the_longest_side(small_vase):
    survey = PointCloud(small_vase.xyz / 80 + 5e6)
    assert (degrade(survey, ["geometry-noise=3"]).xyz - survey.xyz).std() == pytest.approx(0.006, rel=0.02)


@pytest.mark.parametrize(
    ("step", "fraction"), [("keep=0.3", 0.3), ("prune=0.4", 0.4), ("holes=0.2", 0.8), ("ghost=0.25", 1.25)]
)
def test_step_gives_the_expected_fraction_of_points(small_vase, step, fraction):
    assert len(apply_step(small_vase, step, 0)) / len(small_vase) == pytest.approx(fraction, abs=0.02)


def test_stronger_holes_contain_weaker_holes(small_vase):
    weaker, stronger = (apply_step(small_vase, f"holes={fraction},10", 0) for fraction in (0.1, 0.3))
    assert KDTree(weaker.xyz).query(stronger.xyz)[0].max() == 0


def test_codec_error_increases_with_qp(small_vase):
    errors = [
        np.abs(apply_step(small_vase, f"raht={qp}", 0).rgb - small_vase.rgb.astype(int)).mean()
        for qp in (0, 28, 46, 58)
    ]
    assert errors == sorted(errors) and errors[0] < 0.7
    psnrs = [pcqa.score(apply_step(small_vase, f"vpcc={qp},30", 0), "d1-psnr", small_vase).score for qp in (20, 38, 50)]
    assert psnrs == sorted(psnrs, reverse=True)


@pytest.mark.parametrize(
    ("stem", "steps", "metric", "tolerance_db"),
    [
        ("octree_raht", ["octree=0.5,40"], "d1-psnr", 0.001),
        ("octree_raht", ["octree=0.5,40"], "y-psnr", 1),
        ("trisoup_raht", ["trisoup=3", "raht=28"], "d1-psnr", 2),
        ("trisoup_raht", ["trisoup=3", "raht=28"], "y-psnr", 1.5),
    ],
)
def test_g_pcc_simulation_matches_tmc3_psnr(shared, stem, steps, metric, tolerance_db):
    cloud = reference = pcqa.read(shared / "golden" / "ref.ply")
    for step in steps:
        cloud = apply_step(cloud, step, 0)
    expected = pcqa.score(shared / "golden" / f"{stem}.ply", metric, reference).score
    assert pcqa.score(cloud, metric, reference).score == pytest.approx(expected, abs=tolerance_db)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("blur=2", "not a step"),
        ("keep", "keep=FRACTION"),
        ("keep=30", "from 1e-06 to 1"),
        ("snap=0", "from 0.01 to 1000"),
        ("pad=0.5", "from 1 to 100"),
        ("scan=4,101", "from 1 to 100"),
        ("raht=30", "no colour"),
    ],
)
def test_degrade_reports_why_a_step_is_invalid(small_vase, step, message):
    with pytest.raises(PcqaError, match=message):
        degrade(PointCloud(small_vase.xyz), [step])


def test_degrade_command_writes_a_seeded_cloud_and_never_overwrites_its_input(small_vase, run, tmp_path):
    source, output = tmp_path / "in.ply", tmp_path / "out.ply"
    pcqa.write(source, small_vase)
    assert run("degrade", source, "keep=0.5", "colour-noise=9", "--seed", 4, "-o", output).returncode == 0
    np.testing.assert_array_equal(pcqa.read(output).rgb, degrade(small_vase, ["keep=0.5", "colour-noise=9"], 4).rgb)
    assert run("degrade", source, "keep=0.5", "-o", source).returncode == 2
    assert len(pcqa.read(source)) == len(small_vase)
    assert "vpcc=GEOMETRY_QP,COLOUR_QP" in run("degrade", "--list").stdout


def test_scan_reports_that_no_ray_hits_a_point():
    with pytest.raises(PcqaError, match="no points left"):
        apply_step(PointCloud(np.full((30, 3), 100)), "scan=1000", 0)


def test_excerpt_has_the_requested_size_and_keeps_the_scale():
    cloud = vase(300)
    excerpt = degrade(cloud, ["excerpt=10"])
    assert len(excerpt) == pytest.approx(10_000, abs=20) and len(cloud) > 50_000
    assert pdist(excerpt.xyz[::10]).max() == pytest.approx(np.ptp(cloud.xyz, axis=0).max(), rel=0.15)
    assert not KDTree(cloud.xyz).query(excerpt.xyz)[0].round(6).any()
