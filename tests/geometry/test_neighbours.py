import numpy as np
import pytest

from pcqa.geometry.neighbours import KDTree
from pcqa.runtime.threads import SLICE_LENGTH
from tests.geometry.distributions import DISTRIBUTIONS


def iter_search_cases(distribution):
    rng = np.random.default_rng(5)
    for count, query_distribution, query_count in (
        (700, distribution, 150),
        (700, "floats", 5),
        (3, distribution, 90),
        (1, "voxels", 1),
    ):
        points, query_tree = (
            DISTRIBUTIONS[distribution](rng, count),
            KDTree.from_points(DISTRIBUTIONS[query_distribution](rng, query_count)),
        )
        yield points, query_tree, ((query_tree.xyz[:, None] - points) ** 2).sum(axis=2)


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize("k", [1, 12, 50])
def test_query_nearest_equals_brute_force_with_ties_in_input_order(distribution, k):
    for points, queries, squared in iter_search_cases(distribution):
        tree = KDTree.from_points(points)
        rows, actual = tree.query_nearest(queries, k)
        assert np.array_equal(tree.order[rows], np.argsort(squared, axis=1, kind="stable")[:, :k])
        assert np.array_equal(actual, np.sort(squared, axis=1)[:, :k])


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize("gap", [1e-8, 0.3])
def test_query_ties_ends_at_the_first_increase_above_the_gap(distribution, gap):
    for points, queries, squared in iter_search_cases(distribution):
        tree = KDTree.from_points(points)
        ties = tree.query_ties(queries, gap, 30)
        for distances, rows in zip(squared, np.split(ties.rows, ties.compute_starts()[1:]), strict=True):
            order = np.argsort(distances, kind="stable")[:30]
            length = np.append(np.diff(distances[order]) > gap, True).argmax() + 1
            assert tree.order[rows].tolist() == order[:length].tolist()


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_merge_duplicates_keeps_the_first_copy_and_supports_queries(distribution):
    for points, queries, squared in iter_search_cases(distribution):
        merged = KDTree.from_points(points).merge_duplicates()
        assert sorted(merged.order) == sorted(np.unique(points, axis=0, return_index=True)[1])
        assert np.array_equal(merged.to_points(merged.xyz), points)
        assert np.array_equal(merged.order[merged.query_nearest(queries, 1)[0][:, 0]], squared.argmin(axis=1))


def test_query_radius_includes_the_boundary():
    points = DISTRIBUTIONS["voxels"](np.random.default_rng(0), 900)
    tree, inside = KDTree.from_points(points), ((points - 4) ** 2).sum(axis=1) <= 9
    assert sorted(tree.order[tree.query_radius(np.full(3, 4), 3)]) == np.flatnonzero(inside).tolist()


def test_query_nearest_is_independent_of_thread_count(monkeypatch):
    tree, results = KDTree.from_points(np.random.default_rng(0).integers(0, 40, (3 * SLICE_LENGTH + 5, 3))), []
    for thread_count in "13":
        monkeypatch.setenv("PCQA_THREADS", thread_count)
        results.append(tree.query_nearest(tree, 5)[0])
    assert np.array_equal(*results)
