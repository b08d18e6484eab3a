import csv

import numpy as np
import pytest

import pcqa
from pcqa import PointCloud
from pcqa.geometry.neighbours import KDTree
from pcqa.models.fusion.pointpca import Neighbourhoods
from pcqa.models.fusion.search import query_scattered
from pcqa.models.fusion.surface import Surface, ViewGrid

EPSILON = 2.0**-52


def create_exact_surface(xyz, ycbcr=None):
    """A surface with unrounded coordinates. `xyz` is sorted by x, then y, then z."""
    tree = KDTree.from_points(xyz)
    return Surface(tree, None if ycbcr is None else tree.to_rows(ycbcr), tree.rows)


def find_neighbours(xyz, point, k=81):
    return np.argsort(((xyz - point) ** 2).sum(axis=1), kind="stable")[:k]


def compute_axes(points):
    axes = np.linalg.svd(points - points.mean(axis=0))[2]
    return np.array([axis * np.sign(axis[np.abs(axis).argmax()]) for axis in axes]).T


def compute_expected_features(point, xyz_a, colours_a, xyz_b, colours_b):
    """PointPCA+'s definition, one point at a time."""
    rows_a, rows_b = find_neighbours(xyz_a, point), find_neighbours(xyz_b, point)
    axes, centroid = compute_axes(xyz_a[rows_a]), xyz_a[rows_a].mean(axis=0)
    a, b = (xyz_a[rows_a] - centroid) @ axes, (xyz_b[rows_b] - centroid) @ axes
    colour_a, colour_b = colours_a[rows_a].astype(float), colours_b[rows_b].astype(float)

    def compare(statistic, x, y):
        return 1 - abs(statistic(x) - statistic(y)) / (abs(statistic(x)) + abs(statistic(y)) + EPSILON)

    def decorrelate(x, y):
        product, covariance = x.std(0) * y.std(0), ((x - x.mean(0)) * (y - y.mean(0))).mean(0)
        return abs(product - covariance) / (product + EPSILON)

    def summarise(values):
        v = values.var(0)
        return np.array([np.cbrt(v.prod()), -(v * np.log(v + EPSILON)).sum()])

    def describe_shape(values):
        g1, g2, g3 = values.var(0)
        return np.array([(g1 - g3) / g1, (g2 - g3) / g1, (g1 - g2) / g1, g3 / (g1 + g2 + g3), g3 / g1])

    alignment, norm = np.diag(compute_axes(b)), np.linalg.norm
    return np.hstack([
        compare(lambda x: x.mean(0), colour_a, colour_b), compare(lambda x: x.var(0), colour_a, colour_b),
        decorrelate(colour_a, colour_b), compare(lambda x: x.var(0).sum(), colour_a, colour_b),
        compare(summarise, colour_a, colour_b),
        norm(b[0] - a[0]), abs(b[0] - a[0]), abs(a[0, 1:]), norm(b[0]), abs(b[0, 1:]),
        norm(b.mean(0)), abs(b.mean(0)[1:]),
        compare(lambda x: x.var(0), a, b), decorrelate(a, b), compare(summarise, a, b), compare(describe_shape, a, b),
        1 - 2 / np.pi * np.arccos(min(abs(alignment[1]), 1)), 1 - alignment[0], 1 - alignment[2],
    ])  # fmt: skip


def test_features_equal_the_definition_on_a_lattice_with_ties(make_sphere):
    rng = np.random.default_rng(0)
    xyz_a, xyz_b = (np.unique(np.rint(make_sphere(noise).xyz / 6), axis=0) for noise in (4.0, 0.0))
    colours_a, colours_b = (rng.integers(90, 160, xyz.shape, np.uint8) for xyz in (xyz_a, xyz_b))
    colours_a[:, 2] = 131  # a constant channel has no variance and no decorrelation
    distorted, reference = create_exact_surface(xyz_a, colours_a), create_exact_surface(xyz_b, colours_b)
    indices = np.arange(0, len(xyz_a), 40)
    expected = [compute_expected_features(xyz_a[i], xyz_a, colours_a, xyz_b, colours_b) for i in indices]
    actual = Neighbourhoods.from_rows(distorted, reference, distorted.tree.rows[indices]).compute_features()
    np.testing.assert_allclose(actual, expected, atol=1e-7)


def test_features_17_and_18_equal_the_published_table(shared):
    """These two depend on the distorted cloud alone; its reference is not available."""
    with open(shared / "tables" / "WPC" / "pointpca2" / "739_WPC_Matlab.csv", newline="") as stream:
        record = next(row for row in csv.DictReader(stream) if row["SIGNAL"] == "bag_level_7.ply")
    xyz = np.unique(pcqa.read(shared / "rated" / "WPC" / "bag_level_7.ply.gz").xyz, axis=0)
    surface = create_exact_surface(xyz)
    features = Neighbourhoods.from_rows(surface, surface, np.arange(len(xyz))).compute_features()
    expected = [float(record["FEATURE_17"]), float(record["FEATURE_18"])]
    assert features[:, 16:18].mean(axis=0) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("k", [1, 4, 81, 500])
def test_scattered_search_orders_ties_by_index_at_any_density(k):
    rng = np.random.default_rng(0)
    xyz = np.vstack([rng.integers(0, 6, (200, 3)), rng.integers(0, 200, (200, 3))]).astype(float)
    queries, tree = rng.permutation(xyz)[:60] + np.array([0, 0, 1]), KDTree.from_points(xyz)
    rows, _ = query_scattered(tree, queries, k)
    np.testing.assert_array_equal(tree.order[rows], [find_neighbours(xyz, query, k) for query in queries])


def test_merged_cell_has_the_mean_colour_with_halves_rounded_up():
    cloud = PointCloud([[0, 0, 0], [0, 0, 0], [5, 0, 0]], [[10, 10, 10], [11, 11, 11], [0, 0, 255]])
    surface = Surface.from_cloud(cloud, ViewGrid(np.zeros(3), 1.0))
    assert surface.tree.to_points(surface.ycbcr).tolist() == [[11, 128, 128], [18, 255, 116]]
